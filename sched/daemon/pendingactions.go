package daemon

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// pendingActions holds the actions that the server has been asked for, and does not
// show yet. Meanwhile the planner sees each job as it is about to be, so that it does
// not preempt a second victim for the same job.
type pendingActions struct {
	manager  rm.Manager
	inbox    *inbox
	state    *state
	triggers *triggers
	clock    *clock
	log      *slog.Logger

	byJob map[string]pendingAction
}

type pendingAction struct {
	action rm.Action
	before *sched.Job    // as it was read before the action
	until  time.Duration // on the steady clock
}

// underWay reports whether the job is still as it was before the action.
func (a pendingAction) underWay(j *sched.Job) bool {
	return j.State == a.before.State && j.Started == a.before.Started
}

// stateOf returns the state in which the planner is to see a started job.
func (p *pendingActions) stateOf(j *sched.Job) sched.JobState {
	switch a, pending := p.byJob[j.ID]; {
	case !pending || !a.underWay(j):
		return j.State
	case a.action == rm.Resume:
		return sched.Running
	}
	return sched.Exiting
}

// begin notes an action that is about to be sent. It takes the job as it was read.
func (p *pendingActions) begin(action rm.Action, read *sched.Job) {
	if read.State != sched.Waiting {
		p.byJob[read.ID] = pendingAction{action, read, p.clock.steady() + actionTimeout}
	}
}

// settle forgets the actions that are done or have timed out, and returns the jobs of the rest.
func (p *pendingActions) settle(cluster *rm.Cluster) (pending []string) {
	now, b := p.clock.steady(), store.NewBatch()
	maps.DeleteFunc(p.byJob, func(id string, a pendingAction) bool {
		read := cluster.Job(id)
		if read != nil && a.before.State == sched.Suspended && read.State == sched.Running {
			p.state.controls.dropResume(b, read.Job)
		}
		return read == nil || !a.underWay(read.Job) || now >= a.until
	})
	if !b.Empty() {
		_ = p.state.commit(b) // if this fails, the pruner drops those claims later
	}
	return slices.Collect(maps.Keys(p.byJob))
}

// send takes an action that the scheduler has decided on, and does not wait for the
// server. It reports whether the action was sent.
func (p *pendingActions) send(action rm.Action, read *sched.Job, why string) bool {
	id := read.ID
	if action == rm.Suspend {
		// This is saved first, as a suspended job that lanai had no record of would never be resumed.
		b, control := store.NewBatch(), p.state.controls.of(read)
		control.Resume = true
		b.Controls[id] = control
		p.state.audit(b, store.Self, string(action), id, why)
		if err := p.state.commit(b); err != nil {
			return false
		}
	} else {
		p.state.audit(p.state.unsaved, store.Self, string(action), id, why)
		p.log.Info(string(action), "job", id, "why", why)
	}
	p.begin(action, read)
	p.triggers.replan(0)
	p.inbox.workers.Go(func() {
		err := p.manager.Do(p.inbox.work, action, id, why)
		_ = p.inbox.do(p.inbox.work, func() error { // fails only if the loop has ended
			p.answered(action, id, err)
			return nil
		})
	})
	return true
}

// answered takes in the server's answer to send. An action that was refused stays
// pending for a little while, so that the planner does not ask for it again at once.
func (p *pendingActions) answered(action rm.Action, id string, err error) {
	p.triggers.refresh(id)
	if a, pending := p.byJob[id]; pending && err != nil && !errors.Is(err, rm.ErrGone) {
		p.log.Error("Torque refused", "action", string(action), "job", id, "error", err)
		p.state.audit(p.state.unsaved, store.Self, failed(action), id, err.Error())
		a.until = p.clock.steady() + actionRetry
		p.byJob[id] = a
	}
}

// failed names, in the audit log, an action that the server refused.
func failed(action rm.Action) string { return string(action) + " failed" }
