package store

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/rm"
)

const midnight = sched.Time(20_000 * sched.Day)

var (
	alice   = sched.Owner{User: "alice", Group: "physics", Queue: "batch"}
	bob     = sched.Owner{User: "bob", Group: "physics", Queue: "gpu"}
	oneCore = sched.Usage{Cost: 1, CoreSeconds: 1}
	always  = sched.Window{End: sched.Never}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func reserve(t *testing.T, s *Store, name string) {
	t.Helper()
	b := NewBatch()
	b.Reservations[name] = &sched.Reservation{Name: name}
	must(t, s.Commit(b))
}

func reserved(t *testing.T, s *Store) (names []string) {
	t.Helper()
	state, err := s.Load(t.Context())
	must(t, err)
	for _, r := range state.Reservations {
		names = append(names, r.Name)
	}
	return names
}

func totalCost(t *testing.T, s *Store, w sched.Window, now sched.Time) float64 {
	t.Helper()
	_, total, err := s.Usage(t.Context(), sched.User, w, now)
	must(t, err)
	return total.Cost
}

func TestStateSurvivesReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?name#%41")
	want := &State{
		Progress:     Progress{Since: 1, Seen: 2, LogPosition: rm.LogPosition{LogFile: "20240101", LogOffset: 3}, Paused: true},
		Reservations: []*sched.Reservation{{Name: "it's", Nodes: []string{"n1"}, Windows: []sched.Window{{Start: 5, End: sched.Never}}}},
		Controls:     map[string]Control{"1.head": {Holds: []Hold{{SystemHold, "root", 7}}, Override: sched.Override{Rank: 5}}},
		Promises:     []sched.Promise{{Job: "2.head", Start: 9, Placement: sched.Placement{{Node: "n1"}}}},
		OpenRuns:     []*Run{{Job: sched.Job{ID: "3.head"}, Owner: alice, Charged: 4, Rate: oneCore}},
	}
	s := open(t, dir)
	b := NewBatch()
	b.Progress, b.Promises, b.Controls = &want.Progress, &want.Promises, want.Controls
	b.Reservations["it's"], b.Runs["3.head"] = want.Reservations[0], want.OpenRuns[0]
	must(t, s.Commit(b))

	files, err := filepath.Glob(filepath.Join(filepath.Dir(dir), "*", "*"))
	must(t, err)
	for _, file := range append(files, dir) {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", file, info.Mode(), err)
		}
	}
	must(t, s.Close())
	got, err := open(t, dir).Load(t.Context())
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCommitsAreDurable(t *testing.T) {
	var journal string
	var synchronous int
	must(t, open(t, t.TempDir()).writer.QueryRow("SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&journal, &synchronous))
	if journal != "wal" || synchronous != 2 {
		t.Errorf("journal_mode = %s, synchronous = %d", journal, synchronous)
	}
}

func TestStandbyTakesOver(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	_, err := Open(dir)
	if _, ok := errors.AsType[*LockedError](err); !ok || !strings.Contains(err.Error(), "another lanai (pid ") {
		t.Fatalf("second Open: %v", err)
	}
	reserve(t, first, "kept")
	second, err := OpenWhenFree(t.Context(), dir, func(*LockedError) { first.Close() })
	must(t, err)
	defer second.Close()
	if got := reserved(t, second); len(got) != 1 {
		t.Errorf("the standby found %v", got)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := OpenWhenFree(ctx, dir, func(*LockedError) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a stopped standby: %v", err)
	}
}

func TestUnusableDatabasesAreRefusedAndLeftAlone(t *testing.T) {
	run := func(statement string) func(*Store, []byte) []byte {
		return func(s *Store, _ []byte) []byte {
			db, err := connect(s.path, "")
			must(t, err)
			_, err = db.Exec(statement)
			must(t, errors.Join(err, db.Close()))
			data, err := os.ReadFile(s.path)
			must(t, err)
			return data
		}
	}
	for name, c := range map[string]struct {
		spoil func(*Store, []byte) []byte
		want  string
	}{
		"newer":     {run("PRAGMA user_version = 99"), "newer lanai"},
		"foreign":   {run("PRAGMA application_id = 7"), "not a lanai database"},
		"text":      {func(*Store, []byte) []byte { return bytes.Repeat([]byte("text "), 999) }, "restore a backup"},
		"truncated": {func(_ *Store, data []byte) []byte { return data[:len(data)/2] }, "restore a backup"},
		"bad page":  {func(_ *Store, data []byte) []byte { clear(data[8192:12288]); return data }, "restore a backup"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir)
			must(t, s.Close())
			data, err := os.ReadFile(s.path)
			must(t, err)
			data = c.spoil(s, data)
			must(t, os.WriteFile(s.path, data, 0o600))
			if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), s.path) {
				t.Errorf("Open: %v", err)
			}
			if _, err := Restore(t.Context(), t.TempDir(), s.path); err == nil {
				t.Error("it was taken as a backup")
			}
			if after, _ := os.ReadFile(s.path); !bytes.Equal(after, data) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestMigrationKeepsDataOrChangesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	reserve(t, s, "kept")
	must(t, s.Close())

	known := migrations
	t.Cleanup(func() { migrations = known })
	migrations = append(known[:len(known):len(known)], "DELETE FROM reservations; nonsense")
	if _, err := Open(dir); err == nil {
		t.Fatal("a failed migration went unnoticed")
	}
	migrations[len(known)] = "CREATE TABLE later (x)"
	s = open(t, dir)
	_, err := s.writer.Exec("SELECT * FROM later")
	must(t, err)
	if got := reserved(t, s); len(got) != 1 {
		t.Errorf("after migrating: %v", got)
	}
}

func TestFullDiskWritesAllOrNothing(t *testing.T) {
	s := open(t, t.TempDir())
	_, err := s.writer.Exec("PRAGMA max_page_count = 1")
	must(t, err)
	b := NewBatch()
	b.Charge(alice, oneCore, midnight, (30 * sched.Day).After(midnight))
	if err := s.Commit(b); !errors.Is(err, ErrFull) {
		t.Fatalf("Commit: %v", err)
	}
	_, err = s.writer.Exec("PRAGMA max_page_count = 100000")
	must(t, err)
	must(t, s.Commit(b))
	if got := totalCost(t, s, always, 0); got != float64(30*sched.Day) {
		t.Errorf("charged %v", got)
	}
}

func TestBackupAndRestore(t *testing.T) {
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	s := open(t, dir)
	reserve(t, s, "before")
	must(t, Backup(t.Context(), dir, backup))
	reserve(t, s, "after")
	if err := Backup(t.Context(), dir, backup); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second backup to the same file: %v", err)
	}
	if _, err := Restore(t.Context(), dir, backup); err == nil {
		t.Fatal("restored under a running scheduler")
	}

	// A crash leaves a journal, which must not be replayed into the restored file.
	journal, err := os.ReadFile(s.path + "-wal")
	must(t, errors.Join(err, s.Close()))
	must(t, os.WriteFile(s.path+"-wal", journal, 0o600))
	replaced, err := Restore(t.Context(), dir, backup)
	must(t, err)
	if got := reserved(t, open(t, dir)); !cmp.Equal(got, []string{"before"}) {
		t.Errorf("restored %v", got)
	}

	other := t.TempDir()
	_, err = Restore(t.Context(), other, replaced)
	must(t, err)
	if got := reserved(t, open(t, other)); len(got) != 2 {
		t.Errorf("the replaced database holds %v", got)
	}
}

func TestAnyWindowIsRebuiltAsItWasCharged(t *testing.T) {
	s := open(t, t.TempDir())
	now := (5*sched.Day + 77).After(midnight)
	type charge struct {
		owner    sched.Owner
		from, to sched.Time
	}
	charges := []charge{{alice, midnight - 5000, now - 40}, {bob, midnight + 1, midnight + 2}, {bob, now - 100_000, now}}
	for _, c := range charges {
		b := NewBatch()
		b.Charge(c.owner, oneCore, c.from, c.to)
		must(t, s.Commit(b))
	}
	rapid.Check(t, func(rt *rapid.T) {
		p := sched.FairsharePolicy{
			Window:  15 * sched.Minute * sched.Duration(rapid.IntRange(1, 300).Draw(rt, "quarters")),
			Windows: rapid.IntRange(1, 8).Draw(rt, "windows"), Decay: 0.5,
		}
		want := fairshare.NewLedger(p)
		for _, c := range charges {
			want.Charge(c.owner, oneCore, c.from, c.to)
		}
		got, err := s.Ledger(t.Context(), p, now)
		must(t, err)
		if diff := cmp.Diff(want.Totals(now), got.Totals(now)); diff != "" {
			rt.Fatal(diff)
		}
	})
}

func TestUsageCountsOpenRunsAndFinishedJobs(t *testing.T) {
	s := open(t, t.TempDir())
	done := &Run{Owner: alice, Outcome: Completed, Ended: midnight + 200, Job: sched.Job{
		Submitted: midnight, Started: midnight + 100, Request: sched.Request{Walltime: 400},
		Placement: sched.Placement{{Held: sched.Resources{Cores: 2, GPUs: 1}}},
	}}
	b := NewBatch()
	b.Charge(alice, oneCore, done.Job.Started, done.Ended)
	b.Count(done)
	b.Runs["2"] = &Run{Owner: bob, Charged: midnight - 50, Rate: oneCore}
	must(t, s.Commit(b))

	lines, total, err := s.Usage(t.Context(), sched.User, sched.Window{Start: midnight, End: sched.Never}, midnight+300)
	must(t, err)
	want := []CredentialTotals{
		{sched.Credential{Kind: sched.User, Name: "alice"}, Totals{Usage: oneCore.Times(100), Jobs: 1, Waited: 100, Ran: 100, Expansion: 2,
			JobCoreSeconds: 200, JobGPUSeconds: 100, AskedCoreSeconds: 800, AskedGPUSeconds: 400}},
		{sched.Credential{Kind: sched.User, Name: "bob"}, Totals{Usage: oneCore.Times(300)}},
	}
	if diff := cmp.Diff(want, lines); diff != "" || total.Cost != 400 {
		t.Errorf("total %v\n%s", total.Cost, diff)
	}
}

func TestImportCountsNothingTwice(t *testing.T) {
	s := open(t, t.TempDir())
	now := midnight + 4000
	figures := []Figure{{Window: sched.Window{Start: midnight, End: now}, Usage: oneCore.Times(4000)}}
	for range 2 {
		must(t, s.Import("root", now, figures, []*sched.Reservation{{Name: "class.0"}}))
	}
	if got := totalCost(t, s, always, now); got != 4000 || len(reserved(t, s)) != 1 {
		t.Errorf("imported twice: cost %v, reservations %v", got, reserved(t, s))
	}

	// In monitor mode, lanai saw the last quarter of that for itself.
	b := NewBatch()
	b.Progress = &Progress{Since: now - 1000}
	b.Charge(alice, oneCore, now-1000, now)
	must(t, s.Commit(b))
	ledger, err := s.Ledger(t.Context(), sched.FairsharePolicy{Window: sched.Hour, Windows: 2}, now)
	must(t, err)
	if got := ledger.Totals(now); math.Abs(got[0].Cost-400)+math.Abs(got[1].Cost-3600) > 1e-6 {
		t.Errorf("windows %v", got)
	}
}

func TestFinishedTakesEveryFormOfID(t *testing.T) {
	s := open(t, t.TempDir())
	b := NewBatch()
	for i, id := range []string{"1.head", "12.head", "12[1].head", "120.head", "7[1].head", "7[10].head", "9"} {
		b.Runs[id] = &Run{Job: sched.Job{ID: id}, Outcome: Completed, Ended: sched.Time(i)}
	}
	delete(b.Runs, "12[1].head")
	b.Runs["8.head"] = &Run{}
	must(t, s.Commit(b))
	for id, want := range map[string]string{
		"12": "12.head", "12.head": "12.head", "9": "9", "7[1]": "7[1].head", "7": "7[1].head 7[10].head",
		"7[].head": "7[1].head 7[10].head", "8": "", "12.other": "", "": "", "%": "", "' OR 1": "",
	} {
		runs, err := s.Finished(t.Context(), id)
		must(t, err)
		var ids []string
		for _, r := range runs {
			ids = append(ids, r.Job.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("Finished(%q) = %q, want %q", id, got, want)
		}
	}
}

func TestRetention(t *testing.T) {
	s := open(t, t.TempDir())
	b := NewBatch()
	b.Charge(alice, oneCore, midnight, midnight+10)
	b.Runs["1"], b.Runs["2"] = &Run{Outcome: Completed, Ended: midnight}, &Run{}
	b.Audit = []Entry{{Time: midnight, Actor: "root", Action: "pause"}}
	b.AddIdle(midnight, IdleGPUs{Job: "1", IdleSeconds: 5, HeldSeconds: 10})
	must(t, s.Commit(b))
	for _, step := range []struct {
		after sched.Duration
		rows  int
	}{{IdleGPURetention, 6}, {IdleGPURetention + 1, 5}, {RunRetention + 1, 4}, {UsageRetention + sched.Day, 1}} {
		must(t, s.Prune(step.after.After(midnight)))
		var rows int
		must(t, s.reader.QueryRow(`SELECT (SELECT count(*) FROM usage) + (SELECT count(*) FROM runs) +
			(SELECT count(*) FROM audit) + (SELECT count(*) FROM idle_gpus)`).Scan(&rows))
		if rows != step.rows {
			t.Errorf("after %v: %d rows, want %d", step.after, rows, step.rows)
		}
	}
}

func TestLongQueriesDoNotHoldUpTheWriter(t *testing.T) {
	s, err := Open(t.TempDir())
	must(t, err)
	defer s.Close()
	for range s.reader.Stats().MaxOpenConnections {
		query, err := s.reader.Conn(t.Context())
		must(t, err)
		defer query.Close()
	}
	b := NewBatch()
	b.Runs["1.head"] = &Run{ExitStatus: 3}
	must(t, s.Commit(b))
	if r, err := s.Run(t.Context(), "1.head"); err != nil || r.ExitStatus != 3 {
		t.Errorf("Run: %+v, %v", r, err)
	}
}

func TestOwnersGoWithTheLastOfTheirUsage(t *testing.T) {
	s, err := Open(t.TempDir())
	must(t, err)
	defer s.Close()
	b, now := NewBatch(), sched.Time(2*UsageRetention)
	b.Charge(sched.Owner{User: "gone"}, sched.Usage{Cost: 1}, 0, 10)
	b.Charge(sched.Owner{User: "here"}, sched.Usage{Cost: 1}, now-10, now)
	must(t, s.Commit(b))
	must(t, s.Prune(now))
	owners, err := jsonRows[sched.Owner](t.Context(), s.reader, "SELECT body FROM owners")
	if err != nil || len(owners) != 1 || owners[0].User != "here" {
		t.Errorf("owners: %+v, %v", owners, err)
	}
}
