package daemon

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/store"
)

// Whatever jobs do, and whenever the scheduler is down, it charges what the log shows.
func TestEachSecondIsChargedOnce(t *testing.T) {
	for seed, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 64))
			s.options.Monitor = true
			s.up()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			client := pbsproto.New(s.sim.Config())
			defer client.Close()
			cores := map[string]int{}
			var due float64
			isUp := true
			for range 150 {
				waiting, running := s.sim.JobIDs("Q"), s.sim.JobIDs("R")
				switch step := random.IntN(8); {
				case step == 0 && isUp:
					s.stop()
					isUp = false
				case step <= 1 && !isUp:
					s.up()
					isUp = true
				case step == 2 && len(running) > 0:
					must(t, s.sim.End(running[random.IntN(len(running))], 0))
				case step == 3 && len(running) > 0:
					must(t, client.RerunJob(t.Context(), running[random.IntN(len(running))]))
				case step <= 5 && len(waiting) > 0 && len(running) < 16:
					id := waiting[random.IntN(len(waiting))]
					must(t, s.sim.Run(id, fmt.Sprint("n1:ppn=", cores[id])))
					if isUp {
						s.cycle() // hours pass at a stroke here, and a run that lanai watches for and never sees is not charged
					}
				case step == 6:
					n := 1 + random.IntN(4)
					cores[s.submit(fmt.Sprint("nodes=1:ppn=", n))] = n
				case isUp:
					s.used(due)
				}
				passing := []int{0, 1, 2, 60, 5000}[random.IntN(5)]
				for _, id := range s.sim.JobIDs("R") {
					due += float64(passing * cores[id])
				}
				s.pass(time.Duration(passing) * time.Second)
			}
			s.up()
			s.used(due)
		})
	}
}

func TestChargingWithoutTheLog(t *testing.T) {
	s := newSite(t, node("n1", 3))
	s.withoutLog()
	s.up()
	listed, purged := s.run("nodes=1"), s.run("nodes=1:ppn=2")
	s.pass(100 * time.Second)
	s.used(300)
	s.stop()

	s.pass(50 * time.Second)
	client := pbsproto.New(s.sim.Config())
	defer client.Close()
	must(t, s.sim.End(listed, 0), client.PurgeJob(t.Context(), purged))
	unseen := s.submit("nodes=1")
	must(t, s.sim.Run(unseen, "n1:ppn=1"))
	s.pass(7 * time.Second)
	must(t, s.sim.End(unseen, 0))
	for range 2 {
		s.pass(10 * time.Second)
		s.up()
		s.used(150 + 2*100 + 7)
	}
	if runs, err := s.Finished(t.Context(), purged); err != nil || len(runs) != 1 || runs[0].Outcome != store.Vanished {
		t.Errorf("Finished: %+v, %v", runs, err)
	}
}

func TestNewWindowsLoseNothingAndNewRatesApplyFromThenOn(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	id := s.run("nodes=1")
	s.pass(5 * time.Hour)
	ctx := t.Context()
	must(t, s.Configure(ctx, "root", "queue.batch.charge", "0.5"))
	s.cycle()
	s.pass(2 * time.Hour)
	must(t, s.sim.End(id, 0))
	s.used(7 * 3600)
	must(t, s.Configure(ctx, "root", "fairshare.window", "15m"), s.Configure(ctx, "root", "fairshare.windows", "40"))
	s.used(7 * 3600)
	_, total, err := s.Usage(ctx, sched.User, sched.Window{End: sched.Never})
	if err != nil || total.Cost != 6*3600 || total.Jobs != 1 {
		t.Errorf("total %+v, %v", total, err)
	}
}

func TestARestoredBackupCatchesUpFromTheLog(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	state, backup := s.options.Config.StateDir, filepath.Join(s.dir, "backup")
	for i := range 3 {
		id := s.run("nodes=1")
		s.pass(time.Hour)
		if i == 0 {
			must(t, store.Backup(t.Context(), state, backup))
		}
		must(t, s.sim.End(id, 0))
	}
	s.stop()
	must(t, os.WriteFile(filepath.Join(state, store.FileName), []byte("not a database at all, though long enough"), 0o600))
	if _, err := s.open(); err == nil {
		t.Fatal("a damaged database was used")
	}
	_, err := store.Restore(t.Context(), state, backup)
	must(t, err)
	s.up()
	s.used(3 * 3600)
}

func TestOddLogs(t *testing.T) {
	type record struct {
		kind      string
		at, start int
	}
	for name, c := range map[string]struct {
		records []record
		due     float64
	}{
		"an end logged twice":          {[]record{{"S", 1, 1}, {"E", 11, 1}, {"E", 12, 1}}, 10},
		"an end with no start":         {[]record{{"E", 11, 1}}, 10},
		"an end, and a start at once":  {[]record{{"S", 1, 1}, {"E", 1, 1}, {"S", 1, 1}, {"E", 11, 1}}, 10},
		"a start that came to nothing": {[]record{{"S", 1, 1}, {"S", 50, 50}, {"E", 60, 50}}, 10},
		"a rerun of a completed job":   {[]record{{"S", 1, 1}, {"E", 11, 1}, {"R", 30, 0}, {"S", 50, 50}, {"E", 60, 50}}, 20},
		"all of it twice":              {slices.Repeat([]record{{"S", 1, 1}, {"R", 11, 0}, {"S", 50, 50}, {"E", 60, 50}}, 2), 20},
		"two readings of one start":    {[]record{{"S", 5, 5}, {"E", 15, 1}}, 10},
		"before lanai first ran":       {[]record{{"E", 10, -500}}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node("n1", 1))
			folder := t.TempDir()
			s.settings = fmt.Sprintf("accounting = %q", folder)
			s.up()
			s.stop()
			var text []byte
			for _, r := range c.records {
				at := s.began.Add(time.Duration(r.at) * time.Second)
				text = fmt.Appendf(text, "%s;%s;7.head;user=u group=g queue=batch ctime=1 start=%d exec_host=n1/0 end=%d\n",
					at.Format("01/02/2006 15:04:05"), r.kind, s.began.Unix()+int64(r.start), at.Unix())
			}
			must(t, os.WriteFile(filepath.Join(folder, s.began.Format("20060102")), text, 0o600))
			s.pass(time.Hour)
			s.up()
			s.used(c.due)
		})
	}
}
