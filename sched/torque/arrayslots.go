package torque

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// Up to 4.2 and in early releases of 5, the server takes one of an array's slots for each start, and gives it
// back only if that run ends the job. An element that is requeued, or that its
// prologue sends back, keeps the slot for good. Once all slots are taken the server
// refuses further starts, and on 2.5 each refusal leaks the cores that it asked for.
// These servers show neither the limit nor the count, so this file works out both,
// and slotmemos.go carries them over a restart of lanai.
//
// A later one loses a slot only if a start never reaches its MOM, and 6.1 counts afresh now and then.
// Its refusals do no harm, so lanai simply learns from one, and forgets it after a while.

// arraySlots is what the elements of one array have shown of its slots.
type arraySlots struct {
	elements int64 // that the server lists
	admitted int64 // unfinished elements that the slot limit does not hold back
	heldBack int64 // elements that it does
	started  int64

	// mostAdmitted is the least that the limit can be, and is the limit itself if limited is set.
	mostAdmitted int64
	unconfirmed  int64 // a count of admitted elements above a limit, which only one read has shown; or 0
	limited      bool  // the server has been seen to hold an element back
	askedNoLimit bool  // its qsub command line shows the array, and no limit

	// lostBy holds, by element, how many of its starts have kept their slot. It
	// outlasts the elements, as the server's count does.
	lostBy map[string]int64
	lost   int64 // the sum of lostBy

	firstSubmitted, lastSubmitted sched.Time // of the elements that have been seen

	shown slotTerms   // in the last Cluster
	noted slotSummary // in its memo
}

// slotTerms is what an array's slots mean for its elements.
type slotTerms struct {
	limited     bool
	limit, lost int64
	certainty   limitCertainty
	noRequeue   bool
	refusals    int // how many of the server's refusals they take into account
}

// limitCertainty says how far an array that has run out of slots can count on that.
type limitCertainty int

const (
	lostForGood  limitCertainty = iota
	limitAssumed                // it may have no limit, but finding out could leak cores
	lostForNow                  // the server may count afresh
)

// slotEvidence is what the Driver's starts have shown of one array's slots.
type slotEvidence struct {
	sent     int64 // starts that the server has taken, or has yet to answer
	unshown  int64 // slots kept by failed starts that no element's start_count shows
	refusals int
	// At the last refusal, the server named this limit, and at least so many slots were lost.
	limit, leastLost int64
	refusedAt        time.Time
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
	if j.State != sched.Waiting {
		a.started += step
	}
	lost := j.StartCount
	if j.Started > 0 {
		lost-- // the run that is shown gives its slot back, or has done so
	}
	a.noteLost(j.ID, lost)
	a.askedNoLimit = j.askedNoLimit
	a.firstSubmitted, a.lastSubmitted = min(cmp.Or(a.firstSubmitted, j.Submitted), j.Submitted), max(a.lastSubmitted, j.Submitted)
}

// noteLost takes in that at least so many of an element's starts have kept their slot.
func (a *arraySlots) noteLost(id string, lost int64) {
	if more := lost - a.lostBy[id]; more > 0 {
		a.lostBy[id], a.lost = lost, a.lost+more
	}
}

// asksNoSlotLimit reports whether qsub's arguments make an array without a slot limit.
// They do not show one that is made by a line of the script.
func asksNoSlotLimit(arguments string) bool {
	return strings.Contains(" "+arguments, " -t") && !strings.Contains(arguments, "%")
}

// terms puts together what the elements and the Driver's starts have shown. capped is
// set if the server gives every array a limit, and whole if all changed jobs have just been read.
func (a *arraySlots) terms(e slotEvidence, q quirks, capped, whole bool) slotTerms {
	t := slotTerms{limited: e.refusals > 0, limit: e.limit, lost: e.leastLost, refusals: e.refusals}
	if !q.keepsSlots {
		if t.limited {
			t.certainty = lostForNow
		}
		return t
	}
	a.learnLimit(whole)
	t.lost = max(t.lost, a.lost+e.unshown)
	switch {
	case t.limited:
		t.noRequeue = true
	case a.limited:
		t.limited, t.limit, t.noRequeue = true, a.mostAdmitted, true
	case q.leaksAtSlotLimit && (capped || !a.askedNoLimit):
		t.limited, t.limit, t.certainty = true, max(a.mostAdmitted, 1), limitAssumed
		t.noRequeue = t.lost+a.started >= t.limit // requeueing them all would leave it no slot
	default:
		t.lost = min(t.lost, 1) // it matters only whether any is, and a change has every element shown afresh
	}
	return t
}

// learnLimit takes in how many elements are admitted now.
func (a *arraySlots) learnLimit(whole bool) {
	admitted, before := a.admitted, a.unconfirmed
	a.unconfirmed = 0
	// A read can show an element that has just ended beside the one that was admitted in its
	// place. So it takes a second read, of all that has changed, to raise a limit.
	if a.limited && admitted > a.mostAdmitted && (!whole || before != admitted) {
		a.unconfirmed = admitted
		return
	}
	// The server holds all elements while it makes an array. If more are admitted later and
	// none is held back, it was only seen part of the way through releasing them.
	a.limited = a.heldBack > 0 && admitted > 0 || a.limited && admitted <= a.mostAdmitted
	a.mostAdmitted = max(a.mostAdmitted, admitted)
}

// reviewArrays brings the terms of each changed array up to date, and has its elements shown afresh if they differ.
// It returns the memos that have changed.
func (r *Reader) reviewArrays(q quirks, now time.Time, whole bool) rm.Memos {
	memos := rm.Memos{}
	r.recallArrays(memos)
	r.shared.update(func() {
		for name, e := range r.shared.arrays {
			if !q.keepsSlots && e.refusals > 0 && now.Sub(e.refusedAt).Abs() > slotsRecountedAfter {
				r.shared.arrays[name], r.dirtyArrays[name] = slotEvidence{sent: e.sent}, true
			}
		}
	})
	differs, capped := map[string]bool{}, r.server.Get("max_slot_limit") != ""
	for name := range r.dirtyArrays {
		a := r.arrays[name]
		if a == nil || a.elements == 0 {
			delete(r.arrays, name)
			r.shared.update(func() { delete(r.shared.arrays, name) })
			if q.keepsSlots {
				memos[name] = ""
			}
			continue
		}
		e := r.shared.slotEvidence(name)
		if t := a.terms(e, q, capped, whole); t != a.shown {
			a.shown, differs[name] = t, true
		}
		if text, changed := a.memo(e); changed && q.keepsSlots {
			memos[name] = text
		}
	}
	maps.DeleteFunc(r.dirtyArrays, func(name string, _ bool) bool { return r.arrays[name] == nil || r.arrays[name].unconfirmed == 0 })
	if len(differs) == 0 {
		return memos
	}
	for id, j := range r.jobs {
		if differs[j.Array] {
			r.changed[id] = true
		}
	}
	return memos
}

// under returns an unfinished element as the terms of its array leave it.
func (j *Job) under(t slotTerms) *Job {
	started := j.State != sched.Waiting
	// Until a slot is lost, the server's holds keep the array to its limit.
	reduced, pinned := t.lost > 0 || t.refusals > 0, t.noRequeue && started && j.Rerunnable
	if !reduced && !pinned {
		return j
	}
	j = j.clone()
	j.slotTerms = t
	if pinned {
		j.Rerunnable, j.NoRequeue = false, "this Torque would never give back the slot that it has of its array"
	}
	if reduced && t.limited {
		left := t.limit - t.lost
		if j.ArraySlots = max(left, 1); left <= 0 && !started && (j.Blocked.Cause == "" || j.Blocked.Cause == sched.ArraySlots) {
			j.Blocked = sched.Reason{Cause: sched.Unsupported, Text: t.whyBlocked()}
		}
	}
	return j
}

func (t slotTerms) whyBlocked() string {
	const used = "used up by starts that failed or were requeued, which this Torque counts as running"
	switch t.certainty {
	case limitAssumed:
		return fmt.Sprintf("its array may have a slot limit of %d, %s for good; one more start could leak cores, so delete the array and submit the rest anew", t.limit, used)
	case lostForNow:
		return fmt.Sprintf("its array's slot limit of %d is %s; qrls on the array has Torque count again, and lanai will then find that out", t.limit, used)
	default:
		return fmt.Sprintf("its array's slot limit of %d is %s for good; delete the array and submit the rest anew", t.limit, used)
	}
}

// mayMeetSlotLimit reports whether the server might refuse the start for a slot limit that lanai does not know of.
func (a *attempt) mayMeetSlotLimit() bool {
	return a.job.Array != "" && (a.cluster.hidesSlotLimits || a.job.slotTerms.lost > 0)
}

// noteSlots changes what the Driver knows of the job's array.
func (a *attempt) noteSlots(change func(*slotEvidence)) {
	if a.job.Array == "" {
		return
	}
	shared := a.driver.shared
	shared.update(func() {
		e := shared.arrays[a.job.Array]
		change(&e)
		shared.arrays[a.job.Array] = e
		shared.dirty.arrays = append(shared.dirty.arrays, a.job.Array)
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
		e.refusals, e.refusedAt = e.refusals+1, a.driver.now()
	})
}

// noteFailedStart takes in a start that did not succeed. The server takes the slot
// before it turns to the MOMs, and may give up on those before it counts the start.
func (a *attempt) noteFailedStart(ctx context.Context, err error, startCount int64) {
	if a.job.Array == "" || errors.Is(err, pbsproto.ErrOutcomeUnknown) {
		return
	}
	var unshown int64
	if a.cluster.quirks.keepsSlots && isAny(err, pbsproto.CodeMomUnreachable, pbsproto.CodeMomDown, pbsproto.CodeMomRejected, pbsproto.CodeSisterFailed) {
		if s, err := fetchJob(ctx, a.client, a.job.ID); err == nil && s.startCount == startCount {
			unshown = 1
		}
	}
	a.noteSlots(func(e *slotEvidence) { e.sent, e.unshown = e.sent-1, e.unshown+unshown })
}
