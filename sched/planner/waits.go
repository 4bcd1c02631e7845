package planner

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

var (
	noRoom    = sched.Reason{Cause: sched.NoRoom, Text: "the resources that it needs are in use, promised or reserved"}
	beingKept = sched.Reason{Cause: sched.NoRoom, Text: "the resources that it needs are being kept for it as they come free"}
)

// recordWaits writes the waiting jobs into the plan, each with its reason and its promise.
func (c *cycle) recordWaits() {
	for i := range c.candidates {
		if w := &c.candidates[i]; w.competes() {
			w.reason = c.reasonOf(w)
		}
	}
	plan := c.plan
	plan.Waiting = slices.Grow(plan.Waiting, len(c.line))
	for _, at := range c.line {
		w := &c.candidates[at.candidate]
		if w.starts {
			continue
		}
		wait := sched.Wait{Job: w.source, Priority: w.priority, Reason: w.reason}
		if w.promised {
			wait.Promise, plan.Promises = w.booking.Start, append(plan.Promises, c.carry(w))
		} else if w.giveUp != 0 {
			plan.Provisional = append(plan.Provisional, c.carry(w))
		}
		plan.Waiting = append(plan.Waiting, wait)
	}
}

// carry turns a booking into a promise for the next cycle.
func (c *cycle) carry(w *candidate) sched.Promise {
	w.lastBooking = w.booking
	c.wakeAt(w.booking.Start)
	return sched.Promise{
		Job: w.Job.ID, Start: w.booking.Start, Placement: w.booking.Placement,
		Request: w.requestFingerprint(), Owner: w.Job.AskedOwner(), GiveUp: w.giveUp, Starved: w.starved,
	}
}

// reasonOf says why a job that competed in this cycle did not start.
func (c *cycle) reasonOf(w *candidate) sched.Reason {
	if w.booking != nil {
		return c.reasonWhileBooked(w)
	}
	if w.limited {
		c.profile.Unkeep(w.kept...)
		r := c.profile.Refusal(w.info(), fit.Hard)
		if c.profile.Keep(w.kept...); r.Cause != "" {
			return r
		}
	}
	if c.policy.Backfill.Order == sched.BackfillOff {
		if ahead := c.poolOf(w).firstWaiting; ahead != nil && ahead != w.job {
			return sched.Reason{Cause: sched.Behind, Text: fmt.Sprintf("backfill is off, and job %s is ahead of it", ahead.Job.ID)}
		}
	}
	return noRoom
}

// reasonWhileBooked names the limit or the reservation that a booked job waits for, if it is one of those.
func (c *cycle) reasonWhileBooked(w *candidate) sched.Reason {
	if w.atLimit {
		if r := c.profile.RefusalBeside(w.info(), w.booking); r.Cause != "" {
			return r
		}
	}
	for i := 0; len(c.plan.Reservations) > 0 && i < len(w.booking.Placement); i++ {
		switch r, from := c.jobs.index.ReservationAgainst(w.info(), w.booking.Placement[i].Node, w.From(c.now)); {
		case r == nil || !r.Each.IsZero():
		case from > c.now:
			return sched.Reason{Cause: sched.NoRoom, Text: "it would not end before reservation " + r.Name + " begins, so it waits until that is over"}
		default:
			return sched.Reason{Cause: sched.NoRoom, Text: "it waits until reservation " + r.Name + " is over"}
		}
	}
	return beingKept
}
