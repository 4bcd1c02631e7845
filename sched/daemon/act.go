package daemon

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/rm"
)

// act carries out a plan that was made from a good read.
func (d *Daemon) act(snapshot *sched.Snapshot, plan *planner.Plan) {
	// 1. Set the alarms first, as they are needed whether or not anything is done now.
	if plan.Next != sched.Never {
		due := stamp(min(max(plan.Next, plan.Now+1), sched.Day.After(plan.Now)))
		d.triggers.replan(due.Sub(d.Now()))
	}
	if wait, ok := d.backoff.NextExpiry(d.clock.steady()); ok {
		d.triggers.replan(wait)
	}
	busyFor := d.starts.serverBusyUntil - d.clock.steady()
	if busyFor > 0 {
		d.triggers.replan(busyFor)
	}

	// 2. Set the whole plan aside if any of it may not be carried out. Its promises and
	// preemptions count on its starts.
	switch {
	case d.correctForClockJump():
		return // the plan may have taken every job to be past its walltime
	case d.options.Monitor:
		d.wanted = d.wanted.after(plan, d.Now(), d.log)
		return
	}
	d.sendSignals(snapshot) // walltimes run out whether or not jobs are being started
	switch paused := d.state.progress.Paused; {
	case len(d.forced.ready) > 0:
		d.startForced(snapshot)
		return
	case paused && d.steps == 0, busyFor > 0:
		return
	case slices.ContainsFunc(plan.Starts, func(s sched.Start) bool { return d.starts.unanswered[s.Job.ID] }):
		return // a start has failed, and the result that says why is on its way
	case paused:
		d.steps--
	}

	// 3. Send the starts and the actions. None of them is waited for here.
	d.starts.send(plan.Starts, nil)
	for _, p := range plan.Preemptions {
		if d.takeAction(preemptActions[p.Mode], p.Victim, "preempted by job "+p.For.ID) {
			d.status.Counters.Preemptions++
		}
	}
	for _, j := range plan.Resumes {
		d.takeAction(rm.Resume, j, "its resources are free again")
	}
	if d.config.Torque.CancelOverrun {
		d.cancelOverruns(snapshot)
	}

	// 4. Keep the plan's promises for the next one.
	for _, delay := range plan.Delays {
		d.status.Counters.DelayedPromises++
		if delay.To == sched.Never {
			d.log.Warn("promise withdrawn", "job", delay.Job, "was", stamp(delay.From), "why", delay.Why)
		} else {
			d.log.Warn("promise delayed", "job", delay.Job, "was", stamp(delay.From), "now", stamp(delay.To), "why", delay.Why)
		}
	}
	d.state.setPromises(d.promisesToKeep(plan))
}

var preemptActions = map[sched.PreemptMode]rm.Action{
	sched.PreemptRequeue: rm.Requeue, sched.PreemptCancel: rm.Cancel, sched.PreemptSuspend: rm.Suspend,
}

// takeAction carries out one of the scheduler's own decisions, and reports whether it was sent.
func (d *Daemon) takeAction(action rm.Action, j *sched.Job, why string) bool {
	read := d.cluster.Job(j.ID)
	if read == nil || read.Starting && d.starts.unanswered[j.ID] {
		return false // it may never run, and the cycle after its result will decide again
	}
	return d.actions.send(action, read.Job, why)
}

// cancelOverruns cancels the jobs that are past their walltime and its grace, and sets an alarm for the next.
func (d *Daemon) cancelOverruns(snapshot *sched.Snapshot) {
	for _, j := range snapshot.Jobs {
		if j.State != sched.Running || j.Request.Walltime == 0 || j.Started == 0 {
			continue
		}
		if left := d.config.Torque.OverrunGrace.After(j.End()) - snapshot.Now; left < 0 {
			d.takeAction(rm.Cancel, j, "it ran past its walltime of "+j.Request.Walltime.String())
		} else {
			d.triggers.replan(seconds(sched.Duration(left + 1)))
		}
	}
}
