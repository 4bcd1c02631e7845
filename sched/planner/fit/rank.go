package fit

import (
	"cmp"

	"lanai/sched"
)

// rank says how soon a node is taken: the lowest first. It packs several criteria into
// one number, the weightiest in the highest bits, so that nodes sort quickly.
type rank uint64

// then adds a criterion of less weight than those so far. Values beyond its bits count as equal.
func (r rank) then(bits int, value int64) rank { return r<<bits | rank(min(max(value, 0), 1<<bits-1)) }

// last breaks ties by the nodes' order, so that no two rank the same.
func (r rank) last(id nodeID) rank { return r<<24 | rank(id) }

func byRank(a, b pick) int { return cmp.Compare(a.rank, b.rank) }

// How many bits each criterion has. With those of last, no rank may have more than 64.
const (
	flagBits      = 1
	victimBits    = 6
	scarcityBits  = 6
	gpuBits       = 6
	memoryBits    = 5
	coreBits      = 14
	allowanceBits = 20
)

// In a search for a job's own nodes, the highest bits say how many limits a node would count against.
const raisedShift = 56

func (r rank) raised() rank { return r >> raisedShift }

// rankOf ranks a node for a job. docs/policy.md gives this order under Placement.
func (p *Profile) rankOf(j *JobInfo, id nodeID, s *search) (r rank) {
	n, free, strategy := &p.index.nodes[id], p.idle[id], p.index.policy.Placement.Strategy
	if s.frugal {
		// The job would have whole nodes, and only the smallest may be within its limits.
		return r.then(allowanceBits, j.allowanceUsedBy(n)).then(scarcityBits, n.scarcity).then(coreBits, n.Capacity.Cores).last(id)
	}
	if s.ownNodes {
		return rank(p.nodeLimitsRaised(j, id, s.start))<<raisedShift | r.then(scarcityBits, n.scarcity).then(coreBits, free.Cores).last(id)
	}
	if s.victims != nil {
		r = r.then(victimBits, s.victims[id])
	}
	if j.class.mixed {
		// Such a request needs an order that does not depend on what is running; see requestClass.
		return r.then(scarcityBits, n.scarcity).then(coreBits, n.Capacity.Cores).then(memoryBits, n.memoryClass).last(id)
	}
	r = r.then(flagBits, oneIf(len(n.reservations) == 0 || !p.index.admittedOn(j, n, j.From(s.start))))
	if s.start > p.now && strategy != sched.FirstFit {
		// A promise takes the busiest nodes, and leaves the idle ones for backfill.
		strategy = sched.Pack
	}
	switch strategy {
	case sched.FirstFit:
		return r.last(id)
	case sched.Spread:
		free = Idle{Cores: 1<<coreBits - 1 - free.Cores, GPUs: n.Capacity.GPUs - free.GPUs}
	case sched.LeastLoad:
		busy := max(p.read[id].Load, float64(n.Capacity.Cores-free.Cores))
		free.Cores = int64(1000 * busy / float64(max(n.Capacity.Cores, 1)))
	}
	allGPUsIdle := free.GPUs == n.Capacity.GPUs && strategy != sched.Spread
	return r.then(scarcityBits, n.scarcity).then(flagBits, oneIf(allGPUsIdle)).then(gpuBits, free.GPUs).
		then(memoryBits, n.memoryClass).then(coreBits, free.Cores).last(id)
}
