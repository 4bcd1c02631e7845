package planner

import (
	"slices"
	"sync"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// answers is what all questions about a plan share. Each part is worked out by the
// first that needs it, and is never modified afterwards.
type answers struct {
	profile   once[*fit.Profile]
	byID      once[map[string]*candidate]
	numbering once[fit.Numbering]
	estimates once[map[*candidate]Estimate]
}

// once is sync.OnceValue for a field, which costs a plan nothing until it is asked.
type once[T any] struct {
	sync.Once
	value T
}

func (o *once[T]) get(compute func() T) T {
	o.Do(func() { o.value = compute() })
	return o.value
}

// profile returns the availability profile as the cycle left it. It must not be changed or searched: fork it.
func (p *Plan) profile() *fit.Profile {
	return p.cycle.answers.profile.get(func() *fit.Profile {
		p.cycle.openProfile()
		return &p.cycle.profile
	})
}

// candidateOf returns the candidate with a job's ID, or nil if it was not waiting when the cycle began.
func (p *Plan) candidateOf(j *sched.Job) *candidate {
	return p.cycle.answers.byID.get(func() map[string]*candidate {
		byID := make(map[string]*candidate, len(p.cycle.candidates))
		for i := range p.cycle.candidates {
			byID[p.cycle.candidates[i].source.ID] = &p.cycle.candidates[i]
		}
		return byID
	})[j.ID]
}

// profileWithout returns a copy of the profile in which nothing is kept for a job.
func (p *Plan) profileWithout(j *sched.Job) *fit.Profile {
	profile := p.profile().Fork()
	if w := p.candidateOf(j); w != nil {
		w.cancelIn(profile)
	}
	return profile
}

// profileForPreemptors returns a copy of the profile without what a preemptor would sweep
// aside: each preemptible job once it has run long enough, and all that is kept for
// jobs without a firm promise.
func (p *Plan) profileForPreemptors() *fit.Profile {
	c, profile := p.cycle, p.profile().Fork()
	for i := range c.candidates {
		if w := &c.candidates[i]; !w.starts && !w.promised {
			w.cancelIn(profile)
		}
	}
	for _, r := range c.resumptions {
		profile.CancelResume(r.job, r.start)
	}
	running := slices.DeleteFunc(slices.Clone(c.started), func(j *fit.JobInfo) bool { return !mayBePreempted(j) })
	for _, v := range profile.Victims(running, firmlyPromised) {
		profile.Evict(v, max(c.safeUntil(v.JobInfo), c.now))
	}
	return profile
}

// question works out the jobs that one caller asks about. Anyone may ask about any
// request, so none of that outlasts the question.
type question struct {
	plan     *Plan
	supposed *jobCache // nil until it is needed
}

func (p *Plan) ask() *question { return &question{plan: p} }

// jobOf returns what the cycle knew of a job, or else supposes it.
func (q *question) jobOf(j *sched.Job) *job {
	if w := q.plan.candidateOf(j); w != nil && w.source == j {
		return w.job
	}
	return q.suppose(j)
}

// suppose works out a job that was not in the cycle's line.
func (q *question) suppose(j *sched.Job) *job {
	if c := q.plan.cycle; q.supposed == nil {
		numbering := c.answers.numbering.get(func() fit.Numbering {
			all := slices.Clone(c.started)
			for i := range c.candidates {
				all = append(all, c.candidates[i].info())
			}
			return fit.NumberingOf(all)
		})
		q.supposed = newJobCache(c.policy, c.jobs.scorer, c.jobs.index, numbering)
	}
	return q.supposed.lookUp(j)
}

// newcomer returns a job as the candidate that it would have been in the cycle.
func (c *cycle) newcomer(j *job) *candidate {
	w := newCandidate(j, c.firstObstacle(j))
	w.priority = c.ranking.priorityOf(j)
	return &w
}

// asWaiting returns a copy of a job to ask "what if" about.
func asWaiting(j *sched.Job) *sched.Job {
	waiting := *j
	waiting.State = sched.Waiting
	return &waiting
}
