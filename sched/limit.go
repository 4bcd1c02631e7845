package sched

import (
	"fmt"
	"slices"
)

// The measures on a pool's timeline.
const (
	useJobs = iota
	useCores
	useGPUs
	useMemory
	useNodes
	useCoreSeconds
	useGPUSeconds
	measures
)

// Pools that are not credentials.
const (
	arrayPool   Kind = "array"
	clusterPool Kind = "cluster" // a cluster-wide resource, counted as useJobs
	capPool     Kind = "cap"     // one of Torque's caps, named by its attribute and by whose jobs it counts
)

// pool is something other than a node that jobs draw on: a credential with
// limits, an array with a slot limit, or a cluster-wide resource. Its timeline
// starts at zero and goes negative with use, so that jobs under different bounds
// can share it.
type pool struct {
	Credential
	id int
}

// quota is the bounds that some jobs have on a pool.
type quota struct {
	*pool
	bounds      [measures]Bound
	texts       [measures]string // what a job that meets each bound is told
	waiting     Bound
	waitingText string
	walltime    Bound
	units       int64 // for a cluster-wide resource, how many the job takes
}

// heldWhileSuspended is true of licences and array slots. Limits count only jobs that run.
func (q quota) heldWhileSuspended() bool { return q.Kind == clusterPool || q.Kind == arrayPool }

// level is which side of a Bound counts.
type level bool

const (
	soft level = false
	hard level = true
)

func (b Bound) at(l level) int64 {
	if l == hard {
		return b.Hard
	}
	return min(b.Soft, b.Hard)
}

func (b Bound) tighter(o Bound) Bound {
	if !b.Set {
		return o
	}
	if !o.Set {
		return b
	}
	return Bound{true, min(b.Soft, o.Soft), min(b.Hard, o.Hard)}
}

// addQuotas gives an owner the limits of one of its credentials.
func (c *catalog) addQuotas(o *owner, credential Credential, rule Rule) {
	limits, counted := rule.Limits, rule.Limits != Limits{}
	switch credential.Kind {
	case User:
		limits = o.qos.UserLimits.or(limits)
		// A job counts against its user even if only another QOS limits that user.
		counted = counted || c.anyUserLimits
	case QueueKind:
		perUser := rule.PerUser
		if o.queue != nil {
			limits.Jobs = limits.Jobs.tighter(o.queue.MaxRunning)
			perUser.Jobs = perUser.Jobs.tighter(o.queue.MaxUserRunning)
		}
		if perUser != (Limits{}) {
			o.quotas = append(o.quotas, c.newQuota(Credential{UserInQueue, o.User, o.Queue}, perUser))
		}
	}
	if counted || limits != (Limits{}) {
		o.quotas = append(o.quotas, c.newQuota(credential, limits))
	}
}

// addCaps gives an owner those of Torque's caps that match no rule of the policy.
// They have pools of their own, so that no QOS can lift them.
func (c *catalog) addCaps(o *owner) {
	add := func(bound Bound, attribute, holder string) {
		if bound.Set {
			q := c.newQuota(Credential{Kind: capPool, Name: attribute, Within: holder}, Limits{Jobs: bound})
			q.texts[useJobs] = fmt.Sprintf("by Torque's %s, %s may have at most %s", attribute, holder, measured(useJobs, bound.Hard))
			o.quotas = append(o.quotas, q)
		}
	}
	add(c.caps.MaxRunning, "max_running", "the server")
	add(c.caps.MaxUserRunning, "max_user_run", "user "+o.User)
	add(c.caps.MaxGroupRunning, "max_group_run", "group "+o.Group)
	if o.queue != nil {
		add(o.queue.MaxGroupRunning, "max_group_run", "group "+o.Group+" in queue "+o.Queue)
	}
}

func (p *Policy) anyUserLimits() bool {
	for _, rule := range p.Rules {
		if rule.UserLimits != (Limits{}) {
			return true
		}
	}
	return false
}

func (c *catalog) poolOf(credential Credential) *pool {
	if p := c.known.pools[credential]; p != nil {
		return p
	}
	if c.pools[credential] == nil {
		c.pools[credential] = &pool{credential, c.known.nextPool + len(c.pools)}
	}
	return c.pools[credential]
}

func (c *catalog) newQuota(credential Credential, l Limits) quota {
	q := quota{
		pool: c.poolOf(credential), waiting: l.WaitingJobs, walltime: l.Walltime,
		bounds: [measures]Bound{l.Jobs, l.Cores, l.GPUs, l.Memory, l.Nodes, l.CoreSeconds, l.GPUSeconds},
	}
	for measure, bound := range q.bounds {
		if bound.Set {
			q.texts[measure] = fmt.Sprintf("%s may have at most %s", credential, measured(measure, bound.Hard))
		}
	}
	if q.waiting.Set {
		q.waitingText = fmt.Sprintf("%s may have at most %s in line, and higher ones fill that", credential, plural(q.waiting.Hard, "waiting job"))
	}
	return q
}

func measured(measure int, n int64) string {
	switch measure {
	case useMemory:
		return Bytes(n).String() + " of memory"
	case useCoreSeconds:
		return fmt.Sprintf("%.6g core-hours outstanding", float64(n)/float64(Hour))
	case useGPUSeconds:
		return fmt.Sprintf("%.6g GPU-hours outstanding", float64(n)/float64(Hour))
	}
	return plural(n, [...]string{useJobs: "running job", useCores: "core", useGPUs: "GPU", useNodes: "node"}[measure])
}

func (q *quota) taken(w *draw, measure int) int64 {
	if q.units > 0 {
		return q.units
	}
	return w[measure]
}

// appendNeed adds what must be free on the pool for a job to stay within the quota.
func (q *quota) appendNeed(need []amount, w *draw, l level) []amount {
	for measure := range q.bounds {
		// A job that takes none of something is not held by others having too much.
		if taken := q.taken(w, measure); q.bounds[measure].Set && taken > 0 {
			need = append(need, amount{Resource: measure, Quantity: taken - q.bounds[measure].at(l)})
		}
	}
	return need
}

func (q *quota) reason(measure int) Reason {
	switch q.Kind {
	case arrayPool:
		return Reason{ArraySlots, q.texts[measure]}
	case clusterPool:
		return Reason{NoRoom, q.texts[measure]}
	}
	return Reason{AtLimit, q.texts[measure]}
}

// overLimit says why a job could not run even if nothing else did.
func (d *demand) overLimit() Reason {
	for i := range d.quotas {
		q := &d.quotas[i]
		if q.walltime.Set && int64(d.length) > q.walltime.Hard {
			return Reason{OverLimit, fmt.Sprintf("a job of %s may run for at most %s, and this one asks for %s",
				q.Credential, Duration(q.walltime.Hard), d.length)}
		}
		for _, a := range q.appendNeed(nil, &d.draw, hard) {
			if a.Quantity <= 0 {
				continue
			}
			if q.Kind == clusterPool {
				return Reason{Impossible, fmt.Sprintf("it asks for %d %s, and the cluster has %d", q.units, q.Name, q.bounds[useJobs].Hard)}
			}
			how := "asks for"
			if asked := (footprint{d.total.Cores, d.total.GPUs, int64(d.total.Memory), d.shape.least.hosts}); asked.over(d.length)[a.Resource] < d.draw[a.Resource] {
				how = "would have whole nodes to itself, with"
			}
			return Reason{OverLimit, fmt.Sprintf("%s, and this job alone %s %s", q.texts[a.Resource], how, measured(a.Resource, d.draw[a.Resource]))}
		}
	}
	return Reason{}
}

func (d *demand) hasSoftLimit() bool {
	for i := range d.quotas {
		if slices.ContainsFunc(d.quotas[i].bounds[:], func(b Bound) bool { return b.Soft < b.Hard }) {
			return true
		}
	}
	return false
}
