package sched

import "slices"

// A preemptible job cannot be promised a start, since preemptors may take its place.
// Its promise is provisional: it holds against every other job, and is given up
// once preemptors have pushed it back by more than provisionalGrace. Otherwise a
// stream of preemptors would keep its nodes drained for ever.
const provisionalGrace = 2 * Hour

// keepProvisional books the provisional promises of earlier cycles, around what
// the preemptors have taken since.
func (c *cycle) keepProvisional(held []heldPromise) {
	for _, h := range held {
		if h.starts {
			continue
		}
		k := booking{max(h.was.start, c.now), h.was.placement}
		if !c.holds(h.demand, k) {
			at, picks := c.earliest(h.demand, Window{c.now, h.wasGiveUp}, hard)
			if picks == nil {
				// The jobs behind it get the set's promise, and the drained nodes, in this cycle.
				c.set(h.entry).gaveUp = true
				c.wakeAt(Minute.After(c.now))
				continue
			}
			k = booking{at, c.placement(h.demand, picks)}
		}
		// Like any job with a promise, it is not set aside by a limit on waiting jobs.
		h.booked, h.giveUp, h.reason, h.overCap = k, h.wasGiveUp, Reason{}, false
		c.enter(h.demand, k)
	}
}

// crowdedOut reports whether a job is preemptible and could not start beside the
// running preemptors even if all other jobs ended. Nothing is kept for such a job.
func (c *cycle) crowdedOut(e *entry) bool {
	if !e.owner.preemptible {
		return false
	}
	if c.preemptors == nil {
		c.preemptors = &book{naive: c.naive}
		c.preemptors.open(c.layout, c.now, c.nodes)
		c.preemptors.enterStarted(slices.DeleteFunc(slices.Clone(c.started), func(d *demand) bool { return !d.owner.preemptor }))
	}
	b, d := c.preemptors, e.withoutKeeps()
	if c.notBesidePreemptors.rulesOut(b, d) || b.refusal(d, c.now, soft).Cause != "" {
		return true
	}
	if b.place(d, search{at: c.now, anyWillDo: true, unreserved: true}) == nil {
		c.notBesidePreemptors.add(b, d, b.found+1)
		return true
	}
	return false
}
