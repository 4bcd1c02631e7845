package sched

import (
	"cmp"
	"fmt"
	"slices"
)

// cycle is the making of one plan. It stays with the plan, so that explanations
// come from the very state that the decisions did.
type cycle struct {
	book
	planner  *Planner
	catalog  *catalog
	snapshot Snapshot
	plan     *Plan
	opened   bool // the book is filled in

	started []*demand // before this cycle
	entries []entry   // the waiting jobs, in the snapshot's order
	line    []turn    // the same, highest priority first
	behind  []turn    // those left for backfill
	claims  []promiseClaim
	sets    []setState
	shares  shareState

	notNow, notEver, notByForce misfits
	preemptors                  *book // the running preemptors alone, once that is needed
	notBesidePreemptors         misfits
	capped                      bool // a limit on waiting jobs has set some aside
	answers                     answers
}

// entry is a waiting job in one cycle.
type entry struct {
	*demand
	priority    float64
	urgency     float64 // its place in backfill
	reason      Reason
	booked      booking // placement is nil unless something is kept for it
	promised    bool    // the booking outlives the cycle
	giveUp      Time    // for a provisional promise, how far it may be pushed back; else 0
	starts      bool
	atLimit     bool // it got its promise while it waited at a limit
	keepsLimits bool // part of some limit is kept for it
	overCap     bool // a limit on waiting jobs sets it aside

	// Copies of what passes over the whole line need. Following pointers
	// would miss the cache at each of 100,000 jobs.
	sameJob   *Job
	sameOwner *owner
	wants     idle
	setID     int
	limited   bool // it has quotas
	ranked    bool // by an administrator
	owed      bool // its credentials are well below their shares
}

// turn is an entry's place in an order.
type turn struct {
	key   float64
	since Time
	entry int32
}

func inTurn(a, b turn) int {
	switch {
	case a.key > b.key:
		return -1
	case a.key < b.key:
		return 1
	case a.since != b.since:
		return cmp.Compare(a.since, b.since)
	}
	return int(a.entry - b.entry)
}

// setState is one set of competing nodes in a cycle.
type setState struct {
	booked     int  // jobs that have resources kept for them
	distant    int  // the same, far off
	atLimits   int  // the same, that wait at a limit
	gaveUp     bool // a provisional promise was given up in this cycle
	waiter     *Job // the highest job that does not start
	closed     bool // the jobs from here on can only backfill
	reclaims   int  // how many jobs have looked for nodes to win back
	indefinite bool // a job is booked behind one that has no walltime
}

func (c *cycle) set(e *entry) *setState {
	c.sets = grown(c.sets, e.setID)
	return &c.sets[e.setID]
}

func (c *cycle) run(p *Planner, s *Snapshot, plan *Plan) {
	c.begin(p, s, plan)
	c.lineUp()
	if len(c.line) > 0 || slices.ContainsFunc(c.started, (*demand).resumable) {
		c.openBook()
		held := c.heldPromises()
		c.serveRanked(held.ranked)
		c.keepPromises(held.firm)
		c.resume()
		c.advancePromises(held.firm, true)
		c.capWaitingJobs()
		c.preempt()
		c.keepProvisional(held.provisional)
		c.advancePromises(held.firm, false)
		c.advancePromises(held.provisional, false)
		c.startInOrder()
		c.backfill(soft)
		c.backfill(hard)
	}
	c.publish()
}

func (c *cycle) begin(p *Planner, s *Snapshot, plan *Plan) {
	if c.catalog != p.catalog {
		c.pools = nil
	}
	c.planner, c.catalog, c.snapshot, c.plan = p, p.catalog, *s, plan
	c.layout, c.now, c.nodes, c.naive, c.opened = p.catalog.layout, s.Now, s.Nodes, p.naive, false
	c.started, c.behind, c.sets, c.answers = c.started[:0], c.behind[:0], c.sets[:0], answers{}
	c.entries, c.line = slices.Grow(c.entries[:0], len(s.Jobs)), slices.Grow(c.line[:0], len(s.Jobs))
	c.claims, c.capped, c.preemptors = c.claims[:0], false, nil
	c.notBesidePreemptors.forget()
	c.notByForce.forget()
	c.forgetMisfits()
}

func (c *cycle) forgetMisfits() {
	c.notNow.forget()
	c.notEver.forget()
}

// lineUp puts the waiting jobs in order, and sets aside those that cannot start
// however much is free.
func (c *cycle) lineUp() {
	promiseOf := promiseFinder(c.snapshot.Promises)
	for _, j := range c.snapshot.Jobs {
		d := c.catalog.demandOf(j)
		if j.State != Waiting {
			c.started = append(c.started, d)
			continue
		}
		e := c.newEntry(d)
		e.priority, e.urgency = c.ownPoints(d)
		if e.reason.Cause == NotYet {
			c.wakeAt(j.NotBefore)
		}
		if p := promiseOf(j.ID); p != nil {
			c.claims = append(c.claims, promiseClaim{p, len(c.entries)})
		}
		c.line = append(c.line, turn{since: c.now - Time(j.Age(c.now)), entry: int32(len(c.entries))})
		c.entries = append(c.entries, e)
	}
	c.countSharers()
	for i := range c.entries {
		e := &c.entries[i]
		fairshare := c.fairshareOf(e.sameOwner)
		e.priority, e.urgency = c.withFairshare(e.priority, e.urgency, fairshare)
		c.line[i].key, e.owed = e.priority, fairshare >= owedPoints
	}
	slices.SortFunc(c.line, inTurn)
}

func (c *cycle) newEntry(d *demand) entry {
	e := entry{
		demand: d, reason: c.obstacle(d), sameJob: d.job, sameOwner: d.owner,
		wants: idle{d.total.Cores, d.total.GPUs}, ranked: d.job.Override.Rank > 0, limited: len(d.quotas) > 0,
	}
	if d.shape != nil {
		e.setID = d.shape.set.id
	}
	return e
}

// obstacle returns the first thing that keeps a job out of line.
func (c *cycle) obstacle(d *demand) Reason {
	switch j := d.job; {
	case j.Blocked.Cause != "":
		return j.Blocked
	case d.refused.Cause != "":
		return d.refused
	case j.NotBefore > c.now:
		return c.notBefore(j)
	case d.owner.queue != nil && d.owner.queue.Stopped:
		return d.owner.stopped
	}
	return Reason{}
}

func (c *cycle) notBefore(j *Job) Reason {
	return Reason{NotYet, "it asks not to start before " + c.clock(j.NotBefore)}
}

func (c *cycle) openBook() {
	if c.opened {
		return
	}
	c.opened = true
	if c.ledgers == nil {
		c.allocate(c.layout, c.started)
	}
	c.open(c.layout, c.now, c.nodes)
	c.enterStarted(c.started)
	c.measureCourtesy()
}

func (c *cycle) wakeAt(t Time) {
	if t > c.now {
		c.plan.Next = min(c.plan.Next, t)
	}
}

// inLine reports whether the entry still looks for a place in this cycle.
func (e *entry) inLine() bool { return e.reason.Cause == "" && !e.starts && e.booked.placement == nil }

// startInOrder starts jobs by priority. In each set of competing nodes it books
// the first that cannot start, and leaves those after them for backfill.
func (c *cycle) startInOrder() {
	depth := c.policy.Backfill.Depth
	for _, t := range c.line {
		e := &c.entries[t.entry]
		if e.reason.Cause != "" || e.starts {
			continue
		}
		set := c.set(e)
		switch {
		case e.atLimit:
			continue
		case e.booked.placement != nil:
		case set.closed && !e.ranked:
			c.behind = append(c.behind, turn{e.urgency, t.since, t.entry})
			if !e.limited || !c.keepLimitsFor(e, false) {
				c.reclaimFor(e, set)
			}
			continue
		case c.tryStart(e, soft):
			continue
		default:
			c.behind = append(c.behind, turn{e.urgency, t.since, t.entry})
			if !c.waitInOrder(e, set) {
				continue
			}
		}
		set.waiter = cmp.Or(set.waiter, e.job)
		set.closed = set.closed || set.booked >= depth || c.policy.Backfill.Order == BackfillOff
	}
}

// starving is how long a job waits before more is kept for it than the limits
// that it is at.
const starving = Day

// mostAtLimits is how many jobs of a set may have a promise while they wait at a limit.
const mostAtLimits = 8

// waitInOrder keeps what it can for a job that has its turn and cannot start. It
// reports whether the job holds up those behind it.
func (c *cycle) waitInOrder(e *entry, set *setState) bool {
	starves := e.job.Age(c.now) >= starving
	// A kept limit lasts one cycle, so higher jobs and other limits can put such a job
	// off for ever. A promise covers all its limits and its nodes, and stays.
	if starves && e.limited && set.atLimits < mostAtLimits && c.policy.Backfill.Depth > 0 && c.firstAtALimit(e) {
		e.atLimit = true
		if c.promise(e, set); e.booked.placement != nil {
			return false
		}
		e.atLimit = false
	}
	if c.keepLimitsFor(e, false) {
		if starves {
			c.keepLimitsFor(e, true)
		}
		return false
	}
	if set.booked >= c.policy.Backfill.Depth && !e.ranked {
		if starves {
			c.keepLimitsFor(e, true)
		}
		return true
	}
	return c.promise(e, set)
}

// backfill starts whatever fits around the bookings.
func (c *cycle) backfill(l level) {
	if l == soft {
		c.dropTheTooLarge()
		slices.SortFunc(c.behind, inTurn)
	}
	for _, t := range c.behind {
		e := &c.entries[t.entry]
		if !e.inLine() || l == hard && !e.softLimit {
			continue
		}
		if c.policy.Backfill.Order != BackfillOff || c.set(e).waiter == nil {
			c.tryStart(e, l)
		}
	}
}

// dropTheTooLarge spares backfill the sorting of jobs that want more than is free in all.
func (c *cycle) dropTheTooLarge() {
	if c.naive {
		return
	}
	var all idle
	for _, free := range c.idle {
		if free.cores > 0 {
			all.cores, all.gpus = all.cores+free.cores, all.gpus+max(free.gpus, 0)
		}
	}
	c.behind = slices.DeleteFunc(c.behind, func(t turn) bool {
		wants := c.entries[t.entry].wants
		return wants.cores > all.cores || wants.gpus > all.gpus
	})
}

// tryStart starts a job if it fits now.
func (c *cycle) tryStart(e *entry, l level) bool {
	if c.notNow.rulesOut(&c.book, e.demand) {
		return false
	}
	// What is kept for the job itself must not stand in its way.
	c.redrawKeptLimits(e, -1)
	picks := c.picksNow(e.demand, l)
	c.redrawKeptLimits(e, 1)
	if picks != nil {
		c.start(e, c.placement(e.demand, picks))
	}
	return picks != nil
}

func (c *cycle) picksNow(d *demand, l level) []pick {
	if c.refusal(d, c.now, l).Cause != "" {
		return nil
	}
	picks := c.placeNow(d)
	if picks == nil {
		c.notNow.add(&c.book, d, c.found+1)
	}
	return c.withinLimitsNow(d, picks, l)
}

func (c *cycle) start(e *entry, p Placement) {
	c.releaseKeptLimits(e)
	e.starts, e.promised, e.giveUp, e.booked = true, false, 0, booking{c.now, p}
	c.enter(e.demand, e.booked)
	c.useCourtesy(p)
	c.plan.Starts = append(c.plan.Starts, Start{Job: e.job, Placement: p, Backfilled: c.set(e).waiter != nil})
}

// publish writes down why each job that is left waits.
func (c *cycle) publish() {
	plan := c.plan
	for i := range c.entries {
		if e := &c.entries[i]; e.reason.Cause == "" && !e.starts {
			e.reason = c.reasonInLine(e)
		}
	}
	plan.Waiting = slices.Grow(plan.Waiting, len(c.line))
	for _, t := range c.line {
		e := &c.entries[t.entry]
		if e.starts {
			continue
		}
		wait := Wait{Job: e.sameJob, Priority: e.priority, Reason: e.reason}
		if e.promised {
			wait.Promise = e.booked.start
			plan.Promises = append(plan.Promises, e.asPromise())
			c.wakeAt(e.booked.start)
		} else if e.giveUp != 0 {
			plan.Provisional = append(plan.Provisional, e.asPromise())
			c.wakeAt(e.booked.start)
		}
		plan.Waiting = append(plan.Waiting, wait)
	}
	if len(plan.Waiting) == 0 && !slices.ContainsFunc(c.started, (*demand).resumable) {
		return
	}
	if c.capped && len(plan.Starts) > 0 {
		c.wakeAt(c.now + 1)
	}
	for _, r := range c.reservations {
		for _, w := range r.Windows {
			c.wakeAt(w.Start)
			if c.wakeAt(w.End); w.End > c.now {
				break
			}
		}
	}
}

var (
	noRoom   = Reason{NoRoom, "the resources that it needs are in use, promised or reserved"}
	promised = Reason{NoRoom, "the resources that it needs are being kept for it as they come free"}
)

func (c *cycle) reasonInLine(e *entry) Reason {
	if e.booked.placement != nil {
		return c.reasonWhileBooked(e)
	}
	if e.limited {
		if r := c.ownRefusal(e); r.Cause != "" {
			return r
		}
	}
	if c.policy.Backfill.Order == BackfillOff {
		if waiter := c.set(e).waiter; waiter != nil && waiter != e.job {
			return Reason{Behind, fmt.Sprintf("backfill is off, and job %s is ahead of it", waiter.ID)}
		}
	}
	return noRoom
}

// reasonWhileBooked names the limit or the reservation that a booked job waits for, if it is one of those.
func (c *cycle) reasonWhileBooked(e *entry) Reason {
	if e.atLimit {
		c.drawAll(e.demand, e.booked, -1)
		defer c.drawAll(e.demand, e.booked, 1)
		if r := c.refusal(e.demand, c.now, hard); r.Cause != "" {
			return r
		}
	}
	for i := 0; len(c.reservations) > 0 && i < len(e.booked.placement); i++ {
		r, from := c.reservationAgainst(e.demand, c.byName[e.booked.placement[i].Node], e.from(c.now))
		switch {
		case r == nil || !r.Each.IsZero():
		case from > c.now:
			return Reason{NoRoom, "it would not end before reservation " + r.Name + " begins, so it waits until that is over"}
		default:
			return Reason{NoRoom, "it waits until reservation " + r.Name + " is over"}
		}
	}
	return promised
}
