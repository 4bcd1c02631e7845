package sched

import (
	"cmp"
	"slices"

	"lanai/sched/timeline"
)

// poolBook is one pool's state in a cycle.
type poolBook struct {
	free timeline.Timeline
	// dips are when bookings begin. At all other times use only falls, so a busy
	// queue's tens of thousands of steps need not be walked for each job.
	dips    []Time
	running []release // gathered while the book is opened
	waiting int64     // jobs considered so far
	stalled int64     // the same, of preemptible jobs that have waited long
	kept    keptLimit // for the highest job that waits at the limit
	first   *owner    // of the job for which the limit is kept or promised; one that is not preemptible, if there is any
}

// release is what a running job gives back to a pool, and when.
type release struct {
	at    Time
	taken [measures]amount
}

func (p *poolBook) reset(now Time) {
	var unused [measures]int64
	p.free.Reset(now, unused[:])
	p.dips, p.running, p.waiting, p.stalled, p.kept, p.first = p.dips[:0], p.running[:0], 0, 0, keptLimit{}, nil
}

// enterRunning books all running jobs in one sweep.
func (p *poolBook) enterRunning(now Time) {
	slices.SortFunc(p.running, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	for i := range p.running {
		p.free.Add(now, Never, p.running[i].taken[:], -1)
	}
	for i := range p.running {
		p.free.Add(p.running[i].at, Never, p.running[i].taken[:], 1)
	}
}

func (p *poolBook) fits(during Window, need amount) bool {
	if p.free.At(during.Start)[need.Resource] < need.Quantity {
		return false
	}
	return !slices.ContainsFunc(p.dips, func(t Time) bool { return during.Contains(t) && p.free.At(t)[need.Resource] < need.Quantity })
}

func (q *quota) amounts(w *draw) (taken [measures]amount) {
	for measure := range taken {
		taken[measure] = amount{Resource: measure, Quantity: q.taken(w, measure)}
	}
	return taken
}

// drawUntil is drawOn for a started job, while the book is being opened.
func (b *book) drawUntil(q *quota, w *draw, end Time) {
	p := b.pool(q.pool)
	p.running = append(p.running, release{end, q.amounts(w)})
}

func (b *book) pool(p *pool) *poolBook {
	b.pools = grown(b.pools, p.id)
	if b.pools[p.id] == nil {
		b.pools[p.id] = &poolBook{}
		b.pools[p.id].reset(b.now)
	}
	return b.pools[p.id]
}

// drawOn takes w from a quota's pool for a time, or with times = -1 gives it back.
func (b *book) drawOn(q *quota, w *draw, during Window, times int64) {
	p, taken := b.pool(q.pool), q.amounts(w)
	p.free.Add(during.Start, during.End, taken[:], -times)
	if during.Start > b.now && !slices.Contains(p.dips, during.Start) {
		p.dips = append(p.dips, during.Start)
	}
}

// shortOf returns the measure in which a quota does not allow w for a time, or -1.
func (b *book) shortOf(q *quota, w *draw, during Window, l level) int {
	var room [measures]amount
	p := b.pool(q.pool)
	for _, need := range q.appendNeed(room[:0], w, l) {
		if b.naive && !p.free.Fits(during.Start, during.End, []amount{need}) || !b.naive && !p.fits(during, need) {
			return need.Resource
		}
	}
	return -1
}

// refusal returns why the job's pools do not let it run from at, on any nodes.
func (b *book) refusal(d *demand, at Time, l level) Reason { return b.refusalOf(d, d.draw, at, l) }

// refusalOn is refusal on nodes that give the job this footprint.
func (b *book) refusalOn(d *demand, f footprint, at Time, l level) Reason {
	return b.refusalOf(d, d.drawWith(f), at, l)
}

// refusalOf names a limit before a cluster-wide resource.
func (b *book) refusalOf(d *demand, w draw, at Time, l level) Reason {
	for i := range d.quotas {
		if measure := b.shortOf(&d.quotas[i], &w, d.from(at), l); measure >= 0 {
			return d.quotas[i].reason(measure)
		}
	}
	return Reason{}
}

// poolsAllow returns the first time from at when all the job's pools let it run.
func (b *book) poolsAllow(d *demand, at Time, l level) Time {
	for settled := false; !settled && at < Never; {
		settled = true
		for i := range d.quotas {
			if at >= Never || b.shortOf(&d.quotas[i], &d.draw, d.from(at), l) < 0 {
				continue
			}
			var room [measures]amount
			need := d.quotas[i].appendNeed(room[:0], &d.draw, l)
			if slices.ContainsFunc(need, func(a amount) bool { return a.Quantity > 0 }) {
				return Never // it alone is over the limit
			}
			at, settled = b.pool(d.quotas[i].pool).free.Earliest(at, Time(d.length), need), false
		}
	}
	return at
}
