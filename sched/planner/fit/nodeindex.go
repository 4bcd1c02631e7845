package fit

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"sync"

	"lanai/sched"
)

// nodeID is a node's position in the snapshot's list of nodes.
type nodeID = int32

// NodeIndex is what changes seldom: the nodes as built, the queues and the
// reservations. It is never modified, so any goroutine may use it.
type NodeIndex struct {
	policy     *sched.Policy
	nodes      []node
	byName     map[string]nodeID
	queues     map[string]*sched.Queue
	queueHosts map[*sched.Queue]map[string]bool
	caps       sched.Caps      // the server's
	total      sched.Resources // of all nodes
	withACL    []nodeID        // the nodes that have an access list
	// alike numbers the runs of neighbouring nodes that rank the same when they are
	// equally free. A search looks at only as many of one run as it needs.
	alike []int32

	anySameUser   bool // some node is shared only within a user
	anyCards      bool // some node has mixed cards
	anyTopology   bool // some node pins jobs to their processors
	anyExclusive  bool // some node is never shared
	anyNodeLimit  bool // some rule limits nodes
	anyUserLimits bool // some QOS has limits of its own for each user

	named      []string // the site's named resources, in the order of their dimensions
	namedDims  map[string]int
	queueCores []queueCores

	reservations []reservation
	laidOut      []*sched.Reservation // the same, as the model has them
	valid        sched.Window         // the times for which those are laid out rightly

	// Profiles with no jobs on them tell a job that must wait from one that can never run.
	emptyUp, emptyAll func() *Profile

	queueList []*sched.Queue       // as in the snapshot that it was made from
	oneOff    []*sched.Reservation // likewise
}

// node is a node with what placement needs to know of it.
type node struct {
	*sched.Node
	capacity       []int64 // by dimension
	headroomCores  int64   // that each idle GPU keeps from jobs without GPUs
	headroomMemory int64
	exclusivity    int64  // that one job takes
	cards          []card // if they are mixed
	reservations   []int  // indices into NodeIndex.reservations
	// The higher these are, the later the node is given to a job that has a choice.
	scarcity, memoryClass int64
}

// NewNodeIndex indexes the cluster of a snapshot.
func NewNodeIndex(policy *sched.Policy, s *sched.Snapshot) *NodeIndex {
	x := &NodeIndex{
		policy: policy, nodes: make([]node, len(s.Nodes)), byName: make(map[string]nodeID, len(s.Nodes)), caps: s.Caps,
		queues: map[string]*sched.Queue{}, queueHosts: map[*sched.Queue]map[string]bool{}, namedDims: map[string]int{},
		queueCores: limitedQueues(policy, s),
		queueList:  slices.Clone(s.Queues), oneOff: slices.Clone(s.Reservations),
	}
	for _, rule := range policy.Rules {
		x.anyUserLimits = x.anyUserLimits || rule.UserLimits != sched.Limits{}
		x.anyNodeLimit = x.anyNodeLimit || rule.Limits.Nodes.Set || rule.PerUser.Nodes.Set || rule.UserLimits.Nodes.Set
	}
	for _, q := range s.Queues {
		x.queues[q.Name], x.queueHosts[q] = q, setOf(q.Hosts)
	}
	for i, n := range s.Nodes {
		x.byName[n.Name] = nodeID(i)
		x.total = x.total.Plus(n.Capacity, 1)
		x.anySameUser = x.anySameUser || n.Access == sched.SameUser
		x.anyExclusive = x.anyExclusive || n.Access == sched.Exclusive
		x.anyCards = x.anyCards || len(n.Cards) > 0
		x.anyTopology = x.anyTopology || n.Topology.Threads > 0
		if n.ACL != nil {
			x.withACL = append(x.withACL, nodeID(i))
		}
	}
	for _, n := range x.total.Named {
		x.namedDims[n.Name] = firstNamed + len(x.named)
		x.named = append(x.named, n.Name)
	}
	for i, n := range s.Nodes {
		x.nodes[i] = x.newNode(n)
	}
	x.rateScarcity()
	x.layOutReservations(s)
	x.numberAlike()
	x.emptyUp = sync.OnceValue(func() *Profile { return x.emptyProfile(false) })
	x.emptyAll = sync.OnceValue(func() *Profile { return x.emptyProfile(true) })
	return x
}

// Total returns the resources of all nodes, whatever their state.
func (x *NodeIndex) Total() sched.Resources { return x.total }

func (x *NodeIndex) newNode(from *sched.Node) node {
	n := node{Node: from, capacity: make([]int64, x.width()), exclusivity: 1, cards: x.cardsOf(from)}
	if n.Access == sched.Exclusive {
		n.exclusivity = wholeNode
	} else if n.MaxJobs > 0 {
		n.exclusivity = max(wholeNode/n.MaxJobs, 1)
	}
	if gpus := n.Capacity.GPUs; gpus > 0 {
		n.headroomCores = x.policy.Placement.KeepCores
		// On a small node the GPUs keep at most half the memory.
		n.headroomMemory = min(int64(x.policy.Placement.KeepMemory), int64(n.Capacity.Memory)/(2*gpus))
	}
	for _, a := range n.appendSpare(x.appendAmounts(nil, n.Capacity), n.Capacity, math.MinInt64) {
		n.capacity[a.Resource] = a.Quantity
	}
	n.capacity[dimExclusivity] = wholeNode
	for i, q := range x.queueCores {
		n.capacity[x.firstQueueDim()+i] = q.most
	}
	return n
}

// closure is what to take from a node so that no job fits on it.
func (n *node) closure() []amount {
	return []amount{{Resource: dimCores, Quantity: n.Capacity.Cores}, {Resource: dimExclusivity, Quantity: wholeNode}}
}

// rateScarcity marks the nodes that fewer jobs can do without: those with GPUs, the
// rarer the model the more so, then those with named resources or much memory.
func (x *NodeIndex) rateScarcity() {
	model := func(n *node) string {
		if len(n.GPUModels) == 0 {
			return ""
		}
		return n.GPUModels[0]
	}
	supply := map[string]int64{}
	for i := range x.nodes {
		supply[model(&x.nodes[i])] += x.nodes[i].Capacity.GPUs
	}
	type rarity struct{ supply, gigabytes int64 }
	rarityOf := func(n *node) rarity { return rarity{supply[model(n)], int64(n.GPUMemory / sched.GB)} }
	var commonFirst []rarity
	for i := range x.nodes {
		if n := &x.nodes[i]; n.Capacity.GPUs > 0 && !slices.Contains(commonFirst, rarityOf(n)) {
			commonFirst = append(commonFirst, rarityOf(n))
		}
	}
	slices.SortFunc(commonFirst, func(a, b rarity) int {
		return cmp.Or(cmp.Compare(b.supply, a.supply), cmp.Compare(a.gigabytes, b.gigabytes))
	})
	for i := range x.nodes {
		n := &x.nodes[i]
		if n.Capacity.GPUs > 0 {
			n.scarcity = 2 * int64(1+slices.Index(commonFirst, rarityOf(n)))
		}
		n.scarcity += oneIf(len(n.Capacity.Named) > 0)
		// Rounding makes like nodes equal although their kernels leave them different amounts.
		n.memoryClass = int64(math.Round(2 * math.Log2(max(float64(n.Capacity.Memory)/float64(sched.GB), 1))))
	}
}

func (x *NodeIndex) numberAlike() {
	x.alike = make([]int32, len(x.nodes))
	for i := 1; i < len(x.nodes); i++ {
		a, b := &x.nodes[i-1], &x.nodes[i]
		same := a.scarcity == b.scarcity && a.memoryClass == b.memoryClass && a.Capacity.Cores == b.Capacity.Cores &&
			a.Capacity.GPUs == b.Capacity.GPUs && slices.Equal(a.reservations, b.reservations)
		x.alike[i] = x.alike[i-1] + int32(oneIf(!same))
	}
}

// Describes reports whether the index still holds for a snapshot.
func (x *NodeIndex) Describes(s *sched.Snapshot) bool {
	return x.valid.Contains(s.Now) && x.caps == s.Caps &&
		slices.EqualFunc(x.nodes, s.Nodes, func(old node, n *sched.Node) bool { return old.Node == n || builtAlike(old.Node, n) }) &&
		slices.EqualFunc(x.queueList, s.Queues, samePointee) &&
		slices.EqualFunc(x.oneOff, s.Reservations, samePointee)
}

func samePointee[T sched.Queue | sched.Reservation | sched.ACL](a, b *T) bool {
	return a == b || reflect.DeepEqual(a, b)
}

// builtAlike ignores what each cycle takes from its own snapshot: a node's load,
// message, end of life and unusable resources.
func builtAlike(a, b *sched.Node) bool {
	return a.Name == b.Name && (a.State == sched.NodeUp) == (b.State == sched.NodeUp) && a.Capacity.Equal(b.Capacity) &&
		slices.Equal(a.Properties, b.Properties) && slices.Equal(a.GPUModels, b.GPUModels) && a.GPUMemory == b.GPUMemory &&
		a.Topology == b.Topology && a.Partition == b.Partition && a.Access == b.Access && a.MaxJobs == b.MaxJobs && samePointee(a.ACL, b.ACL) &&
		(len(a.Cards)+len(b.Cards) == 0 || reflect.DeepEqual(a.Cards, b.Cards))
}

// idsOf returns the known nodes among names, in order, or all nodes if there are no names.
func (x *NodeIndex) idsOf(names []string) []nodeID {
	var ids []nodeID
	if len(names) == 0 {
		for id := range x.nodes {
			ids = append(ids, nodeID(id))
		}
	}
	for _, name := range names {
		if id, known := x.byName[name]; known {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
