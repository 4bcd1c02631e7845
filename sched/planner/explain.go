package planner

import (
	"cmp"
	"slices"
	"sort"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// NodeCause is the nodes that cannot take a job for one reason.
type NodeCause = fit.NodeCause

// Explanation is everything that keeps a job waiting.
type Explanation struct {
	Reasons []sched.Reason `json:"reasons"` // the first is the plan's
	Never   bool           `json:"never"`   // waiting cannot help
	Nodes   []NodeCause    `json:"nodes"`   // every node, by why it cannot take the job now
	Promise sched.Time     `json:"promise,omitempty"`
	Ahead   int            `json:"ahead"` // higher jobs in line for the same nodes
	// WaitsFor lists the running jobs that must end where it can start soonest.
	WaitsFor []*sched.Job `json:"-"`
	// LongestNow is the longest walltime with which it would start now, or 0.
	LongestNow sched.Duration `json:"longest_now,omitempty"`
	// Short is one line for the job's comment. It has no counts of nodes or jobs,
	// so that it seldom changes.
	Short string `json:"short"`
}

func (x *Explanation) add(reasons ...sched.Reason) {
	for _, r := range reasons {
		if r.Cause != "" {
			x.Reasons = append(x.Reasons, r)
		}
	}
}

// Explain says why a job waits, from the state in which the plan left the cluster. The
// job need not be in the snapshot. It takes time in proportion to the nodes and the waiting jobs.
func (p *Plan) Explain(from *sched.Job) (x Explanation) {
	if from.State != sched.Waiting {
		return x
	}
	c, q, profile := p.cycle, p.ask(), p.profileWithout(from)
	j, w := q.jobOf(from), p.candidateOf(from)
	if w == nil {
		w = c.newcomer(j)
	}
	if w.promised {
		x.Promise = w.booking.Start
	}
	x.add(from.Blocked, profile.RefusalInFull(j.info()), c.notYet(j), j.owner.queueStopped)
	if cause := w.reason.Cause; cause == sched.Behind || cause == sched.Preempting || w.overWaitingLimit {
		x.add(w.reason)
	}
	if j.Pool() != nil && from.Blocked.Cause != sched.Unsupported {
		x.Nodes = profile.NodeCauses(j.info())
		if j.Refused.Cause == "" {
			obstacles, waitsFor := profile.Obstacles(j.info(), x.Nodes)
			if len(x.Reasons) == 0 && len(obstacles) > 0 {
				x.LongestNow = q.longestNow(profile, j)
			}
			x.add(obstacles...)
			x.WaitsFor, x.Ahead = waitsFor, c.countAhead(w)
		}
	}
	if len(x.Reasons) == 0 {
		x.add(w.reason)
	}
	x.Never = slices.ContainsFunc(x.Reasons, neverHelped)
	x.Short = c.summarize(&x, w, profile.Refusal(j.info(), fit.Hard))
	return x
}

func neverHelped(r sched.Reason) bool { return r.Cause.Never() }

// countAhead counts the higher jobs that wait only for their turn at the same node pool.
func (c *cycle) countAhead(w *candidate) (ahead int) {
	for _, at := range c.line {
		other := &c.candidates[at.candidate]
		if other == w || other.priority < w.priority {
			break
		}
		if other.reason.Cause.InLine() && other.pool == w.pool {
			ahead++
		}
	}
	return ahead
}

// longestNow finds the longest walltime with which a job would start now.
func (q *question) longestNow(profile *fit.Profile, j *job) sched.Duration {
	failsPast := func(seconds int) bool {
		shorter := *j.Job
		shorter.Request.Walltime = sched.Duration(seconds + 1)
		tried := q.suppose(&shorter)
		return tried.Refused.Cause != "" || profile.FitNow(tried.info(), fit.Hard, nil) == nil
	}
	if failsPast(0) {
		return 0
	}
	return sched.Duration(sort.Search(int(j.Length), failsPast))
}

// summarize writes an explanation's Short. limit is the first limit that the job is at, if any.
func (c *cycle) summarize(x *Explanation, w *candidate, limit sched.Reason) string {
	if len(x.Reasons) == 0 {
		return "it can start now"
	}
	if x.Never {
		return "can never run: " + x.Reasons[slices.IndexFunc(x.Reasons, neverHelped)].Text
	}
	text := cmp.Or(w.reason, x.Reasons[0]).Text
	vague := w.reason == noRoom || w.reason.Cause == "" || w.booking != nil && w.reason.Cause == sched.NoRoom
	if vague && x.Reasons[0].Cause == sched.NoRoom {
		text = cmp.Or(limit.Text, "waiting for "+fit.Awaited(x.Nodes))
	}
	if x.Promise != 0 && w.reason != preempting {
		text += "; starts by " + c.policy.Clock(x.Promise)
	}
	return text
}
