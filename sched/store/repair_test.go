package store

import (
	"math"
	"testing"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// storeAsFormat1 charges runs as the lanai of format 1 did, and opens the folder again.
func storeAsFormat1(t *testing.T, progress Progress, runs ...*Run) *Store {
	dir := t.TempDir()
	s, err := Open(dir)
	must(t, err)
	b := NewBatch()
	b.Progress = &progress
	for _, r := range runs {
		r.Outcome, r.Charged, r.Counted = Completed, r.Ended, true
		r.Used = r.Rate.Times(float64(r.Ended - r.Job.Started))
		b.Charge(r.Owner, r.Rate, r.Job.Started, r.Ended)
		b.Count(r)
		b.Runs[r.Job.ID] = r
	}
	must(t, s.Commit(b))
	_, err = s.writer.Exec("DROP TABLE IF EXISTS launches; DROP TABLE IF EXISTS memos; PRAGMA user_version = 1")
	must(t, err)
	must(t, s.Close())
	return open(t, dir)
}

func endedRun(id string, o sched.Owner, cores int64, start, end sched.Time) *Run {
	placement := sched.Placement{{Node: "n1", Held: sched.Resources{Cores: cores}}}
	return &Run{
		Job:   sched.Job{ID: id, Submitted: start, Started: start, Placement: placement, Request: sched.Request{Walltime: sched.Hour}},
		Owner: o, Rate: oneCore.Times(float64(cores)), Ended: end,
	}
}

func TestUsageFromTheFutureIsRemoved(t *testing.T) {
	const year, seen = sched.Time(365 * sched.Day), midnight + 30_000
	s := storeAsFormat1(t, Progress{Since: midnight, Seen: seen},
		endedRun("1.head", alice, 2, midnight, midnight+1000),
		endedRun("2.head", alice, 8, midnight+year, midnight+year+5000),
		endedRun("3.head", alice, 1, 4_000_000_000, 4_000_000_000),
		endedRun("4.head", bob, 1, midnight+900, midnight+sched.Time(30*sched.Day)), // it had an hour's walltime
	)
	const want = 2*1000 + 3600
	for _, w := range []sched.Window{always, {Start: midnight, End: midnight + 86400 - 900}} {
		if got := totalCost(t, s, w, seen); got != want {
			t.Errorf("%v: the cost is %v, want %v", w, got, want)
		}
	}
	ledger, err := s.Ledger(t.Context(), sched.FairsharePolicy{Window: sched.Day, Windows: 2}, seen)
	must(t, err)
	if got := ledger.Totals(seen)[0].Cost; got != want {
		t.Errorf("the ledger has %v, want %v", got, want)
	}
	for _, id := range []string{"2.head", "3.head", "4.head"} {
		if r, err := s.Run(t.Context(), id); err != nil || r.Charged > seen {
			t.Errorf("%s is still paid up to the future: %+v, %v", id, r, err)
		}
	}
}

func TestRunsLargerThanAnyNodeAreRefunded(t *testing.T) {
	s := storeAsFormat1(t, Progress{Since: midnight, Seen: midnight + 9000},
		endedRun("1.head", bob, 2, midnight, midnight+1000), endedRun("2.head", bob, 1_000_000, midnight+10, midnight+8000))
	for _, want := range []int{1, 0} {
		if dropped, err := s.DropOversized(64, midnight+9000); dropped != want || err != nil {
			t.Errorf("%d runs were dropped, want %d: %v", dropped, want, err)
		}
	}
	if _, total, err := s.Usage(t.Context(), sched.User, always, midnight+9000); err != nil || total.Cost != 2000 || total.Jobs != 1 {
		t.Errorf("left are %+v, %v", total, err)
	}
}

func TestAChargeIsBoundedWhateverItsTimes(t *testing.T) {
	times := []sched.Time{math.MinInt64, -1, 0, midnight, farFuture, math.MaxInt64 - 1, math.MaxInt64}
	for _, from := range times {
		for _, to := range times {
			b := NewBatch()
			if b.Charge(alice, oneCore, from, to); len(b.usage) > 100*int(UsageRetention/sched.Day) {
				t.Errorf("from %d to %d makes %d rows", from, to, len(b.usage))
			}
			ledger := fairshare.NewLedger(sched.FairsharePolicy{Window: sched.Minute, Windows: 3})
			ledger.Charge(alice, oneCore, from, to)
			for _, window := range ledger.Totals(max(to, 0)) {
				if window.Cost < 0 || window.Cost > 60 {
					t.Errorf("from %d to %d puts %v in a minute", from, to, window.Cost)
				}
			}
		}
	}
}
