package torque

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
)

// kindsOf returns the resource that each of a node's GPUs is counted as, or nil if all are
// alike. The names hold spaces, so that no request can ask for one. An unknown card has none.
func kindsOf(report gpu.Report, count int) []string {
	kinds, mixed, first := make([]string, count), false, ""
	for index := range kinds {
		d, _ := report.Device(index)
		if names := d.ModelNames(); len(names) > 0 {
			kinds[index] = fmt.Sprintf("%s GPU of %s", names[0], sched.Bytes(d.NominalMemoryMiB())*sched.MB)
			if first == "" {
				first = kinds[index]
			}
			mixed = mixed || kinds[index] != first
		}
	}
	if !mixed {
		return nil
	}
	return kinds
}

// addCards lets the planner count each kind of GPU on a node with mixed cards.
func (h *nodeEntry) addCards(n *Node, free []int) {
	n.kinds = h.status.cgroups.layout.Cards
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(n.kinds))) {
		if kind == "" {
			continue
		}
		var members []rm.NodeGPU
		var unusable int64
		for index, g := range n.GPUs {
			if n.kinds[index] != kind {
				continue
			}
			g.Skipped = false // a job that asks for its model waits for it
			if members = append(members, g); !slices.Contains(free, index) {
				unusable++
			}
		}
		for _, j := range h.jobs {
			if !j.planned {
				unusable -= j.slotOn(n.Name).Count(kind)
			}
		}
		card := sched.Card{Resource: kind}
		card.Models, card.Memory = commonModel(members)
		n.Cards = append(n.Cards, card)
		n.Capacity = n.Capacity.Plus(sched.Resources{Named: []sched.Named{{Name: kind, Count: int64(len(members))}}}, 1)
		if unusable > 0 {
			n.Unusable.Named = append(n.Unusable.Named, sched.Named{Name: kind, Count: unusable})
		}
	}
}
