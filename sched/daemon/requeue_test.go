package daemon

import (
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

func TestARequeueIsTimedInAnyZone(t *testing.T) {
	_, local := time.Now().Zone()
	for _, hours := range []float64{-8, 5.75} {
		for _, isUp := range []bool{true, false} {
			t.Run(fmt.Sprint(hours, " hours, up ", isUp), func(t *testing.T) {
				s := newSiteOf(t, "2.5.13", node("n1", 16))
				s.sim.SetLogZone(time.FixedZone("", local+int(hours*3600)))
				s.options.Monitor = true
				s.up()
				id := s.submit("nodes=1:ppn=16")
				must(t, s.sim.Run(id, "n1:ppn=16"))
				if s.cycle(); !isUp {
					s.stop()
				}
				s.pass(100 * time.Second)
				client := pbsproto.New(s.sim.Config())
				defer client.Close()
				must(t, client.RerunJob(t.Context(), id))
				if !isUp {
					s.pass(24 * time.Hour)
					s.up()
				}
				s.used(1600)
			})
		}
	}
}

func TestARequeueThatIsNotLoggedEndsTheRunWhenSeen(t *testing.T) {
	s := newSite(t, node("n1", 8))
	s.up()
	id := s.run("nodes=1:ppn=8")
	for range 2 {
		s.pass(6 * time.Second)
		must(t, s.sim.EndAndRequeue(id, 99))
		s.cycle()
		s.reaches(id, "R")
	}
	s.pass(6 * time.Second)
	must(t, s.sim.End(id, 0))
	s.used(144)
}

func TestARestartFromACheckpointIsANewRun(t *testing.T) {
	for _, how := range []string{"watched", "without the log", "while down"} {
		t.Run(how, func(t *testing.T) {
			s := newSite(t, node("n1", 1))
			s.settings = "cancel_overrun = true\n"
			if how == "without the log" {
				s.withoutLog()
			}
			s.up()
			id := s.submitJob(pbssim.Job{Resources: "nodes=1,walltime=600"})
			s.cycle()
			s.reaches(id, "R")
			if how == "while down" {
				s.stop()
			}
			s.pass(100 * time.Second)
			must(t, s.sim.Checkpoint(id))
			if how != "while down" {
				s.cycle()
			}
			s.pass(10 * time.Hour)
			must(t, s.sim.Release(id))
			restarted := s.time()
			if how == "while down" {
				must(t, s.sim.Run(id, "n1:ppn=1"))
			} else {
				s.cycle()
				s.reaches(id, "R")
			}
			s.pass(50 * time.Second)
			s.up()
			s.used(150)
			if j := s.View().Job(id); s.attr(id, "job_state") != "R" || j.End() != restarted+600 {
				t.Fatalf("the job is in state %s, as %+v", s.attr(id, "job_state"), j)
			}
			must(t, s.sim.End(id, 0))
			s.used(150)
		})
	}
}

func TestAJobThatIsDeletedAfterItCameBackPaysNothingForItsWait(t *testing.T) {
	for _, version := range pbssim.Versions() {
		for how, prologueExit := range map[string]int{"bounced": 2, "requeued": 0} {
			t.Run(version+"/"+how, func(t *testing.T) {
				s := newSiteOf(t, version, node("n1", 1))
				must(t, s.sim.Set(pbsproto.Set("keep_completed", "300")))
				id := s.submitJob(pbssim.Job{Resources: "nodes=1", PrologueExit: prologueExit})
				s.up()
				s.rest()
				started := s.time()
				must(t, s.Hold(t.Context(), "root", []string{id})...)
				if how == "requeued" {
					must(t, s.sim.EndAndRequeue(id, 99))
				} else {
					started = 0
				}
				s.pass(time.Hour)
				if s.up(); s.View().Job(id).LastStarted != started {
					t.Errorf("it last ran from %d, want %d", s.View().Job(id).LastStarted, started)
				}
				must(t, s.Cancel(t.Context(), "root", []string{id})...)
				s.reaches(id, "C")
				s.used(0)
				s.up()
				s.used(0)
			})
		}
	}
}

func TestRealJobsThatAreDeletedAfterTheyCameBack(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		t := s.t
		s.Qmgr("set server keep_completed = 300")
		s.up("")
		s.RunAs("alice", "sh", "-c", "echo true >/home/alice/plain")
		bounced, requeued := s.Qsub("alice", "true", "-l", "prologue=/home/alice/plain"), s.Qsub("bob", "sleep 600", "-r", "y")
		s.runs(requeued)
		started := s.d.View().Job(requeued).Started
		s.Eventually("a start has failed", func() bool { return s.d.View().Counters.FailedStarts > 0 })
		must(t, s.d.Pause(t.Context(), "root"))
		s.Run("qrerun", requeued)
		s.Eventually("both wait", func() bool {
			return s.d.View().Job(requeued).State == sched.Waiting && s.d.View().Job(bounced).State == sched.Waiting
		})
		s.restart()
		if v := s.d.View(); math.Abs(float64(v.Job(requeued).LastStarted-started)) > 1 || v.Job(bounced).LastStarted != 0 {
			t.Errorf("they last ran from %d and %d, want %d and 0", v.Job(requeued).LastStarted, v.Job(bounced).LastStarted, started)
		}
		before := chargedTo(t, s.d)
		time.Sleep(4 * time.Second)
		s.Run("qdel", bounced, requeued)
		s.ended(bounced)
		s.ended(requeued)
		for range 2 {
			if s.catchUp(); !maps.Equal(chargedTo(t, s.d), before) {
				t.Errorf("the charges went from %v to %v", before, chargedTo(t, s.d))
			}
			s.restart()
		}
	})
}

func TestAJobThatComesBackAndIsDeletedWhileDownPaysNothingForTheOutage(t *testing.T) {
	for _, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 1))
			must(t, s.sim.Set(pbsproto.Set("keep_completed", "36000")))
			s.up()
			id := s.run("nodes=1")
			s.stop()
			must(t, s.sim.EndAndRequeue(id, 99))
			must(t, s.sim.Delete(id))
			s.pass(time.Hour)
			s.up()
			s.cycle()
			s.used(0)
		})
	}
}

// Torque 6.1 logs an end for the last run of a deleted job as it drops the job, however long ago that run was requeued.
func TestAnEndLoggedLongAfterARequeueIsNotCharged(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	id := s.run("nodes=1")
	s.pass(10 * time.Second)
	must(t, s.sim.Hold(id), s.sim.Rerun(id))
	s.rest()
	s.pass(30 * time.Second)
	s.cycle()
	s.stop()
	s.pass(10 * time.Second)
	s.forge(madeUp("E", id, "alice", "n1/0", s.began, s.now()))
	s.up()
	s.used(10)
}
