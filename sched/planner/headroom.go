package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// lendHeadroom lets jobs without GPUs take the cores and memory that idle GPUs keep, while no
// GPU job waits for them. A GPU job may come at any moment and would then wait for the
// borrower, so the longer a job is, the longer it must itself have waited first.
func (c *cycle) lendHeadroom() {
	if c.jobs.index.Total().GPUs == 0 || c.profile.IdleInAll().GPUs == 0 || c.gpuJobsWait() {
		return
	}
	for _, at := range c.line {
		w := &c.candidates[at.candidate]
		if !w.competes() || w.wants.GPUs > 0 || !w.LeavesHeadroom() || w.Length > longestBorrower {
			continue
		}
		if ahead := c.poolOf(w).firstWaiting; c.policy.Backfill.Order == sched.BackfillOff && ahead != nil && ahead != w.job {
			continue
		}
		c.borrowHeadroom(w, (w.Length / borrowerPatience).After(at.since))
	}
}

func (c *cycle) gpuJobsWait() bool {
	return slices.ContainsFunc(c.line, func(at position) bool {
		w := &c.candidates[at.candidate]
		return w.wants.GPUs > 0 && w.competes() && (w.booking != nil || !c.waitsAtALimit(w))
	})
}

// borrowHeadroom starts a job in the headroom if it fits there, but not before a time.
func (c *cycle) borrowHeadroom(w *candidate, from sched.Time) {
	waived, failures := w.WithoutHeadroom(), &c.noFitNow
	if w.booking != nil || w.kept != nil {
		failures = nil // what holds for other jobs does not hold once its own place is free
	} else if failures.RulesOut(&c.profile, waived) {
		return
	}
	w.cancelIn(&c.profile)
	b := c.profile.FitNow(waived, fit.Soft, failures)
	c.profile.Keep(w.kept...)
	if b != nil && from <= c.now {
		if w.booking != nil {
			c.forgetFailures()
		}
		c.start(w, b)
		return
	}
	if w.booking != nil {
		c.profile.Book(w.info(), w.booking)
	}
	if b != nil {
		c.wakeAt(from)
	}
}
