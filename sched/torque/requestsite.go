package torque

import (
	"reflect"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// SetRequestPolicy says how requests are read from the next read on. Any goroutine may call it.
func (r *Reader) SetRequestPolicy(p sched.RequestPolicy) { r.requestPolicy.Store(&p) }

// adoptRequestPolicy has every job read again if the policy has changed.
func (r *Reader) adoptRequestPolicy() {
	if p := r.requestPolicy.Load(); p != nil && !reflect.DeepEqual(*p, r.site.Policy) {
		site := *r.site
		site.Policy = *p
		r.site, r.needFull = &site, true
	}
}

// BlockingWords returns the words that would block a job of that queue if it were submitted now.
func (c *Cluster) BlockingWords(queue string, spec request.Spec) []string {
	spec.Defaults = c.defaults[queue]
	return request.BlockingWords(spec, c.site)
}

// loggedSite is the site by which a request in the accounting log is read. It leaves the
// nodes out, since the job ran and they may have changed since. Their layouts say what its tasks held.
func (c *Cluster) loggedSite() *request.Site {
	if c.site == nil {
		return nil
	}
	return &request.Site{Policy: c.site.Policy, Resources: c.site.Resources, HasGPUs: c.site.HasGPUs, CountsDisk: true, Layouts: c.site.Layouts}
}
