package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// self is the actor of what the scheduler decides on its own.
const self = "lanai"

// Results holds an error, or nil, for each id of a change.
type Results = []error

func allFailed(ids []string, err error) Results { return slices.Repeat(Results{err}, len(ids)) }

// do runs f on the loop.
func (d *Daemon) do(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	select {
	case d.requests <- func() { result <- f() }:
		return <-result
	case <-d.done:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serveWaiting lets requests through in the middle of long work.
func (d *Daemon) serveWaiting() {
	for {
		select {
		case request := <-d.requests:
			request()
		default:
			return
		}
	}
}

// await waits for an answer that the loop has been asked for.
func await[T any](ctx context.Context, d *Daemon, answer <-chan T) (value T, err error) {
	select {
	case value = <-answer:
		return value, nil
	case <-d.done:
		return value, ErrStopped
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// afterCycle runs f on the loop even if ctx has ended, and waits for the cycle after it.
func (d *Daemon) afterCycle(ctx context.Context, f func()) error {
	cycled := make(chan error, 1)
	err := d.do(context.WithoutCancel(ctx), func() error {
		f()
		d.agenda.replan(0)
		d.agenda.waiters = append(d.agenda.waiters, cycled)
		return nil
	})
	if err != nil {
		return err
	}
	readErr, err := await(ctx, d, cycled)
	return errors.Join(readErr, err)
}

// Refresh reads Torque now, and returns once the cycle is published.
func (d *Daemon) Refresh(ctx context.Context) error {
	return d.afterCycle(ctx, func() { d.agenda.read(0) })
}

// Ping returns once the loop has answered.
func (d *Daemon) Ping(ctx context.Context) error { return d.do(ctx, func() error { return nil }) }

// change has prepare fill a batch, writes it, runs apply if there is one, and
// publishes the result. If prepare or the write fails, nothing has changed.
func (d *Daemon) change(ctx context.Context, prepare func(*store.Batch) error, apply func()) error {
	return d.do(ctx, func() error {
		b := store.NewBatch()
		if err := prepare(b); err != nil || b.Empty() {
			return err
		}
		if err := d.commit(b); err != nil {
			return fmt.Errorf("nothing was changed, as it could not be saved: %w", err)
		}
		if apply != nil {
			apply()
		}
		d.publish(d.plan())
		d.agenda.replan(0)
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

func (d *Daemon) audit(b *store.Batch, actor, action, target, detail string) {
	b.Audit = append(b.Audit, store.Entry{Time: d.clock.time(), Actor: actor, Action: action, Target: target, Detail: detail})
}

// commit writes a batch ahead of the cycle's own, and then takes it into memory.
func (d *Daemon) commit(b *store.Batch) error {
	if err := d.write(b); err != nil {
		return err
	}
	const mostLogged = 100
	for _, e := range b.Audit[:min(len(b.Audit), mostLogged)] {
		d.log.Info("change", "actor", e.Actor, "action", e.Action, "target", e.Target, "detail", e.Detail)
	}
	d.setControls(b.Controls)
	for id := range b.Controls {
		delete(d.unsaved.Controls, id) // it is older, and must not be written over this one
	}
	d.reservations = slices.DeleteFunc(d.reservations, func(r *sched.Reservation) bool {
		_, changed := b.Reservations[r.Name]
		return changed
	})
	for _, r := range b.Reservations {
		if r != nil {
			d.reservations = append(d.reservations, r)
		}
	}
	slices.SortFunc(d.reservations, func(a, b *sched.Reservation) int { return strings.Compare(a.Name, b.Name) })
	return nil
}
