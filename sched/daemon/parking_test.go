package daemon

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

// ageIn returns the wait that a job's priority is counted from.
func ageIn(v *View, id string) time.Duration {
	for _, component := range v.Plan.Priority(v.Job(id)).Components {
		for _, factor := range component.Factors {
			if factor.Name == "wait" {
				return time.Duration(math.Round(factor.Value*60)) * time.Second
			}
		}
	}
	return -1
}

func (s *site) hasAge(id string, want time.Duration) {
	s.t.Helper()
	s.cycle()
	if got := ageIn(s.View(), id); got != want {
		s.t.Fatalf("%s has waited %v, want %v", id, got, want)
	}
}

// fullSite has one node that is busy, and one that is down.
func fullSite(t *testing.T, settings string) (s *site, blocker string) {
	s = newSite(t, node("n1", 2), node("dead", 2))
	must(t, s.sim.UpdateNode("dead", func(n *pbssim.Node) { n.State = "down" }),
		s.sim.AddQueue("stopped", pbsproto.Set("started", "False")))
	s.settings = settings
	s.up()
	return s, s.run("nodes=1:ppn=2,walltime=1000:00:00")
}

func TestAJobDoesNotAgeWhileItCannotCompete(t *testing.T) {
	type step func(s *site, id string) error
	ask := func(resource, value string) step {
		return func(s *site, id string) error { return s.sim.Alter(id, pbsproto.SetResource(resource, value)) }
	}
	extend := func(value string) step {
		return func(s *site, id string) error { return s.sim.Alter(id, pbsproto.Set("x", value)) }
	}
	move := func(queue string) step { return func(s *site, id string) error { return s.sim.Move(id, queue) } }
	for name, test := range map[string]struct {
		park, release step
		cause         sched.Cause
	}{
		"no such reservation": {extend("ADVRES:nosuch"), extend("NACCESSPOLICY:SHARED"), sched.NoAccess},
		"too large":           {ask("nodes", "1:ppn=2:nosuch"), ask("nodes", "1"), sched.Impossible},
		"over a limit":        {ask("walltime", "9000:00:00"), ask("walltime", "60"), sched.OverLimit},
		"a node that is down": {ask("nodes", "dead"), ask("nodes", "1"), sched.NodesDown},
		"a stopped queue":     {move("stopped"), move("batch"), sched.QueueStopped},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := fullSite(t, "[user.alice]\nmax_walltime = '2000h'")
			id := s.submit("nodes=1,walltime=60")
			for round := range time.Duration(2) {
				s.pass(time.Hour)
				s.hasAge(id, (round+1)*time.Hour)
				must(t, test.park(s, id))
				s.waits(id, test.cause)
				s.pass(10 * time.Hour)
				s.up()
				s.pass(10 * time.Hour)
				must(t, test.release(s, id))
				s.hasAge(id, (round+1)*time.Hour)
				s.up()
			}
			s.hasAge(id, 2*time.Hour)
		})
	}
}

func TestAParkedJobDoesNotGoFirstInTheCycleThatReleasesIt(t *testing.T) {
	s, blocker := fullSite(t, "")
	s.stop()
	parked := s.submitJob(pbssim.Job{Resources: "nodes=1:ppn=2,walltime=60", Extension: "ADVRES:nosuch"})
	s.pass(10 * time.Hour)
	s.up()
	honest := s.submit("nodes=1:ppn=2,walltime=60")
	must(t, s.Pause(t.Context(), "root"), s.sim.End(blocker, 0))
	s.reaches(blocker, "C")
	s.pass(time.Hour)
	s.stop()
	must(t, s.sim.Alter(parked, pbsproto.Set("x", "NACCESSPOLICY:SHARED")))

	// The daemon is not run, so that the plan is its very first.
	d, err := s.open()
	must(t, err)
	defer d.Close()
	must(t, d.observe(t.Context()))
	if _, plan := d.plan(); len(plan.Starts) != 1 || plan.Starts[0].Job.ID != honest {
		t.Errorf("the plan starts %+v, want %s", plan.Starts, honest)
	}
}

func TestAJobAgesWhileItWaitsForARepair(t *testing.T) {
	s, _ := fullSite(t, "")
	must(t, s.Pause(t.Context(), "root"))
	id := s.submit("nodes=2,walltime=60")
	s.waits(id, sched.NodesDown)
	s.pass(10 * time.Hour)
	s.up()
	must(t, s.sim.UpdateNode("dead", func(n *pbssim.Node) { n.State = "" }))
	s.hasAge(id, 10*time.Hour)
	s.hasAge(id, 10*time.Hour)
	if state, err := s.store.Load(t.Context()); err != nil || len(state.Controls) > 0 {
		t.Errorf("left: %+v, %v", state, err)
	}
}

func TestAHoldInLanaiDoesNotRestoreTimeSpentParked(t *testing.T) {
	s, _ := fullSite(t, "")
	id := s.submit("nodes=1:nosuch,walltime=60")
	s.waits(id, sched.Impossible)
	s.pass(time.Hour)
	must(t, s.Hold(t.Context(), "alice", []string{id})...)
	s.pass(time.Hour)
	must(t, s.Release(t.Context(), "alice", []string{id})...)
	s.waits(id, sched.Impossible)
	s.pass(time.Hour)
	must(t, s.sim.Alter(id, pbsproto.SetResource("nodes", "1")))
	s.hasAge(id, 0)
	s.pass(time.Minute)
	s.hasAge(id, time.Minute)
}

func TestParkedJobsAreNeitherCopiedNorWrittenAgain(t *testing.T) {
	s, _ := fullSite(t, "comments = false")
	s.submitJob(pbssim.Job{Resources: "nodes=1:nosuch,walltime=60", Array: "1-200"})
	s.cycle()
	s.cycle()
	before := s.View()
	s.pass(time.Minute)
	s.cycle()
	after := s.View()
	if len(after.controls) != 200 || reflect.ValueOf(before.controls).Pointer() != reflect.ValueOf(after.controls).Pointer() {
		t.Errorf("the controls of %d jobs were changed", len(after.controls))
	}
	if !slices.Equal(before.Snapshot.Jobs[1:], after.Snapshot.Jobs[1:]) {
		t.Error("the jobs were copied again")
	}
}
