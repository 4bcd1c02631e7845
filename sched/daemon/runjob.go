package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/store"
	"lanai/sched/torque"
)

// forcedStart waits for the next good read, so that it is placed on the cluster as it is.
type forcedStart struct {
	ctx       context.Context
	actor, id string
	force     planner.Force
	result    chan torque.Result
}

// RunJob starts a waiting job now, ahead of its turn, even while scheduling is paused.
func (d *Daemon) RunJob(ctx context.Context, actor, id string, force planner.Force) (sched.Placement, error) {
	if err := d.canChangeTorque(); err != nil {
		return nil, err
	}
	f := forcedStart{ctx, actor, id, force, make(chan torque.Result, 1)}
	err := d.do(ctx, func() error {
		d.agenda.forced = append(d.agenda.forced, f)
		d.agenda.read(0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	result, err := await(ctx, d, f.result)
	if err != nil {
		return nil, err
	}
	if result.Outcome != "" {
		// The result stands, whether or not Torque can be read afterwards.
		_ = d.afterCycle(ctx, func() {
			if result.Outcome != torque.Started {
				d.audit(d.unsaved, actor, "run failed", result.Start.Job.ID, fmt.Sprint(result.Err))
			}
		})
	}
	if result.Outcome != torque.Started {
		return nil, result.Err
	}
	return result.Start.Placement, nil
}

// startForced takes the place of the cycle's own starts, and asks for another cycle for those.
func (d *Daemon) startForced(snapshot *sched.Snapshot) {
	f := d.forced[0]
	d.forced = d.forced[1:]
	d.agenda.replan(0)
	start, err := d.placeForced(f, snapshot)
	if err == nil {
		b := store.NewBatch()
		d.audit(b, f.actor, "run", start.Job.ID, "on "+strings.Join(nodesOf(start.Placement), ","))
		err = d.commit(b)
	}
	if err != nil {
		f.result <- torque.Result{Err: err}
		return
	}
	d.start([]sched.Start{start}, f.result)
}

func (d *Daemon) placeForced(f forcedStart, snapshot *sched.Snapshot) (sched.Start, error) {
	if err := f.ctx.Err(); err != nil {
		return sched.Start{}, err
	}
	known := d.View().Job(f.id)
	i := slices.IndexFunc(snapshot.Jobs, func(j *sched.Job) bool { return j.ID == f.id || known != nil && j.ID == known.ID })
	if i < 0 {
		return sched.Start{}, ErrUnknownJob
	}
	job := *snapshot.Jobs[i]
	if job.Blocked.Cause == sched.StartFailed {
		job.Blocked = sched.Reason{}
	}
	switch {
	case job.State != sched.Waiting:
		return sched.Start{}, errors.New("it has started already")
	case job.Blocked.Cause != "":
		return sched.Start{}, errors.New(job.Blocked.Text)
	}

	// Only running jobs and promises stand in its way, not what else might start now.
	promised := map[string]bool{}
	for _, p := range snapshot.Promises {
		promised[p.Job] = !f.force.IgnoreReservations
	}
	ahead := *snapshot
	ahead.Jobs = slices.DeleteFunc(slices.Clone(snapshot.Jobs), func(j *sched.Job) bool {
		return j.ID == job.ID || j.State == sched.Waiting && !promised[j.ID]
	})
	placement, err := planner.New(d.config.Policy).Plan(&ahead, d.meter.ledger(ahead.Now)).Place(&job, f.force)
	return sched.Start{Job: &job, Placement: placement}, err
}

func (d *Daemon) refuseForced(cause error) {
	for _, f := range d.forced {
		f.result <- torque.Result{Err: cause}
	}
	d.forced = nil
}
