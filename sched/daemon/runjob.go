package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// forcedStarts holds the starts that administrators have asked for. Each waits for a
// read that began after it came, so that it is placed on the cluster as it is.
type forcedStarts struct{ arrived, ready []forcedStart }

// admit is called as a read begins.
func (f *forcedStarts) admit() { f.ready, f.arrived = append(f.ready, f.arrived...), nil }

// refuse answers those whose read has failed.
func (f *forcedStarts) refuse(cause error) {
	for _, start := range f.ready {
		start.result <- rm.Result{Err: cause}
	}
	f.ready = nil
}

type forcedStart struct {
	ctx       context.Context
	actor, id string
	force     planner.Force
	result    chan rm.Result
}

// RunJob starts a waiting job now, ahead of its turn, even while scheduling is paused.
func (d *Daemon) RunJob(ctx context.Context, actor, id string, force planner.Force) (sched.Placement, error) {
	if err := d.canChangeCluster(); err != nil {
		return nil, err
	}
	f := forcedStart{ctx, actor, id, force, make(chan rm.Result, 1)}
	err := d.inbox.do(ctx, func() error {
		d.forced.arrived = append(d.forced.arrived, f)
		d.triggers.read(0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	result, err := await(ctx, d.inbox, f.result)
	if err != nil {
		return nil, err
	}
	if sent := result.Outcome != ""; sent {
		// The result stands, whether or not the server can be read afterwards.
		_ = d.afterCycle(ctx, func() {
			if result.Outcome != rm.Started {
				d.state.audit(d.state.unsaved, actor, "run failed", result.Start.Job.ID, fmt.Sprint(result.Err))
			}
		})
	}
	if result.Outcome != rm.Started {
		return nil, result.Err
	}
	return result.Start.Placement, nil
}

// startForced sends one forced start in place of the plan's own, which did not allow
// for it, and asks for another cycle.
func (d *Daemon) startForced(snapshot *sched.Snapshot) {
	f := d.forced.ready[0]
	d.forced.ready = d.forced.ready[1:]
	d.triggers.replan(0)
	start, err := d.placeForced(f, snapshot)
	if err == nil {
		b := store.NewBatch()
		d.state.audit(b, f.actor, "run", start.Job.ID, "on "+strings.Join(nodesOf(start.Placement), ","))
		err = d.state.commit(b)
	}
	if err != nil {
		f.result <- rm.Result{Err: err}
		return
	}
	d.starts.send([]sched.Start{start}, f.result)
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
	placement, err := planner.New(d.config.Policy).Plan(&ahead, d.meter.Ledger(ahead.Now)).Place(&job, f.force)
	return sched.Start{Job: &job, Placement: placement}, err
}
