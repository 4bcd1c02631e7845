package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// run makes the plan. Each step takes what it needs from the availability profile and
// leaves the rest to the next, so their order is the order of precedence.
func (c *cycle) run() {
	// 1. Put the waiting jobs in order of priority, and set aside those that cannot start
	// however much is free.
	c.lineUp()
	if len(c.line) == 0 && !slices.ContainsFunc(c.started, resumable) {
		return
	}
	c.openProfile()
	carried := c.sortCarriedPromises()

	// 2. An administrator's word outranks everything that has not started, promises included.
	c.serveRanked(carried.ranked)

	// 3. Book the promises of earlier cycles before anything can take their place.
	c.keepPromises(carried.firm)

	// 4. Promised preemptors take the nodes that their victims have left, before any
	// other job is offered them.
	c.advancePromises(carried.firm, preemptors)

	// 5. Apply the limits on waiting jobs. A job with a promise is exempt, so this comes after those.
	c.limitWaitingJobs()

	// 6. The other preemptors start or make room. Only firm promises stand in their way.
	c.preempt()

	// 7. Preemptible jobs get back what the preemptors have left of their places: first the
	// suspended ones, which have had their turn already, then those with provisional promises.
	c.resume()
	c.keepProvisional(carried.provisional)

	// 8. Promised jobs have the first choice of whatever has come free early.
	c.advancePromises(carried.firm, others)
	c.advancePromises(carried.provisional, others)

	// 9. Start jobs in order of priority. The first that cannot start gets a promise, and
	// so does one that higher jobs would otherwise keep from ever having its turn.
	c.startInOrder()
	c.promisePassedOver()

	// 10. The rest fill the gaps around all that is booked. The headroom of idle GPUs and
	// jobs past a soft limit come last, because they are only for when nothing else will do.
	c.orderBackfill()
	c.backfill(fit.Soft)
	c.lendHeadroom()
	c.startPastSoftLimits()

	// 11. Write down why each job that is left waits, and when to plan again.
	c.recordWaits()
	c.scheduleNextCycle()
}

// cycle is the making of one plan. It stays with the plan, unchanged from then on, so
// that explanations come from the very state that the decisions did.
type cycle struct {
	policy   *sched.Policy
	jobs     *jobCache
	snapshot sched.Snapshot
	now      sched.Time
	plan     *Plan

	started    []*fit.JobInfo // before this cycle
	candidates []candidate    // the waiting jobs, in the snapshot's order
	line       []position     // the same, highest priority first
	behind     []position     // those that are left for backfill
	carried    []carriedPromise
	ranking    ranking
	owners     waitingOwners

	profile fit.Profile
	opened  bool // the profile is filled in; an idle cluster's is not until a question needs it

	resumptions []resumption
	starving    []*candidate // those that have waited a day and are too far back for their pool's promises

	pools               []poolState // by the node pool's ID
	limitLines          []limitLine // by the limit counter's ID
	anyOverWaitingLimit bool        // a limit on waiting jobs has set some job aside
	youngestNoted       bool        // each limitLine's youngestSince is filled in

	noFitNow, noFitEver fit.NoFitCache
	preemptorsAlone     preemptorsAlone

	answers answers
}

// begin empties the cycle, keeping its memory.
func (c *cycle) begin(p *Planner, s *sched.Snapshot, plan *Plan) {
	c.policy, c.jobs, c.snapshot, c.now, c.plan = p.policy, p.jobs, *s, s.Now, plan
	c.profile.Naive, c.opened, c.anyOverWaitingLimit, c.preemptorsAlone = p.naive, false, false, preemptorsAlone{}
	c.started, c.behind, c.carried, c.pools, c.limitLines = c.started[:0], c.behind[:0], c.carried[:0], c.pools[:0], c.limitLines[:0]
	c.candidates, c.line = slices.Grow(c.candidates[:0], len(s.Jobs)), slices.Grow(c.line[:0], len(s.Jobs))
	c.resumptions, c.starving, c.youngestNoted, c.answers = c.resumptions[:0], c.starving[:0], false, answers{}
	c.forgetFailures()
}

func (c *cycle) openProfile() {
	if c.opened {
		return
	}
	c.opened = true
	c.profile.Open(c.jobs.index, c.now, c.snapshot.Nodes, c.started)
	c.profile.MeasureSoftHeadroom(func(yield func(fit.Idle) bool) {
		for i := range c.candidates {
			if w := &c.candidates[i]; w.reason.Cause == "" && !yield(w.wants) {
				return
			}
		}
	})
}

// forgetFailures must follow anything that gives resources back, since a search that failed may then succeed.
func (c *cycle) forgetFailures() {
	c.noFitNow.Forget()
	c.noFitEver.Forget()
}

// until returns the time from now up to end.
func (c *cycle) until(end sched.Time) sched.Window { return sched.Window{Start: c.now, End: end} }

// foreseeable returns the time within which a start does not depend on the end of a job with no walltime.
func (c *cycle) foreseeable() sched.Window { return c.until((sched.Endless / 2).After(c.now)) }

// indefinite reports whether a start is one behind a job with no walltime.
func (c *cycle) indefinite(start sched.Time) bool { return start >= c.foreseeable().End }
