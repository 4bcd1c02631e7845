package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// lineUp parts the started jobs from the waiting ones, and puts those in order.
func (c *cycle) lineUp() {
	c.ranking = ranking{weights: &c.policy.Priority, now: c.now}
	c.owners.reset()
	promiseOf := promiseFinder(c.snapshot.Promises)
	for _, from := range c.snapshot.Jobs {
		j := c.jobs.lookUp(from)
		if from.State != sched.Waiting {
			c.started = append(c.started, j.info())
			continue
		}
		w := newCandidate(j, c.firstObstacle(j))
		if w.reason.Cause == sched.NotYet {
			c.wakeAt(from.NotBefore)
		}
		w.priority = c.ranking.beforeFairshare(j)
		c.owners.add(j.owner)
		c.line = append(c.line, position{since: c.now - sched.Time(from.Age(c.now)), candidate: int32(len(c.candidates))})
		c.candidates = append(c.candidates, w)
		if p := promiseOf(from.ID); p != nil {
			c.carried = append(c.carried, carriedPromise{&c.candidates[len(c.candidates)-1], p})
		}
	}

	// Shares are split among those who wait, so they are known only now.
	c.ranking.scores = c.jobs.scorer.Score(c.plan.Ledger, c.now, c.owners.sharers)
	for _, o := range c.owners.list {
		c.owners.fairshare[o.id] = c.ranking.fairsharePoints(o)
	}
	for i := range c.candidates {
		w := &c.candidates[i]
		points := c.owners.fairshare[w.ownerID]
		w.priority = c.ranking.withFairshare(w.priority, points)
		c.line[i].key, w.owed = w.priority, points >= owedPoints
	}
	slices.SortFunc(c.line, inOrder)
}

// firstObstacle returns the first of a job's obstacles, if it has any.
func (c *cycle) firstObstacle(j *job) sched.Reason {
	switch {
	case j.Job.Blocked.Cause != "":
		return j.Job.Blocked
	case j.Refused.Cause != "":
		return j.Refused
	case j.Job.NotBefore > c.now:
		return c.notYet(j)
	}
	return j.owner.queueStopped
}

// notYet returns the reason of a job whose start time has not come, or none.
func (c *cycle) notYet(j *job) sched.Reason {
	if j.Job.NotBefore <= c.now {
		return sched.Reason{}
	}
	return sched.Reason{Cause: sched.NotYet, Text: "it asks not to start before " + c.policy.Clock(j.Job.NotBefore)}
}

// waitingOwners collects the owners that have waiting jobs, so that fairshare is worked out once for each.
type waitingOwners struct {
	list      []*owner
	sharers   []*fairshare.Sharers // beside list
	listed    []bool               // by ID
	fairshare []float64            // by ID
}

func (w *waitingOwners) reset() {
	for _, o := range w.list {
		w.listed[o.id] = false
	}
	w.list, w.sharers = w.list[:0], w.sharers[:0]
}

func (w *waitingOwners) add(o *owner) {
	if w.listed = grown(w.listed, o.id); !w.listed[o.id] {
		w.listed[o.id], w.fairshare = true, grown(w.fairshare, o.id)
		w.list, w.sharers = append(w.list, o), append(w.sharers, &o.sharers)
	}
}

// promiseFinder returns a search by job id. For the usual few promises it builds no index.
func promiseFinder(promises []sched.Promise) func(id string) *sched.Promise {
	if len(promises) <= 4 {
		return func(id string) *sched.Promise {
			for i := range promises {
				if promises[i].Job == id {
					return &promises[i]
				}
			}
			return nil
		}
	}
	index := make(map[string]*sched.Promise, len(promises))
	for i := range promises {
		index[promises[i].Job] = &promises[i]
	}
	return func(id string) *sched.Promise { return index[id] }
}
