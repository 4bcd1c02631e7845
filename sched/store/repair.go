package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"lanai/sched"
)

// The lanai that wrote format 1 believed any time and any amount in the accounting
// log. This file takes back what it charged for the impossible ones.

// dropFutureUsage removes usage from after the scheduler last ran. A run that was
// charged into that time is cut back to the latest that it can have ended.
func dropFutureUsage(tx *sql.Tx, now sched.Time) error {
	ctx := context.Background()
	progress, err := singleRow[Progress](ctx, tx, "progress")
	if err != nil || progress.Seen == 0 {
		return err
	}
	// True usage may be somewhat later than the last read of Torque.
	horizon := ceil(min(sched.Day.After(progress.Seen), sched.Hour.After(max(now, progress.Seen))), fineSpan)
	runs, err := jsonRows[*Run](ctx, tx, `SELECT body FROM runs
		WHERE ended > ?1 OR body ->> '$.charged' > ?1 AND (ended IS NOT NULL OR body ->> '$.job.started' > ?1)`, horizon)
	if err != nil {
		return err
	}
	b := NewBatch()
	for _, r := range runs {
		end := progress.Seen
		if r.Job.Started < horizon {
			end = min(max(end, r.Job.Started), max(r.Job.End(), progress.Since))
		}
		if from := max(end, r.Job.Started, r.Charged-sched.Time(UsageRetention)); r.Ended > horizon && from < r.Charged {
			b.Charge(r.Owner, r.Rate.Times(-1), from, horizon)
			r.Used = r.Rate.Times(float64(max(end-max(r.Job.Started, progress.Since), 0)))
		}
		r.Counted = r.Counted && r.Ended <= horizon
		r.Job.Started, r.Ended, r.Charged, r.Outcome = min(r.Job.Started, end), end, end, Vanished
		b.Runs[r.Job.ID] = r
	}
	if len(runs) > 0 {
		b.Audit = []Entry{repaired(now, runs, "they were charged past "+time.Unix(int64(horizon), 0).UTC().Format(time.RFC3339))}
	}
	w := newWriter(tx)
	w.putHistory(b)
	// The horizon falls within a day, whose sum is made anew from its quarters of an hour.
	day := floor(horizon, coarseSpan)
	w.exec("DELETE FROM usage WHERE span = ? AND start >= ?", fineSpan, horizon)
	w.exec("DELETE FROM usage WHERE span = ? AND start >= ?", coarseSpan, day)
	w.exec(`INSERT INTO usage SELECT ?1, ?2, owner, `+eachTotal("sum(@)")+` FROM usage WHERE span = ?3 AND start >= ?2 GROUP BY owner`,
		coarseSpan, day, fineSpan)
	w.clampUsage(b)
	return w.err
}

// DropOversized takes back the charges for ended runs that claim more than so many
// cores of one node, and returns how many there were.
func (s *Store) DropOversized(cores int64, now sched.Time) (dropped int, err error) {
	ctx := context.Background()
	err = transact(ctx, s.writer, func(tx *sql.Tx) error {
		progress, err := singleRow[Progress](ctx, tx, "progress")
		if err != nil {
			return err
		}
		runs, err := jsonRows[*Run](ctx, tx, `SELECT body FROM runs WHERE ended IS NOT NULL AND
			EXISTS (SELECT 1 FROM json_each(body, '$.job.placement') WHERE value ->> '$.held.cores' > ?)`, cores)
		if dropped = len(runs); err != nil || dropped == 0 {
			return err
		}
		w := newWriter(tx)
		b := NewBatch()
		for _, r := range runs {
			// An earlier run of the same job may have paid for part of the time.
			from := max(r.Job.Started, progress.Since)
			if r.Rate.CoreSeconds > 0 {
				from = max(from, r.Charged-sched.Time(r.Used.CoreSeconds/r.Rate.CoreSeconds))
			}
			b.Charge(r.Owner, r.Rate, from, r.Charged)
			if r.Counted {
				b.Count(r)
			}
			// The run stays as a mark of how far the job has paid, in case it is a real one.
			r.Job.Placement, r.Rate, r.Used, r.Counted, r.Outcome = nil, sched.Usage{}, sched.Usage{}, false, Vanished
			b.Runs[r.Job.ID] = r
		}
		for at, totals := range b.usage {
			for _, figure := range totals.fields() {
				*figure = -*figure
			}
			b.usage[at] = totals
		}
		b.Audit = []Entry{repaired(now, runs, "no node is that large")}
		w.putHistory(b)
		w.clampUsage(b)
		return w.err
	})
	return dropped, annotate(s.path, err)
}

// clampUsage keeps a refund from leaving less than nothing.
func (w *writer) clampUsage(refunds *Batch) {
	for at := range refunds.usage {
		w.exec("UPDATE usage SET "+eachTotal("@ = max(@, 0)")+" WHERE span = ? AND start = ?", at.span, at.start)
	}
}

func repaired(now sched.Time, runs []*Run, why string) Entry {
	return Entry{Time: now, Actor: Self, Action: "repair",
		Detail: fmt.Sprintf("impossible usage was removed from %d runs, such as %q: %s", len(runs), runs[0].Job.ID, why)}
}
