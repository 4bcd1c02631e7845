package sched

import (
	"cmp"
	"slices"
)

// handover is how long after a preemption its preemptor is booked. It starts
// sooner, as soon as Torque shows the victims gone.
const handover = 2 * exitGrace

// preemptionEffort bounds preemptors × possible victims in one cycle. The rest have
// their turn a second later.
const preemptionEffort = 50_000

var preempting = Reason{Preempting, "it starts once the jobs in its way have left"}

// victim is a running job that may be preempted.
type victim struct {
	*demand
	mode  PreemptMode
	slots []slot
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
	listed, effort := false, preemptionEffort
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
			continue
		}
		if e.job.FailedToStart {
			continue
		}
		if !listed {
			victims, listed = c.possibleVictims(), true
		}
		if len(victims) == 0 || c.refusal(e.demand, c.now, soft).Cause != "" && !e.promised {
			continue
		}
		if effort <= 0 {
			c.wakeAt(c.now + 1)
			continue
		}
		before := len(victims)
		if victims = c.makeRoom(e, victims); len(victims) < before {
			effort -= before
		}
	}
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

// withModes says how each victim would go, leaving out those that cannot.
func (c *cycle) withModes(victims []victim) (able []victim) {
	for _, v := range victims {
		// Torque hands a suspended job's GPUs to other jobs. The job also keeps its
		// memory past its walltime, which a promise on its nodes may be counting on.
		if v.mode = c.policy.Preemption.Mode; v.mode == PreemptSuspend && (v.total.GPUs > 0 || c.promisesCountOn(v)) {
			v.mode = PreemptRequeue
		}
		if v.mode != PreemptRequeue || v.job.Rerunnable {
			able = append(able, v)
		}
	}
	return able
}

func (c *cycle) promisesCountOn(v victim) bool {
	if slices.ContainsFunc(v.quotas, quota.heldWhileSuspended) {
		return true
	}
	_, kept := splitSuspended(v.slots)
	return slices.ContainsFunc(kept, func(s slot) bool {
		return slices.ContainsFunc(c.ledgers[s.host].tenants, func(t tenant) bool {
			return t.job.State == Waiting && t.Start > c.now && sharesResource(s.take, t.take)
		})
	})
}

func sharesResource(a, b []amount) bool {
	return slices.ContainsFunc(a, func(x amount) bool {
		return x.Quantity > 0 && slices.ContainsFunc(b, func(y amount) bool { return y.Resource == x.Resource && y.Quantity > 0 })
	})
}

// evict shows a victim as leaving the nodes of these slots.
func (c *cycle) evict(v victim, slots []slot) {
	c.dislodge(v.demand, slots)
	leaving := Window{c.now, min(exitGrace.After(c.now), c.stay(v.demand).End)}
	if v.mode == PreemptSuspend {
		var kept []slot
		slots, kept = splitSuspended(slots)
		c.lodge(v.demand, kept, Window{c.now, Endless.After(c.now)})
	}
	c.lodge(v.demand, slots, leaving)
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
		c.forgetMisfits()
	}
	at, able := handover.After(c.now), c.withModes(victims)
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
	if c.notByForce.rulesOut(&c.book, d) || c.refusal(d, c.now, soft).Cause != "" {
		return booking{}, false
	}
	for _, v := range victims {
		c.evict(v, v.slots)
	}
	picks := c.place(d, search{at: at, fewHosts: d.fewHosts, victims: c.victimsByHost(d, victims, at)})
	if picks == nil {
		c.notByForce.add(&c.book, d, c.found+1)
	} else if c.refusalOn(d, c.footprintOn(d, picks), at, soft).Cause == "" {
		return booking{at, c.placement(picks)}, true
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
