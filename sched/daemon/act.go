package daemon

import (
	"reflect"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/torque"
)

// showStartsAfter is how soon a start that has no result yet appears in the view.
const showStartsAfter = 250 * time.Millisecond

// act carries out a plan that was made from a good read.
func (d *Daemon) act(snapshot *sched.Snapshot, plan *planner.Plan) {
	if plan.Next != sched.Never {
		due := time.Unix(int64(min(max(plan.Next, plan.Now+1), sched.Day.After(plan.Now))), 0)
		d.agenda.replan(due.Sub(d.Now()))
	}
	if wait, ok := d.trouble.nextExpiry(d.clock.steady()); ok {
		d.agenda.replan(wait)
	}
	if d.progress.Paused && !d.agenda.paused && !d.options.Monitor {
		d.driver.CallOff(d.nodeNames()) // some may be waiting for a slow MOM
	}
	d.agenda.paused = d.progress.Paused
	switch {
	case d.noticeClockJump():
		return // the plan may have taken every job to be past its walltime
	case d.options.Monitor:
		d.rememberWanted(plan)
		return
	case len(d.forced) > 0:
		d.startForced(snapshot)
		return
	case d.progress.Paused && d.steps == 0:
		return
	case d.clock.steady() < d.trouble.serverBusyUntil:
		return
	case slices.ContainsFunc(plan.Starts, func(s sched.Start) bool { return d.launched[s.Job.ID] }):
		return // a start has failed, and the result that says why is on its way
	case d.progress.Paused:
		d.steps--
	}

	d.start(plan.Starts, nil)
	for _, p := range plan.Preemptions {
		d.preempt(p)
	}
	for _, j := range plan.Resumes {
		d.moveUnasked(resuming, j, "its resources are free again")
	}
	d.cancelOverruns(snapshot)

	for _, delay := range plan.Delays {
		d.status.Counters.DelayedPromises++
		if delay.To == sched.Never {
			d.log.Warn("promise withdrawn", "job", delay.Job, "was", stamp(delay.From), "why", delay.Why)
		} else {
			d.log.Warn("promise delayed", "job", delay.Job, "was", stamp(delay.From), "now", stamp(delay.To), "why", delay.Why)
		}
	}
	d.keepPromises(d.promisesToKeep(plan))
}

func stamp(t sched.Time) time.Time { return time.Unix(int64(t), 0) }

// start returns at once. Each result comes back to the loop on its own, and then goes to also, if any.
func (d *Daemon) start(starts []sched.Start, also chan<- torque.Result) {
	if len(starts) == 0 {
		return
	}
	for _, s := range starts {
		d.launched[s.Job.ID] = true
		d.meter.launched(s)
		d.trouble.exits.Expect(s.Job.ID)
	}
	results := d.driver.Start(d.work, d.cluster, starts)
	d.workers.Go(func() {
		for result := range results {
			select {
			case d.results <- result:
			case <-d.done:
			}
			if also != nil {
				also <- result
			}
		}
	})
	d.agenda.replan(showStartsAfter)
}

func (d *Daemon) keepPromises(promises []sched.Promise) {
	if !slices.EqualFunc(d.promises, promises, func(a, b sched.Promise) bool { return reflect.DeepEqual(a, b) }) {
		d.promises = promises
		d.unsaved.Promises = &promises
	}
}

func (d *Daemon) preempt(p sched.Preemption) {
	how := requeueing
	switch p.Mode {
	case sched.PreemptCancel:
		how = cancelling
	case sched.PreemptSuspend:
		how = suspending
	}
	if d.moveUnasked(how, p.Victim, "preempted by job "+p.For.ID) {
		d.status.Counters.Preemptions++
	}
}

func (d *Daemon) cancelOverruns(snapshot *sched.Snapshot) {
	if !d.config.Torque.CancelOverrun {
		return
	}
	for _, j := range snapshot.Jobs {
		if j.State != sched.Running || j.Request.Walltime == 0 || j.Started == 0 {
			continue
		}
		if left := d.config.Torque.OverrunGrace.After(j.End()) - snapshot.Now; left < 0 {
			d.moveUnasked(cancelling, j, "it ran past its walltime of "+j.Request.Walltime.String())
		} else {
			d.agenda.replan(seconds(sched.Duration(left + 1)))
		}
	}
}

// rememberWanted notes since when lanai would have started each job that the other scheduler has not.
func (d *Daemon) rememberWanted(plan *planner.Plan) {
	wanted := make(map[string]time.Time, len(plan.Starts))
	for _, s := range plan.Starts {
		since, known := d.wanted[s.Job.ID]
		if !known {
			since = d.Now()
			d.log.Info("would start", "job", s.Job.ID, "user", s.Job.User, "nodes", nodesOf(s.Placement))
		}
		wanted[s.Job.ID] = since
	}
	d.wanted = wanted
}

func (d *Daemon) nodeNames() []string {
	names := make([]string, len(d.cluster.Nodes))
	for i, n := range d.cluster.Nodes {
		names[i] = n.Name
	}
	return names
}

func nodesOf(p sched.Placement) []string {
	names := make([]string, len(p))
	for i, slot := range p {
		names[i] = slot.Node
	}
	return names
}
