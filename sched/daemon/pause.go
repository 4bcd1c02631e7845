package daemon

import (
	"context"
	"errors"
	"strconv"

	"lanai/sched/store"
)

// Pause stops the starting and preempting of jobs until Unpause, across restarts too.
func (d *Daemon) Pause(ctx context.Context, actor string) error {
	return d.setPaused(ctx, actor, "pause", true, 0)
}

// Unpause undoes Pause.
func (d *Daemon) Unpause(ctx context.Context, actor string) error {
	return d.setPaused(ctx, actor, "unpause", false, 0)
}

// Step schedules for so many cycles, and then pauses. It returns after the first.
func (d *Daemon) Step(ctx context.Context, actor string, cycles int) error {
	if cycles < 1 {
		return errors.New("the number of cycles must be at least 1")
	}
	if err := d.setPaused(ctx, actor, "step "+strconv.Itoa(cycles), true, cycles); err != nil {
		return err
	}
	return d.Refresh(ctx)
}

func (d *Daemon) setPaused(ctx context.Context, actor, action string, paused bool, steps int) error {
	return d.change(ctx, func(b *store.Batch) error {
		// The rest of the progress stays as saved: the place in the accounting log may
		// reach the disk only together with the charges that were read up to it.
		b.Progress = new(d.state.saved)
		b.Progress.Paused = paused
		d.state.audit(b, actor, action, "", "")
		return nil
	}, func() {
		if paused && !d.state.progress.Paused {
			d.manager.CallOffNodes(d.cluster.NodeNames()) // some starts may be waiting for a slow node
		}
		d.state.progress.Paused, d.state.saved.Paused, d.steps = paused, paused, steps
	})
}
