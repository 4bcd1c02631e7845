package planner

import (
	"slices"

	"lanai/sched"
)

// scheduleNextCycle adds the times at which a waiting job may be able to start although no job comes or goes.
func (c *cycle) scheduleNextCycle() {
	if len(c.plan.Waiting) == 0 && !slices.ContainsFunc(c.started, resumable) {
		return
	}
	// Each start makes room under a limit on waiting jobs.
	if c.anyOverWaitingLimit && len(c.plan.Starts) > 0 {
		c.wakeAt(c.now + 1)
	}
	for _, r := range c.plan.Reservations {
		for _, w := range r.Windows {
			c.wakeAt(w.Start)
			if c.wakeAt(w.End); w.End > c.now {
				break
			}
		}
	}
}

// wakeAt asks for a new cycle no later than t.
func (c *cycle) wakeAt(t sched.Time) {
	if t > c.now {
		c.plan.Next = min(c.plan.Next, t)
	}
}
