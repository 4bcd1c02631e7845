package planner

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// carriedPromise is a promise from an earlier cycle whose job still waits.
type carriedPromise struct {
	*candidate
	was *sched.Promise
}

// carriedPromises are those that are still owed, each list soonest first.
type carriedPromises struct {
	ranked, firm, provisional []carriedPromise
}

// sortCarriedPromises withdraws the promises that are no longer owed, and sorts the rest by who may break them.
func (c *cycle) sortCarriedPromises() (sorted carriedPromises) {
	c.carried = slices.DeleteFunc(c.carried, func(p carriedPromise) bool {
		why := p.whyWithdrawn()
		if why != "" && p.was.GiveUp == 0 {
			c.noteDelay(p, sched.Never, why)
		}
		return why != ""
	})
	slices.SortStableFunc(c.carried, func(a, b carriedPromise) int {
		return cmp.Or(cmp.Compare(a.was.Start, b.was.Start), cmp.Compare(b.priority, a.priority))
	})
	for _, p := range c.carried {
		switch provisional := p.was.GiveUp != 0; {
		case provisional && p.ranked: // it gets a new one, ahead of all others
		case provisional:
			sorted.provisional = append(sorted.provisional, p)
		case p.ranked:
			sorted.ranked = append(sorted.ranked, p)
		default:
			sorted.firm = append(sorted.firm, p)
		}
	}
	return sorted
}

// whyWithdrawn says why the promise is no longer owed to its job, or returns "".
func (p carriedPromise) whyWithdrawn() string {
	switch {
	case p.reason.Cause != "":
		return p.reason.Text
	case p.was.Request != p.requestFingerprint():
		return "its request was altered"
	case p.was.Owner != sched.Owner{} && p.was.Owner != p.Job.AskedOwner():
		return "its request was altered: it has another queue, account, group or QOS"
	case p.was.GiveUp != 0 && !p.Owner.Preemptible:
		return "it is no longer preemptible"
	}
	return ""
}

// asBefore returns the booking that the promise stands for. One that is overdue begins now.
func (p carriedPromise) asBefore(now sched.Time) *fit.Booking {
	return p.bookingAt(max(p.was.Start, now), p.was.Placement)
}

func (c *cycle) noteDelay(p carriedPromise, to sched.Time, why string) {
	c.plan.Delays = append(c.plan.Delays, sched.Delay{Job: p.Job.ID, From: p.was.Start, To: to, Why: why})
}

// keepPromises books the promises that still fit, and only then finds new places for
// the others, so that one broken promise does not break more.
func (c *cycle) keepPromises(carried []carriedPromise) {
	var broken, displaced []carriedPromise
	var causes []string
	for _, p := range carried {
		if c.placeIsGivenAway(p, carried) {
			displaced = append(displaced, p)
		} else if b := p.asBefore(c.now); c.profile.StillFits(p.info(), b) {
			p.promised = true
			c.book(p.candidate, b)
		} else {
			broken, causes = append(broken, p), append(causes, c.profile.WhyBroken(p.info(), b))
		}
	}
	for i, p := range broken {
		c.mendPromise(p, causes[i])
	}
	for _, p := range displaced {
		c.mendPromise(p, "its start came to nothing, and its place had been promised to another job by then")
	}
}

// placeIsGivenAway reports whether a promise would fit, but for those that it yields to.
func (c *cycle) placeIsGivenAway(p carriedPromise, carried []carriedPromise) bool {
	if len(p.was.YieldsTo) == 0 || !c.profile.StillFits(p.info(), p.asBefore(c.now)) {
		return false
	}
	for _, other := range carried {
		if other.booking != nil || !slices.Contains(p.was.YieldsTo, other.Job.ID) {
			continue
		}
		if b := other.asBefore(c.now); c.profile.StillFits(other.info(), b) {
			c.profile.Book(other.info(), b)
			defer c.profile.Cancel(other.info(), b)
		}
	}
	return !c.profile.StillFits(p.info(), p.asBefore(c.now))
}

// mendPromise books a broken promise as early as it can be, with no further slack.
func (c *cycle) mendPromise(p carriedPromise, cause string) {
	b := c.profile.Earliest(p.info(), c.foreseeable(), fit.Hard)
	if b == nil {
		c.noteDelay(p, sched.Never, cause)
		return
	}
	if b.Start > max(p.was.Start, c.now) {
		c.noteDelay(p, b.Start, cause)
	}
	p.promised = true
	c.book(p.candidate, b)
}

// whose says which jobs a step is for.
type whose bool

const (
	preemptors whose = true
	others     whose = false
)

// advancePromises starts the promised jobs that fit now, and moves the others' promises earlier where it can.
func (c *cycle) advancePromises(carried []carriedPromise, jobs whose) {
	defer c.forgetFailures()
	for _, p := range carried {
		if whose(p.Owner.Preemptor) == jobs && (p.promised || p.giveUp != 0) {
			p.starved = p.was.Starved
			c.advance(p.candidate)
		}
	}
}

func (c *cycle) advance(w *candidate) {
	b := w.booking
	c.profile.Cancel(w.info(), b)
	if now := c.profile.FitNow(w.info(), fit.Soft, nil); now != nil {
		b = now
	}
	if b.Start == c.now {
		c.start(w, b)
		return
	}
	if before := b.Start - sched.Time(c.slackOf(w.info())); before > c.now && !c.awaitsVictims(w) {
		if sooner := c.findWithSlack(w.info(), before, fit.Soft); sooner != nil && sooner.Start > c.now {
			b = sooner
		}
	}
	c.bookPromise(w, b)
}
