package daemon

import (
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

// twoPromised returns a full node's job, and two more that are promised the node in turn.
// The first of those may start at 1 h. The second is then promised 2 h, where the first was to run until 2.5 h.
func twoPromised(t *testing.T) (s *site, running, first, second string) {
	s = newSite(t, node("n1", 4))
	s.settings = "[backfill]\ndepth = 2\nslack = \"0s\"\n"
	s.up()
	running = s.run("nodes=1:ppn=4,walltime=5400")
	first, second = s.submit("nodes=1:ppn=4,walltime=3600"), s.submit("nodes=1:ppn=4,walltime=3600")
	s.rest()
	s.pass(time.Hour)
	return s, running, first, second
}

func (s *site) wantNoDelayOf(id string) {
	s.t.Helper()
	for line := range strings.Lines(s.logged.String()) {
		if strings.Contains(line, "promise") && strings.Contains(line, " job="+id) {
			s.t.Errorf("the log says %s", line)
		}
	}
}

func TestAJobThatIsRequeuedInItsPrologueHasHadItsPromise(t *testing.T) {
	s, running, first, second := twoPromised(t)
	must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.PrologueTime = time.Minute }), s.sim.End(running, 0))
	s.rest()
	s.wantStates("R", first)
	if due := sched.Hour.After(s.time()); s.promised(second) != due {
		t.Fatalf("the second job is promised %d, want %d", s.promised(second), due)
	}
	s.pass(10 * time.Second)
	s.rerun(first)
	s.rest()
	s.wantStates("R", second)
	s.neverSaid("promise")
}

func TestAPromiseThatComesBackYieldsToOneThatHasAdvanced(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(map[bool]string{false: "at once", true: "after a restart"}[restart], func(t *testing.T) {
			s, running, first, second := twoPromised(t)
			drop := sync.OnceFunc(func() {
				_ = s.Refresh(t.Context()) // a plan is made while the start is under way
				s.sim.Busy(1)
				s.sim.DropConnections()
			})
			s.sim.Before(func(kind pbssim.Request, id string) {
				if kind == pbssim.RunJob && id == first {
					drop()
				}
			})
			must(t, s.sim.End(running, 0))
			_ = s.Refresh(t.Context())
			s.says("start not confirmed")
			if restart {
				s.stop()
			}
			s.pass(time.Minute)
			if restart {
				s.launch()
			}
			eventually(t, "a job runs", func() bool {
				_ = s.Refresh(t.Context())
				return len(s.sim.JobIDs("R")) > 0
			})
			s.rest()
			s.wantNoDelayOf(second)
			s.wantStates("R", second)
			s.says("its place had been promised to another job")
		})
	}
}
