package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
)

// Reasons for refusing a change.
var (
	ErrStopped    = errors.New("the scheduler is stopping")
	ErrMonitor    = errors.New("lanai is in monitor mode, and changes nothing in Torque")
	ErrNoServer   = errors.New("pbs_server is not answering, so nothing was sent to it")
	ErrUnknownJob = errors.New("no such job is waiting or running")
)

// Results holds an error, or nil, for each id of a change.
type Results = []error

func allFailed(ids []string, err error) Results { return slices.Repeat(Results{err}, len(ids)) }

// afterCycle runs f on the loop even if ctx has ended, and waits for the cycle after it.
func (d *Daemon) afterCycle(ctx context.Context, f func()) error {
	cycled := make(chan error, 1)
	err := d.inbox.do(context.WithoutCancel(ctx), func() error {
		f()
		d.triggers.replan(0)
		d.triggers.waiters = append(d.triggers.waiters, cycled)
		return nil
	})
	if err != nil {
		return err
	}
	readErr, err := await(ctx, d.inbox, cycled)
	return errors.Join(readErr, err)
}

// Refresh reads the server now, and returns once the cycle is published.
func (d *Daemon) Refresh(ctx context.Context) error {
	return d.afterCycle(ctx, func() { d.triggers.read(0) })
}

// Ping returns once the loop has answered.
func (d *Daemon) Ping(ctx context.Context) error { return d.inbox.do(ctx, func() error { return nil }) }

// change has prepare fill a batch, writes it, runs apply if there is one, and
// publishes the result. If prepare or the write fails, nothing has changed.
func (d *Daemon) change(ctx context.Context, prepare func(*store.Batch) error, apply func()) error {
	return d.inbox.do(ctx, func() error {
		b := store.NewBatch()
		if err := prepare(b); err != nil || b.Empty() {
			return err
		}
		if err := d.state.commit(b); err != nil {
			return fmt.Errorf("nothing was changed, as it could not be saved: %w", err)
		}
		if apply != nil {
			apply()
		}
		d.publish(d.plan())
		d.triggers.replan(0)
		return nil
	})
}

// changeJobs is change for each of some jobs. One that fails does not stop the rest.
func (d *Daemon) changeJobs(ctx context.Context, ids []string, prepare func(*store.Batch, *View, *sched.Job) error, apply func()) Results {
	results := make(Results, len(ids))
	err := d.change(ctx, func(b *store.Batch) error {
		v := d.View()
		for i, id := range ids {
			if j := v.Job(id); j == nil {
				results[i] = ErrUnknownJob
			} else {
				results[i] = prepare(b, v, j)
			}
		}
		return nil
	}, apply)
	if err != nil {
		return allFailed(ids, err)
	}
	return results
}
