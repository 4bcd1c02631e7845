package fit

import (
	"slices"

	"lanai/sched"
)

// Victim is a running job that may be preempted, and how it would go.
type Victim struct {
	*JobInfo
	Mode sched.PreemptMode
}

// Victims says how each of some running jobs would be preempted, and leaves out those
// that cannot be. It protects the bookings of the waiting jobs that heeded accepts.
func (p *Profile) Victims(running []*JobInfo, heeded func(*JobInfo) bool) (victims []Victim) {
	for _, j := range running {
		// Torque hands a suspended job's GPUs to other jobs. The job also keeps its
		// memory past its walltime, which a booking on its nodes may be counting on.
		mode := p.index.policy.Preemption.Mode
		if mode == sched.PreemptSuspend && (j.Total.GPUs > 0 || p.bookingsCountOn(j, heeded)) {
			mode = sched.PreemptRequeue
		}
		if mode != sched.PreemptRequeue || j.Job.Rerunnable {
			victims = append(victims, Victim{j, mode})
		}
	}
	return victims
}

// bookingsCountOn reports whether a waiting job may need something that j would keep if it were suspended.
func (p *Profile) bookingsCountOn(j *JobInfo, heeded func(*JobInfo) bool) bool {
	if slices.ContainsFunc(j.Limits, Limit.heldWhileSuspended) {
		return true
	}
	_, kept := p.index.splitSuspended(j.held)
	return slices.ContainsFunc(kept, func(h nodeAmounts) bool {
		return slices.ContainsFunc(p.nodes[h.node].allocations, func(a allocation) bool {
			return a.job.Job.State == sched.Waiting && a.Start > p.now && heeded(a.job) && shareAResource(h.amounts, a.amounts)
		})
	})
}

func shareAResource(a, b []amount) bool {
	return slices.ContainsFunc(a, func(x amount) bool {
		return x.Quantity > 0 && slices.ContainsFunc(b, func(y amount) bool { return y.Resource == x.Resource && y.Quantity > 0 })
	})
}

// Evict shows a victim as gone from its nodes by a time. It still counts against its limits.
func (p *Profile) Evict(v Victim, gone sched.Time) { p.evict(v, v.held, gone) }

func (p *Profile) evict(v Victim, from []nodeAmounts, gone sched.Time) {
	p.release(v.JobInfo, from)
	if v.Mode == sched.PreemptSuspend {
		var kept []nodeAmounts
		from, kept = p.index.splitSuspended(from)
		p.allocate(v.JobInfo, kept, sched.Window{Start: p.now, End: sched.Endless.After(p.now)})
	}
	p.allocate(v.JobInfo, from, sched.Window{Start: p.now, End: min(gone, p.stay(v.JobInfo).End)})
}

// spare undoes evict.
func (p *Profile) spare(v Victim, on []nodeAmounts) {
	p.release(v.JobInfo, on)
	p.allocate(v.JobInfo, on, p.stay(v.JobInfo))
}

// MakeRoom finds where a job can start at a time if the fewest victims go, sparing those
// early in the list where it has a choice. It evicts the chosen ones, and does not book
// the job. If no eviction would help, it returns no booking and changes nothing.
func (p *Profile) MakeRoom(j *JobInfo, start sched.Time, victims []Victim) (b *Booking, chosen []Victim) {
	gone := ExitGrace.After(p.now)
	for _, v := range victims {
		p.Evict(v, gone)
	}
	s := search{start: start, fewNodes: j.fewNodes, victims: p.victimsByNode(j, start, victims)}
	b = p.bookingOf(j, start, p.withinLimits(j, p.place(j, s), s, Soft))

	// Each victim is put back in turn, and evicted again only if the job no longer fits.
	var held []nodeAmounts
	if b != nil {
		held = p.heldBy(j, b)
	}
	taken := map[nodeID]bool{}
	for _, h := range held {
		taken[h.node] = true
	}
	for _, v := range victims {
		p.spare(v, v.held)
		if slices.ContainsFunc(v.held, func(h nodeAmounts) bool { return taken[h.node] }) && p.nodesAllow(j, held, start, j.Length) > start {
			p.Evict(v, gone)
			chosen = append(chosen, v)
		}
	}
	return b, chosen
}

// victimsByNode counts, with all victims evicted, how many must stay so on each node
// for it to have room for one of the job's tasks.
func (p *Profile) victimsByNode(j *JobInfo, start sched.Time, victims []Victim) []int64 {
	counts, gone := make([]int64, len(p.nodes)), ExitGrace.After(p.now)
	for _, v := range victims {
		for i, h := range v.held {
			if p.spare(v, v.held[i:i+1]); p.room(j, &j.class.parts[0], h.node, &search{start: start}) == 0 {
				p.evict(v, v.held[i:i+1], gone)
				counts[h.node]++
			}
		}
	}
	for _, v := range victims {
		p.Evict(v, gone)
	}
	return counts
}
