package daemon

import (
	"errors"
	"maps"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// pendingSignals holds, by job, until when its signal is not sent again: it is on its way, or has just failed.
type pendingSignals map[string]time.Duration

// sendSignals signals the jobs that asked to be warned before their walltime ends, and
// sets an alarm for the next. A run is signalled once, even across a restart.
func (d *Daemon) sendSignals(snapshot *sched.Snapshot) {
	maps.DeleteFunc(d.signals, func(_ string, until time.Duration) bool { return d.clock.steady() >= until })
	for i, read := range d.cluster.Jobs {
		if read.Signal.Name == "" {
			continue
		}
		j := snapshot.Jobs[i] // this copy has the walltime in force, and the time spent suspended
		if _, pending := d.signals[j.ID]; pending || j.State != sched.Running || d.state.controls.of(j).Signalled == j.Started {
			continue
		}
		switch left := sched.Duration(j.End()-snapshot.Now) - read.Signal.Before; {
		case left > 0:
			d.triggers.replan(seconds(left))
		case read.Launching(snapshot.Now):
			d.triggers.read(time.Second) // there may be no script to catch it yet
		default:
			d.sendSignal(j, read.Signal)
		}
	}
}

// sendSignal does not wait for the server.
func (d *Daemon) sendSignal(j *sched.Job, signal rm.Signal) {
	d.signals[j.ID] = d.clock.steady() + actionTimeout
	d.inbox.workers.Go(func() {
		err := d.manager.Signal(d.inbox.work, j.ID, signal.Name)
		_ = d.inbox.do(d.inbox.work, func() error { // fails only if the loop has ended
			d.signalAnswered(j, signal, err)
			return nil
		})
	})
}

func (d *Daemon) signalAnswered(j *sched.Job, signal rm.Signal, err error) {
	switch {
	case errors.Is(err, rm.ErrGone):
	case err != nil:
		d.log.Error("Torque refused", "action", "signal", "job", j.ID, "error", err)
		d.signals[j.ID] = d.clock.steady() + actionRetry
		d.triggers.replan(actionRetry)
	default:
		delete(d.signals, j.ID)
		control := d.state.controls.of(j)
		control.Signalled = j.Started
		d.state.setControlsLater(map[string]store.Control{j.ID: control})
		d.state.audit(d.state.unsaved, store.Self, "signal", j.ID, signal.Name+", as it asked, "+signal.Before.String()+" before the end of its walltime")
		d.triggers.replan(0)
	}
}
