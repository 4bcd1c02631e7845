package sched

import (
	"cmp"
	"math"
	"reflect"
	"slices"
)

// layout is what changes seldom: the nodes as built, the queues and the
// reservations. Everything that a Planner remembers depends on it.
type layout struct {
	policy        *Policy
	hosts         []host
	byName        map[string]int32
	queues        map[string]*Queue
	queueHosts    map[*Queue]map[string]bool
	total         Resources // of all nodes
	sorts         []int32   // by host: the same for neighbours that rank alike when equally free
	anyUser       bool      // some node is shared only within a user
	anyExclusive  bool      // some node is never shared
	guarded       []int32   // the hosts that have an access list
	targetKinds   []Kind
	caps          Caps // the server's
	anyUserLimits bool // some QOS has limits of its own for each user

	named     []string
	namedDims map[string]int

	reservations []*Reservation
	gaps         []Duration // for each, the longest that it leaves its nodes free
	closed       [][]Window // for each, when it is shut to jobs that it does not admit
	horizon      Time       // how far standing reservations are laid out
	valid        Window     // when the layout must be made anew

	// What it was made from.
	queueList []*Queue
	oneOff    []*Reservation
}

// host is a node with what placement needs to know of it.
type host struct {
	*Node
	capacity   []int64
	keepCores  int64 // for each idle GPU
	keepMemory int64
	tenancy    int64 // what one job takes of it
	reserved   []int // indices into layout.reservations
	// The higher these are, the later the node is given to a job that has a choice.
	scarcity, memoryClass uint64
}

func newLayout(p *Policy, s *Snapshot) *layout {
	l := &layout{
		policy: p, hosts: make([]host, len(s.Nodes)), byName: make(map[string]int32, len(s.Nodes)),
		queues: map[string]*Queue{}, queueHosts: map[*Queue]map[string]bool{}, namedDims: map[string]int{},
		queueList: slices.Clone(s.Queues), oneOff: slices.Clone(s.Reservations),
		caps: s.Caps, targetKinds: p.targetKinds(), anyUserLimits: p.anyUserLimits(),
	}
	for _, q := range s.Queues {
		l.queues[q.Name], l.queueHosts[q] = q, setOf(q.Hosts)
	}
	for i, n := range s.Nodes {
		l.byName[n.Name] = int32(i)
		l.total = l.total.Plus(n.Capacity, 1)
		l.anyUser = l.anyUser || n.Access == SameUser
		l.anyExclusive = l.anyExclusive || n.Access == Exclusive
		if n.ACL != nil {
			l.guarded = append(l.guarded, int32(i))
		}
	}
	for _, n := range l.total.Named {
		l.namedDims[n.Name] = firstNamed + len(l.named)
		l.named = append(l.named, n.Name)
	}
	for i, n := range s.Nodes {
		l.hosts[i] = l.newHost(n)
	}
	l.rankHosts()
	l.layReservations(s)
	l.sorts = make([]int32, len(l.hosts))
	for i := 1; i < len(l.hosts); i++ {
		a, b := &l.hosts[i-1], &l.hosts[i]
		alike := a.scarcity == b.scarcity && a.memoryClass == b.memoryClass && a.Capacity.Cores == b.Capacity.Cores &&
			a.Capacity.GPUs == b.Capacity.GPUs && slices.Equal(a.reserved, b.reserved)
		l.sorts[i] = l.sorts[i-1] + int32(bit(!alike))
	}
	return l
}

func (l *layout) newHost(n *Node) host {
	h := host{Node: n, capacity: make([]int64, firstNamed+len(l.named)), tenancy: 1}
	if n.Access == Exclusive {
		h.tenancy = fullTenancy
	} else if n.MaxJobs > 0 {
		h.tenancy = max(fullTenancy/n.MaxJobs, 1)
	}
	if gpus := n.Capacity.GPUs; gpus > 0 {
		h.keepCores = l.policy.Placement.KeepCores
		// On a small node the GPUs keep at most half the memory.
		h.keepMemory = min(int64(l.policy.Placement.KeepMemory), int64(n.Capacity.Memory)/(2*gpus))
	}
	for _, a := range h.appendSpare(l.appendAmounts(nil, n.Capacity), n.Capacity, math.MinInt64) {
		h.capacity[a.Resource] = a.Quantity
	}
	h.capacity[dimTenancy] = fullTenancy
	return h
}

// appendSpare adds what r amounts to in spare cores and memory, but no less than
// least. A GPU that is taken stops keeping anything, so this can be negative.
func (h *host) appendSpare(list []amount, r Resources, least int64) []amount {
	if h.Capacity.GPUs == 0 {
		return list
	}
	return append(list,
		amount{Resource: dimSpareCores, Quantity: max(r.Cores-h.keepCores*r.GPUs, least)},
		amount{Resource: dimSpareMemory, Quantity: max(int64(r.Memory)-h.keepMemory*r.GPUs, least)})
}

// rankHosts marks the nodes that fewer jobs can do without: those with GPUs, the
// rarer the model the more so, then those with named resources or much memory.
func (l *layout) rankHosts() {
	model := func(h *host) string {
		if len(h.GPUModels) == 0 {
			return ""
		}
		return h.GPUModels[0]
	}
	supply := map[string]int64{}
	for i := range l.hosts {
		supply[model(&l.hosts[i])] += l.hosts[i].Capacity.GPUs
	}
	type rarity struct{ supply, gigabytes int64 }
	rarityOf := func(h *host) rarity { return rarity{supply[model(h)], int64(h.GPUMemory / GB)} }
	commonFirst := func(a, b rarity) int {
		return cmp.Or(cmp.Compare(b.supply, a.supply), cmp.Compare(a.gigabytes, b.gigabytes))
	}
	var ranks []rarity
	for i := range l.hosts {
		if h := &l.hosts[i]; h.Capacity.GPUs > 0 && !slices.Contains(ranks, rarityOf(h)) {
			ranks = append(ranks, rarityOf(h))
		}
	}
	slices.SortFunc(ranks, commonFirst)
	for i := range l.hosts {
		h := &l.hosts[i]
		if h.Capacity.GPUs > 0 {
			h.scarcity = 2 * uint64(1+slices.Index(ranks, rarityOf(h)))
		}
		if len(h.Capacity.Named) > 0 {
			h.scarcity++
		}
		// Rounding makes like nodes equal although their kernels leave them different amounts.
		h.memoryClass = uint64(math.Round(2 * math.Log2(max(float64(h.Capacity.Memory)/float64(GB), 1))))
	}
}

func (l *layout) layReservations(s *Snapshot) {
	l.horizon = ((standingDays - 1) * Day).After(s.Now)
	l.valid = Window{s.Now, Never}
	all := slices.Clone(s.Reservations)
	for _, standing := range l.policy.Standing {
		all = append(all, standing.on(s.Nodes, s.Now, l.policy.Zone))
		l.valid.End = Day.After(s.Now)
	}
	for n, r := range all {
		current := slices.IndexFunc(r.Windows, func(w Window) bool { return w.End > s.Now })
		if current < 0 {
			continue
		}
		l.valid.End = min(l.valid.End, r.Windows[current].End)
		for _, name := range r.Nodes {
			if i, known := l.byName[name]; known && !endsWith(l.hosts[i].reserved, len(l.reservations)) {
				l.hosts[i].reserved = append(l.hosts[i].reserved, len(l.reservations))
			}
		}
		gap := Endless
		if standing := n - len(s.Reservations); standing >= 0 && r.Each.IsZero() {
			gap = l.policy.Standing[standing].longestGap()
		}
		l.reservations, l.gaps, l.closed = append(l.reservations, r), append(l.gaps, gap), append(l.closed, l.closedTimes(r))
	}
}

func endsWith(list []int, item int) bool { return len(list) > 0 && list[len(list)-1] == item }

// describes reports whether the layout still holds for a snapshot.
func (l *layout) describes(s *Snapshot) bool {
	return l.valid.Contains(s.Now) && l.caps == s.Caps &&
		slices.EqualFunc(l.hosts, s.Nodes, func(h host, n *Node) bool { return h.Node == n || builtAlike(h.Node, n) }) &&
		slices.EqualFunc(l.queueList, s.Queues, samePointee) &&
		slices.EqualFunc(l.oneOff, s.Reservations, samePointee)
}

func samePointee[T Queue | Reservation | ACL](a, b *T) bool { return a == b || reflect.DeepEqual(a, b) }

// builtAlike ignores what changes from one reading to the next, and which each
// cycle takes from its own snapshot: load, message, end of life and unusable resources.
func builtAlike(a, b *Node) bool {
	return a.Name == b.Name && (a.State == NodeUp) == (b.State == NodeUp) && a.Capacity.Equal(b.Capacity) &&
		slices.Equal(a.Properties, b.Properties) && slices.Equal(a.GPUModels, b.GPUModels) &&
		a.GPUMemory == b.GPUMemory && a.Partition == b.Partition && a.Access == b.Access && a.MaxJobs == b.MaxJobs &&
		samePointee(a.ACL, b.ACL)
}
