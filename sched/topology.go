package sched

// Topology counts the hardware of a node on which jobs are pinned to their processors.
// It is zero on other nodes. Its Cores are physical ones. A core of Resources is one of
// the node's slots, of which there may be one for each thread or one for each core.
type Topology struct {
	Sockets   int64 `json:"sockets"`
	NUMANodes int64 `json:"numa_nodes"`
	Cores     int64 `json:"cores"`
	Threads   int64 `json:"threads"`
}

// Unit is a piece of hardware that a task can have to itself.
type Unit string

// The units, from the smallest to the largest.
const (
	UnitThread   Unit = "thread"
	UnitCore     Unit = "core"
	UnitNUMANode Unit = "NUMA node"
	UnitSocket   Unit = "socket"
	UnitNode     Unit = "node"
)

// Whole is so many units that one task has to itself, however few processes it runs.
type Whole struct {
	Unit  Unit  `json:"unit"`
	Count int64 `json:"count"`
}

// Count returns how many of a unit there are, or 0 if that is not known.
func (t Topology) Count(u Unit) int64 {
	switch u {
	case UnitThread:
		return t.Threads
	case UnitCore:
		return t.Cores
	case UnitNUMANode:
		return t.NUMANodes
	case UnitSocket:
		return t.Sockets
	case UnitNode:
		return min(t.Sockets, 1)
	}
	return 0
}

// CoresFor returns how many of the node's cores one task of a part holds. A task with whole
// units holds their share of the node. One that its units cannot contain needs more
// than the node has.
func (n *Node) CoresFor(p *Part) int64 {
	total, taken := n.Topology.Count(p.Whole.Unit), p.Whole.Count
	if total == 0 {
		return p.Task.Cores
	}
	if unit := p.Whole.Unit; unit == UnitNUMANode || unit == UnitSocket {
		// These come with their memory, and a task takes as many as its memory needs.
		if each := n.Capacity.Memory / Bytes(total); each > 0 {
			taken = max(taken, min(int64((p.Task.Memory+each-1)/each), total))
		}
		if p.Task.Cores > taken*n.Topology.Threads/total {
			return n.Capacity.Cores + 1
		}
	}
	return max(p.Task.Cores, (taken*n.Capacity.Cores+total-1)/total)
}
