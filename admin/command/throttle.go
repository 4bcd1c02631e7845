package command

import (
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
)

// throttle bounds the costly work that callers below operator have under way. The
// socket serves a thousand of their connections at once.
type throttle struct {
	// A question copies the plan's availability profile and searches it. Without a
	// bound, users could take all of the head node's memory and processors.
	questions *semaphore.Weighted
	// A change makes the scheduler write and plan. Without a bound, an operator's
	// change would wait behind every user's.
	changes *semaphore.Weighted
}

func newThrottle() throttle {
	halfOfTheProcessors := max(runtime.GOMAXPROCS(0)/2, 1)
	return throttle{questions: semaphore.NewWeighted(int64(halfOfTheProcessors)), changes: semaphore.NewWeighted(1)}
}

// within runs work once limit has room for it, or at once for an operator. It
// fails if the caller leaves first.
func (r *request) within(limit *semaphore.Weighted, work func()) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.Caller.Role < admin.Operator {
		if err := limit.Acquire(r.ctx, 1); err != nil {
			return err
		}
		defer limit.Release(1)
	}
	work()
	return nil
}

// ask puts a costly question to the plan. If the caller has left, the answer is
// empty and the command prints nothing.
func ask[Answer any](r *request, question func(*sched.Job) Answer, j *sched.Job) (answer Answer) {
	if err := r.within(r.throttle.questions, func() { answer = question(j) }); err != nil {
		r.abandoned = err
	}
	return answer
}

// throttled returns a change that first waits for other users' changes to end.
func (r *request) throttled(change func(ids []string) daemon.Results) func(ids []string) daemon.Results {
	return func(ids []string) (results daemon.Results) {
		if err := r.within(r.throttle.changes, func() { results = change(ids) }); err != nil {
			return slices.Repeat(daemon.Results{err}, len(ids))
		}
		return results
	}
}
