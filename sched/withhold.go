package sched

import (
	"cmp"
	"slices"

	"lanai/sched/timeline"
)

// occurrence is one time for which a reservation is in force.
type occurrence struct {
	Window
	reservation int
}

// withholdReserved takes from a view what the node's reservations keep from its viewer.
func (b *book) withholdReserved(v *view, host int32) {
	h, tenants := &b.hosts[host], b.ledgers[host].tenants
	closure, confined := h.closure(), v.confined && slices.Contains(h.reserved, v.pass.inside)
	var withheld []timeline.Span
	var shared []occurrence // those that admitted jobs may fill in part
	for _, i := range h.reserved {
		r := b.reservations[i]
		if i == v.pass.inside {
			withheld = appendOutside(withheld, r, b.now, closure)
		}
		usedUntil := b.now
		for t := range tenants {
			if tenants[t].pass.admits[i] && !r.Each.IsZero() {
				usedUntil = max(usedUntil, tenants[t].End)
			}
		}
		all := b.withheldBy(v, h, b.appendAmounts(nil, r.Each))
		for _, w := range b.closed[i] {
			if confined || !r.Each.IsZero() && w.Start < usedUntil {
				shared = append(shared, occurrence{w, i})
			} else if !v.pass.admits[i] {
				withheld = append(withheld, timeline.Span{From: w.Start, To: w.End, Amounts: all})
			}
		}
	}
	unfilled, own := b.unfilled(v, host, shared)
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
func appendOutside(spans []timeline.Span, r *Reservation, from Time, closure []amount) []timeline.Span {
	for _, w := range r.Windows {
		if spans = append(spans, timeline.Span{From: from, To: w.Start, Amounts: closure}); w.Endless() {
			return spans
		}
		from = w.End
	}
	return append(spans, timeline.Span{From: from, To: Never, Amounts: closure})
}

// withheldBy returns what a viewer loses to reserved amounts that it may not use.
// No amounts stand for the whole node.
func (b *book) withheldBy(v *view, h *host, reserved []amount) []amount {
	if len(reserved) == 0 || v.alone {
		return h.closure()
	}
	vector := make([]int64, len(h.capacity))
	for _, a := range reserved {
		vector[a.Resource] = a.Quantity
	}
	return h.appendSpare(slices.Clip(reserved), b.resources(vector), 0)
}

// unfilled lets admitted jobs fill each of the occurrences in turn. It returns what
// is left of those that do not admit the viewer, and of the one that it is confined to.
func (b *book) unfilled(v *view, host int32, occurrences []occurrence) (withheld, own []timeline.Span) {
	if len(occurrences) == 0 {
		return nil, nil
	}
	h, tenants := &b.hosts[host], b.inFillingOrder(host)
	edges := []Time{b.now, Never}
	for _, t := range tenants {
		edges = append(edges, t.Start, t.End)
	}
	for _, o := range occurrences {
		edges = append(edges, max(o.Start, b.now), min(max(o.End, b.now), Never))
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
		var present []tenant
		for _, t := range tenants {
			if t.Contains(from) {
				t.take = slices.Clone(t.take)
				present = append(present, t)
			}
		}
		for _, o := range inForce {
			left := b.appendAmounts(nil, b.reservations[o.reservation].Each)
			for _, t := range present {
				if t.pass.admits[o.reservation] {
					fill(left, t.take)
				}
			}
			if !v.pass.admits[o.reservation] {
				withheld = append(withheld, timeline.Span{From: from, To: edges[i+1], Amounts: b.withheldBy(v, h, left)})
			} else if o.reservation == v.pass.inside && v.confined {
				own = append(own, timeline.Span{From: from, To: edges[i+1], Amounts: left})
			}
		}
	}
	return withheld, own
}

// inFillingOrder returns a node's tenants, those with the least choice of reservation
// first, so that their order in the book does not matter.
func (b *book) inFillingOrder(host int32) []tenant {
	choices := map[*pass]uint64{}
	for _, t := range b.ledgers[host].tenants {
		if _, counted := choices[t.pass]; !counted {
			for _, i := range b.hosts[host].reserved {
				choices[t.pass] += bit(t.pass.admits[i])
			}
		}
	}
	return slices.SortedFunc(slices.Values(b.ledgers[host].tenants), func(x, y tenant) int {
		return cmp.Or(cmp.Compare(choices[x.pass], choices[y.pass]), cmp.Compare(x.job.ID, y.job.ID))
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
