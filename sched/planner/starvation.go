package planner

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Most jobs cannot starve: waiting raises them to the head of the line, where they get a
// promise. Two kinds can, and after a day they get a promise outside the depth.
//
//   - A job at a limit. Its part of the limit is kept for one cycle at a time, so higher
//     jobs, or two limits that fill in turn, can put it off for ever.
//   - A job that is passed over. Higher jobs keep coming and always hold the node pool's
//     promises, although they do not use what it needs. Small jobs then take that.

// promiseStarved makes a promise outside the depth, and reports whether the job now has one.
func (c *cycle) promiseStarved(w *candidate, pool *poolState) bool {
	w.starved = true
	c.promise(w, pool)
	w.starved = w.booking != nil
	return w.starved
}

// mayPromiseAtLimit reports whether a starving job has its turn at a limit, and the pool a promise to spare.
// Each long backlog under a limit holds one for good, so some are only for jobs that are overtaken.
func (c *cycle) mayPromiseAtLimit(w *candidate, pool *poolState) bool {
	return c.policy.Backfill.Depth > 0 && pool.starvedAtLimits < 2*mostAtLimits && c.firstAtALimit(w) &&
		(pool.starvedAtLimits < mostAtLimits || c.overtakenAtALimit(w))
}

// overtakenAtALimit reports whether a much younger job runs under a limit that a job is at.
func (c *cycle) overtakenAtALimit(w *candidate) bool {
	for i := 0; !c.youngestNoted && i < len(c.started); i++ {
		j := c.started[i]
		for k := range j.Limits {
			line := c.lineAt(&j.Limits[k])
			line.youngestSince = max(line.youngestSince, c.now-sched.Time(j.Job.Age(c.now)))
		}
	}
	c.youngestNoted = true
	much := overtakenBy.After(c.now - sched.Time(w.Job.Age(c.now)))
	for i := range w.Limits {
		if l := &w.Limits[i]; c.lineAt(l).youngestSince >= much && c.profile.AtLimit(w.info(), l) {
			return true
		}
	}
	return false
}

// promisePassedOver finds the starving jobs that would start now if the cluster held only the
// work that is higher than they are, with as much of that started as fits. They get a promise.
func (c *cycle) promisePassedOver() {
	if c.policy.Backfill.Depth == 0 || c.policy.Backfill.Order == sched.BackfillOff {
		return
	}
	var higher *higherWork
	for _, w := range c.starving {
		pool := c.poolOf(w)
		if !w.unplaced() || !c.staysAhead(pool.firstWaiting, w) || !c.mayPromisePassedOver(w, pool) {
			continue
		}
		if higher == nil {
			higher = c.newHigherWork()
		}
		if !higher.fillAbove(w) {
			return
		}
		if higher.fit(w) != nil && !c.tryStart(w, fit.Soft) {
			c.promiseStarved(w, pool)
		}
	}
}

// staysAhead reports whether a stream of jobs like higher would keep a job from the head of the line.
// A lead that comes from size alone does not, if waiting soon makes up for it.
func (c *cycle) staysAhead(higher *job, w *candidate) bool {
	arriving := c.ranking.onArrival(higher)
	return arriving > w.priority &&
		(arriving-higher.points.size > w.priority-w.points.size || arriving > c.ranking.after(w.job, sizeLeadLasts))
}

func (c *cycle) mayPromisePassedOver(w *candidate, pool *poolState) bool {
	if c.waitsAtALimit(w) {
		return c.mayPromiseAtLimit(w, pool)
	}
	// A preemptible job may never get to use its promise, so the rest do not queue behind it.
	return pool.passedOver == 0 && (!w.Owner.Preemptible || pool.passedOverPreemptible == 0)
}

// higherWork is the cluster with only the jobs on it that outrank the one in hand.
// It is asked about ever lower jobs, so work is only ever added. Waiting preemptible
// jobs are left out, since preemptors may keep them from ever starting.
type higherWork struct {
	profile    fit.Profile
	noFit      fit.NoFitCache
	candidates []candidate
	running    []runningJob // not yet added, highest first
	waiting    []position   // likewise
	searches   int          // that it may still make
}

// runningJob has the priority that a job like it would arrive with. If that is higher
// than a waiting job's, a stream of such jobs would stay ahead of it.
type runningJob struct {
	*fit.JobInfo
	priority float64
}

func (c *cycle) newHigherWork() *higherWork {
	h := &higherWork{candidates: c.candidates, waiting: c.line, searches: passedOverEffort / (len(c.snapshot.Nodes) + 1)}
	h.profile.Naive = c.profile.Naive
	h.profile.Open(c.jobs.index, c.now, c.snapshot.Nodes, nil)
	for _, j := range c.started {
		if j.Job.State == sched.Running {
			h.running = append(h.running, runningJob{j, c.ranking.onArrival(c.jobs.lookUp(j.Job))})
		}
	}
	slices.SortStableFunc(h.running, func(a, b runningJob) int { return cmp.Compare(b.priority, a.priority) })
	return h
}

// fillAbove adds the work that outranks a job. It returns false once that has become too much effort.
func (h *higherWork) fillAbove(w *candidate) bool {
	for ; len(h.running) > 0 && h.running[0].priority > w.priority; h.running = h.running[1:] {
		h.profile.AddRunning(h.running[0].JobInfo)
	}
	for ; h.searches > 0 && &h.candidates[h.waiting[0].candidate] != w; h.waiting = h.waiting[1:] {
		ahead := &h.candidates[h.waiting[0].candidate]
		if ahead.starts {
			h.profile.Book(ahead.info(), ahead.booking)
		} else if !ahead.Owner.Preemptible && (ahead.reason.Cause == "" || ahead.promised) {
			if b := h.fit(ahead); b != nil {
				h.profile.Book(ahead.info(), b)
				h.searches--
			}
		}
	}
	return h.searches > 0
}

func (h *higherWork) fit(w *candidate) *fit.Booking {
	if h.noFit.RulesOut(&h.profile, w.info()) {
		return nil
	}
	return h.profile.FitNow(w.info(), fit.Soft, &h.noFit)
}
