package torque

import (
	"cmp"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
)

// launch is a start that has been sent, and whose job has not yet been seen to run its script.
type launch struct {
	result     rm.Result // with no outcome yet
	count      int64     // the job's start_count before it
	at         time.Time
	unanswered bool
}

// judge returns the outcome that the job's state shows, if it shows one yet. A nil job is
// one that the server no longer lists.
func (l launch) judge(j *Job) (r rm.Result, known bool) {
	r = l.result
	switch {
	case j == nil:
		r.Outcome = rm.Vanished
	case j.StartCount <= l.count && !j.Finished && j.State == sched.Waiting:
		return r, false // the server has not acted on the request, or the job was read before it did
	case j.ExitStatus != nil && (j.Finished || j.NativeState == "E" && !sentBack(*j.ExitStatus)):
		if r = endedWith(r, *j.ExitStatus); r.Outcome == rm.Vanished && j.Begun {
			r.Outcome = rm.Running
		}
	case j.State == sched.Waiting && j.FailedToStart:
		r = bounced(r)
	case j.State == sched.Waiting:
		r.Outcome = rm.Vanished // somebody reran or deleted it
	case j.Begun && j.State != sched.Exiting:
		r.Outcome = rm.Running
	default:
		return r, false
	}
	return r, true
}

// settled returns what has come to light about the starts that seemed to succeed or got no answer.
func (r *Reader) settled(pending map[string]sched.Placement, now time.Time) (results []rm.Result) {
	r.shared.update(func() {
		for id, l := range r.shared.launched {
			j := r.jobs[id]
			if j != nil && (pending[id] != nil || r.shared.pending[id] != nil) {
				continue // the Driver is still at it, and may report a failure itself
			}
			if l.unanswered && j != nil && j.State == sched.Running && !j.Starting {
				started := l.result
				started.Outcome, l.unanswered = rm.Started, false
				results, r.shared.launched[id] = append(results, started), l
			}
			result, known := l.judge(j)
			if known {
				results = append(results, result)
			}
			if known || now.Sub(l.at).Abs() > rm.LaunchWithin {
				delete(r.shared.launched, id)
			}
		}
	})
	slices.SortStableFunc(results, func(a, b rm.Result) int { return cmp.Compare(a.Order, b.Order) })
	return results
}
