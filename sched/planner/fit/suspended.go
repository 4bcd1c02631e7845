package fit

import (
	"slices"

	"lanai/sched"
)

// splitSuspended parts what a suspended job gives up from what it keeps.
func (x *NodeIndex) splitSuspended(held []nodeAmounts) (freed, kept []nodeAmounts) {
	for _, h := range held {
		f, k := nodeAmounts{node: h.node}, nodeAmounts{node: h.node}
		for _, a := range h.amounts {
			if x.countsCores(a.Resource) || a.Resource == dimExclusivity {
				f.amounts = append(f.amounts, a)
			} else {
				k.amounts = append(k.amounts, a)
			}
		}
		freed, kept = append(freed, f), append(kept, k)
	}
	return freed, kept
}

// BookResume books the rest of a suspended job's run for the first time at which both
// its cores and its limits allow it. It returns that time, or Never.
func (p *Profile) BookResume(j *JobInfo) sched.Time {
	cores, _ := p.index.splitSuspended(j.held)
	rest, start := p.remainderOf(j), p.now
	for tried := sched.Time(-1); start != tried && start < sched.Never; {
		tried = p.nodesAllow(j, cores, start, rest.Length)
		start = p.LimitsAllow(rest, tried, Hard)
	}
	if start >= sched.Never {
		return sched.Never
	}
	p.allocate(j, cores, rest.From(start))
	p.countJob(rest, j.footprint, rest.From(start), 1)
	return start
}

// CancelResume undoes BookResume.
func (p *Profile) CancelResume(j *JobInfo, start sched.Time) {
	_, kept := p.index.splitSuspended(j.held)
	p.release(j, j.held)
	p.allocate(j, kept, sched.Window{Start: p.now, End: sched.Endless.After(p.now)})
	rest := p.remainderOf(j)
	p.countJob(rest, j.footprint, rest.From(start), -1)
}

// HasRoomToResume reports whether the cores of a suspended job are free from now to its end.
func (p *Profile) HasRoomToResume(j *JobInfo) bool {
	cores, _ := p.index.splitSuspended(j.held)
	return p.nodesAllow(j, cores, p.now, p.remainderOf(j).Length) == p.now
}

// remainderOf returns what a suspended job needs of its limits to finish. A limit
// that was lowered below what the job holds is left out: that stops no started job.
func (p *Profile) remainderOf(j *JobInfo) *JobInfo {
	rest := *j
	rest.Length = sched.Duration(p.stay(j).End - p.now)
	rest.leastUsage = j.footprint.usageFor(rest.Length)
	rest.Limits = slices.DeleteFunc(slices.Clone(j.Limits), func(l Limit) bool {
		return l.heldWhileSuspended() || l.exceededBy(&rest.leastUsage, Hard) >= 0
	})
	return &rest
}
