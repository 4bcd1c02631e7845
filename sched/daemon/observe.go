package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/torque"
)

// While the server cannot be read, it is tried at doubling intervals between these.
const (
	retryFirst = 100 * time.Millisecond
	retryLast  = 5 * time.Second
)

// readFaultsEvery is how often one outage may be logged.
const readFaultsEvery = 10 * time.Minute

// observe brings the cluster up to date. After an error the old one stands.
func (d *Daemon) observe(ctx context.Context) error {
	d.takeResults()
	d.readLog()
	whole, ids := d.agenda.take(d.status.LastRead.IsZero() || d.status.LastError != "")
	began, seen := time.Now(), d.clock.time()
	cluster, err := d.read(ctx, whole, ids)
	if ctx.Err() != nil || d.stopping {
		return err
	}
	if d.noticeClockJump() {
		seen = d.clock.time()
	}
	if err != nil {
		d.readFailed(err)
		return err
	}

	previous := d.cluster
	d.cluster = cluster
	d.readSucceeded()
	if whole {
		d.agenda.read(seconds(d.config.Torque.Poll))
		d.agenda.noReadBefore = time.Now().Add(max(3*time.Since(began), 50*time.Millisecond))
	}
	// The log knows exactly when runs ended, so it speaks before the cluster does.
	d.readLog()
	d.meter.reconcile(previous, cluster, d.agenda.changed)
	if whole {
		d.progress.Seen = seen
		d.sampleIdleGPUs()
	}
	d.takeSettled(cluster)
	d.settleMoves()
	if cluster.Unsettled || len(d.moves) > 0 {
		d.agenda.lookAgain(slices.Collect(maps.Keys(d.moves)))
	}
	return nil
}

// read serves requests while it waits, so that a frozen server blocks no command.
func (d *Daemon) read(ctx context.Context, whole bool, ids []string) (*torque.Cluster, error) {
	d.readingSince.Store(new(d.Now()))
	defer d.readingSince.Store(nil)
	type reading struct {
		cluster *torque.Cluster
		err     error
	}
	done := make(chan reading, 1)
	d.workers.Go(func() {
		var r reading
		if whole {
			r.cluster, r.err = d.reader.Read(ctx)
		} else {
			r.cluster, r.err = d.reader.Refresh(ctx, ids)
		}
		done <- r
	})
	for !d.stopping {
		select {
		case r := <-done:
			return r.cluster, r.err
		case request := <-d.requests:
			request()
		}
	}
	return nil, ErrStopped
}

func (d *Daemon) readFailed(err error) {
	// The text may differ at each try, if only by a port's number.
	if now := d.clock.steady(); d.status.LastError == "" || d.status.LastError != err.Error() && now >= d.trouble.quietUntil {
		d.trouble.quietUntil = now + readFaultsEvery
		d.log.Error("cannot read Torque; nothing is started until it answers", "error", err)
	}
	d.status.LastError = err.Error()
	d.status.Counters.ReadErrors++
	d.trouble.retry = min(max(2*d.trouble.retry, retryFirst), retryLast)
	d.agenda.read(d.trouble.retry)
}

func (d *Daemon) readSucceeded() {
	server := d.cluster.Server
	if d.status.LastRead.IsZero() || d.status.LastError != "" {
		d.log.Info("reading Torque", "server", server.Name, "version", server.Version, "nodes", len(d.cluster.Nodes), "jobs", len(d.cluster.Jobs))
	}
	first := d.status.LastRead.IsZero()
	d.status.Server, d.status.ServerVersion = server.Name, server.Version
	d.status.LastRead, d.status.LastError, d.trouble.retry = d.Now(), "", 0
	if first {
		d.logUnknownHosts()
		if !server.Scheduling && d.wake != nil {
			d.log.Warn("pbs_server sends no wake-up calls", "mend", `qmgr -c "set server scheduling = true"`)
		}
	}
}

func seconds(d sched.Duration) time.Duration {
	return time.Duration(min(d, sched.Endless)) * time.Second
}
