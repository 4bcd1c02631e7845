package daemon

import (
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

var versionsThatKeepSlots = []string{"2.5.13", "4.2.10"}

func element(array, index string) string { return strings.Replace(array, "[]", "["+index+"]", 1) }

func (s *site) rerun(id string) {
	client := pbsproto.New(s.sim.Config())
	defer client.Close()
	must(s.t, client.RerunJob(s.t.Context(), id))
}

// A start beyond the limit is a hazard of the stand-in's, which fails the test.
func TestAnArrayThatHasLostItsSlotsIsNotStarted(t *testing.T) {
	for _, version := range versionsThatKeepSlots {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 4))
			array := s.submitJob(pbssim.Job{Array: "1-6%2", Resources: "nodes=1", PrologueExit: 2})
			for range 2 {
				s.up()
				for range 4 {
					s.rest()
					s.pass(time.Hour)
				}
				if w := s.waits(element(array, "1"), sched.Unsupported); !strings.Contains(w.Reason.Text, "slot limit of 2") {
					t.Errorf("it waits because %s", w.Reason.Text)
				}
			}
			s.run("nodes=1:ppn=4")
		})
	}
}

func TestAnArrayGoesOnWithTheSlotsThatAreLeft(t *testing.T) {
	for _, version := range versionsThatKeepSlots {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 4))
			array := s.submitJob(pbssim.Job{Array: "1-6%2", Resources: "nodes=1"})
			s.up()
			s.rest()
			s.rerun(element(array, "1"))
			for left := 6; left > 0; left-- {
				s.rest()
				running := s.sim.JobIDs("R")
				if len(running) != 1 {
					t.Fatalf("%v run, with %d elements left", running, left)
				}
				must(t, s.sim.End(running[0], 0))
			}
		})
	}
}

// No element is held back, so nothing shows the limit. Only 4.2 can be asked without harm.
func TestAHiddenSlotLimitIsAssumedOrCostsOneRefusal(t *testing.T) {
	for version, refusals := range map[string]int{"2.5.13": 0, "4.2.10": 1} {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 4), node("n2", 4))
			s.staged.Store(int64(refusals))
			array := s.submitJob(pbssim.Job{Array: "1-2%2", Resources: "nodes=1:ppn=3", PrologueExit: 2})
			s.up()
			for range 6 {
				s.rest()
				s.pass(time.Hour)
			}
			s.waits(element(array, "2"), sched.Unsupported)
			if sent := s.sim.Requests()[pbssim.RunJob]; sent != 2+refusals {
				t.Errorf("%d starts were sent, want two that took the slots and %d more", sent, refusals)
			}
		})
	}
}

func TestARestartOfLanaiLeaksNoCoresAtASlotLimit(t *testing.T) {
	s := newSiteOf(t, "2.5.13", node("n1", 4))
	array := s.submitJob(pbssim.Job{Array: "1-3%2", Resources: "nodes=1"})
	s.up()
	s.rest()
	must(t, s.sim.End(element(array, "1"), 0), s.sim.End(element(array, "2"), 0))
	s.rest()
	s.up()
	for range 2 {
		s.wantStates("R", element(array, "3"))
		s.rerun(element(array, "3"))
		s.rest()
	}
	s.waits(element(array, "3"), sched.Unsupported)
}

func TestASlotThatADeadMOMTookIsAskedForOnlyNowAndThen(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 1, MOMDead: true}, node("n2", 1))
	s.settings = firstFit
	s.staged.Store(1)
	array := s.submitJob(pbssim.Job{Array: "1-3%1", Resources: "nodes=1"})
	s.up()
	s.rest()
	if w := s.waits(element(array, "1"), sched.Unsupported); !strings.Contains(w.Reason.Text, "qrls") {
		t.Errorf("it waits because %s", w.Reason.Text)
	}
	must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.MOMDead, n.State = false, "" }), s.sim.Restart())
	s.pass(time.Hour)
	eventually(t, "the server is read again", func() bool { return s.Refresh(t.Context()) == nil })
	s.rest()
	s.wantStates("R", element(array, "1"))
}

func TestAnElementIsRequeuedForAPreemptorOnlyIfItGetsItsSlotBack(t *testing.T) {
	for _, c := range []struct {
		version, array string
		requeues       int
	}{{"2.5.13", "1-3%1", 0}, {"4.2.10", "1-3%1", 0}, {"2.5.13", "1-3", 1}, {"6.1.3", "1-3%1", 1}} {
		t.Run(c.version+"/"+c.array, func(t *testing.T) {
			s := newSiteOf(t, c.version, node("n1", 1))
			s.settings = preempting("requeue")
			s.submitJob(pbssim.Job{User: "bob", Array: c.array, Resources: "nodes=1,walltime=36000"})
			s.up()
			s.rest()
			s.submit("nodes=1,walltime=60")
			s.rest()
			if got := s.sim.Requests()[pbssim.RerunJob]; got != c.requeues {
				t.Errorf("%d elements were requeued, want %d", got, c.requeues)
			}
		})
	}
}

func TestRealArrayThatLosesItsSlots(t *testing.T) {
	eachLabSite(t, []string{"n001 np=4"}, func(s *labSite) {
		if s.Version.Major >= 5 {
			s.t.Skip("this version gives the slots back")
		}
		s.RunAs("alice", "sh", "-c", "echo true >/home/alice/plain")
		bad := s.Qsub("alice", "true", "-t", "1-6%2", "-l", "nodes=1,prologue=/home/alice/plain")
		s.up("")
		blocked := func() bool {
			j := s.d.View().Job(element(bad, "1"))
			return j != nil && strings.Contains(j.Blocked.Text, "slot limit of 2")
		}
		s.Eventually("the array is blocked", blocked)
		s.restart()
		s.Eventually("the array is blocked after a restart", blocked)

		lone := s.Qsub("alice", "true", "-t", "1-1%1", "-l", "nodes=1:ppn=4,prologue=/home/alice/plain")
		unlimited := s.Qsub("carol", "sleep 600", "-r", "y", "-t", "1", "-l", "nodes=1")
		s.runs(element(unlimited, "1"))
		s.Run("qrerun", element(unlimited, "1"))
		s.Eventually("an array without a limit runs again", func() bool {
			j := s.d.View().Cluster.Job(element(unlimited, "1"))
			return j.StartCount > 1 && j.Begun
		})
		s.Run("qdel", unlimited)
		s.Eventually("an array whose limit does not show is blocked", func() bool {
			return strings.Contains(s.d.View().Job(element(lone, "1")).Blocked.Text, "slot limit of 1")
		})

		good := s.Qsub("bob", "test -e ran$PBS_ARRAYID -o $PBS_ARRAYID != 1 || { touch ran1; sleep 600; }", "-r", "y", "-t", "1-4%2", "-l", "nodes=1")
		s.runs(element(good, "1"))
		s.Eventually("its script has begun", func() bool { return s.Command("bob", "test", "-e", "/home/bob/ran1").Run() == nil })
		s.Run("qrerun", element(good, "1"))
		s.Eventually("the other array has run", func() bool { return len(s.d.View().Jobs(good)) == 0 })
		s.runs(s.Qsub("carol", "sleep 600", "-l", "nodes=1:ppn=4")) // so no core has leaked
	})
}

// forgetEnded has the server drop each job as it ends.
func (s *site) forgetEnded() { must(s.t, s.sim.Set(pbsproto.Set("keep_completed", "0"))) }

func TestALostSlotIsRememberedOnceItsElementHasLeft(t *testing.T) {
	for _, version := range versionsThatKeepSlots {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 4))
			s.forgetEnded()
			array := s.submitJob(pbssim.Job{Array: "1-4%2", Resources: "nodes=1"})
			s.up()
			s.rest()
			s.rerun(element(array, "1"))
			s.rest()
			s.stop()
			must(t, s.sim.Delete(element(array, "1")))
			for _, index := range []string{"2", "3", "4"} {
				s.up()
				s.rest()
				if running := s.sim.JobIDs("R"); !slices.Equal(running, []string{element(array, index)}) {
					t.Fatalf("%v run, want only element %s", running, index)
				}
				must(t, s.sim.End(element(array, index), 0))
			}
			s.rest()
			if stored, err := s.store.Load(t.Context()); err != nil || len(stored.Memos) > 0 {
				t.Errorf("with the array gone, %v is still stored, %v", stored.Memos, err)
			}
		})
	}
}

func TestASlotLimitIsRememberedOnceNothingShowsIt(t *testing.T) {
	for _, elements := range []string{"1-3%2", "1-3"} {
		t.Run(elements, func(t *testing.T) {
			s := newSiteOf(t, "2.5.13", node("n1", 4))
			s.forgetEnded()
			array := s.submitJob(pbssim.Job{Array: elements, Resources: "nodes=1"})
			must(t, s.sim.Set(pbsproto.Set("max_slot_limit", "100"))) // so qsub's arguments prove nothing
			s.up()
			s.rest()
			must(t, s.sim.End(element(array, "1"), 0), s.sim.End(element(array, "2"), 0))
			s.rest()
			s.stop()
			s.rerun(element(array, "3"))
			s.up()
			s.rest()
			s.wantStates("R", element(array, "3"))
		})
	}
}
