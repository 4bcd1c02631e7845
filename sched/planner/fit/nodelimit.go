package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// A limit on nodes counts each node once, however many of the counter's jobs share it. So
// unlike the other measures, what a job adds depends on where it goes. A counter remembers
// when it is on which nodes, and its timeline holds how many nodes that makes.

// nodeStays is, for each node, the times for which a counter's jobs are there.
type nodeStays map[nodeID][]sched.Window

// covers reports whether some job is on a node at a time.
func (s nodeStays) covers(id nodeID, t sched.Time) bool {
	return slices.ContainsFunc(s[id], func(w sched.Window) bool { return w.Contains(t) })
}

// gaps returns the parts of a window in which no job is on a node.
func (s nodeStays) gaps(id nodeID, w sched.Window) (gaps []sched.Window) {
	for _, stay := range s[id] {
		if end := min(stay.Start, w.End); w.Start < end {
			gaps = append(gaps, sched.Window{Start: w.Start, End: end})
		}
		w.Start = max(w.Start, stay.End)
	}
	if w.Start < w.End {
		gaps = append(gaps, w)
	}
	return gaps
}

// countStay puts one of the counter's jobs on a node for a time, or with times = -1 takes it off.
// A list of stays is replaced and never changed, since forks of the profile share it.
func (c *counterProfile) countStay(id nodeID, during sched.Window, times int64) {
	if c.stays == nil {
		c.stays = nodeStays{}
	}
	if i := slices.Index(c.stays[id], during); times < 0 && i >= 0 {
		c.stays[id] = slices.Delete(slices.Clone(c.stays[id]), i, i+1)
	}
	for _, gap := range c.stays.gaps(id, during) {
		c.free.Add(gap.Start, gap.End, []amount{{Resource: useNodes, Quantity: 1}}, -times)
	}
	if times > 0 {
		at, _ := slices.BinarySearchFunc(c.stays[id], during, func(a, b sched.Window) int { return cmp.Compare(a.Start, b.Start) })
		c.stays[id] = slices.Insert(slices.Clip(c.stays[id]), at, during)
	}
}

// withinNodeLimit reports whether a job's nodes are within a limit throughout a window. With
// no nodes given, it reports whether there can be any such, by a test that may be too hopeful.
func (p *Profile) withinNodeLimit(j *JobInfo, l *Limit, on []nodeID, during sched.Window, level Level) bool {
	c, most, count := p.counter(l), level.of(l.bounds[useNodes]), int64(len(on))
	if on == nil {
		count = j.leastUsage[useNodes]
	}
	if c.fits(during, amount{Resource: useNodes, Quantity: count - most}) {
		return true
	}
	if on == nil {
		on, count = p.ownNodesWithRoom(j, c, during.Start)
	}
	within := func(t sched.Time) bool {
		added := count
		for _, id := range on {
			added -= oneIf(c.stays.covers(id, t))
		}
		return max(added, 0)-c.free.At(t)[useNodes] <= most
	}
	return within(during.Start) && !slices.ContainsFunc(c.bookedFrom, func(t sched.Time) bool { return during.Contains(t) && !within(t) })
}

// ownNodesWithRoom returns the counter's nodes that could take some of a job, and how many
// nodes the job needs at the least if it is to use those.
func (p *Profile) ownNodesWithRoom(j *JobInfo, c *counterProfile, start sched.Time) (ids []nodeID, least int64) {
	var room, wanted int64
	for i := range j.class.parts {
		wanted += j.class.parts[i].Tasks
	}
	waived := j.WithoutHeadroom()
	for id, stays := range c.stays {
		before := room
		for i := 0; len(stays) > 0 && i < len(j.class.parts); i++ {
			if start > p.now || p.idle[id].Cores >= j.class.parts[i].Task.Cores {
				room += p.room(waived, &j.class.parts[i], id, &search{start: start, ignoreReservations: true})
			}
		}
		if room > before && j.class.includes(id) {
			ids = append(ids, id)
		} else {
			room = before
		}
	}
	if room < wanted {
		return ids, max(j.leastUsage[useNodes], int64(len(ids))+1)
	}
	return ids, j.leastUsage[useNodes]
}

// nextChangeOfOwnNodes returns when a job that is at a limit on nodes should be tried again.
func (p *Profile) nextChangeOfOwnNodes(l *Limit, after sched.Time) sched.Time {
	c := p.counter(l)
	next := c.free.Next(after)
	for id := range c.stays {
		next = min(next, p.nodes[id].free.Next(after))
	}
	return next
}

// nodeLimitsRaised returns against how many of its limits on nodes a job would count one more by going there.
func (p *Profile) nodeLimitsRaised(j *JobInfo, id nodeID, start sched.Time) (limits int64) {
	for i := range j.Limits {
		if l := &j.Limits[i]; l.bounds[useNodes].Set {
			limits += oneIf(!p.counter(l).stays.covers(id, start))
		}
	}
	return limits
}
