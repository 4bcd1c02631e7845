package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// orderBackfill sorts the jobs that are left. It first drops those that want more than
// all nodes together have free, which on a full cluster leaves little to sort.
func (c *cycle) orderBackfill() {
	if free := c.profile.IdleInAll(); !c.profile.Naive {
		c.behind = slices.DeleteFunc(c.behind, func(at position) bool {
			wants := c.candidates[at.candidate].wants
			return wants.Cores > free.Cores || wants.GPUs > free.GPUs
		})
	}
	if c.policy.Backfill.Order == sched.BackfillSmallest {
		for i, at := range c.behind {
			c.behind[i].key = c.smallestFirstKey(&c.candidates[at.candidate], sched.Duration(c.now-at.since))
		}
		slices.SortFunc(c.behind, inOrder)
	}
}

// smallestFirstKey takes the place of a job's priority in backfill.
func (c *cycle) smallestFirstKey(w *candidate, age sched.Duration) float64 {
	if w.ranked {
		return w.priority
	}
	minutesOverdue := max(float64(age)/float64(sched.Minute)-float64(overdue/sched.Minute), 0)
	points := min(w.grantedPoints()+backfillSmallness*w.points.smallness+overdueClimb*minutesOverdue, topPriority)
	return min(points+c.owners.fairshare[w.ownerID], topPriority)
}

// backfill starts whatever fits around the bookings, within one level of the limits.
func (c *cycle) backfill(level fit.Level) {
	for _, at := range c.behind {
		w := &c.candidates[at.candidate]
		if !w.unplaced() || level == fit.Hard && !w.HasSoftLimit {
			continue
		}
		if c.policy.Backfill.Order != sched.BackfillOff || c.poolOf(w).firstWaiting == nil {
			c.tryStart(w, level)
		}
	}
}

// startPastSoftLimits is backfill within the hard limits. The promised jobs go first.
func (c *cycle) startPastSoftLimits() {
	for _, p := range c.carried {
		if w := p.candidate; w.competes() && w.booking != nil && w.HasSoftLimit {
			c.profile.Cancel(w.info(), w.booking)
			if b := c.profile.FitNow(w.info(), fit.Hard, nil); b != nil {
				c.start(w, b)
				c.forgetFailures()
			} else {
				c.profile.Book(w.info(), w.booking)
			}
		}
	}
	c.backfill(fit.Hard)
}
