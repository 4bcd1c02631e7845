package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// limitWaitingJobs sets aside each credential's lowest jobs beyond its limit on
// waiting ones. A job that has a promise keeps it.
func (c *cycle) limitWaitingJobs() {
	if !c.jobs.classifier.AnyWaitingLimit() {
		return
	}
	for _, at := range c.line {
		w := &c.candidates[at.candidate]
		if !w.competes() {
			continue
		}
		for i := 0; !w.promised && i < len(w.Limits); i++ {
			if l := &w.Limits[i]; l.Waiting.Set && c.lineAt(l).aheadOf(w) >= l.Waiting.Hard {
				w.reason, w.overWaitingLimit, c.anyOverWaitingLimit = sched.Reason{Cause: sched.AtLimit, Text: l.WaitingText}, true, true
			}
		}
		if w.overWaitingLimit || c.wouldClog(w) {
			continue
		}
		// Preemptors may keep a preemptible job waiting for good, so after a day it
		// stops keeping other kinds of job out of the line.
		stalled := w.Owner.Preemptible && w.Job.Age(c.now) >= starving
		for i := range w.Limits {
			if line := c.lineAt(&w.Limits[i]); stalled {
				line.stalled++
			} else {
				line.waiting++
			}
		}
	}
}

func (l *limitLine) aheadOf(w *candidate) int64 {
	if w.Owner.Preemptible {
		return l.waiting + l.stalled
	}
	return l.waiting
}

// wouldClog reports whether a job at the head of a limited line is one that
// reservations never leave room for. Such a job must not keep the rest out.
func (c *cycle) wouldClog(w *candidate) bool {
	return len(c.plan.Reservations) > 0 && !w.promised &&
		slices.ContainsFunc(w.Limits, func(l fit.Limit) bool { return l.Waiting.Set && c.lineAt(&l).waiting == 0 }) &&
		!c.profile.EverHasRoom(w.WithoutHeadroom(), sched.Never, &c.noFitEver)
}
