package daemon

import (
	"maps"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/torque"
)

// A job is parked while it cannot compete for nodes. That time does not count as
// waiting, or users could store up priority in jobs that they alter when needed.
//
// The planner holds a job's age at Job.Parked, so the age is already right in the
// plan that finds the job able to run. After that plan, the job's eligible time
// moves on by the time that it was parked.

// updateParking parks and releases jobs as the plan found them. The changes are
// saved with the rest of the cycle.
func (d *Daemon) updateParking(plan *sched.Plan) {
	p := parking{controls: d.controls, cluster: d.cluster, now: plan.Now, changes: map[string]store.Control{}}
	for _, w := range plan.Waiting {
		p.update(w.Job, w.Reason.Cause)
	}
	for _, s := range plan.Starts {
		p.update(s.Job, "")
	}
	d.controls = d.controls.with(p.changes)
	maps.Copy(d.unsaved.Controls, p.changes)
}

// parking works out what one plan changes in the controls.
type parking struct {
	controls controls
	cluster  *torque.Cluster
	now      sched.Time
	changes  map[string]store.Control
}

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
			c.Parked = p.now
		}
	case bySite && excused(c, p.cluster, j), !bySite && c.Parked == 0:
		return
	default:
		if j.Parked != 0 {
			c.Eligible = j.Eligible + max(p.now-j.Parked, 0)
		}
		if c.Parked, c.Excused = 0, (store.Asked{}); bySite {
			c.Parked, c.Excused = p.now, askedBy(p.cluster, j)
		}
	}
	if c.Parked != old.Parked || c.Excused != old.Excused {
		p.changes[j.ID] = c
	}
}

// parkedByOwner reports whether the job is kept out of line by something that its
// owner can bring about, and undo at will.
func parkedByOwner(j *sched.Job, cause sched.Cause) bool {
	switch cause {
	case sched.Held, sched.Dependency, sched.Routing, sched.NotYet:
		return true
	case sched.StartFailed:
		return j.FailedToStart
	}
	return cause.Never()
}

// parkedBySite reports whether the job waits for something that only the site can
// put right. Such a job ages, but loses that time if it is altered or moved instead.
func parkedBySite(cause sched.Cause) bool {
	return cause == sched.QueueStopped || cause == sched.NodesDown
}

// excused reports whether the job was parked by the site, and still asks for the same.
func excused(c store.Control, cluster *torque.Cluster, j *sched.Job) bool {
	return c.Excused != store.Asked{} && c.Excused == askedBy(cluster, j)
}

func askedBy(cluster *torque.Cluster, j *sched.Job) store.Asked {
	return store.Asked{Queue: j.Queue, Resources: cluster.Job(j.ID).Asked}
}
