package daemon

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lanai/pbsproto/pbssim"
	"lanai/sched/store"
)

// The state and the log in testdata/hung are from a real Torque 6.1, and a lanai of
// format 1 that ran out of memory on the end of Alice's job, at each start anew.
func TestStateThatAnEarlierLanaiHungOnOpens(t *testing.T) {
	s := newSite(t, node("n1", 8))
	setClock := func(to int64) {
		s.setBy.Store(int64(time.Unix(to, 0).Sub(s.began)))
		s.sim.Advance(0)
	}
	dump, err := os.ReadFile("testdata/hung/state.sql")
	must(t, err, os.Mkdir(filepath.Join(s.dir, "state"), 0o700))
	db, err := sql.Open("sqlite", filepath.Join(s.dir, "state", store.FileName))
	must(t, err)
	_, err = db.Exec(string(dump))
	must(t, err, db.Close())
	log, err := filepath.Abs("testdata/hung")
	must(t, err)
	s.settings = fmt.Sprintf("accounting = %q\n", log)

	// Carol's job is still running.
	const carolsStart = 1799083487
	setClock(carolsStart - 1)
	carols := s.submitJob(pbssim.Job{User: "carol", Group: "phys", Resources: "nodes=1:ppn=2,walltime=3600"})
	setClock(carolsStart)
	must(t, s.sim.Run(carols, "n1:ppn=2"))
	setClock(carolsStart + 1000)
	want := map[string]float64{"alice": 3, "bob": 12, "carol": 2000}
	for range 2 {
		s.up()
		s.used(want["alice"] + want["bob"] + want["carol"])
		if got := chargedTo(t, s.Daemon); !maps.Equal(got, want) {
			t.Errorf("charged %v, want %v", got, want)
		}
	}
	s.run("nodes=1")
}
