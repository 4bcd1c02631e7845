package sched

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

// answers holds what questions about a plan have worked out so far.
type answers struct {
	byID              map[string]*entry
	estimates         map[*entry]Estimate
	ids               *planIDs
	catalog           *catalog // of the question in hand
	upNodes, allNodes *book    // for that catalog, which need not make them anew
}

// ask locks the plan's cycle for one question, which must leave the book as it found it.
func (p *Plan) ask() (c *cycle, done func()) {
	p.cycle.planner.mu.Lock()
	p.cycle.openBook()
	return p.cycle, func() {
		defer p.cycle.planner.mu.Unlock()
		if a := &p.cycle.answers; a.catalog != nil {
			p.cycle.pools = p.cycle.pools[:min(len(p.cycle.pools), a.ids.nextPool)]
			a.upNodes, a.allNodes, a.catalog = a.catalog.upNodes, a.catalog.allNodes, nil
		}
	}
}

// planIDs are the pools and sets of a plan's jobs. A job that is asked about must share them.
type planIDs struct {
	pools             map[Credential]*pool
	sets              map[string]*nodeSet
	nextPool, nextSet int
}

func (c *cycle) planIDs() *planIDs {
	ids := &planIDs{pools: map[Credential]*pool{}, sets: map[string]*nodeSet{}, nextPool: len(c.pools)}
	note := func(d *demand) {
		for i := range d.quotas {
			p := d.quotas[i].pool
			ids.pools[p.Credential], ids.nextPool = p, max(ids.nextPool, p.id+1)
		}
		if d.shape != nil {
			set := d.shape.set
			ids.sets[set.key], ids.nextSet = set, max(ids.nextSet, set.id+1)
		}
	}
	for _, d := range c.started {
		note(d)
	}
	for i := range c.entries {
		note(c.entries[i].demand)
	}
	return ids
}

// suppose works out a job that is in no snapshot. Anyone may ask about any job, so
// nothing of it outlasts the question.
func (c *cycle) suppose(j *Job) *demand {
	a := &c.answers
	if a.ids == nil {
		a.ids = c.planIDs()
	}
	if a.catalog == nil {
		a.catalog = newCatalog(c.layout)
		a.catalog.known, a.catalog.upNodes, a.catalog.allNodes = *a.ids, a.upNodes, a.allNodes
	}
	return a.catalog.newDemand(j)
}

// demandOf returns the plan's demand for a job, or else supposes one.
func (c *cycle) demandOf(j *Job) *demand {
	if e := c.entryOf(j); e != nil && e.job == j {
		return e.demand
	}
	return c.suppose(j)
}

// entryOf returns a job's entry if it was waiting when the cycle began, or nil.
func (c *cycle) entryOf(j *Job) *entry {
	if c.answers.byID == nil {
		c.answers.byID = make(map[string]*entry, len(c.entries))
		for i := range c.entries {
			c.answers.byID[c.entries[i].job.ID] = &c.entries[i]
		}
	}
	return c.answers.byID[j.ID]
}

// newcomer makes an entry for a job that was not waiting when the cycle began.
func (c *cycle) newcomer(d *demand) *entry {
	e := c.newEntry(d)
	e.priority, _ = c.priorityOf(d)
	return &e
}

// setAside takes what is kept for a job out of the book, until the result is called.
func (c *cycle) setAside(j *Job) (restore func()) {
	e := c.entryOf(j)
	if e == nil {
		return func() {}
	}
	if e.booked.placement == nil {
		c.redrawKeptLimits(e, -1)
		return func() { c.redrawKeptLimits(e, 1) }
	}
	c.cancel(e.demand, e.booked)
	return func() { c.enter(e.demand, e.booked) }
}

// asWaiting returns a copy of a job to ask "what if" about.
func asWaiting(j *Job) *Job {
	waiting := *j
	waiting.State = Waiting
	return &waiting
}

func (l *layout) clock(t Time) string {
	return time.Unix(int64(t), 0).In(l.policy.Zone).Format("Mon Jan 2 15:04:05")
}

// Gap is what a node has free from now, and for how long.
type Gap struct {
	Node *Node
	Free Resources
	For  Duration // Endless if nothing is booked
}

// Gaps returns what jobs with the owner, queue and properties of like could start
// on now. A node appears once for each step down in what it has free.
func (p *Plan) Gaps(like *Job) []Gap {
	c, done := p.ask()
	defer done()
	d := c.suppose(asWaiting(like))
	f, part := c.filterOf(d), Part{}
	if len(like.Request.Parts) > 0 {
		part = like.Request.Parts[0]
	}
	b := &c.book
	if d.mayPreempt() {
		b = c.asPreemptorsSeeIt()
	}
	var gaps []Gap
	for i := range c.hosts {
		h := &c.hosts[i]
		if f.excludes(h, &part) != "" {
			continue
		}
		free := b.viewOf(d, int32(i), true)
		least := slices.Clone(free.At(c.now))
		for at := c.now; at < Never && least[dimCores] > 0 && least[dimTenancy] >= d.tenancy(h); {
			gap := Gap{c.nodes[i], c.resources(least), Endless}
			for at < Never && least[dimTenancy] >= d.tenancy(h) && c.resources(least).Equal(gap.Free) {
				at = free.Next(at)
				for dim, quantity := range free.At(at) {
					least[dim] = min(least[dim], quantity)
				}
			}
			if !c.indefinite(at) {
				gap.For = Duration(at - c.now)
			}
			if gaps = append(gaps, gap); gap.For == Endless {
				break
			}
		}
	}
	return gaps
}

// Force says what an administrator overrules in starting a job. Nothing overrules
// what is really in use.
type Force struct {
	Hosts              []string // use only these
	IgnoreLimits       bool
	IgnoreReservations bool // and promises
}

// Place returns where a job could start now, whatever its priority, or why it cannot.
func (p *Plan) Place(j *Job, f Force) (Placement, error) {
	c, done := p.ask()
	defer done()
	defer c.setAside(j)()
	forced := asWaiting(j)
	if len(f.Hosts) > 0 {
		forced.Request.Hosts = f.Hosts
	}
	d := c.suppose(forced)
	if r := cmp.Or(j.Blocked, d.refused); r.Cause != "" && (r.Cause != OverLimit || !f.IgnoreLimits) {
		return nil, errors.New(r.Text)
	}
	d = d.withoutKeeps()
	b := &c.book
	if f.IgnoreReservations {
		b = c.runningOnly(j)
	}
	s := search{at: c.now, fewHosts: d.fewHosts, unreserved: f.IgnoreReservations}
	if picks := b.withinLimits(d, b.place(d, s), s, hard); picks != nil {
		return b.placement(d, picks), nil
	}
	picks := b.place(d, s)
	if picks == nil {
		return nil, errors.New(b.shortage(d, b.nodeCauses(d, false)))
	}
	if r := b.refusalOn(d, b.footprintOn(d, picks), c.now, hard); r.Cause == NoRoom || r.Cause == ArraySlots || r.Cause != "" && !f.IgnoreLimits {
		return nil, errors.New(r.Text)
	}
	return b.placement(d, picks), nil
}

// runningOnly returns a book of the jobs that run or start now, except one.
func (c *cycle) runningOnly(except *Job) *book {
	b := &book{}
	b.open(c.layout, c.now, c.nodes)
	b.enterStarted(c.started)
	for i := range c.entries {
		if e := &c.entries[i]; e.starts && e.job.ID != except.ID {
			b.enter(e.demand, e.booked)
		}
	}
	return b
}

// InTheWay returns the running jobs that a new reservation would not admit, and
// that leave it less than it asks for when it begins.
func (p *Plan) InTheWay(r *Reservation) []*Job {
	c, done := p.ask()
	defer done()
	var jobs []*Job
	listed := map[*Job]bool{}
	for _, name := range r.Nodes {
		host, known := c.byName[name]
		if !known {
			continue
		}
		var outsiders []*Job
		left := slices.Clone(c.hosts[host].capacity)
		for _, t := range c.ledgers[host].tenants {
			if t.Start == c.now && slices.ContainsFunc(r.Windows, t.Overlaps) && !r.ACL.Admits(t.owner.Owner, t.length) {
				outsiders = append(outsiders, t.job)
				for _, a := range t.take {
					left[a.Resource] -= a.Quantity
				}
			}
		}
		short := r.Each.IsZero() || left[dimTenancy] <= 0 ||
			slices.ContainsFunc(c.appendAmounts(nil, r.Each), func(a amount) bool { return left[a.Resource] < a.Quantity })
		for _, j := range outsiders {
			if short && !listed[j] {
				jobs, listed[j] = append(jobs, j), true
			}
		}
	}
	return jobs
}

// ChooseNodes returns up to count of the candidates for a new reservation of each
// on every node (zero for whole nodes). Nodes that are up and have that free of
// jobs, promises and reservations throughout the window come first.
func (p *Plan) ChooseNodes(w Window, each Resources, candidates []string, count int) []string {
	c, done := p.ask()
	defer done()
	nobody := &demand{job: &Job{}, pass: &pass{admits: make([]bool, len(c.reservations)), inside: -1}}
	need := c.appendAmounts(nil, each)
	if each.IsZero() {
		need = []amount{{Resource: dimTenancy, Quantity: fullTenancy}}
	}
	w.Start, w.End = max(w.Start, c.now), min(w.End, Never-1)
	var hosts []int32
	freeFrom := map[int32]Time{}
	for _, name := range candidates {
		host, known := c.byName[name]
		if known && !slices.ContainsFunc(need, func(a amount) bool { return c.hosts[host].capacity[a.Resource] < a.Quantity }) {
			hosts = append(hosts, host)
			freeFrom[host] = c.viewOf(nobody, host, false).Earliest(w.Start, w.End-w.Start, append(slices.Clip(need), amount{Resource: dimTenancy, Quantity: 1}))
		}
	}
	slices.SortStableFunc(hosts, func(a, b int32) int {
		x, y := &c.hosts[a], &c.hosts[b]
		return cmp.Or(cmp.Compare(freeFrom[a], freeFrom[b]), cmp.Compare(x.scarcity, y.scarcity), cmp.Compare(x.memoryClass, y.memoryClass))
	})
	var names []string
	for _, host := range hosts[:min(max(count, 0), len(hosts))] {
		names = append(names, c.hosts[host].Name)
	}
	return names
}

// Used returns what running jobs and this plan's starts hold on a node: all of
// it, if a job has the node to itself.
func (p *Plan) Used(node string) Resources {
	c, done := p.ask()
	defer done()
	host, known := c.byName[node]
	if !known {
		return Resources{}
	}
	h := &c.hosts[host]
	used := make([]int64, len(h.capacity))
	for _, t := range c.ledgers[host].tenants {
		if t.Start != c.now {
			continue
		}
		if t.runs() && t.access.Stricter(h.Access) == Exclusive {
			return h.Capacity
		}
		for _, a := range t.take {
			used[a.Resource] += a.Quantity
		}
	}
	return c.resources(used)
}

// Holding is what one credential's running jobs count for against its limits.
type Holding struct {
	Credential Credential `json:"credential"`
	Jobs       int64      `json:"jobs"`
	Nodes      int64      `json:"nodes"`
	Held       Resources  `json:"held"`
}

// Holdings lists each credential that has running jobs, in order.
func (p *Plan) Holdings() []Holding {
	c, done := p.ask()
	defer done()
	sums := map[Credential]Holding{}
	add := func(d *demand, p Placement) {
		f, held := c.footprintOf(d, p), d.total
		held.Cores, held.GPUs, held.Memory = f.cores, f.gpus, Bytes(f.memory)
		for _, credential := range append(d.owner.Credentials(), Credential{UserInQueue, d.owner.User, d.owner.Queue}) {
			sum := sums[credential]
			sums[credential] = Holding{credential, sum.Jobs + 1, sum.Nodes + f.hosts, sum.Held.Plus(held, 1)}
		}
	}
	for _, d := range c.started {
		if d.job.State != Suspended {
			add(d, d.job.Placement)
		}
	}
	for i := range c.entries {
		if e := &c.entries[i]; e.starts {
			add(e.demand, e.booked.placement)
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Holding) int { return a.Credential.Compare(b.Credential) })
}
