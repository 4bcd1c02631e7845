package sched

import (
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

// drawsIn reports whether a reservation on the host admits the job at that time.
func (b *book) drawsIn(d *demand, h *host, during Window) bool {
	return slices.ContainsFunc(h.reserved, func(i int) bool {
		return d.pass.admits[i] && slices.ContainsFunc(b.reservations[i].Windows, during.Overlaps)
	})
}
