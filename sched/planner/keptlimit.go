package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// A job that waits at a limit gets no nodes at first. But lower jobs under the same
// limit would take each bit of it as it came free, so the job's part is kept for it.

// limitLine is the jobs under one limit counter, as far as the cycle has seen them.
type limitLine struct {
	first *candidate // the highest job that is at the limit and has it kept or promised
	// The limit is kept for one job that is at it, and for one that waits for something else.
	keeper, otherKeeper *candidate
	// How many count against a limit on waiting jobs. The stalled ones count only for preemptible jobs.
	waiting, stalled int64
	youngestSince    sched.Time // when the youngest job that runs under it began to wait
}

func (c *cycle) lineAt(l *fit.Limit) *limitLine {
	c.limitLines = grown(c.limitLines, l.CounterID())
	return &c.limitLines[l.CounterID()]
}

func (l *limitLine) noteFirst(w *candidate) {
	if l.first == nil || l.first.Owner.Preemptible {
		l.first = w
	}
}

// isAt reports whether a job is at one of its limits, not counting what is kept for itself.
// A licence is no such limit: jobs wait for those as they do for nodes.
func (c *cycle) isAt(w *candidate, l *fit.Limit) bool {
	return !l.IsLicence() && (c.lineAt(l).keeper == w || c.profile.AtLimit(w.info(), l))
}

func (c *cycle) waitsAtALimit(w *candidate) bool {
	for i := range w.Limits {
		if c.isAt(w, &w.Limits[i]) {
			return true
		}
	}
	return false
}

// firstAtALimit reports whether no other job has its turn at one of the limits that a job
// is at. A preemptible job may never get to use its turn, so the rest do not queue behind it.
func (c *cycle) firstAtALimit(w *candidate) bool {
	for i := range w.Limits {
		l := &w.Limits[i]
		if first := c.lineAt(l).first; (first == nil || first == w || first.Owner.Preemptible && !w.Owner.Preemptible) && c.isAt(w, l) {
			return true
		}
	}
	return false
}

// keepLimitsReached keeps a job's part of each limit that it is at, unless that is kept
// for a higher job. It reports whether the job is at a limit.
func (c *cycle) keepLimitsReached(w *candidate) (atLimit bool) {
	for i := range w.Limits {
		if l := &w.Limits[i]; c.isAt(w, l) {
			if atLimit = true; c.lineAt(l).keeper == nil && c.keep(w, l, c.limitsAllow(w)) {
				c.lineAt(l).keeper = w
				c.lineAt(l).noteFirst(w)
			}
		}
	}
	return atLimit
}

// keepOtherLimits keeps the rest of a job's limits too, so that they do not fill while it waits.
// For a job that waits only for nodes, that is from when those have room. Keeping them from now
// would shut out all who share the limits for as long as the nodes are busy.
func (c *cycle) keepOtherLimits(w *candidate) {
	start := c.limitsAllow(w)
	if len(w.kept) == 0 && start < sched.Never {
		b := c.profile.Earliest(w.WithoutHeadroom(), c.foreseeable(), fit.Soft)
		if b == nil {
			return
		}
		start = b.Start
	}
	for i := range w.Limits {
		if l := &w.Limits[i]; !l.IsLicence() && c.lineAt(l).keeper != w && c.lineAt(l).otherKeeper == nil && c.keep(w, l, start) {
			c.lineAt(l).otherKeeper = w
		}
	}
}

// limitsAllow returns when all of a job's limits allow it to start, or Never if nothing is to be kept for it.
func (c *cycle) limitsAllow(w *candidate) sched.Time {
	switch {
	case len(w.kept) > 0:
		return w.kept[0].Start
	case c.crowdedOut(w.info()):
		return sched.Never
	}
	return c.profile.LimitsAllow(w.info(), c.now, fit.Soft)
}

// keep sets a job's part of one limit aside from a time, unless that is Never.
func (c *cycle) keep(w *candidate, l *fit.Limit, start sched.Time) bool {
	if start >= sched.Never {
		return false
	}
	kept := fit.KeptLimit{Job: w.info(), Limit: l, Start: start}
	w.kept = append(w.kept, kept)
	c.profile.Keep(kept)
	return true
}

func (c *cycle) releaseKeptLimits(w *candidate) {
	c.profile.Unkeep(w.kept...)
	for _, k := range w.kept {
		if line := c.lineAt(k.Limit); line.keeper == w {
			line.keeper = nil
		} else {
			line.otherKeeper = nil
		}
	}
	w.kept = nil
}
