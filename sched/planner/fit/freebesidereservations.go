package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/timeline"
)

// occurrence is one time for which a reservation is in force.
type occurrence struct {
	sched.Window
	reservation int
}

// withholdReserved takes from a restricted timeline what the node's reservations keep from its jobs.
func (p *Profile) withholdReserved(v *restricted, id nodeID) {
	n, allocations := &p.index.nodes[id], p.nodes[id].allocations
	closure, inside := n.closure(), v.reservations.insideOn(n)
	confined := v.confined && inside >= 0
	var withheld []timeline.Span
	var shared []occurrence // those that admitted jobs may fill in part
	for _, i := range n.reservations {
		r := p.index.reservations[i]
		if i == inside {
			withheld = appendOutside(withheld, r, p.now, closure)
		}
		usedUntil := p.now
		for a := range allocations {
			if allocations[a].job.reservations.admits[i] && !r.Each.IsZero() {
				usedUntil = max(usedUntil, allocations[a].End)
			}
		}
		all := p.withheldBy(v, n, p.index.appendAmounts(nil, r.Each))
		for _, w := range r.closed {
			if confined || !r.Each.IsZero() && w.Start < usedUntil {
				shared = append(shared, occurrence{w, i})
			} else if !v.reservations.admits[i] {
				withheld = append(withheld, timeline.Span{From: w.Start, To: w.End, Amounts: all})
			}
		}
	}
	unfilled, own := p.unfilled(v, id, shared)
	v.free.TakeAll(append(withheld, unfilled...))
	// A job that names a reservation gets no more than that has left.
	for _, span := range own {
		for _, a := range span.Amounts {
			if excess := v.free.At(span.From)[a.Resource] - a.Quantity; excess > 0 {
				v.free.Add(span.From, span.To, []amount{{Resource: a.Resource, Quantity: excess}}, -1)
			}
		}
	}
}

// appendOutside closes a node at all times when a reservation is not in force.
func appendOutside(spans []timeline.Span, r reservation, from sched.Time, closure []amount) []timeline.Span {
	for _, w := range r.Windows {
		if spans = append(spans, timeline.Span{From: from, To: w.Start, Amounts: closure}); w.Endless() {
			return spans
		}
		from = w.End
	}
	return append(spans, timeline.Span{From: from, To: sched.Never, Amounts: closure})
}

// withheldBy returns what jobs lose to reserved amounts that they may not use.
// No amounts stand for the whole node.
func (p *Profile) withheldBy(v *restricted, n *node, reserved []amount) []amount {
	if len(reserved) == 0 || v.alone {
		return n.closure()
	}
	vector := make([]int64, len(n.capacity))
	for _, a := range reserved {
		vector[a.Resource] = a.Quantity
	}
	return n.appendSpare(slices.Clip(reserved), p.index.resources(vector), 0)
}

// unfilled lets admitted jobs fill each of the occurrences in turn. It returns what
// is left of those that do not admit v's jobs, and of the one that these are confined to.
func (p *Profile) unfilled(v *restricted, id nodeID, occurrences []occurrence) (withheld, own []timeline.Span) {
	if len(occurrences) == 0 {
		return nil, nil
	}
	n, allocations := &p.index.nodes[id], p.inFillingOrder(id)
	edges := []sched.Time{p.now, sched.Never}
	for _, a := range allocations {
		edges = append(edges, a.Start, a.End)
	}
	for _, o := range occurrences {
		edges = append(edges, max(o.Start, p.now), min(max(o.End, p.now), sched.Never))
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	slices.SortFunc(occurrences, func(x, y occurrence) int { return cmp.Compare(x.Start, y.Start) })

	var inForce []occurrence
	for i, from := range edges[:len(edges)-1] {
		for ; len(occurrences) > 0 && occurrences[0].Start <= from; occurrences = occurrences[1:] {
			at, _ := slices.BinarySearchFunc(inForce, occurrences[0], func(x, y occurrence) int { return x.reservation - y.reservation })
			inForce = slices.Insert(inForce, at, occurrences[0])
		}
		if inForce = slices.DeleteFunc(inForce, func(o occurrence) bool { return o.End <= from }); len(inForce) == 0 {
			continue
		}
		var present []allocation
		for _, a := range allocations {
			if a.Contains(from) {
				a.amounts = slices.Clone(a.amounts)
				present = append(present, a)
			}
		}
		for _, o := range inForce {
			left := p.index.appendAmounts(nil, p.index.reservations[o.reservation].Each)
			for _, a := range present {
				if a.job.reservations.admits[o.reservation] {
					fill(left, a.amounts)
				}
			}
			if !v.reservations.admits[o.reservation] {
				withheld = append(withheld, timeline.Span{From: from, To: edges[i+1], Amounts: p.withheldBy(v, n, left)})
			} else if v.confined && o.reservation == v.reservations.insideOn(n) {
				own = append(own, timeline.Span{From: from, To: edges[i+1], Amounts: left})
			}
		}
	}
	return withheld, own
}

// inFillingOrder returns a node's allocations, those with the least choice of reservation
// first, so that their order in the profile does not matter.
func (p *Profile) inFillingOrder(id nodeID) []allocation {
	choices := map[*reservationAccess]int64{}
	for _, a := range p.nodes[id].allocations {
		if _, counted := choices[a.job.reservations]; !counted {
			for _, i := range p.index.nodes[id].reservations {
				choices[a.job.reservations] += oneIf(a.job.reservations.admits[i])
			}
		}
	}
	return slices.SortedFunc(slices.Values(p.nodes[id].allocations), func(x, y allocation) int {
		return cmp.Or(cmp.Compare(choices[x.job.reservations], choices[y.job.reservations]), cmp.Compare(x.job.Job.ID, y.job.Job.ID))
	})
}

// fill moves as much as it can from held into unfilled, lessening both.
func fill(unfilled, held []amount) {
	for i := range unfilled {
		for j := range held {
			if held[j].Resource == unfilled[i].Resource {
				moved := min(held[j].Quantity, unfilled[i].Quantity)
				held[j].Quantity -= moved
				unfilled[i].Quantity -= moved
			}
		}
	}
}
