package store

import (
	"context"
	"database/sql"
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// Usage is kept by owner, twice: by the quarter of an hour, so that it can be
// regrouped into any fairshare window or local day, and by the day, so that a
// year is summed quickly.
const (
	fineSpan   = sched.Time(15 * sched.Minute)
	coarseSpan = sched.Time(sched.Day)
)

var spans = []sched.Time{fineSpan, coarseSpan}

// usageBucket names one row of usage: an owner's quarter of an hour, or day.
type usageBucket struct {
	span, start sched.Time
	owner       sched.Owner
}

func floor(t, span sched.Time) sched.Time { return t - t%span }

func ceil(t, span sched.Time) sched.Time { return floor(t+span-1, span) }

func (b *Batch) add(span, at sched.Time, o sched.Owner, t Totals) {
	key := usageBucket{span, floor(at, span), o}
	b.usage[key] = b.usage[key].Plus(t)
}

// Charge adds rate for each second from from up to to. Times that no clock shows add nothing.
func (b *Batch) Charge(o sched.Owner, rate sched.Usage, from, to sched.Time) {
	if to < 0 || to > farFuture {
		return
	}
	from = max(from, to-sched.Time(UsageRetention), 0)
	for _, span := range spans {
		for at := from; at < to; {
			end := min(to, floor(at, span)+span)
			b.add(span, at, o, Totals{Usage: rate.Times(float64(end - at))})
			at = end
		}
	}
}

// Count adds a run that has ended to the finished jobs.
func (b *Batch) Count(r *Run) {
	ran := float64(max(r.Ended-r.Job.Started-sched.Time(r.Job.Paused), 0))
	waited := float64(max(r.Job.Started-r.Job.Submitted, 0))
	asked := ran
	if r.Job.Request.Walltime > 0 {
		asked = float64(r.Job.Request.Walltime)
	}
	held := r.Job.Placement.Total()
	cores, gpus := float64(held.Cores), float64(held.GPUs)
	for _, span := range spans {
		b.add(span, r.Ended, r.Owner, Totals{
			Jobs: 1, Waited: waited, Ran: ran, Expansion: 1 + waited/max(ran, 1),
			JobCoreSeconds: cores * ran, JobGPUSeconds: gpus * ran,
			AskedCoreSeconds: cores * asked, AskedGPUSeconds: gpus * asked,
		})
	}
}

type ownerTotals struct {
	owner sched.Owner
	Totals
}

var sumUsage = `SELECT body, sums.* FROM (SELECT owner, ` + eachTotal("sum(@)") + ` FROM (
	SELECT * FROM usage WHERE span = ?1 AND start >= ?3 AND start < ?4 UNION ALL
	SELECT * FROM usage WHERE span = ?2 AND start >= ?4 AND start < ?5 UNION ALL
	SELECT * FROM usage WHERE span = ?1 AND start >= ?5 AND start < ?6
) GROUP BY owner) AS sums JOIN owners ON id = owner`

// settled sums, by owner, the quarters of an hour that begin within w. It reads whole days
// from their own rows.
func settled(ctx context.Context, q querier, w sched.Window) ([]ownerTotals, error) {
	firstDay := min(ceil(w.Start, coarseSpan), w.End)
	lastDay := max(floor(w.End, coarseSpan), firstDay)
	return collect(ctx, q, func(row *ownerTotals) []any {
		fields := []any{asJSON[sched.Owner]{&row.owner}, new(int64)}
		for _, figure := range row.fields() {
			fields = append(fields, figure)
		}
		return fields
	}, sumUsage, fineSpan, coarseSpan, w.Start, firstDay, lastDay, w.End)
}

// Ledger regroups settled and imported usage into the policy's windows. What
// open runs owe is left to the caller.
func (s *Store) Ledger(ctx context.Context, p sched.FairsharePolicy, now sched.Time) (*fairshare.Ledger, error) {
	ledger := fairshare.NewLedger(p)
	length := sched.Time(max(p.Window, sched.Second))
	err := transact(ctx, s.reader, func(tx *sql.Tx) error {
		oldest := max(floor(now, length)-sched.Time(max(p.Windows, 1)-1)*length, 0)
		figures, err := imported(ctx, tx, sched.Window{Start: oldest, End: now + 1})
		if err != nil {
			return err
		}
		for start := oldest; start <= now; start += length {
			w := sched.Window{Start: start, End: start + length}
			asked := w
			if start == oldest && length < fineSpan {
				asked.Start = floor(start, fineSpan)
			}
			if w.End > now {
				asked.End = farFuture // charged before the clock was set back
			}
			rows, err := settled(ctx, tx, asked)
			if err != nil {
				return err
			}
			for _, row := range rows {
				ledger.Charge(row.owner, row.Usage, start, start+1)
			}
			for _, f := range figures {
				if f.Window.Overlaps(w) {
					ledger.Add(start, f.Credential, f.within(w))
				}
			}
		}
		return nil
	})
	return ledger, annotate(s.path, err)
}

// farFuture bounds times that callers give, so that rounding them cannot overflow.
const farFuture = sched.Time(1) << 40

// Usage reports on each credential of one kind within w, which is taken to the
// quarter of an hour. Open runs count up to now. The lines are in order of
// name, and total is the whole cluster's.
func (s *Store) Usage(ctx context.Context, kind sched.Kind, w sched.Window, now sched.Time) (lines []CredentialTotals, total Totals, err error) {
	w = sched.Window{Start: floor(min(max(w.Start, 0), farFuture), fineSpan), End: ceil(min(max(w.End, 0), farFuture), fineSpan)}
	sums := map[sched.Credential]Totals{}
	add := func(o sched.Owner, t Totals) {
		for _, c := range append(o.Credentials(), sched.Credential{}) {
			if c.Kind == kind || c.Kind == "" {
				sums[c] = sums[c].Plus(t)
			}
		}
	}
	err = transact(ctx, s.reader, func(tx *sql.Tx) error {
		rows, err := settled(ctx, tx, w)
		if err != nil {
			return err
		}
		for _, row := range rows {
			add(row.owner, row.Totals)
		}
		open, err := openRuns(ctx, tx)
		if err != nil {
			return err
		}
		for _, r := range open {
			if seconds := min(now, w.End) - max(r.Charged, w.Start); seconds > 0 && !r.Unconfirmed {
				add(r.Owner, Totals{Usage: r.Rate.Times(float64(seconds))})
			}
		}
		figures, err := imported(ctx, tx, w)
		for _, f := range figures {
			if f.Credential.Kind == kind || f.Credential.Kind == "" {
				sums[f.Credential] = sums[f.Credential].Plus(Totals{Usage: f.within(w)})
			}
		}
		return err
	})
	total = sums[sched.Credential{}]
	delete(sums, sched.Credential{})
	for c, t := range sums {
		lines = append(lines, CredentialTotals{c, t})
	}
	slices.SortFunc(lines, func(a, b CredentialTotals) int { return a.Credential.Compare(b.Credential) })
	return lines, total, annotate(s.path, err)
}
