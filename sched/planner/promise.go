package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// promise books a job that cannot start now. It reports whether the job holds up
// those behind it, which one with no start in sight does not.
func (c *cycle) promise(w *candidate, pool *poolState) bool {
	if w.Owner.Preemptible && (pool.gaveUp || c.crowdedOut(w.info())) {
		return false
	}
	before := sched.Never
	if pool.distant >= mostDistant {
		before = distant.After(c.now)
	} else if pool.indefinite {
		before = c.foreseeable().End
	}
	c.profile.Unkeep(w.kept...)
	b := c.findNewPromise(w.info(), before)
	c.profile.Keep(w.kept...)
	switch {
	case b == nil:
		return false
	case b.Start == c.now:
		// Only the headroom of idle GPUs kept it waiting, and with no slack its promise is due at once.
		c.start(w, b)
		return false
	case c.indefinite(b.Start):
		// Nothing can be promised behind a job with no walltime. One such booking keeps
		// more of those jobs off the nodes.
		pool.indefinite = true
	case w.Owner.Preemptible:
		w.giveUp = provisionalGrace.After(b.Start)
	default:
		w.promised = true
	}
	c.releaseKeptLimits(w)
	c.bookPromise(w, b)
	return true
}

// bookPromise enters a promise in the profile, and counts it among those of its node pool.
func (c *cycle) bookPromise(w *candidate, b *fit.Booking) {
	w.atLimit = false
	for i := 0; w.starved && i < len(w.Limits); i++ {
		if l := &w.Limits[i]; !l.IsLicence() && c.profile.AtLimit(w.info(), l) {
			w.atLimit = true
			c.lineAt(l).noteFirst(w)
		}
	}
	c.book(w, b)
	c.countPromise(w, 1)
}

func (c *cycle) book(w *candidate, b *fit.Booking) {
	w.booking = b
	c.profile.Book(w.info(), b)
}

// countPromise adds a promise to its node pool, or with n = -1 takes it out. A starved
// job's does not use up the depth, or a user with a long queue at a limit of her own would
// hold the pool's promise all the time.
func (c *cycle) countPromise(w *candidate, n int) {
	switch pool := c.poolOf(w); {
	case c.indefinite(w.booking.Start):
	case w.atLimit:
		pool.starvedAtLimits += n
	case c.isDistant(w.booking):
		pool.distant += n
	case w.starved && w.Owner.Preemptible:
		pool.passedOverPreemptible += n
	case w.starved:
		pool.passedOver += n
	default:
		pool.promised += n
	}
}

func (c *cycle) isDistant(b *fit.Booking) bool { return b.Start >= distant.After(c.now) }

// findNewPromise finds a place for a job whose earliest start is before a time. A job
// that would otherwise wait very long may take the headroom of idle GPUs.
func (c *cycle) findNewPromise(j *fit.JobInfo, before sched.Time) *fit.Booking {
	waived := j.WithoutHeadroom()
	if c.noFitEver.RulesOut(&c.profile, waived) {
		return nil
	}
	b := c.findWithSlack(j, before, fit.Soft)
	if j.LeavesHeadroom() && (b == nil || c.isDistant(b)) {
		if sooner := c.findWithSlack(waived, before, fit.Soft); b == nil || sooner != nil && !c.isDistant(sooner) {
			b = sooner
		}
	}
	if b == nil && c.profile.LimitsAllow(j, c.now, fit.Soft) < before {
		// The nodes may be what is short. If so, noting that spares the search for all jobs like it.
		c.profile.EverHasRoom(waived, before, &c.noFitEver)
	}
	return b
}

// findWithSlack returns a booking at the job's earliest start plus the slack, or at the
// earliest itself if there is no room later. The earliest must be before a time.
func (c *cycle) findWithSlack(j *fit.JobInfo, before sched.Time, level fit.Level) *fit.Booking {
	b := c.profile.Earliest(j, c.until(before), level)
	if slack := c.slackOf(j); b != nil && slack > 0 && !c.indefinite(b.Start) {
		if later := c.profile.FitAt(j, slack.After(b.Start), level); later != nil {
			return later
		}
	}
	return b
}

// slackOf is none for a job that an administrator has put first, nor for a
// preemptible one, which should start before a preemptor comes.
func (c *cycle) slackOf(j *fit.JobInfo) sched.Duration {
	if j.Job.Override.Rank > 0 || j.Owner.Preemptible || c.policy.Backfill.Order == sched.BackfillOff {
		return 0
	}
	return c.policy.Backfill.Slack
}
