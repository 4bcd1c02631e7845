package torque

import (
	"context"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/accounting"
)

// watchLog calls grew whenever the accounting log may have grown, until ctx ends.
func (m *manager) watchLog(ctx context.Context, grew func()) {
	for wait, last := logRetryFirst, ""; ctx.Err() == nil; wait = min(2*wait, logRetryLast) {
		// A log that cannot be read at all is reported by whoever calls ReadLog.
		if _, err := m.log.End(); err == nil {
			if err = m.log.Watch(ctx, grew); err != nil && err.Error() != last {
				last = err.Error()
				m.options.Log.Warn("cannot watch the accounting log; starts come later until it can", "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (m *manager) ReadLog(from rm.LogPosition, since sched.Time, visit func(rm.LogRecord)) (rm.LogPosition, error) {
	at := accounting.Position{
		Day: from.LogFile, Offset: from.LogOffset, PriorDay: from.PriorLogFile, PriorOffset: from.PriorLogOffset,
		Clock: accounting.Clock{Offset: from.LogZone, Learnt: from.LogZoneAt},
	}
	if at.Day == "" {
		at = m.log.At(time.Unix(int64(since), 0))
	}
	cluster := m.latest.Load()
	at, err := m.log.Read(at, func(r accounting.Record) error {
		m.exits.note(r)
		record := cluster.logRecord(r, sched.Time(m.options.Now().Unix()))
		if run := record.Run; run != nil && m.placeholders.include(run.User, run.Name) {
			record = rm.LogRecord{Job: r.Job, At: r.Time} // the job is read again, and charged to nobody
		}
		visit(record)
		return nil
	})
	return rm.LogPosition{
		LogFile: at.Day, LogOffset: at.Offset, PriorLogFile: at.PriorDay, PriorLogOffset: at.PriorOffset,
		LogZone: at.Clock.Offset, LogZoneAt: at.Clock.Learnt,
	}, err
}

// logRecord translates one of Torque's records.
func (c *Cluster) logRecord(r accounting.Record, now sched.Time) rm.LogRecord {
	record := rm.LogRecord{Job: r.Job, At: r.Time, Irregular: r.Irregular}
	switch {
	case r.Requeues():
		record.Event = rm.RunRequeued
	case r.Kind == accounting.Restarted:
		record.Event = rm.RunRestarted
	case r.Kind == accounting.Started, r.Kind == accounting.Ended:
		run := r.RunAt(c.loggedSite(), c.fit)
		if run.Job.Started <= 0 || run.Hosts == "" {
			break // it never ran
		}
		c.site.Widen(&run.Job.Request, run.Job.Placement)
		run.Job.Submitted = max(run.Job.Submitted, (-accounting.LongestRun).After(now))
		record.Event, record.Run, record.At = rm.RunStarted, run.Job, run.Job.Started
		if r.Kind == accounting.Ended {
			record.Event, record.At, record.ExitStatus = rm.RunEnded, run.End, int(run.ExitStatus)
		}
	}
	return record
}

// fit cuts a placement down to what the nodes have.
func (c *Cluster) fit(p sched.Placement) (fitted sched.Placement) {
	for _, slot := range p {
		if n := c.Node(slot.Node); n != nil {
			held := &slot.Held
			held.Cores, held.GPUs = min(held.Cores, n.Capacity.Cores), min(held.GPUs, n.Capacity.GPUs)
			held.Memory = min(held.Memory, n.Capacity.Memory)
			fitted = append(fitted, slot)
		}
	}
	return fitted
}
