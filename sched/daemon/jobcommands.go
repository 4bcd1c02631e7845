package daemon

import (
	"context"
	"errors"
	"fmt"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Cancel deletes jobs from the server.
func (d *Daemon) Cancel(ctx context.Context, actor string, ids []string) Results {
	return d.actOnJobs(ctx, actor, ids, rm.Cancel, func(*View, *sched.Job) error { return nil })
}

// Requeue sends running jobs back to the queue.
func (d *Daemon) Requeue(ctx context.Context, actor string, ids []string) Results {
	return d.actOnJobs(ctx, actor, ids, rm.Requeue, func(_ *View, j *sched.Job) error {
		if err := mustBe(j, sched.Running); err != nil {
			return err
		}
		return d.manager.Check(rm.Requeue, j)
	})
}

// Suspend stops running jobs until Resume is called.
func (d *Daemon) Suspend(ctx context.Context, actor string, ids []string) Results {
	return d.actOnJobs(ctx, actor, ids, rm.Suspend, func(_ *View, j *sched.Job) error {
		if err := mustBe(j, sched.Running); err != nil {
			return err
		}
		return d.manager.Check(rm.Suspend, j)
	})
}

// ErrResumeLater is Resume's answer for a job that cannot go on at once.
var ErrResumeLater = errors.New("its cores are in use; lanai will resume it once they are free")

// Resume lets suspended jobs go on. The server does not check that their cores are free, so lanai does.
func (d *Daemon) Resume(ctx context.Context, actor string, ids []string) Results {
	taken := map[string]int64{}
	return d.actOnJobs(ctx, actor, ids, rm.Resume, func(v *View, j *sched.Job) error {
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

// canChangeCluster spares the caller a wait for a server that is known not to answer.
func (d *Daemon) canChangeCluster() error {
	if d.options.Monitor {
		return ErrMonitor
	}
	if d.View().Stale {
		return ErrNoServer
	}
	return nil
}

// actOnJobs takes an action that an administrator has asked for. It checks and audits on
// the loop, and waits for the server on the caller's goroutine.
func (d *Daemon) actOnJobs(ctx context.Context, actor string, ids []string, action rm.Action, check func(*View, *sched.Job) error) Results {
	if err := d.canChangeCluster(); err != nil {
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
		// since the server may refuse this action. A new suspension is the administrator's own.
		if control := d.state.controls.of(j); control.Resume != later && (later || action == rm.Suspend) {
			control.Resume = later
			b.Controls[j.ID] = control
		}
		d.state.audit(b, actor, string(action), j.ID, "")
		if !later {
			jobs = append(jobs, j)
		}
		return err
	}, func() {
		for _, j := range jobs {
			if read := d.cluster.Job(j.ID); read != nil {
				d.actions.begin(action, read.Job)
			}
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
		if results[i] = d.manager.Do(ctx, action, id, "cancelled by "+actor); results[i] != nil {
			failures[id] = results[i]
		}
	}
	if len(sent) == 0 {
		return results
	}
	// What was sent stands, whether or not the server can be read afterwards.
	_ = d.afterCycle(ctx, func() {
		for id, err := range failures {
			delete(d.actions.byJob, id)
			d.state.audit(d.state.unsaved, actor, failed(action), id, err.Error())
		}
		for _, id := range sent {
			d.triggers.refresh(id)
		}
	})
	return results
}
