package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// resumable reports whether a job was suspended by preemption, and not by a person.
func resumable(j *fit.JobInfo) bool { return j.Job.State == sched.Suspended && j.Job.Resume }

// resume lets preempted jobs go on where their cores and limits are free, and keeps both for the others.
func (c *cycle) resume() {
	for _, j := range c.started {
		if resumable(j) && c.profile.BookResume(j) == c.now {
			c.plan.Resumes = append(c.plan.Resumes, j.Job)
		}
	}
}
