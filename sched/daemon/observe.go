package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"lanai/sched/rm"
	"lanai/sched/store"
)

// observe brings the cluster up to date. After an error the old one stands.
func (d *Daemon) observe(ctx context.Context) error {
	// 1. Take in the answers to starts, and the log. Both name jobs that must be read.
	d.starts.takeAnswers()
	d.readLog()

	// 2. Read the server. After a failed read, nothing less than all of it is safe.
	whole, ids := d.triggers.take(d.status.LastRead.IsZero() || d.status.LastError != "")
	began, seen := time.Now(), d.clock.time()
	cluster, err := d.read(ctx, whole, ids)
	if ctx.Err() != nil || d.stopping {
		return err
	}
	if d.correctForClockJump() {
		seen = d.clock.time()
	}
	if err != nil {
		d.readFailed(err)
		return err
	}
	d.readSucceeded(cluster)
	if whole {
		d.triggers.didRead(time.Since(began), seconds(d.config.Torque.Poll))
	}

	// 3. Charge. The log is read again first, as it knows exactly when runs ended.
	d.meter.Show(cluster)
	d.readLog()
	for _, id := range d.meter.Reconcile(d.triggers.changed) {
		if !d.options.Monitor && !d.starts.sent(id) && d.foreign.note(d.clock.steady()) {
			d.log.Error("jobs are being started by something else; is another scheduler running?", "job", id)
		}
	}
	if whole {
		d.state.progress.Seen = seen
		d.idleGPUs.sample(cluster, d.clock, seconds(d.config.Torque.Poll), d.state.unsaved)
	}

	// 4. Settle the earlier starts and actions that this read shows the outcome of, and
	// look again soon if any job is still on its way in or out.
	for _, result := range d.manager.Settled() {
		d.starts.takeOutcome(result)
		if result.Outcome == rm.Vanished { // the start did not fail: somebody requeued or deleted the job
			d.state.dropPromise(result.Start.Job.ID)
		}
	}
	if pending := d.actions.settle(cluster); cluster.Unsettled || len(pending) > 0 {
		d.triggers.lookAgain(pending)
	}
	return nil
}

// read serves requests while it waits, so that a frozen server blocks no command.
func (d *Daemon) read(ctx context.Context, whole bool, ids []string) (*rm.Cluster, error) {
	d.views.readingSince.Store(new(d.Now()))
	defer d.views.readingSince.Store(nil)
	type reading struct {
		cluster *rm.Cluster
		err     error
	}
	done := make(chan reading, 1)
	d.inbox.workers.Go(func() {
		var r reading
		if whole {
			r.cluster, r.err = d.manager.Read(ctx)
		} else {
			r.cluster, r.err = d.manager.Refresh(ctx, ids)
		}
		done <- r
	})
	for !d.stopping {
		select {
		case r := <-done:
			return r.cluster, r.err
		case request := <-d.inbox.requests:
			request()
		}
	}
	return nil, ErrStopped
}

// outage is the state of a series of reads that fail.
type outage struct {
	retry      time.Duration // the wait before the next try
	quietUntil time.Duration // on the steady clock; the failures are not logged again before then
}

func (d *Daemon) readFailed(err error) {
	// The text may differ at each try, if only by a port's number.
	if now := d.clock.steady(); d.status.LastError == "" || d.status.LastError != err.Error() && now >= d.outage.quietUntil {
		d.outage.quietUntil = now + logOutageEvery
		d.log.Error("cannot read Torque; nothing is started until it answers", "error", err)
	}
	d.status.LastError = err.Error()
	d.status.Counters.ReadErrors++
	d.outage.retry = min(max(2*d.outage.retry, retryFirst), retryLast)
	d.triggers.read(d.outage.retry)
}

func (d *Daemon) readSucceeded(cluster *rm.Cluster) {
	server, first := cluster.Server, d.status.LastRead.IsZero()
	if first || d.status.LastError != "" {
		d.log.Info("reading Torque", "server", server.Name, "version", server.Version, "nodes", len(cluster.Nodes), "jobs", len(cluster.Jobs))
	}
	d.cluster, d.outage = cluster, outage{}
	maps.Copy(d.state.unsaved.Memos, cluster.Memos)
	d.status.Server, d.status.ServerVersion = server.Name, server.Version
	d.status.LastRead, d.status.LastError = d.Now(), ""
	if first {
		d.logUnknownHosts()
	}
}

// readLog gives the meter what is new in the accounting log, and has the jobs that it
// names read again. The loop does this itself, so that records are taken in order
// with what it sees of the server.
func (d *Daemon) readLog() {
	if d.status.LastRead.IsZero() {
		return // a run cannot be priced until the nodes are known
	}
	d.correctForClockJump()
	records, neededRegroup := 0, d.meter.NeedsRegroup()
	d.meter.ReadLog(d.manager, func(job string) {
		d.triggers.refresh(job)
		if records++; records%recordsPerCommit == 0 {
			d.meter.Report()
			d.state.save()
			d.inbox.serveWaiting()
		}
	})
	if d.meter.NeedsRegroup() && !neededRegroup {
		d.triggers.replan(0) // this cycle's plan will have been made from the old usage
	}
}

// correctForClockJump keeps time that never passed from being charged, from counting
// against a walltime, and from breaking a promise. It reports whether the clock was set.
func (d *Daemon) correctForClockJump() bool {
	jump := d.clock.jump()
	if jump == 0 {
		return false
	}
	d.log.Warn("the clock was set; usage, walltimes and promises are corrected for it", "by", jump)
	d.state.audit(d.state.unsaved, store.Self, "clock", "", "set by "+jump.String())
	d.meter.ClockJumped(jump)
	promises := slices.Clone(d.state.promises)
	for i := range promises {
		promises[i].Start = jump.After(promises[i].Start)
		if promises[i].GiveUp != 0 {
			promises[i].GiveUp = jump.After(promises[i].GiveUp)
		}
	}
	d.state.setPromises(promises)
	d.triggers.read(0)
	return true
}
