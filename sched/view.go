package sched

import (
	"cmp"
	"slices"

	"lanai/sched/timeline"
)

// pass is the reservations that admit some jobs.
type pass struct {
	id     int
	admits []bool // by index into layout.reservations
	barred []bool // likewise: it recurs too often for them to run on its nodes
	inside int    // the one that they must run in, or -1
}

func (c *catalog) passOf(d *demand) *pass {
	inside, key := -1, c.key[:0]
	for i, r := range c.reservations {
		named := d.job.Request.Reservation != "" && r.answersTo(d.job.Request.Reservation)
		admitted := r.ACL.Admits(d.owner.Owner, d.length) && (named || !r.ACL.ByName)
		if admitted && named && inside < 0 {
			inside = i
		}
		// A change of the clocks can lengthen a gap by an hour.
		key = appendFlag(appendFlag(key, admitted), !admitted && d.length > c.gaps[i]+Hour)
	}
	c.key = appendNumber(key, int64(inside))
	p := c.passes[string(c.key)]
	if p == nil {
		p = &pass{id: len(c.passes), inside: inside}
		for i := range c.reservations {
			p.admits, p.barred = append(p.admits, c.key[2*i] == 1), append(p.barred, c.key[2*i+1] == 1)
		}
		c.passes[string(c.key)] = p
	}
	return p
}

// view is a node's timeline less what reservations and other users keep from some jobs.
type view struct {
	viewer
	free *timeline.Timeline
}

type viewer struct {
	pass     *pass
	user     string // only where users are kept apart
	private  bool
	confined bool
	alone    bool // the job would have the node to itself
}

// viewOf returns what is free on a node for one job. If confined, a job that
// names a reservation gets no more than that reservation has left.
func (b *book) viewOf(d *demand, host int32, confined bool) *timeline.Timeline {
	nb, h := &b.ledgers[host], &b.hosts[host]
	apart := nb.private > 0 || len(nb.tenants) > 0 && d.private(h)
	if !apart && len(h.reserved) == 0 {
		return &nb.free
	}
	who := viewer{pass: d.pass, confined: confined && d.pass.inside >= 0, alone: d.tenancy(h) == fullTenancy}
	if apart {
		who.user, who.private = d.job.User, d.private(h)
	}
	for _, v := range nb.views {
		if v.viewer == who {
			return v.free
		}
	}
	const mostViews = 8
	if len(nb.views) == mostViews {
		nb.views = nb.views[:mostViews-1]
	}
	nb.views = slices.Grow(nb.views, 1)[:len(nb.views)+1]
	v := &nb.views[len(nb.views)-1]
	if v.viewer = who; v.free == nil {
		v.free = &timeline.Timeline{}
	}
	v.free.CopyFrom(&nb.free)
	if apart {
		for _, t := range nb.tenants {
			if t.keepsOff(d, h) {
				v.free.Add(t.Start, t.End, h.closure(), -1)
			}
		}
	}
	b.withholdReserved(v, host)
	return v.free
}

// keepsOff reports whether the tenant and another job may not share a host.
func (t *tenant) keepsOff(d *demand, h *host) bool {
	return t.job.User != d.job.User && t.runs() && (t.private(h) || d.private(h))
}

// runs is false for what a suspended job keeps.
func (t *tenant) runs() bool { return len(t.take) > 0 && t.take[len(t.take)-1].Resource == dimTenancy }

// closedTimes returns when a reservation is shut to jobs that it does not admit.
func (l *layout) closedTimes(r *Reservation) []Window {
	if !r.Standing {
		return r.Windows
	}
	unseen := Window{l.horizon, Never}
	seen := slices.IndexFunc(r.Windows, func(w Window) bool { return w.End >= unseen.Start })
	if seen < 0 {
		return append(slices.Clip(r.Windows), unseen)
	}
	unseen.Start = min(unseen.Start, r.Windows[seen].Start)
	return append(r.Windows[:seen:seen], unseen)
}

func (b *book) withholdReserved(v *view, host int32) {
	h, partial := &b.hosts[host], false
	for _, i := range h.reserved {
		r := b.reservations[i]
		if i == v.pass.inside {
			closedFrom := b.now
			for _, w := range r.Windows {
				v.free.Add(closedFrom, w.Start, h.closure(), -1)
				if closedFrom = w.End; w.Endless() {
					closedFrom = Never
				}
			}
			v.free.Add(closedFrom, Never, h.closure(), -1)
		}
		if !r.Each.IsZero() {
			partial = true
		} else if !v.pass.admits[i] {
			for _, w := range b.closedTimes(r) {
				v.free.Add(w.Start, w.End, h.closure(), -1)
			}
		}
	}
	if !partial {
		return
	}
	edges := []Time{b.now, Never}
	for _, t := range b.ledgers[host].tenants {
		edges = append(edges, t.Start, t.End)
	}
	for _, i := range h.reserved {
		for _, w := range b.closedTimes(b.reservations[i]) {
			edges = append(edges, max(w.Start, b.now), min(max(w.End, b.now), Never))
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i := range edges[1:] {
		b.withholdUnfilled(v, host, Window{edges[i], edges[i+1]})
	}
}

// withholdUnfilled handles reservations of part of a node, over a time in which
// nothing changes. Admitted jobs fill each in turn, and the rest stays reserved.
func (b *book) withholdUnfilled(v *view, host int32, during Window) {
	h := &b.hosts[host]
	var tenants []tenant
	for _, t := range b.ledgers[host].tenants {
		if t.Contains(during.Start) {
			t.take = slices.Clone(t.take)
			tenants = append(tenants, t)
		}
	}
	// Jobs with no choice of reservation go first, so that their order in the book does not matter.
	choices := func(t tenant) (n uint64) {
		for _, i := range h.reserved {
			n += bit(t.pass.admits[i])
		}
		return n
	}
	slices.SortFunc(tenants, func(x, y tenant) int {
		return cmp.Or(cmp.Compare(choices(x), choices(y)), cmp.Compare(x.job.ID, y.job.ID))
	})
	var own []amount
	for _, i := range h.reserved {
		r := b.reservations[i]
		if r.Each.IsZero() || !slices.ContainsFunc(b.closedTimes(r), during.Overlaps) {
			continue
		}
		unfilled := b.appendAmounts(nil, r.Each)
		for _, t := range tenants {
			if t.pass.admits[i] {
				fill(unfilled, t.take)
			}
		}
		if i == v.pass.inside && v.confined {
			own = unfilled
		}
		if !v.pass.admits[i] {
			vector := make([]int64, len(h.capacity))
			for _, a := range unfilled {
				vector[a.Resource] = a.Quantity
			}
			if unfilled = h.appendSpare(unfilled, b.resources(vector), 0); v.alone {
				unfilled = h.closure()
			}
			v.free.Add(during.Start, during.End, unfilled, -1)
		}
	}
	for _, a := range own {
		if excess := v.free.At(during.Start)[a.Resource] - a.Quantity; excess > 0 {
			v.free.Add(during.Start, during.End, []amount{{Resource: a.Resource, Quantity: excess}}, -1)
		}
	}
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

// drawsIn reports whether a reservation on the host admits the job at that time.
func (b *book) drawsIn(d *demand, h *host, during Window) bool {
	return slices.ContainsFunc(h.reserved, func(i int) bool {
		return d.pass.admits[i] && slices.ContainsFunc(b.reservations[i].Windows, during.Overlaps)
	})
}
