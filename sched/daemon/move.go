package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/torque"
)

// maneuver is one way of taking a job off its nodes or putting it back.
type maneuver struct {
	name    string
	shownAs sched.JobState // until Torque has done it
	send    func(ctx context.Context, driver *torque.Driver, id, why string) error
}

var (
	cancelling = maneuver{"cancel", sched.Exiting, func(ctx context.Context, t *torque.Driver, id, why string) error { return t.Cancel(ctx, id, why) }}
	requeueing = maneuver{"requeue", sched.Exiting, func(ctx context.Context, t *torque.Driver, id, _ string) error { return t.Requeue(ctx, id) }}
	suspending = maneuver{"suspend", sched.Exiting, func(ctx context.Context, t *torque.Driver, id, _ string) error { return t.Suspend(ctx, id) }}
	resuming   = maneuver{"resume", sched.Running, func(ctx context.Context, t *torque.Driver, id, _ string) error { return t.Resume(ctx, id) }}
)

const (
	// moveTimeout is how long a job is shown as moving although Torque shows no change.
	moveTimeout = 2 * time.Minute
	// moveRetry is how long lanai waits before repeating a move of its own that failed.
	moveRetry = 10 * time.Second
)

// move is a maneuver that has been asked of Torque.
type move struct {
	from    *sched.Job // as read before it
	shownAs sched.JobState
	until   time.Duration
}

func (m move) underWay(j *sched.Job) bool {
	return j.State == m.from.State && j.Started == m.from.Started
}

func (d *Daemon) beginMove(how maneuver, id string) {
	if read := d.cluster.Job(id); read != nil && read.State != sched.Waiting {
		d.moves[id] = move{read.Job, how.shownAs, d.clock.steady() + moveTimeout}
	}
}

// settleMoves forgets the moves that are over.
func (d *Daemon) settleMoves() {
	now, b := d.clock.steady(), store.NewBatch()
	maps.DeleteFunc(d.moves, func(id string, m move) bool {
		read := d.cluster.Job(id)
		if read != nil && m.from.State == sched.Suspended && read.State == sched.Running {
			d.forgetResume(b, read.Job)
		}
		return read == nil || !m.underWay(read.Job) || now >= m.until
	})
	if !b.Empty() {
		_ = d.commit(b) // tidy makes up for it
	}
}

// forgetResume keeps lanai from undoing a later suspension by someone else.
func (d *Daemon) forgetResume(b *store.Batch, j *sched.Job) {
	if control := d.controls.of(j); control.Resume {
		control.Resume = false
		b.Controls[j.ID] = control
	}
}

// moveUnasked carries out the scheduler's own decision, and does not wait for Torque.
func (d *Daemon) moveUnasked(how maneuver, j *sched.Job, why string) bool {
	if read := d.cluster.Job(j.ID); read != nil && read.Starting && d.launched[j.ID] {
		return false // it may never run, and the cycle after its result will decide again
	}
	b := store.NewBatch()
	d.audit(b, self, how.name, j.ID, why)
	if control := d.controls.of(j); how.name == suspending.name {
		control.Resume = true
		b.Controls[j.ID] = control
		// A suspended job that lanai had no record of would never be resumed.
		if err := d.commit(b); err != nil {
			return false
		}
	} else {
		d.unsaved.Audit = append(d.unsaved.Audit, b.Audit...)
		d.log.Info(how.name, "job", j.ID, "why", why)
	}
	d.beginMove(how, j.ID)
	d.agenda.replan(0)
	d.workers.Go(func() {
		err := how.send(d.work, d.driver, j.ID, why)
		_ = d.do(d.work, func() error { // fails only if the loop has ended
			d.agenda.refresh(j.ID)
			if m, moving := d.moves[j.ID]; moving && err != nil && !errors.Is(err, torque.ErrGone) {
				d.log.Error("Torque refused", "action", how.name, "job", j.ID, "error", err)
				d.audit(d.unsaved, self, how.name+" failed", j.ID, err.Error())
				m.until = d.clock.steady() + moveRetry
				d.moves[j.ID] = m
			}
			return nil
		})
	})
	return true
}

// Cancel deletes jobs from Torque.
func (d *Daemon) Cancel(ctx context.Context, actor string, ids []string) Results {
	return d.moveJobs(ctx, actor, ids, cancelling, func(*View, *sched.Job) error { return nil })
}

// Requeue sends running jobs back to the queue.
func (d *Daemon) Requeue(ctx context.Context, actor string, ids []string) Results {
	return d.moveJobs(ctx, actor, ids, requeueing, func(v *View, j *sched.Job) error {
		if j.State == sched.Running && !j.Rerunnable {
			return errors.New(cmp.Or(v.Cluster.Job(j.ID).NoRequeue, "it was submitted as not rerunnable"))
		}
		return mustBe(j, sched.Running)
	})
}

// Suspend stops running jobs until Resume is called.
func (d *Daemon) Suspend(ctx context.Context, actor string, ids []string) Results {
	return d.moveJobs(ctx, actor, ids, suspending, func(_ *View, j *sched.Job) error {
		if err := mustBe(j, sched.Running); err != nil {
			return err
		}
		return torque.CanSuspend(j)
	})
}

// ErrResumeLater is Resume's answer for a job that cannot go on at once.
var ErrResumeLater = errors.New("its cores are in use; lanai will resume it once they are free")

// Resume lets suspended jobs go on. Torque does not check that their cores are free, so lanai does.
func (d *Daemon) Resume(ctx context.Context, actor string, ids []string) Results {
	taken := map[string]int64{}
	return d.moveJobs(ctx, actor, ids, resuming, func(v *View, j *sched.Job) error {
		if err := mustBe(j, sched.Suspended); err != nil {
			return err
		}
		for _, slot := range j.Placement {
			n := v.Node(slot.Node)
			if n != nil && v.Plan.Used(n.Name).Cores+taken[n.Name]+slot.Held.Cores > n.Capacity.Cores {
				return ErrResumeLater
			}
		}
		for _, slot := range j.Placement {
			taken[slot.Node] += slot.Held.Cores
		}
		return nil
	})
}

func mustBe(j *sched.Job, state sched.JobState) error {
	if j.State != state {
		return fmt.Errorf("it is not %s", state)
	}
	return nil
}

// canChangeTorque spares the caller a wait for a server that is known not to answer.
func (d *Daemon) canChangeTorque() error {
	if d.options.Monitor {
		return ErrMonitor
	}
	if d.View().Stale {
		return ErrNoServer
	}
	return nil
}

// moveJobs checks and audits on the loop, and waits for Torque on the caller's goroutine.
func (d *Daemon) moveJobs(ctx context.Context, actor string, ids []string, how maneuver, check func(*View, *sched.Job) error) Results {
	if err := d.canChangeTorque(); err != nil {
		return allFailed(ids, err)
	}
	var jobs []*sched.Job
	results := d.changeJobs(ctx, ids, func(b *store.Batch, v *View, j *sched.Job) error {
		err := check(v, j)
		later := errors.Is(err, ErrResumeLater)
		if err != nil && !later {
			return err
		}
		// A job that lanai is to resume keeps that claim until it is seen to go on or to end,
		// since Torque may refuse this move. A new suspension is the administrator's own.
		if control := d.controls.of(j); control.Resume != later && (later || how.name == suspending.name) {
			control.Resume = later
			b.Controls[j.ID] = control
		}
		d.audit(b, actor, how.name, j.ID, "")
		if !later {
			jobs = append(jobs, j)
		}
		return err
	}, func() {
		for _, j := range jobs {
			d.beginMove(how, j.ID)
		}
	})

	failures := map[string]error{}
	var sent []string
	for i := range ids {
		if results[i] != nil {
			continue
		}
		id := jobs[len(sent)].ID
		sent = append(sent, id)
		if results[i] = how.send(ctx, d.driver, id, "cancelled by "+actor); results[i] != nil {
			failures[id] = results[i]
		}
	}
	if len(sent) == 0 {
		return results
	}
	// What was sent stands, whether or not Torque can be read afterwards.
	_ = d.afterCycle(ctx, func() {
		for id, err := range failures {
			delete(d.moves, id)
			d.audit(d.unsaved, actor, how.name+" failed", id, err.Error())
		}
		for _, id := range sent {
			d.agenda.refresh(id)
		}
	})
	return results
}
