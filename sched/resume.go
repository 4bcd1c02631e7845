package sched

import "slices"

func (d *demand) resumable() bool { return d.job.State == Suspended && d.job.Resume }

// resume lets preempted jobs go on where their cores and limits are free, and keeps
// both for the others, ahead of any job that has not started.
func (c *cycle) resume() {
	for _, d := range c.started {
		if !d.resumable() {
			continue
		}
		cores, _ := splitSuspended(c.slotsOf(d, d.job.Placement))
		rest := c.remainderOf(d)
		at := c.now
		for tried := Time(-1); at != tried && at < Never; {
			tried = c.slotsAllow(d, cores, at, rest.length)
			at = c.poolsAllow(rest, tried, hard)
		}
		if at >= Never {
			continue
		}
		c.lodge(d, cores, rest.from(at))
		for i := range rest.quotas {
			c.drawOn(&rest.quotas[i], &rest.draw, rest.from(at), 1)
		}
		if at == c.now {
			c.plan.Resumes = append(c.plan.Resumes, d.job)
		}
	}
}

// remainderOf returns what a suspended job needs of its limits to finish. A limit
// that was lowered below what the job holds is left out: that stops no started job.
func (c *cycle) remainderOf(d *demand) *demand {
	rest := *d
	rest.length = Duration(c.stay(d).End - c.now)
	rest.draw = d.footprint.over(rest.length)
	rest.quotas = slices.DeleteFunc(slices.Clone(d.quotas), func(q quota) bool {
		return q.heldWhileSuspended() || slices.ContainsFunc(q.appendNeed(nil, &rest.draw, hard), func(a amount) bool { return a.Quantity > 0 })
	})
	return &rest
}
