package report

import (
	"cmp"

	"lanai/sched"
	"lanai/sched/units"
)

// Ran returns how long a job has been running.
func (r *Reader) Ran(j *sched.Job) sched.Duration {
	if j.State == sched.Waiting {
		return 0
	}
	return max(sched.Duration(r.now-j.Started)-j.Paused, 0)
}

// expansion returns Maui's XFactor: how many walltimes the job will have taken, waiting included.
func (r *Reader) expansion(j *sched.Job) float64 {
	return 1 + units.Ratio(r.EligibleFor(j), j.Request.Duration())
}

// waitEnd returns when the job stopped waiting, or the present.
func (r *Reader) waitEnd(j *sched.Job) sched.Time {
	if j.State == sched.Waiting {
		return r.now
	}
	return j.Started
}

// EligibleFor returns the part of a job's wait that counts towards its priority.
func (r *Reader) EligibleFor(j *sched.Job) sched.Duration {
	if j.State == sched.Waiting && JobState(j) == "Hold" {
		return 0
	}
	return max(sched.Duration(cmp.Or(j.Parked, r.waitEnd(j))-max(j.Eligible, j.Submitted, j.NotBefore)), 0)
}

// QueuedFor returns how long a job has waited since it was submitted, or did wait.
func (r *Reader) QueuedFor(j *sched.Job) sched.Duration {
	return max(sched.Duration(r.waitEnd(j)-j.Submitted), 0)
}

// Until returns the time from now to t. It is negative if t is past, and
// sched.Endless if t is sched.Never.
func Until(now, t sched.Time) sched.Duration {
	if t == sched.Never {
		return sched.Endless
	}
	return sched.Duration(t - now)
}
