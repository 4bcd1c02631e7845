package planner

import (
	"cmp"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// serveRanked gives the jobs that an administrator has put first their pick.
func (c *cycle) serveRanked(carried []carriedPromise) {
	c.keepPromises(carried)
	c.advancePromises(carried, preemptors)
	c.advancePromises(carried, others)
	for _, at := range c.line {
		w := &c.candidates[at.candidate]
		if !w.ranked {
			return
		}
		// A preemptor has a quicker way, and takes it later in the cycle.
		if w.unplaced() && !w.Owner.Preemptor && !c.tryStart(w, fit.Soft) {
			c.keepPlaceFor(w, c.poolOf(w))
		}
	}
}

// startInOrder starts jobs by priority. In each node pool it makes promises to the first
// that cannot start, as many as the depth allows, and leaves the rest for backfill.
func (c *cycle) startInOrder() {
	for _, at := range c.line {
		w := &c.candidates[at.candidate]
		if !w.competes() || w.starved {
			continue
		}
		pool := c.poolOf(w)
		switch {
		case w.booking != nil:
		case pool.closed && !w.ranked:
			c.behind = append(c.behind, at)
			if c.now-at.since >= sched.Time(starving) {
				c.starving = append(c.starving, w)
			}
			if !w.limited || !c.keepLimitsReached(w) {
				c.reclaimFor(w, pool)
			}
			continue
		case c.tryStart(w, fit.Soft):
			continue
		default:
			c.behind = append(c.behind, at)
			if !c.keepPlaceFor(w, pool) {
				continue
			}
		}
		pool.firstWaiting = cmp.Or(pool.firstWaiting, w.job)
		pool.closed = pool.closed || pool.promised >= c.policy.Backfill.Depth || c.policy.Backfill.Order == sched.BackfillOff
	}
}

// keepPlaceFor protects a job that has its turn and cannot start: with a promise if one is
// to be had, or else by keeping its part of its limits. It reports whether the job holds up those behind it.
func (c *cycle) keepPlaceFor(w *candidate, pool *poolState) bool {
	starves := w.Job.Age(c.now) >= starving
	if starves && w.limited && c.mayPromiseAtLimit(w, pool) && c.promiseStarved(w, pool) {
		return false
	}
	atLimit := c.keepLimitsReached(w)
	if !atLimit && (pool.promised < c.policy.Backfill.Depth || w.ranked) {
		return c.promise(w, pool)
	}
	// If a limit is kept for a higher job, this one has no start in sight, so its other limits are left alone.
	if starves && w.limited && (!atLimit || len(w.kept) > 0) {
		c.keepOtherLimits(w)
	}
	return !atLimit
}

// tryStart starts a job that has no booking, if it fits now.
func (c *cycle) tryStart(w *candidate, level fit.Level) bool {
	if c.noFitNow.RulesOut(&c.profile, w.info()) {
		return false
	}
	// What is kept for the job itself must not stand in its way.
	c.profile.Unkeep(w.kept...)
	b := c.profile.FitNow(w.info(), level, &c.noFitNow)
	c.profile.Keep(w.kept...)
	if b != nil {
		c.start(w, b)
	}
	return b != nil
}

func (c *cycle) start(w *candidate, b *fit.Booking) {
	c.releaseKeptLimits(w)
	w.starts, w.promised, w.giveUp, w.booking = true, false, 0, b
	c.profile.Start(w.info(), b)
	c.plan.Starts = append(c.plan.Starts, sched.Start{Job: w.Job, Placement: b.Placement, Backfilled: c.poolOf(w).firstWaiting != nil})
}
