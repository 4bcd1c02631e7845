package sched

import (
	"cmp"
	"fmt"
	"slices"
)

// A promise this far off does not use up its set's depth. Otherwise one job behind
// a long reservation would leave all others unprotected until then.
const (
	distant     = 7 * Day
	mostDistant = 8 // for each set
)

// promise books a job that cannot start now. It reports whether the job holds up
// those behind it, which one with no start in sight does not.
func (c *cycle) promise(e *entry, set *setState) bool {
	if e.owner.preemptible && (set.gaveUp || c.crowdedOut(e)) {
		return false
	}
	limit := Never
	if set.distant >= mostDistant {
		limit = distant.After(c.now)
	} else if set.indefinite {
		limit = (Endless / 2).After(c.now)
	}
	k := c.firstBooking(e.demand, limit)
	switch {
	case k.placement == nil:
		return false
	case k.start == c.now:
		// It only had to leave cores for GPUs, and with no slack its promise is due at once.
		c.start(e, k.placement)
		return false
	case c.indefinite(k.start):
		// Nothing can be promised behind a job with no walltime. One such booking stops
		// more of those from getting in.
		set.indefinite = true
	case e.owner.preemptible:
		e.giveUp = provisionalGrace.After(k.start)
	default:
		e.promised = true
	}
	c.releaseKeptLimits(e)
	c.bookAndCount(e, k)
	return true
}

func (e *entry) asPromise() Promise {
	return Promise{
		Job: e.job.ID, Start: e.booked.start, Placement: e.booked.placement,
		Request: e.requestFingerprint(), Owner: e.job.AskedOwner(), GiveUp: e.giveUp, AtLimit: e.atLimit,
	}
}

// bookAndCount enters a promise, and counts it among those of its set.
func (c *cycle) bookAndCount(e *entry, k booking) {
	e.booked = k
	for i := 0; e.atLimit && i < len(e.quotas); i++ {
		if q := &e.quotas[i]; c.shortOf(q, &e.draw, e.from(c.now), soft) >= 0 {
			c.pool(q.pool).noteFirst(e.owner)
		}
	}
	c.enter(e.demand, k)
	c.count(e, 1)
}

func (c *cycle) isDistant(k booking) bool { return Duration(k.start-c.now) >= distant }

// count adds a booked job to its set, or with n = -1 takes it out. One that waits
// at a limit does not use up the depth, or a user with a long queue of her own
// would hold the set's promise all the time.
func (c *cycle) count(e *entry, n int) {
	switch set := c.set(e); {
	case c.indefinite(e.booked.start):
	case e.atLimit:
		set.atLimits += n
	case c.isDistant(e.booked):
		set.distant += n
	default:
		set.booked += n
	}
}

// firstBooking finds a place for a new promise. A job that would otherwise wait
// very long may have what idle GPUs keep.
func (c *cycle) firstBooking(d *demand, limit Time) booking {
	waived := d.withoutKeeps()
	if c.notEver.rulesOut(&c.book, waived) {
		return booking{}
	}
	k := c.latestStart(d, limit, soft)
	if d.shape.keeps && (k.placement == nil || c.isDistant(k)) {
		if sooner := c.latestStart(waived, limit, soft); k.placement == nil || sooner.placement != nil && !c.isDistant(sooner) {
			k = sooner
		}
	}
	if k.placement == nil && c.poolsAllow(d, c.now, soft) < limit {
		c.nodesNeverAllow(waived, limit)
	}
	return k
}

// nodesNeverAllow reports whether the nodes have no room for a job before limit,
// whatever its pools allow, and remembers it for the like.
func (c *cycle) nodesNeverAllow(d *demand, limit Time) bool {
	if c.notEver.rulesOut(&c.book, d) {
		return true
	}
	unlimited := *d
	unlimited.quotas, unlimited.fewHosts = nil, false
	if at, _ := c.earliest(&unlimited, Window{c.now, limit}, hard); at < Never {
		return false
	}
	c.notEver.add(&c.book, d, d.shape.parts[0].Tasks)
	return true
}

func (c *cycle) indefinite(t Time) bool { return Duration(t-c.now) >= Endless/2 }

// latestStart returns a booking at the job's earliest start plus the slack, or
// at the earliest itself if there is no room later. The earliest must be before limit.
func (c *cycle) latestStart(d *demand, limit Time, l level) booking {
	at, picks := c.earliest(d, Window{c.now, limit}, l)
	if picks == nil {
		return booking{}
	}
	k := booking{at, c.placement(d, picks)}
	if slack := c.slack(d); slack > 0 && !c.indefinite(at) {
		if picks := c.fit(d, slack.After(at), l); picks != nil {
			k = booking{slack.After(at), c.placement(d, picks)}
		}
	}
	return k
}

// slack is none for a job that an administrator has put first, nor for a
// preemptible one, which should start before a preemptor comes.
func (c *cycle) slack(d *demand) Duration {
	if d.job.Override.Rank > 0 || d.owner.preemptible || c.policy.Backfill.Order == BackfillOff {
		return 0
	}
	return c.policy.Backfill.Slack
}

// heldPromise is a promise from an earlier cycle, with its job.
type heldPromise struct {
	*entry
	was        booking
	wasGiveUp  Time
	wasAtLimit bool
}

// serveRanked gives the jobs that an administrator has put first their pick,
// ahead even of other jobs' promises.
func (c *cycle) serveRanked(held []heldPromise) {
	c.keepPromises(held)
	c.advancePromises(held, true)
	c.advancePromises(held, false)
	for _, t := range c.line {
		e := &c.entries[t.entry]
		if !e.ranked {
			return
		}
		// A preemptor has a quicker way, and takes it later in the cycle.
		if e.inLine() && !e.owner.preemptor && !c.tryStart(e, soft) {
			c.waitInOrder(e, c.set(e))
		}
	}
}

// keepPromises books promises of earlier cycles, and finds new places for those
// that no longer hold.
func (c *cycle) keepPromises(held []heldPromise) {
	var broken []heldPromise
	var causes []string
	for _, h := range held {
		k := booking{max(h.was.start, c.now), h.was.placement}
		if !c.holds(h.demand, k) {
			broken, causes = append(broken, h), append(causes, c.whyBroken(h.demand, k))
			continue
		}
		h.booked, h.promised = k, true
		c.enter(h.demand, k)
	}
	for i, h := range broken {
		c.replace(h, causes[i])
	}
}

// advancePromises starts promised jobs or moves their promises earlier: those of preemptors, or all others.
func (c *cycle) advancePromises(held []heldPromise, preemptors bool) {
	defer c.forgetMisfits() // a promise that moves leaves room behind
	for _, h := range held {
		if h.owner.preemptor == preemptors && (h.promised || h.giveUp != 0) {
			h.atLimit = h.wasAtLimit
			c.advance(h.entry)
		}
	}
}

// promiseClaim is a promise in the snapshot whose job still waits.
type promiseClaim struct {
	*Promise
	entry int
}

// promiseFinder returns a search by job id. For the usual few promises it builds no index.
func promiseFinder(promises []Promise) func(id string) *Promise {
	if len(promises) <= 4 {
		return func(id string) *Promise {
			for i := range promises {
				if promises[i].Job == id {
					return &promises[i]
				}
			}
			return nil
		}
	}
	index := make(map[string]*Promise, len(promises))
	for i := range promises {
		index[promises[i].Job] = &promises[i]
	}
	return func(id string) *Promise { return index[id] }
}

// heldPromises are the promises whose jobs are still in line, soonest first.
type heldPromises struct {
	ranked, firm, provisional []heldPromise
}

func (c *cycle) heldPromises() (sorted heldPromises) {
	var held []heldPromise
	for _, p := range c.claims {
		e := &c.entries[p.entry]
		switch why := whyWithdrawn(p.Promise, e); {
		case why == "":
			held = append(held, heldPromise{e, booking{p.Start, p.Placement}, p.GiveUp, p.AtLimit})
		case p.GiveUp == 0:
			c.delay(e, p.Start, Never, why)
		}
	}
	slices.SortStableFunc(held, func(a, b heldPromise) int {
		return cmp.Or(cmp.Compare(a.was.start, b.was.start), cmp.Compare(b.priority, a.priority))
	})
	for _, h := range held {
		switch {
		case h.wasGiveUp != 0 && h.ranked: // it gets a new one, ahead of all others
		case h.wasGiveUp != 0:
			sorted.provisional = append(sorted.provisional, h)
		case h.ranked:
			sorted.ranked = append(sorted.ranked, h)
		default:
			sorted.firm = append(sorted.firm, h)
		}
	}
	return sorted
}

// whyWithdrawn says why a promise is no longer owed to its job, or returns "".
func whyWithdrawn(p *Promise, e *entry) string {
	switch {
	case e.reason.Cause != "":
		return e.reason.Text
	case p.Request != e.requestFingerprint():
		return "its request was altered"
	case p.Owner != Owner{} && p.Owner != e.job.AskedOwner():
		return "its request was altered: it has another queue, account, group or QOS"
	case p.GiveUp != 0 && !e.owner.preemptible:
		return "it is no longer preemptible"
	}
	return ""
}

func (c *cycle) delay(e *entry, from, to Time, why string) {
	c.plan.Delays = append(c.plan.Delays, Delay{e.job.ID, from, to, why})
}

// holds reports whether a booking from an earlier cycle still fits.
func (c *cycle) holds(d *demand, k booking) bool {
	slots := c.slotsOf(d, k.placement)
	return len(slots) > 0 && len(slots) == len(k.placement) &&
		!slices.ContainsFunc(slots, func(s slot) bool { return !d.shape.includes(s.host) }) &&
		c.slotsAllow(d, slots, k.start, d.length) == k.start &&
		c.refusalOn(d, c.footprintOf(d, k.placement), k.start, hard).Cause == ""
}

// replace books a broken promise as early as it can be, with no further slack.
func (c *cycle) replace(h heldPromise, cause string) {
	at, picks := c.earliest(h.demand, Window{c.now, Never}, hard)
	if picks == nil || c.indefinite(at) {
		c.delay(h.entry, h.was.start, Never, cause)
		return
	}
	if at > max(h.was.start, c.now) {
		c.delay(h.entry, h.was.start, at, cause)
	}
	h.booked, h.promised = booking{at, c.placement(h.demand, picks)}, true
	c.enter(h.demand, h.booked)
}

// advance starts a promised job if it can, or else moves its promise earlier if it can.
func (c *cycle) advance(e *entry) {
	c.cancel(e.demand, e.booked)
	if picks := c.fitNow(e.demand); picks != nil {
		c.start(e, c.placement(e.demand, picks))
		return
	}
	if e.booked.start == c.now {
		c.start(e, e.booked.placement)
		return
	}
	if limit := e.booked.start - Time(c.slack(e.demand)); limit > c.now && !c.awaitsVictims(e) {
		if k := c.latestStart(e.demand, limit, hard); k.placement != nil && k.start > c.now {
			e.booked = k
		}
	}
	c.bookAndCount(e, e.booked)
}

// whyBroken names what has happened to a booking since it was made.
func (c *cycle) whyBroken(d *demand, k booking) string {
	during := d.from(k.start)
	var fallback string
	for _, s := range k.placement {
		host, known := c.byName[s.Node]
		if !known {
			return "node " + s.Node + " was removed"
		}
		if n := c.nodes[host]; n.State != NodeUp {
			return fmt.Sprintf("node %s is %s", n.Name, n.State)
		}
		if until := c.nodes[host].Until; until != 0 && during.End > until {
			return "node " + s.Node + " leaves the cluster at " + c.clock(until)
		}
		if !d.shape.includes(host) {
			return "node " + s.Node + " is no longer one that it may use"
		}
		if c.slotsAllow(d, c.slotsOf(d, Placement{s}), k.start, d.length) == k.start {
			continue
		}
		if why := c.whatCrowds(d, host, during); why != "" {
			return why
		}
		fallback = "node " + s.Node + " has less than it had"
	}
	if r := c.refusalOn(d, c.footprintOf(d, k.placement), k.start, hard); r.Cause != "" {
		for _, other := range c.started {
			if other.job.End() <= c.now && other.sharesPoolWith(d) {
				return "job " + other.job.ID + " outran its walltime"
			}
		}
		return "a limit was changed or overruled: " + r.Text
	}
	return cmp.Or(fallback, "its record was damaged")
}

func (d *demand) sharesPoolWith(other *demand) bool {
	return slices.ContainsFunc(d.quotas, func(q quota) bool {
		return slices.ContainsFunc(other.quotas, func(o quota) bool { return o.pool == q.pool })
	})
}

// whatCrowds names the likeliest cause of a node having too little room at a time.
func (c *cycle) whatCrowds(d *demand, host int32, during Window) string {
	var newest, promised *Job
	for _, t := range c.ledgers[host].tenants {
		switch j := t.job; {
		case !t.Overlaps(during):
		case j.State == Waiting && j.Override.Rank > d.job.Override.Rank:
			return "an administrator put job " + j.ID + " first"
		case j.State == Waiting:
			promised = j
		case j.End() <= c.now:
			return "job " + j.ID + " outran its walltime"
		case j.State == Exiting:
			return "job " + j.ID + " is slow to exit"
		case j.State == Suspended:
			return "job " + j.ID + " is suspended and keeps its memory and GPUs"
		case newest == nil || j.Started > newest.Started:
			newest = j
		}
	}
	if n := c.nodes[host]; !n.Unusable.IsZero() {
		return fmt.Sprintf("node %s cannot give out %s", n.Name, n.Unusable)
	}
	if r, _ := c.reservationAgainst(d, host, during); r != nil {
		return "reservation " + r.Name + " is in the way"
	}
	if newest != nil {
		return fmt.Sprintf("job %s or another on %s was started late, started by hand or given more time", newest.ID, c.hosts[host].Name)
	}
	if promised != nil {
		return "job " + promised.ID + ", promised ahead of it, starts late"
	}
	return ""
}

// reservationAgainst returns the first reservation on a host that is shut to a
// job at some time in a window, and from when.
func (b *book) reservationAgainst(d *demand, host int32, during Window) (first *Reservation, from Time) {
	from = Never
	for _, i := range b.hosts[host].reserved {
		closed := b.closed[i]
		if w := slices.IndexFunc(closed, during.Overlaps); !d.pass.admits[i] && w >= 0 && closed[w].Start < from {
			first, from = b.reservations[i], closed[w].Start
		}
	}
	return first, from
}
