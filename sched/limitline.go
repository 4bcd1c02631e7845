package sched

import "slices"

// capWaitingJobs sets aside each credential's lowest jobs beyond its limit on
// waiting ones. A job that has a promise keeps it.
func (c *cycle) capWaitingJobs() {
	if len(c.catalog.pools) == 0 {
		return
	}
	for _, t := range c.line {
		e := &c.entries[t.entry]
		if e.reason.Cause != "" || e.starts || c.wouldClog(e) {
			continue
		}
		for i := range e.quotas {
			q := &e.quotas[i]
			if !q.waiting.Set || e.promised {
				continue
			}
			if p := c.pool(q.pool); p.waiting+p.stalled*int64(bit(e.owner.preemptible)) >= q.waiting.Hard {
				e.reason, e.overCap = Reason{AtLimit, q.waitingText}, true
				// Each start makes room under the cap, and nothing else would say so.
				c.capped = true
			}
		}
		// Preemptors may keep a preemptible job waiting for good, so after a day it
		// stops keeping other kinds of job out of the line.
		stalled := e.owner.preemptible && e.job.Age(c.now) >= starving
		for i := 0; e.reason.Cause == "" && i < len(e.quotas); i++ {
			if p := c.pool(e.quotas[i].pool); stalled {
				p.stalled++
			} else {
				p.waiting++
			}
		}
	}
}

// wouldClog reports whether a job at the head of a capped line is one that
// reservations never leave room for. Such jobs must not keep the rest out.
func (c *cycle) wouldClog(e *entry) bool {
	if len(c.reservations) == 0 || e.promised ||
		!slices.ContainsFunc(e.quotas, func(q quota) bool { return q.waiting.Set && c.pool(q.pool).waiting == 0 }) {
		return false
	}
	return c.nodesNeverAllow(e.withoutKeeps(), Never)
}

// keepLimitsFor stops lower jobs from using up the limits that a job is at, or all
// its limits, and reports whether it is at one. Each limit is kept for one job only.
func (c *cycle) keepLimitsFor(e *entry, all bool) (atLimit bool) {
	var at Time
	for i := range e.quotas {
		q := &e.quotas[i]
		if q.Kind == clusterPool || !all && c.shortOf(q, &e.draw, e.from(c.now), soft) < 0 {
			continue
		}
		if atLimit = true; c.pool(q.pool).kept.job != nil {
			continue
		}
		if at == 0 && c.crowdedOut(e) {
			break
		}
		if at == 0 {
			c.redrawKeptLimits(e, -1)
			at = c.poolsAllow(e.demand, c.now, soft)
			c.redrawKeptLimits(e, 1)
		}
		if at < Never {
			c.pool(q.pool).kept, e.keepsLimits = keptLimit{e.job, q, e.draw, e.from(at)}, true
			c.pool(q.pool).noteFirst(e.owner)
			c.drawOn(q, &e.draw, e.from(at), 1)
		}
	}
	return atLimit
}

// keptLimit is part of a limit that is kept for a job.
type keptLimit struct {
	job    *Job
	quota  *quota
	draw   draw
	during Window
}

func (p *poolBook) noteFirst(o *owner) {
	if p.first == nil || p.first.preemptible {
		p.first = o
	}
}

// firstAtALimit reports whether one of the limits that a job is at is not yet kept
// for another. A preemptible job may never get its turn, so the rest do not queue behind it.
func (c *cycle) firstAtALimit(e *entry) bool {
	for i := range e.quotas {
		q := &e.quotas[i]
		first := c.pool(q.pool).first
		if q.Kind != clusterPool && (first == nil || first.preemptible && !e.owner.preemptible) && c.shortOf(q, &e.draw, e.from(c.now), soft) >= 0 {
			return true
		}
	}
	return false
}

// ownRefusal is refusal now, not counting what is kept for the job itself.
func (c *cycle) ownRefusal(e *entry) Reason {
	c.redrawKeptLimits(e, -1)
	defer c.redrawKeptLimits(e, 1)
	return c.refusal(e.demand, c.now, hard)
}

// redrawKeptLimits gives back what keepLimitsFor took for a job, or with times = 1 takes it again.
func (c *cycle) redrawKeptLimits(e *entry, times int64) {
	for i := 0; e.keepsLimits && i < len(e.quotas); i++ {
		if k := &c.pool(e.quotas[i].pool).kept; k.job == e.job {
			c.drawOn(k.quota, &k.draw, k.during, times)
		}
	}
}

// releaseKeptLimits gives back for good what keepLimitsFor took for a job.
func (c *cycle) releaseKeptLimits(e *entry) {
	c.redrawKeptLimits(e, -1)
	for i := 0; e.keepsLimits && i < len(e.quotas); i++ {
		if p := c.pool(e.quotas[i].pool); p.kept.job == e.job {
			p.kept = keptLimit{}
		}
	}
	e.keepsLimits = false
}
