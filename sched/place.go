package sched

import (
	"cmp"
	"slices"

	"lanai/sched/timeline"
)

// search says when and how to look for a placement.
type search struct {
	at         Time
	fewHosts   bool    // give packed tasks to the nodes with most room
	anyWillDo  bool    // stop at the first nodes that fit
	courteous  bool    // stay within courtesy.room
	frugal     bool    // take the nodes that count least against the job's limits
	unreserved bool    // ignore reservations and other users
	victims    []int64 // by host: how many jobs would have to be preempted there
}

// pick is some of a part's tasks on one host.
type pick struct {
	host  int32
	part  *part
	tasks int64
	rank  uint64
}

// scratch is memory that searches reuse.
type scratch struct {
	need     []amount
	offers   []pick
	picks    []pick
	best     []pick
	holder   []int32 // by host: 1 + the index of its first pick
	openings []opening
	totals   []int64
	avoided  []bool // by host, or empty
	found    int64  // how many tasks the roomiest domain had room for, if the search failed
}

// needOn returns what one task of a part needs of a host. The result may be scratch.
func (b *book) needOn(d *demand, p *part, h *host) []amount {
	need := p.need
	if d.shape.keeps && h.Capacity.GPUs > 0 {
		need = p.kept
	}
	if h.tenancy > 1 {
		b.need = append(b.need[:0], need...)
		b.need[len(need)-1].Quantity = d.tenancy(h)
		return b.need
	}
	return need
}

func (b *book) shuns(d *demand, host int32) bool {
	return d.wastesGPUs(&b.hosts[host]) || len(b.avoided) > 0 && b.avoided[host]
}

// room returns how many of a part's tasks a host can take, beside the picks so far.
func (b *book) room(d *demand, p *part, host int32, s *search) int64 {
	h, free, end := &b.hosts[host], &b.ledgers[host].free, d.length.After(s.at)
	need := b.needOn(d, p, h)
	if !free.Fits(s.at, end, need) || b.shuns(d, host) {
		return 0
	}
	if !s.unreserved {
		if seen := b.viewOf(d, host, true); seen != free {
			if free = seen; !free.Fits(s.at, end, need) {
				return 0
			}
		}
	}
	tasks := int64(1)
	if p.Packed {
		tasks = b.packedRoom(free, p, host, need[:len(need)-len(p.onNode)-1], Window{s.at, end})
	}
	if s.courteous {
		tasks = min(tasks, max(b.courtesy.room[host], 0)/p.Task.Cores)
	}
	return tasks
}

func (b *book) packedRoom(free *timeline.Timeline, p *part, host int32, task []amount, during Window) int64 {
	tasks := p.Tasks
	for _, a := range task {
		left := free.Least(during.Start, during.End, a.Resource)
		if b.holder[host] > 0 {
			left -= b.picked(host, a.Resource)
		}
		tasks = min(tasks, left/a.Quantity)
	}
	return max(tasks, 0)
}

// picked returns how much of a resource the picks so far take on a host.
func (b *book) picked(host int32, resource int) (sum int64) {
	for _, k := range b.picks {
		if k.host != host {
			continue
		}
		amounts := k.part.task
		if resource == dimSpareCores || resource == dimSpareMemory {
			amounts = k.part.kept
		}
		for _, a := range amounts {
			if a.Resource == resource {
				sum += a.Quantity * k.tasks
			}
		}
	}
	return sum
}

// rank orders hosts for a part: the lowest is taken first.
func (b *book) rank(d *demand, host int32, s *search) uint64 {
	const hostBits = 24
	h, free, strategy := &b.hosts[host], b.idle[host], b.policy.Placement.Strategy
	var rank uint64
	field := func(bits int, value int64) { rank = rank<<bits | uint64(min(max(value, 0), 1<<bits-1)) }
	if s.frugal {
		field(20, d.strain(h))
		field(6, int64(h.scarcity))
		field(14, h.Capacity.Cores)
		return rank<<hostBits | uint64(host)
	}
	if s.victims != nil {
		field(6, s.victims[host])
	}
	if d.shape.mixed {
		field(6, int64(h.scarcity))
		field(14, h.Capacity.Cores)
		field(5, int64(h.memoryClass))
		return rank<<hostBits | uint64(host)
	}
	field(1, int64(bit(len(h.reserved) == 0 || !b.drawsIn(d, h, d.from(s.at)))))
	if s.at > b.now && strategy != FirstFit {
		// A promise takes the busiest nodes, and leaves the idle ones for backfill.
		strategy = Pack
	}
	switch strategy {
	case FirstFit:
		return rank<<hostBits | uint64(host)
	case Spread:
		free = idle{cores: 1<<14 - 1 - free.cores, gpus: (h.Capacity.GPUs - free.gpus)}
	case LeastLoad:
		busy := max(b.nodes[host].Load, float64(h.Capacity.Cores-free.cores))
		free.cores = int64(1000 * busy / float64(max(h.Capacity.Cores, 1)))
	}
	field(6, int64(h.scarcity))
	field(1, int64(bit(free.gpus == h.Capacity.GPUs && strategy != Spread)))
	field(6, free.gpus)
	field(5, int64(h.memoryClass))
	field(14, free.cores)
	return rank<<hostBits | uint64(host)
}

// place finds hosts for a job at one time, or returns nil. The result is scratch.
func (b *book) place(d *demand, s search) []pick {
	b.holder = grown(b.holder, len(b.hosts))
	b.best, b.found = b.best[:0], 0
	if d.shape.mixed || s.frugal {
		s.fewHosts, s.anyWillDo = true, false
	}
	for i, dom := range d.shape.domains {
		// The domain that mixes node sets is the last resort.
		if len(b.best) > 0 && (s.anyWillDo && !d.shape.parts[0].Packed || i >= d.shape.unmixed) {
			break
		}
		fits := b.placeIn(dom, d, &s)
		for _, k := range b.picks {
			b.holder[k.host] = 0
		}
		if fits && (len(b.best) == 0 || s.prefers(b.picks, b.best)) {
			b.best = append(b.best[:0], b.picks...)
		}
		b.picks = b.picks[:0]
	}
	if len(b.best) == 0 {
		return nil
	}
	return b.best
}

// prefers compares two placements by their worst hosts.
func (s *search) prefers(picks, other []pick) bool {
	if s.fewHosts && len(picks) != len(other) {
		return len(picks) < len(other)
	}
	return slices.MaxFunc(picks, byRank).rank < slices.MaxFunc(other, byRank).rank
}

func byRank(a, b pick) int { return cmp.Compare(a.rank, b.rank) }

func (b *book) placeIn(dom domain, d *demand, s *search) bool {
	for i := range d.shape.parts {
		p := &d.shape.parts[i]
		room := b.gatherOffers(dom[p.index], d, p, s)
		b.found = max(b.found, room)
		if room < p.Tasks && (i == 0 || p.Packed) {
			return false
		}
		b.orderOffers(p, s)
		left := p.Tasks
		for _, offer := range b.offers {
			if left == 0 {
				break
			}
			offer.tasks = min(offer.tasks, left)
			left -= offer.tasks
			b.picks = append(b.picks, offer)
			b.holder[offer.host] = cmp.Or(b.holder[offer.host], int32(len(b.picks)))
		}
		for ; left > 0; left-- {
			host, found := b.freeUpHost(dom, d, p, s, map[int32]bool{})
			if !found {
				return false
			}
			b.picks = append(b.picks, pick{host, p, 1, b.rank(d, host, s)})
			b.holder[host] = int32(len(b.picks))
		}
	}
	return true
}

// gatherOffers lists the hosts with room for a part, and returns for how many tasks.
func (b *book) gatherOffers(hosts []int32, d *demand, p *part, s *search) (room int64) {
	b.offers = b.offers[:0]
	onlyBest, rightNow := p.Tasks == 1 && !b.naive, s.at == b.now && !b.naive
	// Of hosts that rank alike the first are taken, so once there are enough of
	// one sort the rest of it need no look. Most of a large cluster is one sort.
	sorts := !b.naive && !p.Packed && s.victims == nil && !s.frugal && b.policy.Placement.Strategy != LeastLoad
	last, enough := int32(0), int64(0)
	for _, host := range hosts {
		if free := &b.idle[host]; rightNow && (free.cores < p.Task.Cores || free.gpus < p.Task.GPUs && p.Task.GPUs > 0) {
			continue
		}
		if !p.Packed && b.holder[host] > 0 {
			continue
		}
		if !sorts || b.sorts[host] != b.sorts[last] || b.idle[host] != b.idle[last] {
			last, enough = host, 0
		} else if enough >= p.Tasks {
			continue
		}
		if onlyBest && len(b.offers) > 0 && b.rank(d, host, s) > b.offers[0].rank {
			enough++
			continue
		}
		tasks := b.room(d, p, host, s)
		if tasks == 0 {
			continue
		}
		if enough++; onlyBest {
			b.offers, room = b.offers[:0], 0
		}
		b.offers = append(b.offers, pick{host, p, tasks, b.rank(d, host, s)})
		if room += tasks; s.anyWillDo && (tasks == p.Tasks || !p.Packed && room == p.Tasks) {
			break
		}
	}
	return room
}

func (b *book) orderOffers(p *part, s *search) {
	if p.Packed && s.fewHosts {
		slices.SortFunc(b.offers, func(x, y pick) int { return cmp.Or(cmp.Compare(y.tasks, x.tasks), byRank(x, y)) })
		return
	}
	slices.SortFunc(b.offers, byRank)
	if !p.Packed || b.policy.Placement.Strategy == FirstFit || s.victims != nil {
		return
	}
	// Tasks that fit on one node of the kind that they would start on stay together.
	whole := slices.IndexFunc(b.offers, func(k pick) bool { return k.tasks == p.Tasks })
	if whole > 0 && b.hosts[b.offers[whole].host].scarcity == b.hosts[b.offers[0].host].scarcity {
		b.offers[0], b.offers[whole] = b.offers[whole], b.offers[0]
	}
}

// freeUpHost finds a host for one more task of a part, moving other parts' tasks
// aside if it must, so that a request is refused only if no assignment exists.
func (b *book) freeUpHost(dom domain, d *demand, p *part, s *search, tried map[int32]bool) (int32, bool) {
	for _, host := range dom[p.index] {
		if tried[host] || b.room(d, p, host, s) == 0 {
			continue
		}
		if b.holder[host] == 0 {
			return host, true
		}
		other := &b.picks[b.holder[host]-1]
		if other.part == p {
			continue
		}
		tried[host] = true
		if instead, found := b.freeUpHost(dom, d, other.part, s, tried); found {
			other.host, other.rank = instead, b.rank(d, instead, s)
			b.holder[instead], b.holder[host] = b.holder[host], 0
			return host, true
		}
	}
	return 0, false
}

func hostsIn(picks []pick) int {
	if len(picks) < 2 || picks[0].part == picks[len(picks)-1].part {
		return len(picks)
	}
	hosts := map[int32]bool{}
	for _, k := range picks {
		hosts[k.host] = true
	}
	return len(hosts)
}

// placement turns picks into slots, in the order of the request's parts.
func (b *book) placement(d *demand, picks []pick) Placement {
	if len(picks) == 0 {
		return nil
	}
	picks = d.shape.inRequestOrder(picks)
	placement := make(Placement, 0, len(picks))
	for _, k := range picks {
		if b.holder[k.host] == 0 {
			placement = append(placement, Slot{Node: b.hosts[k.host].Name})
			b.holder[k.host] = int32(len(placement))
		}
		held := &placement[b.holder[k.host]-1].Held
		*held = held.Plus(k.part.Task, k.tasks)
	}
	for _, k := range picks {
		b.holder[k.host] = 0
	}
	return placement
}

// fit returns where a job can start at one time within its limits, or nil.
func (b *book) fit(d *demand, at Time, l level) []pick {
	s := search{at: at, fewHosts: d.fewHosts}
	return b.withinLimits(d, b.place(d, s), s, l)
}

// withinLimits returns the picks of a search if the job's limits allow them. If
// they do not, smaller nodes may be allowed, and the search is repeated for those.
func (b *book) withinLimits(d *demand, picks []pick, s search, l level) []pick {
	if picks == nil || len(d.quotas) == 0 || b.refusalOn(d, b.footprintOn(d, picks), s.at, l).Cause == "" {
		return picks
	}
	if s.frugal || !b.mayBeAlone(d) {
		return nil
	}
	s.frugal = true
	return b.withinLimits(d, b.place(d, s), s, l)
}
