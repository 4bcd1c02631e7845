package daemon

import (
	"context"
	"time"

	"lanai/sched"
	"lanai/sched/planner"
)

func (d *Daemon) loop(ctx context.Context) {
	d.triggers.read(0)
	for d.wait(ctx) {
		d.cycle(ctx)
	}
}

func (d *Daemon) cycle(ctx context.Context) {
	var took Timings
	watch := stopwatch(time.Now())

	// 1. Take in the callers who wait for this cycle. One who comes later waits for the
	// next, as each is owed a read that began after the call.
	waiters := d.triggers.takeWaiters()
	d.forced.admit()

	// 2. Observe. The last plan was only a proposal: the server says what came of it.
	err := d.observe(ctx)
	if ctx.Err() != nil || d.stopping {
		return
	}
	d.reviewDependencies(ctx)
	took.Observe = watch.lap()

	// 3. Plan. This is done even after a failed read, from the last good one, so that
	// views go on showing the time and the changes that administrators make.
	snapshot, plan := d.plan()
	took.Plan = watch.lap()

	// 4. Act, but only on a good read. An old one could start a job on cores that are taken.
	if err == nil {
		d.state.setControlsLater(parkingChanges(plan, d.state.controls, d.cluster, d.View().Cluster, d.state.saved.Seen))
		d.act(snapshot, plan)
	} else {
		d.forced.refuse(err)
	}
	took.Act = watch.lap()

	// 5. Record. This comes after acting, so that no start waits for the disk. What a crash
	// loses here is learned again from the server and its log.
	d.record()
	took.Record = watch.lap()

	// 6. Publish, and only then answer the callers, so that each sees the cycle that it waited for.
	d.status.Timings = took
	d.status.Counters.Cycles++
	d.publish(snapshot, plan)
	d.log.Debug("cycle", "took", took.Total(), "jobs", len(snapshot.Jobs), "starts", len(plan.Starts))
	d.triggers.rest(took.Plan)
	for _, waiter := range waiters {
		waiter <- err
	}
}

// wait serves events until a cycle is due. It returns false when it is time to stop.
func (d *Daemon) wait(ctx context.Context) bool {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !d.stopping {
		timer.Reset(d.triggers.untilDue())
		select {
		case <-ctx.Done():
			return false
		case request := <-d.inbox.requests:
			request()
		case result := <-d.starts.results:
			d.starts.answered(result)
		case <-d.inbox.logGrew:
			d.readLog()
		case <-d.inbox.woken:
			d.triggers.readSoon()
		case <-timer.C:
			return true
		}
	}
	return false
}

// plan decides what should happen now. It changes nothing on the cluster or on disk.
func (d *Daemon) plan() (*sched.Snapshot, *planner.Plan) {
	for _, name := range d.backoff.Review(d.cluster, d.clock.steady()) {
		d.log.Warn("node backed off", "node", name, "why", d.backoff.Closed(name))
	}
	snapshot := d.overlay.snapshot(decisions{
		cluster: d.cluster, now: d.clock.time(), steady: d.clock.steady(),
		state: d.state, meter: d.meter, backoff: d.backoff, actions: d.actions, unmet: d.dependencies.unmet,
	})
	return snapshot, d.planner.Plan(snapshot, d.meter.Ledger(snapshot.Now))
}

// record saves what the cycle has learned. If it cannot, scheduling goes on and the batch is kept.
func (d *Daemon) record() {
	if d.status.LastError == "" && d.pruner.due(d.clock) {
		d.starts.forgetGone(d.cluster)
		d.pruner.prune(d.state, d.cluster, d.actions)
	}
	d.state.saveIfDue(d.meter.OpenRuns() > 0)
	if d.state.writeError != nil {
		d.triggers.replan(writeRetry)
	}
	d.regroupUsage()
}

// regroupUsage has the meter read the stored usage again if it needs to. That usage is
// complete only once everything is saved.
func (d *Daemon) regroupUsage() {
	if !d.meter.NeedsRegroup() || d.state.flush() != nil {
		return
	}
	if err := d.meter.Regroup(context.Background()); err != nil {
		d.log.Error("cannot regroup usage; the old windows stay in force", "error", err)
	}
}

type stopwatch time.Time

// lap returns the time since the last lap.
func (s *stopwatch) lap() time.Duration {
	last := time.Time(*s)
	*s = stopwatch(time.Now())
	return time.Time(*s).Sub(last)
}
