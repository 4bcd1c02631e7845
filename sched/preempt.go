package sched

import (
	"cmp"
	"slices"
)

// handover is how long after a preemption its preemptor is booked. It starts
// sooner, as soon as Torque shows the victims gone.
const handover = 2 * exitGrace

// preemptionEffort bounds preemptors × possible victims in one cycle, counting the
// preemptors that would fit if all victims went. The rest have their turn a second later.
const preemptionEffort = 50_000

var preempting = Reason{Preempting, "it starts once the jobs in its way have left"}

// victim is a running job that may be preempted.
type victim struct {
	*demand
	mode  PreemptMode
	slots []slot
}

func (d *demand) mayPreempt() bool { return d.owner.preemptor && !d.job.FailedToStart }

// asPreemptorsSeeIt returns a copy of the book without what a preemptor would sweep
// aside: each preemptible job once it has run long enough, and all that is kept for
// waiting jobs without a firm promise.
func (c *cycle) asPreemptorsSeeIt() *book {
	b := c.clone()
	for i := range c.entries {
		if e := &c.entries[i]; e.booked.placement != nil && !e.starts && !e.promised {
			b.cancel(e.demand, e.booked)
		}
	}
	for _, p := range b.pools {
		if p != nil && p.kept.job != nil {
			b.drawOn(p.kept.quota, &p.kept.draw, p.kept.during, -1)
		}
	}
	var victims []victim
	for _, d := range c.started {
		if d.owner.preemptible && d.job.State == Running {
			victims = append(victims, victim{demand: d, slots: b.slotsOf(d, d.job.Placement)})
		}
	}
	for _, v := range b.withModes(victims, notPreemptor) {
		b.evictBy(v, v.slots, max(c.policy.Preemption.MinRunTime.After(v.job.Started), c.now))
	}
	return b
}

func (c *cycle) awaitsVictims(e *entry) bool {
	return e.owner.preemptor && e.promised && e.booked.start <= handover.After(c.now)
}

// preempt starts each preemptor, or makes room for it.
func (c *cycle) preempt() {
	if c.policy.Preemption.off() {
		return
	}
	var victims []victim
	var cleared *book // as it would be with every victim gone
	listed, effort, at := false, preemptionEffort, handover.After(c.now)
	for _, t := range c.line {
		e := &c.entries[t.entry]
		if !e.owner.preemptor || e.starts || e.reason.Cause != "" {
			continue
		}
		if c.awaitsVictims(e) {
			e.reason = preempting
			continue
		}
		if !e.promised && c.tryStart(e, soft) {
			if cleared != nil {
				cleared.enter(e.demand, e.booked)
			}
			continue
		}
		if !listed {
			victims, listed = c.possibleVictims(), true
		}
		if !e.mayPreempt() || len(victims) == 0 || c.refusal(e.demand, c.now, soft).Cause != "" && !e.promised {
			continue
		}
		if effort <= 0 {
			c.wakeAt(c.now + 1)
			continue
		}
		if cleared == nil {
			cleared = c.clearedOf(victims)
		}
		if e.promised {
			cleared.cancel(e.demand, e.booked)
			c.notByForce.forget()
		}
		if c.fitsOnceCleared(cleared, e.demand, at) {
			effort -= len(victims)
			victims = c.makeRoom(e, victims)
		}
		if e.promised {
			cleared.enter(e.demand, e.booked)
		}
	}
}

// clearedOf returns a copy of the book with all the victims evicted. Trying a
// preemptor there costs no more than trying any job, however many victims there are.
func (b *book) clearedOf(victims []victim) *book {
	cleared := b.clone()
	for _, v := range b.withModes(victims, notPreemptor) {
		cleared.evict(v, v.slots)
	}
	return cleared
}

func (c *cycle) fitsOnceCleared(cleared *book, d *demand, at Time) bool {
	if c.notByForce.rulesOut(cleared, d) {
		return false
	}
	if cleared.place(d, search{at: at, anyWillDo: true}) == nil {
		c.notByForce.add(cleared, d, cleared.found+1)
		return false
	}
	return true
}

// possibleVictims lists the jobs that may be preempted, the first to be spared
// first: small ones, since each frees little, then those that have run longest.
func (c *cycle) possibleVictims() []victim {
	var victims []victim
	for _, d := range c.started {
		if !d.owner.preemptible || d.job.State != Running {
			continue
		}
		if safeUntil := c.policy.Preemption.MinRunTime.After(d.job.Started); safeUntil > c.now {
			c.wakeAt(safeUntil)
			continue
		}
		victims = append(victims, victim{demand: d, slots: c.slotsOf(d, d.job.Placement)})
	}
	slices.SortStableFunc(victims, func(a, b victim) int {
		return cmp.Or(cmp.Compare(a.total.GPUs, b.total.GPUs), cmp.Compare(a.total.Cores, b.total.Cores),
			cmp.Compare(a.job.Started, b.job.Started))
	})
	return victims
}

// withModes says how each victim would go, leaving out those that cannot. It looks
// only at the promises of the jobs that heeded accepts.
func (b *book) withModes(victims []victim, heeded func(*demand) bool) (able []victim) {
	for _, v := range victims {
		// Torque hands a suspended job's GPUs to other jobs. The job also keeps its
		// memory past its walltime, which a promise on its nodes may be counting on.
		if v.mode = b.policy.Preemption.Mode; v.mode == PreemptSuspend && (v.total.GPUs > 0 || b.promisesCountOn(v, heeded)) {
			v.mode = PreemptRequeue
		}
		if v.mode != PreemptRequeue || v.job.Rerunnable {
			able = append(able, v)
		}
	}
	return able
}

func (b *book) promisesCountOn(v victim, heeded func(*demand) bool) bool {
	if slices.ContainsFunc(v.quotas, quota.heldWhileSuspended) {
		return true
	}
	_, kept := splitSuspended(v.slots)
	return slices.ContainsFunc(kept, func(s slot) bool {
		return slices.ContainsFunc(b.ledgers[s.host].tenants, func(t tenant) bool {
			return t.job.State == Waiting && t.Start > b.now && heeded(t.demand) && sharesResource(s.take, t.take)
		})
	})
}

func everyJob(*demand) bool { return true }

// notPreemptor keeps a preemptor's own promise from deciding how its victims go.
func notPreemptor(promised *demand) bool {
	return !promised.owner.preemptor && !promised.owner.preemptible
}

func sharesResource(a, b []amount) bool {
	return slices.ContainsFunc(a, func(x amount) bool {
		return x.Quantity > 0 && slices.ContainsFunc(b, func(y amount) bool { return y.Resource == x.Resource && y.Quantity > 0 })
	})
}

// evict shows a victim as leaving the nodes of these slots.
func (b *book) evict(v victim, slots []slot) { b.evictBy(v, slots, exitGrace.After(b.now)) }

func (b *book) evictBy(v victim, slots []slot, gone Time) {
	b.dislodge(v.demand, slots)
	leaving := Window{b.now, min(gone, b.stay(v.demand).End)}
	if v.mode == PreemptSuspend {
		var kept []slot
		slots, kept = splitSuspended(slots)
		b.lodge(v.demand, kept, Window{b.now, Endless.After(b.now)})
	}
	b.lodge(v.demand, slots, leaving)
}

// spare undoes evict.
func (c *cycle) spare(v victim, slots []slot) {
	c.dislodge(v.demand, slots)
	c.lodge(v.demand, slots, c.stay(v.demand))
}

// makeRoom preempts the fewest jobs that let e start, and returns the others.
func (c *cycle) makeRoom(e *entry, victims []victim) []victim {
	if e.promised {
		c.cancel(e.demand, e.booked)
	}
	at, able := handover.After(c.now), c.withModes(victims, everyJob)
	if k, found := c.placeOverVictims(e.demand, able, at); found {
		slots := c.slotsOf(e.demand, k.placement)
		chosen := map[int32]bool{}
		for _, s := range slots {
			chosen[s.host] = true
		}
		gone := map[*demand]bool{}
		for _, v := range able {
			c.spare(v, v.slots)
			if slices.ContainsFunc(v.slots, func(s slot) bool { return chosen[s.host] }) && c.slotsAllow(e.demand, slots, at, e.length) > at {
				c.evict(v, v.slots)
				c.plan.Preemptions, gone[v.demand] = append(c.plan.Preemptions, Preemption{v.job, e.job, v.mode}), true
			}
		}
		victims = slices.DeleteFunc(victims, func(v victim) bool { return gone[v.demand] })
		c.count(e, -int(bit(e.promised)))
		e.booked, e.promised, e.atLimit, e.reason = k, true, false, preempting
		c.forgetMisfits()
	}
	if e.promised {
		c.enter(e.demand, e.booked)
	}
	return victims
}

// placeOverVictims finds where a job would go if it could evict them all,
// choosing the nodes where the fewest must go. If it finds a place it leaves them evicted.
func (c *cycle) placeOverVictims(d *demand, victims []victim, at Time) (booking, bool) {
	if c.refusal(d, c.now, soft).Cause != "" {
		return booking{}, false
	}
	for _, v := range victims {
		c.evict(v, v.slots)
	}
	s := search{at: at, fewHosts: d.fewHosts, victims: c.victimsByHost(d, victims, at)}
	if picks := c.withinLimits(d, c.place(d, s), s, soft); picks != nil {
		return booking{at, c.placement(d, picks)}, true
	}
	for _, v := range victims {
		c.spare(v, v.slots)
	}
	return booking{}, false
}

// victimsByHost counts, with all victims evicted, how many must stay so on each
// host for it to have room for a task.
func (c *cycle) victimsByHost(d *demand, victims []victim, at Time) []int64 {
	c.holder = grown(c.holder, len(c.hosts))
	counts := make([]int64, len(c.hosts))
	for _, v := range victims {
		for i, s := range v.slots {
			if c.spare(v, v.slots[i:i+1]); c.room(d, &d.shape.parts[0], s.host, &search{at: at}) == 0 {
				c.evict(v, v.slots[i:i+1])
				counts[s.host]++
			}
		}
	}
	for _, v := range victims {
		c.evict(v, v.slots)
	}
	return counts
}
