package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// search says when and how to look for a placement.
type search struct {
	start              sched.Time
	fewNodes           bool    // give packed tasks to the nodes with most room
	anyWillDo          bool    // stop at the first nodes that fit
	softHeadroom       bool    // leave idle GPUs their soft headroom
	frugal             bool    // take the nodes that count least against the job's limits
	ownNodes           bool    // take the nodes that its limits on nodes count already
	ignoreReservations bool    // and other users' claims to have a node to themselves
	victims            []int64 // by node: how many jobs would have to be preempted there
}

// pick is some of a part's tasks on one node.
type pick struct {
	node  nodeID
	part  *part
	tasks int64
	rank  rank
}

// scratch is memory that searches reuse.
type scratch struct {
	need        []amount
	offers      []pick  // the nodes with room for the part in hand
	picks       []pick  // the placement being tried
	best        []pick  // the best placement so far
	firstPick   []int32 // by node: 1 + the index of its first pick, or 0
	vacancies   []vacancy
	partRoom    []int64 // by part: how many of its tasks the vacancies have room for
	vacantParts []int32 // by node: for how many of the parts that need a node of their own it has room
	vacantNodes int64   // how many of those are above zero
	avoided     []bool  // by node, or empty
	roomFound   int64   // after a failed search: how many tasks the roomiest placement set had room for
}

func newScratch(x *NodeIndex) scratch { return scratch{firstPick: make([]int32, len(x.nodes))} }

// place finds nodes for a job at one time, whatever its limits, or returns nil. The result is scratch.
func (p *Profile) place(j *JobInfo, s search) []pick {
	class := j.class
	p.best, p.roomFound = p.best[:0], 0
	if class.mixed || s.frugal {
		s.fewNodes, s.anyWillDo = true, false
	}
	for i, set := range class.sets {
		// The sets that mix hardware are the last resort.
		if len(p.best) > 0 && (s.anyWillDo && !class.parts[0].Packed || i >= class.unmixed) {
			break
		}
		fits := p.placeIn(set, j, &s)
		for _, k := range p.picks {
			p.firstPick[k.node] = 0
		}
		if fits && (len(p.best) == 0 || s.prefers(p.picks, p.best)) {
			p.best = append(p.best[:0], p.picks...)
		}
		p.picks = p.picks[:0]
	}
	if len(p.best) == 0 {
		return nil
	}
	return p.best
}

// prefers compares two placements by their worst nodes.
func (s *search) prefers(picks, other []pick) bool {
	if s.fewNodes && !s.ownNodes && len(picks) != len(other) {
		return len(picks) < len(other)
	}
	return slices.MaxFunc(picks, byRank).rank < slices.MaxFunc(other, byRank).rank
}

// placeIn gives each part in turn the best nodes of one placement set.
func (p *Profile) placeIn(set placementSet, j *JobInfo, s *search) bool {
	for i := range j.class.parts {
		pt := &j.class.parts[i]
		room := p.gatherOffers(set[pt.index], j, pt, s)
		p.roomFound = max(p.roomFound, room)
		if room < pt.Tasks && (i == 0 || pt.Packed) {
			return false
		}
		p.orderOffers(pt, s)
		left := pt.Tasks
		for _, offer := range p.offers {
			if left == 0 {
				break
			}
			offer.tasks = min(offer.tasks, left)
			left -= offer.tasks
			p.picks = append(p.picks, offer)
			p.firstPick[offer.node] = cmp.Or(p.firstPick[offer.node], int32(len(p.picks)))
		}
		for ; left > 0; left-- {
			id, found := p.freeUpNode(set, j, pt, s, map[nodeID]bool{})
			if !found {
				return false
			}
			p.picks = append(p.picks, pick{id, pt, 1, p.rankOf(j, id, s)})
			p.firstPick[id] = int32(len(p.picks))
		}
	}
	return true
}

// gatherOffers lists the nodes with room for a part, and returns for how many tasks.
func (p *Profile) gatherOffers(ids []nodeID, j *JobInfo, pt *part, s *search) (room int64) {
	p.offers = p.offers[:0]
	onlyBest, rightNow := pt.Tasks == 1 && !p.Naive, s.start == p.now && !p.Naive
	// Of nodes that rank alike the first are taken, so once there are enough of one
	// sort the rest of that sort need no look. Most of a large cluster is one sort.
	skipAlike := !p.Naive && !pt.Packed && s.victims == nil && !s.frugal && !s.ownNodes && p.index.policy.Placement.Strategy != sched.LeastLoad
	alike, firstOfSort, ofSort := p.index.alike, nodeID(0), int64(0)
	for _, id := range ids {
		if free := &p.idle[id]; rightNow && (free.Cores < pt.Task.Cores || free.GPUs < pt.Task.GPUs && pt.Task.GPUs > 0) {
			continue
		}
		if (!pt.Packed || j.Job.Request.Apart) && p.firstPick[id] > 0 {
			continue
		}
		if !skipAlike || alike[id] != alike[firstOfSort] || p.idle[id] != p.idle[firstOfSort] {
			firstOfSort, ofSort = id, 0
		} else if ofSort >= pt.Tasks {
			continue
		}
		if onlyBest && len(p.offers) > 0 && p.rankOf(j, id, s) > p.offers[0].rank {
			ofSort++
			continue
		}
		tasks := p.room(j, pt, id, s)
		if tasks == 0 {
			continue
		}
		if ofSort++; onlyBest {
			p.offers, room = p.offers[:0], 0
		}
		p.offers = append(p.offers, pick{id, pt, tasks, p.rankOf(j, id, s)})
		if room += tasks; s.anyWillDo && (tasks == pt.Tasks || !pt.Packed && room == pt.Tasks) {
			break
		}
	}
	return room
}

func (p *Profile) orderOffers(pt *part, s *search) {
	if pt.Packed && s.ownNodes {
		slices.SortFunc(p.offers, func(x, y pick) int {
			return cmp.Or(cmp.Compare(x.rank.raised(), y.rank.raised()), cmp.Compare(y.tasks, x.tasks), byRank(x, y))
		})
		return
	}
	if pt.Packed && s.fewNodes {
		slices.SortFunc(p.offers, func(x, y pick) int { return cmp.Or(cmp.Compare(y.tasks, x.tasks), byRank(x, y)) })
		return
	}
	slices.SortFunc(p.offers, byRank)
	if !pt.Packed || p.index.policy.Placement.Strategy == sched.FirstFit || s.victims != nil {
		return
	}
	// Packed tasks stay together if one node can take them all, unless that node is scarcer than the best.
	whole := slices.IndexFunc(p.offers, func(k pick) bool { return k.tasks == pt.Tasks })
	if whole > 0 && p.index.nodes[p.offers[whole].node].scarcity == p.index.nodes[p.offers[0].node].scarcity {
		p.offers[0], p.offers[whole] = p.offers[whole], p.offers[0]
	}
}

// freeUpNode finds a node for one more task of a part, moving other parts' tasks aside
// if it must. This is the augmenting path of bipartite matching, so a request is
// refused only if no assignment exists.
func (p *Profile) freeUpNode(set placementSet, j *JobInfo, pt *part, s *search, tried map[nodeID]bool) (nodeID, bool) {
	for _, id := range set[pt.index] {
		if tried[id] || p.room(j, pt, id, s) == 0 {
			continue
		}
		if p.firstPick[id] == 0 {
			return id, true
		}
		other := &p.picks[p.firstPick[id]-1]
		if other.part == pt {
			continue
		}
		tried[id] = true
		if instead, found := p.freeUpNode(set, j, other.part, s, tried); found {
			other.node, other.rank = instead, p.rankOf(j, instead, s)
			p.firstPick[instead], p.firstPick[id] = p.firstPick[id], 0
			return id, true
		}
	}
	return 0, false
}

// nodesIn counts the different nodes among picks.
func nodesIn(picks []pick) int {
	if len(picks) < 2 || picks[0].part == picks[len(picks)-1].part {
		return len(picks)
	}
	nodes := map[nodeID]bool{}
	for _, k := range picks {
		nodes[k.node] = true
	}
	return len(nodes)
}

// placement turns picks into slots, in the order of the request's parts.
func (p *Profile) placement(j *JobInfo, picks []pick) sched.Placement {
	picks = j.class.inRequestOrder(picks)
	placement := make(sched.Placement, 0, len(picks))
	for _, k := range picks {
		if p.firstPick[k.node] == 0 {
			placement = append(placement, sched.Slot{Node: p.index.nodes[k.node].Name})
			p.firstPick[k.node] = int32(len(placement))
		}
		held := &placement[p.firstPick[k.node]-1].Held
		task := k.part.Task
		task.Cores = p.index.nodes[k.node].CoresFor(&k.part.Part)
		*held = held.Plus(task, k.tasks)
	}
	for _, k := range picks {
		p.firstPick[k.node] = 0
	}
	return placement
}
