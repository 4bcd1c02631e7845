package fit

import (
	"slices"

	"lanai/sched"
)

// Gap is what a node has free from now, and for how long.
type Gap struct {
	Node *sched.Node
	Free sched.Resources
	For  sched.Duration // Endless if nothing is booked
}

// Gaps returns what jobs with the owner, queue and properties of like could start
// on now. A node appears once for each step down in what it has free.
func (p *Profile) Gaps(like *JobInfo) (gaps []Gap) {
	x, f, first := p.index, p.index.filterOf(like), sched.Part{}
	if parts := like.Job.Request.Parts; len(parts) > 0 {
		first = parts[0]
	}
	for id := range x.nodes {
		n := &x.nodes[id]
		if f.excludes(n, &first) != "" {
			continue
		}
		free := p.freeFor(like, nodeID(id), true)
		least := slices.Clone(free.At(p.now)) // from now up to the time in hand
		admits := func() bool { return least[dimExclusivity] >= like.exclusivityOn(n) }
		for at := p.now; at < sched.Never && least[dimCores] > 0 && admits(); {
			gap := Gap{p.read[id], x.resources(least), sched.Endless}
			for at < sched.Never && admits() && x.resources(least).Equal(gap.Free) {
				at = free.Next(at)
				for dim, quantity := range free.At(at) {
					least[dim] = min(least[dim], quantity)
				}
			}
			if !(sched.Window{Start: p.now, End: at}).Endless() {
				gap.For = sched.Duration(at - p.now)
			}
			if n.choosesCards(&first) {
				gap.Free.GPUs = min(gap.Free.GPUs, cardsFree(free, n, like, &first, sched.Window{Start: p.now, End: at}))
			}
			if gaps = append(gaps, gap); gap.For == sched.Endless {
				break
			}
		}
	}
	return gaps
}

// Used returns what is allocated on a node now: all of it, if a job has the node to
// itself. It changes nothing, not even scratch memory, so it needs no fork.
func (p *Profile) Used(nodeName string) sched.Resources {
	id, known := p.index.byName[nodeName]
	if !known {
		return sched.Resources{}
	}
	n := &p.index.nodes[id]
	used := make([]int64, len(n.capacity))
	for _, a := range p.nodes[id].allocations {
		if a.Start != p.now {
			continue
		}
		if a.runs() && a.job.aloneOn(n) {
			return n.Capacity
		}
		for _, taken := range a.amounts {
			used[taken.Resource] += taken.Quantity
		}
	}
	return p.index.resources(used)
}
