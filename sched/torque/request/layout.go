package request

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
)

// Layout is the hardware of a node of a server with cgroups.
type Layout struct {
	Cores    int64
	Memory   sched.Bytes
	Topology sched.Topology
	// Cards holds, for each GPU of a node with mixed cards, the resource that it is counted as.
	Cards []string
}

// Equal reports whether l and o are the same.
func (l Layout) Equal(o Layout) bool {
	return l.Cores == o.Cores && l.Memory == o.Memory && l.Topology == o.Topology && slices.Equal(l.Cards, o.Cards)
}

// coresFor returns how many cores a task of a part holds on the node.
func (l Layout) coresFor(p *sched.Part) int64 {
	n := sched.Node{Capacity: sched.Resources{Cores: l.Cores, Memory: l.Memory}, Topology: l.Topology}
	return n.CoresFor(p)
}

// HasCgroups reports whether the server is built with cgroups.
func (s *Site) HasCgroups() bool { return s != nil && len(s.Layouts) > 0 }

// NestedNames are two hosts of which one's name is within the other's.
type NestedNames struct{ Short, Long string }

// NestedIn returns all such pairs among the hosts, in order.
func NestedIn(hosts map[string]Layout) (pairs []NestedNames) {
	for _, long := range slices.Sorted(maps.Keys(hosts)) {
		for from := range len(long) {
			for to := from + 1; to <= len(long); to++ {
				if _, isHost := hosts[long[from:to]]; isHost && to-from < len(long) {
					pairs = append(pairs, NestedNames{long[from:to], long})
				}
			}
		}
	}
	return pairs
}

// Share is the tasks of one part on one host.
type Share struct {
	Part  int        // counts the parts that have hosts of their own, from 0
	Procs int64      // what Torque is told as ppn
	Unit  sched.Unit // that its tasks have whole, if any
}

// Shares says what each slot of a planned placement is for.
func (s *Site) Shares(p *Parsed, placement sched.Placement) (shares []Share) {
	size := func(node string, part *sched.Part) int64 { return s.Layouts[node].coresFor(part) }
	eachShare(&p.Request, placement, size, func(slot *sched.Slot, at int, part *sched.Part, tasks int64) {
		procs := slot.Held.Cores
		if part.Whole.Unit != "" && (!p.AllProcs || part.Whole.Unit != sched.UnitNode || part.Task.Cores > 1) {
			procs = tasks * part.Task.Cores
		}
		shares = append(shares, Share{at, procs, part.Whole.Unit})
	})
	return shares
}

// Widen raises the cores of a placement that was read from exec_host, which counts only
// processes, to what the server has set aside for them.
func (s *Site) Widen(r *sched.Request, placement sched.Placement) {
	if !s.HasCgroups() || !slices.ContainsFunc(r.Parts, func(p sched.Part) bool { return p.Whole.Unit != "" }) {
		return
	}
	size := func(_ string, part *sched.Part) int64 { return part.Task.Cores }
	eachShare(r, placement, size, func(slot *sched.Slot, _ int, part *sched.Part, tasks int64) {
		layout := s.Layouts[slot.Node]
		slot.Held.Cores = max(slot.Held.Cores, min(tasks*layout.coresFor(part), layout.Cores))
	})
}

// eachShare visits a placement's slots, which are in the order of the parts, with the
// part that each is for. size says how many of a slot's cores make one task.
func eachShare(r *sched.Request, placement sched.Placement, size func(node string, part *sched.Part) int64,
	visit func(slot *sched.Slot, at int, part *sched.Part, tasks int64),
) {
	parts := hostParts(r.Parts)
	at, placed := 0, int64(0)
	for i := range placement {
		part, tasks := &parts[at].Part, int64(1)
		if part.Packed {
			tasks = max(placement[i].Held.Cores/size(placement[i].Node, part), 1)
		}
		visit(&placement[i], at, part, tasks)
		if placed += tasks; placed >= part.Tasks && at+1 < len(parts) {
			at, placed = at+1, 0
		}
	}
}

// Confine brings a started job's placement, and the GPUs of its exec_gpus, into line with
// what its cgroups hold. It returns the GPUs that the job can open.
func (s *Site) Confine(r *sched.Request, placement sched.Placement, booked []rm.GPU, reserved string) (gpus []rm.GPU) {
	if !s.HasCgroups() {
		return booked
	}
	s.Widen(r, placement)
	entries := Entries(reserved)
	gpus = slices.DeleteFunc(booked, func(g rm.GPU) bool { return entries[g.Node] != nil })
	for i := range placement {
		slot := &placement[i]
		if entries[slot.Node] == nil {
			continue
		}
		indices, cards := seenByMOM(reserved, slot.Node), s.Layouts[slot.Node].Cards
		slot.Held.GPUs = max(slot.Held.GPUs, int64(len(indices)))
		for _, index := range indices {
			gpus = append(gpus, rm.GPU{Node: slot.Node, Index: index})
			if index < len(cards) && cards[index] != "" {
				slot.Held = slot.Held.Plus(sched.Resources{Named: []sched.Named{{Name: cards[index], Count: 1}}}, 1)
			}
		}
	}
	slices.SortFunc(gpus, func(a, b rm.GPU) int { return cmp.Or(strings.Compare(a.Node, b.Node), a.Index-b.Index) })
	return gpus
}
