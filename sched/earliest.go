package sched

// opening is how many of a part's tasks a host can take at the time in hand.
type opening struct {
	changes Time // when that may next be different
	tasks   int64
	host    int32
	part    int32
}

// earliest returns the first time in a window at which a job can start, and
// where, or Never. It sweeps through the times at which some host's room changes,
// and tries a placement only when there is room for every part.
func (b *book) earliest(d *demand, within Window, l level) (Time, []pick) {
	if b.naive {
		return b.earliestByTrial(d, within, l)
	}
	at := b.poolsAllow(d, within.Start, l)
	if at >= within.End {
		return Never, nil
	}
	b.holder = grown(b.holder, len(b.hosts))
	b.totals = append(b.totals[:0], make([]int64, len(d.shape.parts))...)
	b.openings = b.openings[:0]
	for i := range d.shape.parts {
		for _, dom := range d.shape.domains[:d.shape.unmixed] {
			for _, host := range dom[d.shape.parts[i].index] {
				o := opening{host: host, part: int32(i)}
				if b.survey(&o, d, at); o.tasks > 0 || o.changes < within.End {
					b.openings = append(b.openings, o)
				}
			}
		}
	}
	for i := len(b.openings)/2 - 1; i >= 0; i-- {
		siftDown(b.openings, i)
	}
	for at < within.End && len(b.openings) > 0 {
		for b.openings[0].changes <= at {
			b.survey(&b.openings[0], d, at)
			siftDown(b.openings, 0)
		}
		next := b.openings[0].changes
		if b.roomForAll(d) {
			if picks := b.fit(d, at, l); picks != nil {
				return at, picks
			}
			// Room for each part is not always room for all, so now any change may matter.
			next = b.nextChange(d, at)
		}
		at = b.poolsAllow(d, next, l)
	}
	return Never, nil
}

func (b *book) roomForAll(d *demand) bool {
	for i, room := range b.totals {
		if room < d.shape.parts[i].hostsWanted {
			return false
		}
	}
	return true
}

// survey brings an opening, and the total for its part, up to a time.
func (b *book) survey(o *opening, d *demand, at Time) {
	p, h, length := &d.shape.parts[o.part], &b.hosts[o.host], Time(d.length)
	b.totals[o.part] -= o.tasks
	if o.tasks, o.changes = 0, Never; b.shuns(d, o.host) {
		return
	}
	free := b.viewOf(d, o.host, true)
	need := b.needOn(d, p, h)
	if o.changes = free.Earliest(at, length, need); o.changes > at {
		return
	}
	var shrinks Time
	if p.Packed {
		o.tasks = b.room(d, p, o.host, &search{at: at})
		o.changes, shrinks = free.Next(at), free.Next(at+length-1)
	} else {
		o.tasks = 1
		o.changes, shrinks = Never, free.Until(at, need)
	}
	if shrinks < Never {
		o.changes = min(o.changes, shrinks-length+1)
	}
	b.totals[o.part] += o.tasks
}

// siftDown keeps the opening that changes first at the top of a binary heap.
func siftDown(heap []opening, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].changes < heap[child].changes {
			child++
		}
		if heap[i].changes <= heap[child].changes {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// nextChange returns the next time at which any of the job's hosts or pools changes.
func (b *book) nextChange(d *demand, after Time) Time {
	next := Never
	for _, host := range d.shape.usable {
		next = min(next, b.viewOf(d, host, true).Next(after))
	}
	for i := range d.quotas {
		next = min(next, b.pool(d.quotas[i].pool).free.Next(after))
	}
	return next
}

// earliestByTrial is what earliest must agree with: it tries every time at which anything changes.
func (b *book) earliestByTrial(d *demand, within Window, l level) (Time, []pick) {
	for at := within.Start; at < within.End; at = b.nextChange(d, at) {
		if picks := b.fit(d, at, l); picks != nil {
			return at, picks
		}
	}
	return Never, nil
}
