package daemon

import (
	"cmp"
	"context"
	"time"

	"lanai/sched/torque/accounting"
)

// recordsPerCommit bounds the memory and the wait while a long backlog is read.
const recordsPerCommit = 10_000

func (d *Daemon) accountingLog() accounting.Log {
	t := d.options.Config.Torque
	return accounting.Log{Dir: cmp.Or(t.Accounting, accounting.Dir(t.Home)), Now: d.options.Now}
}

// watchLog only rings a bell. The loop reads the records itself, so that it
// takes them in order with what it sees of the server.
func (d *Daemon) watchLog(ctx context.Context) {
	log := d.accountingLog()
	ring := func([]accounting.Record, accounting.Position) {
		select {
		case d.logGrew <- struct{}{}:
		default:
		}
	}
	for wait, last := retryFirst, ""; ctx.Err() == nil; wait = min(2*wait, retryLast) {
		// readLog reports a log that cannot be read.
		if end, err := log.End(); err == nil {
			if err = log.Follow(ctx, end, ring); err != nil && err.Error() != last {
				last = err.Error()
				d.log.Warn("cannot watch the accounting log; starts come later until it can", "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// readLog charges the runs that the log has recorded since it was last read, and
// notes the jobs that have changed.
func (d *Daemon) readLog() {
	if d.status.LastRead.IsZero() {
		return // a run cannot be priced until the nodes are known
	}
	d.noticeClockJump()
	log := d.accountingLog()
	from := accounting.Position{
		Day: d.progress.LogFile, Offset: d.progress.LogOffset,
		PriorDay: d.progress.PriorLogFile, PriorOffset: d.progress.PriorLogOffset,
		Clock: accounting.Clock{Offset: d.progress.LogZone, Learnt: d.progress.LogZoneAt},
	}
	if from.Day == "" {
		from = log.At(stamp(d.progress.Since))
	}
	if d.progress.LogRead == 0 && d.progress.LogFile != "" {
		d.adoptEarlierState()
	}
	began, records := d.clock.time(), 0
	d.meter.beginReading(d.meter.lastRead != 0 && !d.trouble.noLog)
	to, err := log.Read(from, func(r accounting.Record) error {
		d.meter.logged(r)
		d.trouble.exits.Note(r)
		d.agenda.refresh(r.Job)
		if records++; records%recordsPerCommit == 0 {
			d.meter.reportOnLog()
			d.save()
			d.serveWaiting()
		}
		return nil
	})
	d.progress.LogFile, d.progress.LogOffset = to.Day, to.Offset
	d.progress.PriorLogFile, d.progress.PriorLogOffset = to.PriorDay, to.PriorOffset
	d.progress.LogZone, d.progress.LogZoneAt = to.Clock.Offset, to.Clock.Learnt
	if d.progress.LogRead = max(d.progress.LogRead, d.progress.Since); err == nil {
		d.progress.LogRead = began
	}
	d.meter.reportOnLog()

	switch {
	case err != nil && !d.trouble.noLog:
		d.log.Warn("cannot read the accounting log; starts come later, and jobs that come and go unseen are not charged", "error", err)
	case err == nil && d.trouble.noLog:
		d.log.Info("reading the accounting log", "folder", log.Dir)
	}
	d.trouble.noLog = err != nil
}

// adoptEarlierState takes over from a lanai that believed the log. What it stored can
// be checked against the nodes only now that they are known.
func (d *Daemon) adoptEarlierState() {
	d.progress.LogRead = d.progress.Seen
	var largest int64
	for _, n := range d.cluster.Nodes {
		largest = max(largest, n.Capacity.Cores)
	}
	if largest == 0 {
		return
	}
	// A larger node may have been retired since, so only a wide margin makes a run impossible.
	const margin = 4
	dropped, err := d.store.DropOversized(margin*largest, d.clock.time())
	if err != nil {
		d.log.Error("cannot check the stored usage against the nodes", "error", err)
	} else if dropped > 0 {
		d.log.Warn("usage was removed for runs that are larger than any node", "runs", dropped)
		d.meter.reload = true
		d.agenda.replan(0)
	}
}
