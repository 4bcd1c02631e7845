package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// resumable reports whether a job was suspended by preemption, and not by a person.
func resumable(j *fit.JobInfo) bool { return j.Job.State == sched.Suspended && j.Job.Resume }

// resumption is the time for which a suspended job's cores and limits are booked.
type resumption struct {
	job   *fit.JobInfo
	start sched.Time
}

// resume lets preempted jobs go on where their cores and limits are free, and keeps both for the others.
func (c *cycle) resume() {
	var lastTaken map[string]sched.Time
	for _, j := range c.started {
		if !resumable(j) {
			continue
		}
		if lastTaken == nil {
			lastTaken = c.lastTakenByPreemptors()
		}
		if c.putOffAgainAndAgain(j, lastTaken) {
			continue
		}
		start := c.profile.BookResume(j)
		if start < sched.Never {
			c.resumptions = append(c.resumptions, resumption{j, start})
		}
		if start == c.now {
			c.plan.Resumes = append(c.plan.Resumes, j.Job)
		}
	}
}

// lastTakenByPreemptors returns when the latest of the preemptors on each node started.
func (c *cycle) lastTakenByPreemptors() map[string]sched.Time {
	last := map[string]sched.Time{}
	for _, j := range c.started {
		for i := 0; j.Owner.Preemptor && i < len(j.Job.Placement); i++ {
			node := j.Job.Placement[i].Node
			last[node] = max(last[node], j.Job.Started)
		}
	}
	return last
}

// putOffAgainAndAgain reports whether preemptors crowd a job out that had been suspended
// for a good while already when the last of them came. Nothing is kept for it then, or a
// stream of preemptors on one core would keep all its other cores idle for ever.
func (c *cycle) putOffAgainAndAgain(j *fit.JobInfo, lastTaken map[string]sched.Time) bool {
	patienceEnded := provisionalGrace.After(c.now - sched.Time(j.Job.Paused))
	return slices.ContainsFunc(j.Job.Placement, func(s sched.Slot) bool { return lastTaken[s.Node] > patienceEnded }) &&
		!c.profileOfPreemptors().HasRoomToResume(j)
}
