package fit

import (
	"slices"

	"lanai/sched"
)

// A task that wants whole cores, NUMA nodes or sockets needs more than enough free threads:
// no other job may be on those units. The resource manager decides where on a node each job
// goes, so a job of smaller units is supposed to be spread as widely as it can be.

// bySize lists the units from the smallest up. A job that names none takes single threads.
var bySize = []sched.Unit{"", sched.UnitThread, sched.UnitCore, sched.UnitNUMANode, sched.UnitSocket, sched.UnitNode}

func compareUnits(a, b sched.Unit) int { return slices.Index(bySize, a) - slices.Index(bySize, b) }

// unitsOf returns the smallest and the largest unit that a request's parts are counted in.
func unitsOf(r *sched.Request) (smallest, largest sched.Unit) {
	for i := range r.Parts {
		unit := r.Parts[i].Whole.Unit
		if i == 0 || compareUnits(unit, smallest) < 0 {
			smallest = unit
		}
		if compareUnits(unit, largest) > 0 {
			largest = unit
		}
	}
	return smallest, largest
}

// canBeBroken reports whether a node can have enough free threads for such units, and yet none of them free.
func canBeBroken(u sched.Unit) bool {
	return u == sched.UnitCore || u == sched.UnitNUMANode || u == sched.UnitSocket
}

// touched returns on how many units of one kind a job may be, if it holds so many cores in units of its own kind.
func (n *node) touched(kind, own sched.Unit, cores int64) int64 {
	share := func(u sched.Unit) int64 { return cores * n.Topology.Count(u) / max(n.Capacity.Cores, 1) }
	switch all := n.Topology.Count(kind); {
	case compareUnits(own, kind) >= 0:
		return share(kind)
	case own == sched.UnitNUMANode:
		return min(share(own), all)
	case kind == sched.UnitCore:
		return min(max(cores, share(own)), all)
	default:
		return all
	}
}

// untouched returns how many units of a kind are sure to have no job on them at one time.
func (p *Profile) untouched(id nodeID, kind sched.Unit, at sched.Time) int64 {
	n := &p.index.nodes[id]
	left := n.Topology.Count(kind)
	if kind == sched.UnitCore {
		left -= p.read[id].LostCores
	}
	for i := range p.nodes[id].allocations {
		if a := &p.nodes[id].allocations[i]; a.Contains(at) && a.runs() && a.amounts[0].Resource == dimCores {
			left -= n.touched(kind, a.job.smallestUnit, a.amounts[0].Quantity)
		}
	}
	return left
}

// unitsAllow reports whether a job that holds so many of a node's cores finds its units
// free when it starts, and leaves the jobs that are booked to start during its run theirs.
func (p *Profile) unitsAllow(id nodeID, unit sched.Unit, cores int64, during sched.Window) bool {
	n := &p.index.nodes[id]
	if n.Topology.Threads == 0 {
		return true
	}
	if canBeBroken(unit) && p.untouched(id, unit, during.Start) < n.touched(unit, unit, cores) {
		return false
	}
	for i := range p.nodes[id].allocations {
		a := &p.nodes[id].allocations[i]
		if kind := a.job.largestUnit; canBeBroken(kind) && a.Start > p.now && during.Contains(a.Start) &&
			p.untouched(id, kind, a.Start) < n.touched(kind, unit, cores) {
			return false
		}
	}
	return true
}

// unitRoom returns how many of so many tasks unitsAllow lets onto a node.
func (p *Profile) unitRoom(pt *part, id nodeID, tasks int64, during sched.Window) int64 {
	each, beside := p.index.nodes[id].CoresFor(&pt.Part), int64(0)
	if pt.Packed && p.firstPick[id] > 0 {
		beside = p.picked(id, dimCores)
	}
	for tasks > 0 && !p.unitsAllow(id, pt.Whole.Unit, beside+tasks*each, during) {
		tasks--
	}
	return tasks
}

// keepsItsUnits is unitsAllow for all the slots of a booking.
func (p *Profile) keepsItsUnits(j *JobInfo, b *Booking) bool {
	return !slices.ContainsFunc(b.Placement, func(s sched.Slot) bool {
		return !p.unitsAllow(p.index.byName[s.Node], j.largestUnit, s.Held.Cores, j.From(b.Start))
	})
}
