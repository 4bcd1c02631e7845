package daemon

import (
	"context"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/planner"
)

func (d *Daemon) loop(ctx context.Context) {
	d.agenda.read(0)
	for d.wait(ctx) {
		d.cycle(ctx)
	}
}

func (d *Daemon) cycle(ctx context.Context) {
	waiters, forced := d.agenda.takeCallers()
	d.forced = append(d.forced, forced...)
	var took Timings
	watch := stopwatch(time.Now())

	err := d.observe(ctx)
	if ctx.Err() != nil || d.stopping {
		return
	}
	took.Observe = watch.lap()

	snapshot, plan := d.plan()
	took.Plan = watch.lap()

	if err == nil {
		d.updateParking(plan)
		d.act(snapshot, plan)
	} else {
		d.refuseForced(err)
	}
	took.Act = watch.lap()

	d.record()
	took.Record = watch.lap()

	d.status.Timings = took
	d.status.Counters.Cycles++
	d.publish(snapshot, plan)
	d.log.Debug("cycle", "took", took.Total(), "jobs", len(snapshot.Jobs), "starts", len(plan.Starts))

	d.agenda.rest(took.Plan)
	for _, waiter := range waiters {
		waiter <- err
	}
}

// wait serves events until a cycle is due. It returns false when it is time to stop.
func (d *Daemon) wait(ctx context.Context) bool {
	var wakes <-chan pbsproto.Wake
	if d.wake != nil {
		wakes = d.wake.C
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !d.stopping {
		timer.Reset(d.agenda.untilDue())
		select {
		case <-ctx.Done():
			return false
		case request := <-d.requests:
			request()
		case result := <-d.results:
			d.started(result)
		case <-d.logGrew:
			d.readLog()
		case <-wakes:
			d.agenda.readSoon()
		case <-timer.C:
			return true
		}
	}
	return false
}

// plan decides what should happen now. It changes nothing in Torque or on disk.
func (d *Daemon) plan() (*sched.Snapshot, *planner.Plan) {
	for _, name := range d.trouble.review(d.cluster, d.clock.steady()) {
		d.log.Warn("node backed off", "node", name, "why", d.trouble.closes(name, d.clock.steady()))
	}
	snapshot := d.snapshot()
	d.trouble.restrict(snapshot.Nodes)
	return snapshot, d.planner.Plan(snapshot, d.meter.ledger(snapshot.Now))
}

type stopwatch time.Time

func (s *stopwatch) lap() time.Duration {
	last := time.Time(*s)
	*s = stopwatch(time.Now())
	return time.Time(*s).Sub(last)
}
