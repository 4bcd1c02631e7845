package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// InTheWay returns the running jobs that a new reservation would not admit, and
// that leave it less than it asks for when it begins. It changes nothing, so it needs no fork.
func (p *Profile) InTheWay(r *sched.Reservation) (jobs []*sched.Job) {
	listed := map[*sched.Job]bool{}
	for _, name := range r.Nodes {
		id, known := p.index.byName[name]
		if !known {
			continue
		}
		var outsiders []*sched.Job
		left := slices.Clone(p.index.nodes[id].capacity)
		for _, a := range p.nodes[id].allocations {
			if a.Start == p.now && slices.ContainsFunc(r.Windows, a.Overlaps) && !r.ACL.Admits(a.job.Owner.Owner, a.job.Length) {
				outsiders = append(outsiders, a.job.Job)
				for _, taken := range a.amounts {
					left[taken.Resource] -= taken.Quantity
				}
			}
		}
		short := r.Each.IsZero() || left[dimExclusivity] <= 0 || !holds(left, p.index.appendAmounts(nil, r.Each))
		for _, j := range outsiders {
			if short && !listed[j] {
				jobs, listed[j] = append(jobs, j), true
			}
		}
	}
	return jobs
}

// holds reports whether one step of a timeline has all of need.
func holds(step []int64, need []amount) bool {
	return !slices.ContainsFunc(need, func(a amount) bool { return step[a.Resource] < a.Quantity })
}

// ChooseNodes orders the candidates for a new reservation of each on every node (zero
// for whole nodes), and leaves out those that are too small. Nodes that are up and have
// that free of jobs, promises and reservations throughout the window come first.
func (p *Profile) ChooseNodes(w sched.Window, each sched.Resources, candidates []string) (names []string) {
	x := p.index
	nobody := &JobInfo{Job: &sched.Job{}, reservations: &reservationAccess{admits: make([]bool, len(x.reservations))}}
	need := x.appendAmounts(nil, each)
	if each.IsZero() {
		need = []amount{{Resource: dimExclusivity, Quantity: wholeNode}}
	}
	open := append(slices.Clip(need), amount{Resource: dimExclusivity, Quantity: 1})
	w.Start, w.End = max(w.Start, p.now), min(w.End, sched.Never-1)

	var ids []nodeID
	freeFrom := map[nodeID]sched.Time{}
	for _, name := range candidates {
		if id, known := x.byName[name]; known && holds(x.nodes[id].capacity, need) {
			ids, freeFrom[id] = append(ids, id), p.freeFor(nobody, id, false).Earliest(w.Start, w.End-w.Start, open)
		}
	}
	slices.SortStableFunc(ids, func(a, b nodeID) int {
		m, n := &x.nodes[a], &x.nodes[b]
		return cmp.Or(cmp.Compare(freeFrom[a], freeFrom[b]), cmp.Compare(m.scarcity, n.scarcity), cmp.Compare(m.memoryClass, n.memoryClass))
	})
	for _, id := range ids {
		names = append(names, x.nodes[id].Name)
	}
	return names
}
