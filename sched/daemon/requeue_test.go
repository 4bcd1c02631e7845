package daemon

import (
	"fmt"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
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
