package sched

// Slot is what a job holds on one node, as Torque is told. Named resources follow from
// the request and are not listed, except for the kinds of its GPUs on a node with mixed cards.
type Slot struct {
	Node string    `json:"node"`
	Held Resources `json:"held"`
}

// Withheld returns what a slot keeps from other jobs on its node, where its job has
// that access. A job that is alone on a node keeps all of it. Limits count this, and
// fairshare charges for it.
func (s *Slot) Withheld(n *Node, access Access) Resources {
	kept := s.Held
	if access == Exclusive || n.Access == Exclusive {
		kept.Cores, kept.GPUs, kept.Memory = max(kept.Cores, n.Capacity.Cores), max(kept.GPUs, n.Capacity.GPUs), max(kept.Memory, n.Capacity.Memory)
	}
	return kept
}

// Placement lists a job's slots, each node once. The first runs the script.
type Placement []Slot

// Total returns the sum of all slots.
func (p Placement) Total() Resources {
	var total Resources
	for i := range p {
		total = total.Plus(p[i].Held, 1)
	}
	return total
}
