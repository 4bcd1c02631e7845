package daemon

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/torque"
)

func (d *Daemon) takeResults() {
	for len(d.results) > 0 {
		d.started(<-d.results)
	}
}

// started takes in the Driver's answer to a start.
func (d *Daemon) started(r torque.Result) {
	d.launched[r.Start.Job.ID] = false
	d.agenda.refresh(r.Start.Job.ID)
	if r.Outcome != torque.Started && r.Outcome != torque.Unknown && !r.Died {
		d.meter.forgetLaunch(r.Start.Job.ID) // or a forged record could pass for its run
	}
	d.takeOutcome(r)
}

// takeSettled takes in what a read has shown of earlier starts. The log must have been read since.
func (d *Daemon) takeSettled(cluster *torque.Cluster) {
	for _, r := range d.trouble.exits.Settled(cluster) {
		d.driver.CallOff(r.Blame)
		d.takeOutcome(r)
	}
}

func (d *Daemon) takeOutcome(r torque.Result) {
	job, now := r.Start.Job, d.clock.steady()
	switch r.Outcome {
	case torque.Started:
		d.status.Counters.Starts++
		if r.Start.Backfilled {
			d.status.Counters.Backfills++
		}
		d.log.Info("job started", "job", job.ID, "user", job.User, "nodes", nodesOf(r.Start.Placement), "backfilled", r.Start.Backfilled)
		if r.Note != "" {
			d.log.Warn("job differs from its request", "job", job.ID, "how", r.Note)
		}
	case torque.Running:
		d.trouble.ran(r, now)
	case torque.NotTried:
		d.log.Debug("start not tried", "job", job.ID, "why", r.Err)
	case torque.Stale:
		d.log.Debug("start overtaken", "job", job.ID, "why", r.Err)
		d.trouble.refused(r, now)
		d.agenda.read(0)
	case torque.ServerBusy, torque.Unknown:
		d.log.Warn("start not confirmed", "job", job.ID, "outcome", r.Outcome, "nodes", nodesOf(r.Start.Placement), "error", r.Err)
		d.trouble.serverBusyUntil = now + serverBusyPause
		d.agenda.read(serverBusyPause)
	case torque.NodeFailed:
		d.trouble.nodeFailed(r, now)
		d.logFailure(r)
		d.agenda.read(0)
	case torque.JobFailed, torque.Failed:
		d.trouble.failed(r, now)
		d.logFailure(r)
	case torque.Vanished:
	}
}

func (d *Daemon) logFailure(r torque.Result) {
	d.status.Counters.FailedStarts++
	d.log.Warn("start failed", "job", r.Job.ID, "user", r.Job.User, "outcome", r.Outcome, "nodes", nodesOf(r.Start.Placement), "error", r.Err)
}

// promisesToKeep returns the plan's promises, and the earlier ones of the jobs that are
// being started. If such a start comes to nothing, the job has lost no ground.
func (d *Daemon) promisesToKeep(plan *planner.Plan) []sched.Promise {
	promises := plan.Carried()
	for _, p := range d.promises {
		if j := d.cluster.Job(p.Job); j != nil && j.Launching(plan.Now) ||
			d.launched[p.Job] && !slices.ContainsFunc(promises, func(other sched.Promise) bool { return other.Job == p.Job }) {
			promises = append(promises, p)
		}
	}
	return promises
}
