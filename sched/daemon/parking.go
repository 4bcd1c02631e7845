package daemon

import (
	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// A job is parked while it cannot compete for nodes. That time does not count as
// waiting, or users could store up priority in jobs that they alter when needed.
//
// Holds, dependencies and start times need no parking: the eligible time starts
// afresh when they end.
//
// The planner holds a job's age at Job.Parked, so the age is already right in the
// plan that finds the job able to run. After that plan, the job's eligible time
// moves on by the time that it was parked.

// parkingChanges returns the controls that park and release jobs as a plan found them.
// previous is the cluster of the cycle before, and lastRead the saved time of a read.
func parkingChanges(plan *planner.Plan, old controls, cluster, previous *rm.Cluster, lastRead sched.Time) map[string]store.Control {
	p := parking{controls: old, cluster: cluster, previous: previous, now: plan.Now, lastRead: lastRead, changes: map[string]store.Control{}}
	for _, w := range plan.Waiting {
		p.update(w.Job, w.Reason.Cause)
	}
	for _, s := range plan.Starts {
		p.update(s.Job, "")
	}
	return p.changes
}

// parking works out what one plan changes in the controls.
type parking struct {
	controls          controls
	cluster, previous *rm.Cluster
	now               sched.Time
	lastRead          sched.Time // as saved, so it may be from before a restart
	changes           map[string]store.Control
}

// since returns when a job was last known to compete. One that has come since the
// previous cycle, perhaps while lanai was down, never has.
func (p *parking) since(j *sched.Job) sched.Time {
	if p.previous.Job(j.ID) != nil {
		return p.now
	}
	return min(max(j.Eligible, p.lastRead), p.now)
}

// update parks or releases one job, which the plan has left waiting for that cause or has
// started.
func (p *parking) update(j *sched.Job, cause sched.Cause) {
	byOwner, bySite := parkedByOwner(j, cause), parkedBySite(cause)
	if !byOwner && !bySite && len(p.controls) == 0 {
		return
	}
	old := p.controls.of(j)
	c := old
	switch {
	case byOwner:
		if c.Excused = (store.Asked{}); c.Parked == 0 {
			c.Parked = p.since(j)
		}
	case bySite && excused(c, p.cluster, j), !bySite && c.Parked == 0:
		return // it stays parked by the site, or stays in line
	default: // it is back in line, or the site has parked it; the time that it was parked so far is taken off its age
		since := p.since(j)
		if j.Parked != 0 {
			since, c.Eligible = p.now, j.Eligible+max(p.now-j.Parked, 0)
		}
		if c.Parked, c.Excused = 0, (store.Asked{}); bySite {
			c.Parked, c.Excused = since, askedBy(p.cluster, j)
		}
	}
	if c.Parked != old.Parked || c.Excused != old.Excused {
		p.changes[j.ID] = c
	}
}

// parkedByOwner reports whether the job is kept out of line by something that its
// owner can bring about, and undo at will.
func parkedByOwner(j *sched.Job, cause sched.Cause) bool {
	return cause.Never() || cause == sched.Routing || cause == sched.StartFailed && j.FailedToStart
}

// parkedBySite reports whether the job waits for something that only the site can
// put right. Such a job ages, but loses that time if it is altered or moved instead.
func parkedBySite(cause sched.Cause) bool {
	return cause == sched.QueueStopped || cause == sched.NodesDown
}

// excused reports whether the job was parked by the site, and still asks for the same.
func excused(c store.Control, cluster *rm.Cluster, j *sched.Job) bool {
	return c.Excused != store.Asked{} && c.Excused == askedBy(cluster, j)
}

func askedBy(cluster *rm.Cluster, j *sched.Job) store.Asked {
	return store.Asked{Queue: j.Queue, Resources: cluster.Job(j.ID).Asked}
}
