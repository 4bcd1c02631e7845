package fit

import (
	"slices"

	"lanai/sched"
	"lanai/sched/timeline"
)

// restricted is a node's timeline less what reservations and other users keep from some jobs.
type restricted struct {
	restriction
	free *timeline.Timeline
}

// restriction is all that decides how much of a node is kept from a job.
type restriction struct {
	reservations *reservationAccess
	user         string       // only where users are kept apart
	access       sched.Access // likewise
	confined     bool         // the job gets no more than its own reservation has left
	alone        bool         // the job would have the node to itself
}

// mostRestricted is how many restricted timelines a node remembers until it next changes.
const mostRestricted = 8

// freeDuring is freeFor where only one window of time matters. Most often no reservation
// is in the job's way then, or one takes the whole node, and it returns nil. Neither needs
// the restricted timeline, which is costly where a node has many reservations.
func (p *Profile) freeDuring(j *JobInfo, id nodeID, during sched.Window) *timeline.Timeline {
	np, n := &p.nodes[id], &p.index.nodes[id]
	restricted := p.Naive || j.reservations.confined() || np.keepsUsersApart(j, n)
	for _, i := range n.reservations {
		if r := &p.index.reservations[i]; !p.Naive && !j.reservations.admits[i] && firstOverlap(r.closed, during) >= 0 {
			if restricted = true; r.Each.IsZero() {
				return nil
			}
		}
	}
	if restricted {
		return p.freeFor(j, id, true)
	}
	return &np.free
}

func (np *nodeProfile) keepsUsersApart(j *JobInfo, n *node) bool {
	return np.private > 0 || len(np.allocations) > 0 && j.mindsUsersOn(n)
}

// freeFor returns what is free on a node for one job. If confined, a job that names
// a reservation gets no more than that reservation has left.
func (p *Profile) freeFor(j *JobInfo, id nodeID, confined bool) *timeline.Timeline {
	np, n := &p.nodes[id], &p.index.nodes[id]
	usersApart := np.keepsUsersApart(j, n)
	if !usersApart && len(n.reservations) == 0 {
		return &np.free
	}
	key := restriction{reservations: j.reservations, confined: confined && j.reservations.confined(), alone: j.exclusivityOn(n) == wholeNode}
	if usersApart {
		key.user, key.access = j.Job.User, j.access
	}
	for _, known := range np.restricted {
		if known.restriction == key {
			return known.free
		}
	}

	// Reslicing brings back an entry that was dropped earlier, whose memory is used again.
	count := min(len(np.restricted), mostRestricted-1)
	np.restricted = slices.Grow(np.restricted[:count], 1)[:count+1]
	r := &np.restricted[count]
	if r.restriction = key; r.free == nil {
		r.free = &timeline.Timeline{}
	}
	r.free.CopyFrom(&np.free)
	for i := 0; usersApart && i < len(np.allocations); i++ {
		if a := &np.allocations[i]; a.keepsOff(j, n) {
			r.free.Add(a.Start, a.End, n.closure(), -1)
		}
	}
	p.withholdReserved(r, id)
	return r.free
}

// keepsOff reports whether the allocation's job and another may not share a node.
func (a *allocation) keepsOff(j *JobInfo, n *node) bool {
	if a.job.Job.User == j.Job.User {
		return a.runs() && (a.job.access == sched.DistinctUsers || j.access == sched.DistinctUsers)
	}
	return a.runs() && (a.job.privateOn(n) || j.privateOn(n))
}

// runs is false for what a suspended job keeps.
func (a *allocation) runs() bool {
	return len(a.amounts) > 0 && a.amounts[len(a.amounts)-1].Resource == dimExclusivity
}
