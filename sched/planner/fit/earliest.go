package fit

import (
	"slices"

	"lanai/sched"
)

// Earliest returns the first start within a window that a job's nodes and limits allow, if there is one.
func (p *Profile) Earliest(j *JobInfo, within sched.Window, level Level) *Booking {
	start, picks := p.earliest(j, within, level)
	return p.bookingOf(j, start, picks)
}

// EarliestApartFrom is Earliest on the nodes where no job runs now that shunned accepts.
func (p *Profile) EarliestApartFrom(j *JobInfo, within sched.Window, level Level, shunned func(*JobInfo) bool) *Booking {
	for id := range p.nodes {
		p.avoided = append(p.avoided, slices.ContainsFunc(p.nodes[id].allocations, func(a allocation) bool { return a.Start == p.now && shunned(a.job) }))
	}
	defer func() { p.avoided = p.avoided[:0] }()
	return p.Earliest(j, within, level)
}

// EverHasRoom reports whether the nodes have room for a job at some time before a
// deadline, whatever its limits. It consults and adds to failures.
func (p *Profile) EverHasRoom(j *JobInfo, before sched.Time, failures *NoFitCache) bool {
	if failures.RulesOut(p, j) {
		return false
	}
	unlimited := *j
	unlimited.Limits, unlimited.fewNodes = nil, false
	if _, picks := p.earliest(&unlimited, sched.Window{Start: p.now, End: before}, Hard); picks != nil {
		return true
	}
	failures.add(p, j, j.class.parts[0].Tasks)
	return false
}

// vacancy is how many of a part's tasks a node can take at the time in hand.
type vacancy struct {
	changes sched.Time // when that may next be different
	tasks   int64
	node    nodeID
	part    int32
}

// earliest sweeps through the times at which some node's room changes, keeping the
// vacancies in a heap. It tries a placement only when there is room for every part.
func (p *Profile) earliest(j *JobInfo, within sched.Window, level Level) (sched.Time, []pick) {
	if p.Naive {
		return p.earliestByTrial(j, within, level)
	}
	start := p.LimitsAllow(j, within.Start, level)
	if start >= within.End {
		return sched.Never, nil
	}
	p.listVacancies(j, sched.Window{Start: start, End: within.End})
	for start < within.End && len(p.vacancies) > 0 {
		for p.vacancies[0].changes <= start {
			p.update(&p.vacancies[0], j, start)
			siftDown(p.vacancies, 0)
		}
		next := p.vacancies[0].changes
		if p.roomForEachPart(j) {
			if picks := p.fitAt(j, start, level); picks != nil {
				return start, picks
			}
			// Room for each part is not always room for all, so now any change may matter.
			next = p.nextChange(j, start)
		}
		start = p.LimitsAllow(j, next, level)
	}
	return sched.Never, nil
}

// listVacancies makes the heap for the start of a window, leaving out nodes that stay full throughout.
func (p *Profile) listVacancies(j *JobInfo, within sched.Window) {
	class := j.class
	p.partRoom = append(p.partRoom[:0], make([]int64, len(class.parts))...)
	p.vacancies, p.vacantParts, p.vacantNodes = p.vacancies[:0], p.vacantParts[:0], 0
	if len(class.parts) > 1 {
		p.vacantParts = append(p.vacantParts, make([]int32, len(p.nodes))...)
	}
	for i := range class.parts {
		for _, set := range class.sets[:class.unmixed] {
			for _, id := range set[class.parts[i].index] {
				v := vacancy{node: id, part: int32(i)}
				if p.update(&v, j, within.Start); v.tasks > 0 || v.changes < within.End {
					p.vacancies = append(p.vacancies, v)
				}
			}
		}
	}
	for i := len(p.vacancies)/2 - 1; i >= 0; i-- {
		siftDown(p.vacancies, i)
	}
}

func (p *Profile) roomForEachPart(j *JobInfo) bool {
	var nodesWanted int64
	for i, room := range p.partRoom {
		pt := &j.class.parts[i]
		if room < pt.roomWanted {
			return false
		}
		nodesWanted += pt.Tasks * oneIf(!pt.Packed)
	}
	return len(p.vacantParts) == 0 || p.vacantNodes >= nodesWanted
}

// countVacancy adds a vacancy to the room for its part, or with times = -1 takes it off.
func (p *Profile) countVacancy(v *vacancy, pt *part, times int32) {
	p.partRoom[v.part] += int64(times) * v.tasks
	if len(p.vacantParts) > 0 && v.tasks > 0 && !pt.Packed {
		was := p.vacantParts[v.node]
		p.vacantParts[v.node] += times
		p.vacantNodes += oneIf(was == 0) - oneIf(was+times == 0)
	}
}

// update brings a vacancy, and the room for its part, up to a time.
func (p *Profile) update(v *vacancy, j *JobInfo, start sched.Time) {
	pt, length := &j.class.parts[v.part], sched.Time(j.Length)
	p.countVacancy(v, pt, -1)
	if v.tasks, v.changes = 0, sched.Never; p.avoids(j, v.node) {
		return
	}
	free := p.freeFor(j, v.node, true)
	need := p.needOn(j, pt, &p.index.nodes[v.node])
	if v.changes = free.Earliest(start, length, need); v.changes > start {
		return
	}
	var shrinks sched.Time
	if pt.Packed {
		v.tasks = p.room(j, pt, v.node, &search{start: start})
		v.changes, shrinks = free.Next(start), free.Next(start+length-1)
	} else {
		v.tasks = 1
		v.changes, shrinks = sched.Never, free.Until(start, need)
	}
	// The room is lost as soon as the job's end would reach the time at which it shrinks.
	if shrinks < sched.Never {
		v.changes = min(v.changes, shrinks-length+1)
	}
	p.countVacancy(v, pt, 1)
}

// siftDown keeps the vacancy that changes first at the top of a binary heap. It stands
// in for container/heap, whose calls through an interface would slow the planner's hottest loop.
func siftDown(heap []vacancy, i int) {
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

// nextChange returns the next time at which any of the job's nodes or limit counters changes.
func (p *Profile) nextChange(j *JobInfo, after sched.Time) sched.Time {
	next := sched.Never
	for _, id := range j.class.usable {
		next = min(next, p.freeFor(j, id, true).Next(after))
	}
	for i := range j.Limits {
		next = min(next, p.counter(&j.Limits[i]).free.Next(after))
	}
	return next
}

// earliestByTrial is what earliest must agree with: it tries every time at which anything changes.
func (p *Profile) earliestByTrial(j *JobInfo, within sched.Window, level Level) (sched.Time, []pick) {
	for start := within.Start; start < within.End; start = p.nextChange(j, start) {
		if picks := p.fitAt(j, start, level); picks != nil {
			return start, picks
		}
	}
	return sched.Never, nil
}
