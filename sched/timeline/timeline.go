// Package timeline keeps amounts of free resources over time. It knows nothing
// of jobs: a resource is an index into a vector.
package timeline

import (
	"cmp"
	"slices"

	"lanai/sched/units"
)

// Time is in seconds.
type Time = units.Time

// Never is later than any other time, with room to add a duration.
const Never Time = 1 << 61

// Amount is a quantity of one resource.
type Amount struct {
	Resource int
	Quantity int64
}

// Timeline is a step function from time to a vector of free amounts, which may
// be negative. Times before the first step count as the first step. The zero
// Timeline must be Reset before use.
type Timeline struct {
	width int
	times []Time  // when each step begins; the last never ends
	free  []int64 // width entries for each step
}

// Reset makes capacity free from start onwards, reusing the timeline's memory.
func (t *Timeline) Reset(start Time, capacity []int64) {
	t.width = len(capacity)
	t.times = append(t.times[:0], start)
	t.free = append(t.free[:0], capacity...)
}

// Slab is memory for many timelines, which saves allocating for each.
type Slab struct {
	width int
	times []Time
	free  []int64
}

// NewSlab returns room for so many steps in all, of width resources each.
func NewSlab(steps, width int) *Slab {
	return &Slab{width, make([]Time, steps), make([]int64, steps*width)}
}

// Take returns a timeline, yet to be Reset, that can have so many steps before it allocates.
func (s *Slab) Take(steps int) Timeline {
	t := Timeline{times: s.times[:0:steps], free: s.free[: 0 : steps*s.width]}
	s.times, s.free = s.times[steps:], s.free[steps*s.width:]
	return t
}

// CopyFrom makes t the same as o, reusing t's memory.
func (t *Timeline) CopyFrom(o *Timeline) {
	t.width = o.width
	t.times = append(t.times[:0], o.times...)
	t.free = append(t.free[:0], o.free...)
}

// Add frees times × amounts from from up to to. A negative times takes them.
func (t *Timeline) Add(from, to Time, amounts []Amount, times int64) {
	from = max(from, t.times[0])
	if from >= to {
		return
	}
	first := t.split(from)
	last := len(t.times)
	if to < Never {
		last = t.split(to)
	}
	for i := first; i < last; i++ {
		free := t.step(i)
		for _, a := range amounts {
			free[a.Resource] += times * a.Quantity
		}
	}
}

// Span is some amounts from From up to To.
type Span struct {
	From, To Time
	Amounts  []Amount
}

// TakeAll takes the amounts of every span, in one pass however many there are.
func (t *Timeline) TakeAll(spans []Span) {
	type edge struct {
		at          Time
		span, times int32
	}
	edges := make([]edge, 0, 2*len(spans))
	for i, s := range spans {
		if from := max(s.From, t.times[0]); from < s.To {
			if edges = append(edges, edge{from, int32(i), -1}); s.To < Never {
				edges = append(edges, edge{s.To, int32(i), 1})
			}
		}
	}
	if len(edges) == 0 {
		return
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	var old Timeline
	old.CopyFrom(t)
	t.times, t.free = t.times[:0], t.free[:0]
	change := make([]int64, t.width)
	for at, step := old.times[0], 0; at < Never; {
		for ; len(edges) > 0 && edges[0].at == at; edges = edges[1:] {
			for _, a := range spans[edges[0].span].Amounts {
				change[a.Resource] += int64(edges[0].times) * a.Quantity
			}
		}
		t.times = append(t.times, at)
		for resource, free := range old.step(step) {
			t.free = append(t.free, free+change[resource])
		}
		if at = Never; len(edges) > 0 {
			at = edges[0].at
		}
		if step+1 < len(old.times) && old.times[step+1] <= at {
			step++
			at = old.times[step]
		}
	}
}

// split makes a step begin at at, and returns its index.
func (t *Timeline) split(at Time) int {
	i := t.find(at)
	if t.times[i] == at {
		return i
	}
	t.times = slices.Insert(t.times, i+1, at)
	end := len(t.free)
	t.free = slices.Grow(t.free, t.width)[:end+t.width]
	copy(t.free[(i+1)*t.width:], t.free[i*t.width:end])
	return i + 1
}

// find returns the index of the step that holds at.
func (t *Timeline) find(at Time) int {
	last := len(t.times) - 1
	if at >= t.times[last] {
		return last
	}
	if at <= t.times[0] {
		return 0
	}
	i, exact := slices.BinarySearch(t.times, at)
	if exact {
		return i
	}
	return i - 1
}

func (t *Timeline) step(i int) []int64 { return t.free[i*t.width : (i+1)*t.width] }

func (t *Timeline) covers(i int, need []Amount) bool {
	free := t.step(i)
	for _, a := range need {
		if free[a.Resource] < a.Quantity {
			return false
		}
	}
	return true
}

// At returns what is free at one time. The slice is valid until t changes.
func (t *Timeline) At(at Time) []int64 { return t.step(t.find(at)) }

// Least returns the least of one resource that is free from from up to to.
func (t *Timeline) Least(from, to Time, resource int) int64 {
	i := t.find(from)
	least := t.free[i*t.width+resource]
	for i++; i < len(t.times) && t.times[i] < to; i++ {
		least = min(least, t.free[i*t.width+resource])
	}
	return least
}

// Fits reports whether need is free from from up to to.
func (t *Timeline) Fits(from, to Time, need []Amount) bool {
	i := t.find(from)
	for ; t.covers(i, need); i++ {
		if i+1 == len(t.times) || t.times[i+1] >= to {
			return true
		}
	}
	return false
}

// Until returns the first time from from onwards when need is not free, or Never.
func (t *Timeline) Until(from Time, need []Amount) Time {
	for i := t.find(from); i < len(t.times); i++ {
		if !t.covers(i, need) {
			return max(from, t.times[i])
		}
	}
	return Never
}

// Earliest returns the first time from from onwards when need stays free for
// length seconds, or Never.
func (t *Timeline) Earliest(from, length Time, need []Amount) Time {
	for i := t.find(from); i < len(t.times); i++ {
		next := Never
		if i+1 < len(t.times) {
			next = t.times[i+1]
		}
		if !t.covers(i, need) {
			from = next
		} else if next >= from+length {
			break
		}
	}
	return from
}

// Next returns the first time after after at which a step begins, or Never.
func (t *Timeline) Next(after Time) Time {
	if i := t.find(after) + 1; i < len(t.times) {
		return t.times[i]
	}
	return Never
}
