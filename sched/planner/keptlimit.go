package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// A job that waits at a limit gets no nodes at first. But lower jobs under the same
// limit would take each bit of it as it came free, so the job's part is kept for it.

// limitLine is the waiting jobs under one limit counter, as far as the cycle has seen them.
type limitLine struct {
	first *fit.Owner // of the job that has its turn at the limit
	// How many count against a limit on waiting jobs. The stalled ones count only for preemptible jobs.
	waiting, stalled int64
}

func (c *cycle) lineAt(l *fit.Limit) *limitLine {
	c.limitLines = grown(c.limitLines, l.CounterID())
	return &c.limitLines[l.CounterID()]
}

func (l *limitLine) noteFirst(o *fit.Owner) {
	if l.first == nil || l.first.Preemptible {
		l.first = o
	}
}

// firstAtALimit reports whether no other job has its turn at one of the limits that a job
// is at. A preemptible job may never get to use its turn, so the rest do not queue behind it.
func (c *cycle) firstAtALimit(w *candidate) bool {
	for i := range w.Limits {
		l := &w.Limits[i]
		first := c.lineAt(l).first
		if !l.IsLicence() && (first == nil || first.Preemptible && !w.Owner.Preemptible) && c.profile.AtLimit(w.info(), l) {
			return true
		}
	}
	return false
}

// whichLimits says which of a job's limits are to be kept for it.
type whichLimits bool

const (
	limitsReached whichLimits = false
	allLimits     whichLimits = true
)

// keepLimits keeps a job's part of its limits from the time when all of them allow it
// to start. Each is kept for one job only. It reports whether the job has such a limit.
func (c *cycle) keepLimits(w *candidate, which whichLimits) (found bool) {
	var start sched.Time
	for i := range w.Limits {
		l := &w.Limits[i]
		if l.IsLicence() || which == limitsReached && !c.profile.AtLimit(w.info(), l) {
			continue
		}
		if found = true; c.profile.IsKept(l) {
			continue
		}
		if start == 0 {
			if c.crowdedOut(w.info()) {
				break
			}
			c.profile.Unkeep(w.kept...)
			start = c.profile.LimitsAllow(w.info(), c.now, fit.Soft)
			c.profile.Keep(w.kept...)
		}
		if start < sched.Never {
			kept := fit.KeptLimit{Job: w.info(), Limit: l, Start: start}
			w.kept = append(w.kept, kept)
			c.profile.Keep(kept)
			c.lineAt(l).noteFirst(w.Owner)
		}
	}
	return found
}

func (c *cycle) releaseKeptLimits(w *candidate) {
	c.profile.Unkeep(w.kept...)
	w.kept = nil
}
