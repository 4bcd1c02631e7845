package torque

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
)

// Before 6.1, the server takes one of an array's slots for each start, and gives it
// back only if that run ends the job. An element that is requeued, or that its
// prologue sends back, keeps the slot for good. Once all slots are taken the server
// refuses further starts, and on 2.5 each refusal leaks the cores that it asked for.
//
// These servers show neither the limit nor the count, so this file works out both.

// arraySlots is what is known of one array's slots.
type arraySlots struct {
	elements int64 // that the server lists
	admitted int64 // unfinished elements that the slot limit does not hold back
	heldBack int64 // elements that it does

	// limit is 0 until the server has held an element back, or has named the limit in a refusal.
	limit int64
	// lostBy holds, by element, how many of its starts have kept their slot. It
	// outlasts the elements, as the server's count does.
	lostBy map[string]int64
	lost   int64 // the sum of lostBy

	shown slotTerms
}

// slotTerms is what an array's slots mean for its elements.
type slotTerms struct {
	limit, lost int64
	refusals    int // how many of the server's refusals they take into account
}

// slotEvidence is what the Driver's starts have shown of one array's slots.
type slotEvidence struct {
	sent     int64 // starts that the server has taken, or has yet to answer
	unshown  int64 // slots kept by failed starts that no element's start_count shows
	refusals int
	// At the last refusal, the server named this limit, and at least so many slots were lost.
	limit, leastLost int64
}

// count enters an element, or with a step of -1 takes it out.
func (a *arraySlots) count(j *Job, step int64) {
	a.elements += step
	switch {
	case j.Finished, j.NativeState == "E": // the server admits the next element as this one begins to exit
	case j.NativeState != "H":
		a.admitted += step
	case j.NativeHolds == "" && j.Depend == "": // these servers have no letter for the slot limit's hold
		a.heldBack += step
	}
	lost := j.StartCount
	if j.Started > 0 {
		lost-- // the run that is shown gives its slot back, or has done so
	}
	if more := lost - a.lostBy[j.ID]; more > 0 {
		a.lostBy[j.ID], a.lost = lost, a.lost+more
	}
}

// terms puts together what the elements and the Driver's starts have shown.
func (a *arraySlots) terms(e slotEvidence) slotTerms {
	switch {
	case e.refusals > 0:
		a.limit = e.limit
	case a.heldBack > 0:
		// For a moment after an element ends, fewer are admitted than the limit allows.
		a.limit = max(a.limit, a.admitted)
	case a.admitted > a.limit:
		a.limit = 0 // the server holds all elements while it makes an array, and was seen part of the way through releasing them
	}
	return slotTerms{limit: a.limit, lost: max(a.lost+e.unshown, e.leastLost), refusals: e.refusals}
}

// reviewArrays brings the terms of each changed array up to date, and has its elements shown afresh if they differ.
func (r *Reader) reviewArrays(keepsSlots bool) {
	differs := map[string]bool{}
	for name := range r.dirtyArrays {
		a := r.arrays[name]
		if a == nil || a.elements == 0 {
			delete(r.arrays, name)
			r.journal.update(func() { delete(r.journal.arrays, name) })
		} else if keepsSlots {
			old := a.shown
			a.shown = a.terms(r.journal.slotEvidence(name))
			if old != a.shown && (a.limit > 0 || a.shown.refusals > 0 || old.lost == 0) {
				differs[name] = true
			}
		}
	}
	clear(r.dirtyArrays)
	if len(differs) == 0 {
		return
	}
	for id, j := range r.jobs {
		if differs[j.Array] {
			r.changed[id] = true
		}
	}
}

// under returns an unfinished element as the terms of its array leave it.
func (j *Job) under(t slotTerms) *Job {
	started := j.State != sched.Waiting
	if t.lost == 0 && t.refusals == 0 && (t.limit == 0 || !started) {
		return j
	}
	j = j.clone()
	j.slotTerms = t
	if t.limit == 0 && t.refusals == 0 {
		return j
	}
	if started && j.Rerunnable {
		j.Rerunnable, j.NoRequeue = false, "its array has a slot limit, and this Torque would never give its slot back"
	}
	if t.lost == 0 && t.refusals == 0 {
		return j // the server's holds keep the array to its limit
	}
	left := t.limit - t.lost
	if j.ArraySlots = max(left, 1); left <= 0 && !started && (j.Blocked.Cause == "" || j.Blocked.Cause == sched.ArraySlots) {
		j.Blocked = sched.Reason{Cause: sched.Unsupported, Text: fmt.Sprintf(
			"its array's slot limit of %d is used up by starts that failed or were requeued, which this Torque counts as running for good; delete the array and submit the rest anew", t.limit)}
	}
	return j
}

// mayMeetSlotLimit reports whether the server might refuse the start for a slot limit that lanai does not know of.
func (a *attempt) mayMeetSlotLimit() bool {
	return a.job.Array != "" && (a.cluster.hidesSlotLimits || a.job.slotTerms.lost > 0)
}

// noteSlots changes what the Driver knows of the job's array, where the server keeps slots.
func (a *attempt) noteSlots(change func(*slotEvidence)) {
	if a.job.Array == "" || !a.cluster.quirks.keepsSlots {
		return
	}
	journal := a.driver.journal
	journal.update(func() {
		e := journal.arrays[a.job.Array]
		change(&e)
		journal.arrays[a.job.Array] = e
		journal.dirty.arrays = append(journal.dirty.arrays, a.job.Array)
	})
}

// learnFromRefusal takes in a refusal that names the array's slot limit. The slots
// that running elements cannot account for are lost, so the start is not sent again.
func (a *attempt) learnFromRefusal(err error) {
	_, rest, named := strings.Cut(err.Error(), "slot limit is ")
	if !named {
		return
	}
	limit, _ := leadingNumber(rest)
	var running int64
	for _, j := range a.cluster.Jobs {
		if j.Array == a.job.Array && j.State != sched.Waiting {
			running++
		}
	}
	a.noteSlots(func(e *slotEvidence) {
		running += max(e.sent-a.sentBefore, 0)
		e.limit, e.leastLost = int64(limit), max(e.leastLost, int64(limit)-running)
		e.refusals++
	})
}

// noteFailedStart takes in a start that did not succeed. The server takes the slot
// before it turns to the MOMs, and may give up on those before it counts the start.
func (a *attempt) noteFailedStart(ctx context.Context, err error, startCount int64) {
	if a.job.Array == "" || !a.cluster.quirks.keepsSlots || errors.Is(err, pbsproto.ErrOutcomeUnknown) {
		return
	}
	var unshown int64
	if isAny(err, pbsproto.CodeMomUnreachable, pbsproto.CodeMomDown, pbsproto.CodeMomRejected, pbsproto.CodeSisterFailed) {
		if s, err := fetchJob(ctx, a.client, a.job.ID); err == nil && s.startCount == startCount {
			unshown = 1
		}
	}
	a.noteSlots(func(e *slotEvidence) { e.sent, e.unshown = e.sent-1, e.unshown+unshown })
}
