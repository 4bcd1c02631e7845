package sched

import (
	"math"
	"slices"

	"lanai/sched/timeline"
)

// book is who holds what, and when: running jobs, this cycle's starts, and promises.
type book struct {
	*layout
	now      Time
	nodes    []*Node // as last read; the layout's may be older
	ledgers  []nodeBook
	idle     []idle // a compact copy of what is free now, for scanning many nodes
	pools    []*poolBook
	private  bool // some job keeps other users off its nodes
	courtesy courtesy
	naive    bool // take no shortcuts

	scratch
}

type idle struct{ cores, gpus int64 }

// nodeBook is one node's state in a cycle.
type nodeBook struct {
	free    timeline.Timeline
	tenants []tenant
	private int // how many of the tenants keep other users off
	views   []view
}

// tenant is a job's stay on one node.
type tenant struct {
	Window
	*demand
	take []amount
}

// allocate gives a new book room for the started jobs, and on each node a step to spare.
func (b *book) allocate(l *layout, started []*demand) {
	counts, all := make([]int, len(l.hosts)), 0
	for _, d := range started {
		for _, s := range l.slotsOf(d, d.job.Placement) {
			counts[s.host]++
			all++
		}
	}
	slab, tenants := timeline.NewSlab(all+2*len(counts), firstNamed+len(l.named)), make([]tenant, all)
	b.ledgers = make([]nodeBook, len(counts))
	for i, n := range counts {
		b.ledgers[i] = nodeBook{free: slab.Take(n + 2), tenants: tenants[:0:n]}
		tenants = tenants[n:]
	}
}

// open empties the book, reusing its memory.
func (b *book) open(l *layout, now Time, nodes []*Node) {
	b.layout, b.now, b.nodes, b.private = l, now, nodes, false
	b.ledgers = slices.Grow(b.ledgers[:0], len(nodes))[:len(nodes)]
	b.idle = slices.Grow(b.idle[:0], len(nodes))[:len(nodes)]
	for i, n := range nodes {
		nb, h := &b.ledgers[i], &l.hosts[i]
		nb.free.Reset(now, h.capacity)
		nb.tenants, nb.private, nb.views = nb.tenants[:0], 0, nb.views[:0]
		if n.State != NodeUp {
			nb.free.Add(now, Never, h.closure(), -1)
		} else if !n.Unusable.IsZero() {
			nb.free.Add(now, Never, h.appendSpare(l.appendAmounts(nil, n.Unusable), n.Unusable, math.MinInt64), -1)
		}
		if n.Until != 0 {
			nb.free.Add(n.Until, Never, h.closure(), -1)
		}
		b.refresh(int32(i))
	}
	for _, p := range b.pools {
		if p != nil {
			p.reset(now)
		}
	}
}

// clone returns a book that can be changed without changing b.
func (b *book) clone() *book {
	clone := &book{
		layout: b.layout, now: b.now, nodes: b.nodes, private: b.private, naive: b.naive, courtesy: b.courtesy,
		idle: slices.Clone(b.idle), ledgers: make([]nodeBook, len(b.ledgers)), pools: make([]*poolBook, len(b.pools)),
	}
	clone.courtesy.room = slices.Clone(b.courtesy.room)
	for i := range b.ledgers {
		from, to := &b.ledgers[i], &clone.ledgers[i]
		to.free.CopyFrom(&from.free)
		to.tenants, to.private = slices.Clone(from.tenants), from.private
	}
	for i, p := range b.pools {
		if p != nil {
			clone.pools[i] = &poolBook{dips: slices.Clone(p.dips), kept: p.kept}
			clone.pools[i].free.CopyFrom(&p.free)
		}
	}
	return clone
}

// closure is what to take from a node so that no job fits on it.
func (h *host) closure() []amount {
	return []amount{{Resource: dimCores, Quantity: h.Capacity.Cores}, {Resource: dimTenancy, Quantity: fullTenancy}}
}

// emptyBook has no jobs and no faults but nodes that are not up, unless mended.
func (l *layout) emptyBook(mended bool) *book {
	nodes := make([]*Node, len(l.hosts))
	for i := range nodes {
		nodes[i] = &Node{}
		if !mended {
			nodes[i].State = l.hosts[i].State
		}
	}
	b := &book{}
	b.open(l, 0, nodes)
	for i := range l.hosts {
		// A node that has never reported may have any amount of memory.
		if h := &l.hosts[i]; h.State != NodeUp && h.Capacity.Memory == 0 {
			b.ledgers[i].free.Add(0, Never, l.appendAmounts(nil, Resources{Memory: MaxJobSize, Swap: MaxJobSize, Disk: MaxJobSize}), 1)
		}
	}
	return b
}

func (b *book) refresh(host int32) {
	free := b.ledgers[host].free.At(b.now)
	b.idle[host] = idle{free[dimCores], free[dimGPUs]}
	b.ledgers[host].views = b.ledgers[host].views[:0]
}

// lodge puts a job on its nodes for a time.
func (b *book) lodge(d *demand, slots []slot, during Window) {
	b.addTenant(d, slots, during)
	for _, s := range slots {
		b.refresh(s.host)
	}
}

// addTenant is lodge for a caller that refreshes the hosts afterwards.
func (b *book) addTenant(d *demand, slots []slot, during Window) {
	for _, s := range slots {
		nb := &b.ledgers[s.host]
		nb.free.Add(during.Start, during.End, s.take, -1)
		nb.tenants = append(nb.tenants, tenant{during, d, s.take})
		if d.private(&b.hosts[s.host]) {
			nb.private++
			b.private = true
		}
	}
}

// dislodge takes a job off the nodes of these slots, whatever its time there.
func (b *book) dislodge(d *demand, slots []slot) {
	for _, s := range slots {
		nb := &b.ledgers[s.host]
		for i := len(nb.tenants) - 1; i >= 0; i-- {
			if t := nb.tenants[i]; t.demand == d {
				nb.free.Add(t.Start, t.End, t.take, 1)
				nb.tenants = slices.Delete(nb.tenants, i, i+1)
				nb.private -= int(bit(d.private(&b.hosts[s.host])))
			}
		}
		b.refresh(s.host)
	}
}

// booking is a waiting job's entry in the book.
type booking struct {
	start     Time
	placement Placement
}

// enter books a waiting job on its nodes and its pools.
func (b *book) enter(d *demand, k booking) {
	b.lodge(d, b.slotsOf(d, k.placement), d.from(k.start))
	b.drawAll(d, k, 1)
}

// cancel undoes enter.
func (b *book) cancel(d *demand, k booking) {
	b.dislodge(d, b.slotsOf(d, k.placement))
	b.drawAll(d, k, -1)
}

func (b *book) drawAll(d *demand, k booking, times int64) {
	if len(d.quotas) == 0 {
		return
	}
	w := b.footprintOf(d, k.placement).over(d.length)
	for i := range d.quotas {
		b.drawOn(&d.quotas[i], &w, d.from(k.start), times)
	}
}

// exitGrace is how long a job that should have ended is given to go.
const exitGrace = Minute

// stay returns for how long a started job is expected to hold its resources.
func (b *book) stay(d *demand) Window {
	j := d.job
	soon := exitGrace.After(b.now)
	if j.End() <= b.now {
		return Window{b.now, soon}
	}
	// Other jobs can take long to exit, and no promise should count on their haste.
	if j.State == Exiting && d.owner.preemptible {
		return Window{b.now, min(soon, j.End())}
	}
	return Window{b.now, j.End()}
}

// enterStarted books the jobs that Torque has started, in a book just opened.
func (b *book) enterStarted(started []*demand) {
	for _, d := range started {
		b.lodgeStarted(d)
	}
	for host := range b.ledgers {
		b.refresh(int32(host))
	}
	for _, p := range b.pools {
		if p != nil {
			p.enterRunning(b.now)
		}
	}
}

func (b *book) lodgeStarted(d *demand) {
	slots, during := b.slotsOf(d, d.job.Placement), b.stay(d)
	if d.job.State == Suspended {
		_, kept := splitSuspended(slots)
		during.End = Endless.After(b.now)
		b.addTenant(d, kept, during)
		for i := range d.quotas {
			if q := &d.quotas[i]; q.heldWhileSuspended() {
				b.drawUntil(q, &draw{useJobs: 1}, during.End)
			}
		}
		return
	}
	if b.addTenant(d, slots, during); len(d.quotas) == 0 {
		return
	}
	w := d.footprint.over(Duration(during.End - b.now))
	for i := range d.quotas {
		b.drawUntil(&d.quotas[i], &w, during.End)
	}
}

// splitSuspended parts what a suspended job gives up from what it keeps.
func splitSuspended(slots []slot) (freed, kept []slot) {
	for _, s := range slots {
		f, k := slot{host: s.host}, slot{host: s.host}
		for _, a := range s.take {
			if a.Resource == dimCores || a.Resource == dimSpareCores || a.Resource == dimTenancy {
				f.take = append(f.take, a)
			} else {
				k.take = append(k.take, a)
			}
		}
		freed, kept = append(freed, f), append(kept, k)
	}
	return freed, kept
}

// slotsAllow returns the first time from at when all the slots are free for
// length, leaving aside what idle GPUs keep.
func (b *book) slotsAllow(d *demand, slots []slot, at Time, length Duration) Time {
	for settled := false; !settled && at < Never; {
		settled = true
		for _, s := range slots {
			b.need = b.need[:0]
			for _, a := range s.take {
				if a.Resource != dimSpareCores && a.Resource != dimSpareMemory {
					b.need = append(b.need, a)
				}
			}
			if t := b.viewOf(d, s.host, false).Earliest(at, Time(length), b.need); t > at {
				at, settled = t, false
			}
		}
	}
	return at
}
