package daemon

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

func TestASignalIsSentOncePerRun(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	id := s.run("walltime=600,signal=WINCH@120")
	signals := func() int {
		s.cycle()
		return len(slices.DeleteFunc(s.audited(), func(line string) bool { return line != "lanai signal "+id }))
	}
	s.pass(479 * time.Second)
	if s.rest(); signals() != 0 {
		t.Fatal("the signal came early")
	}
	s.pass(time.Second)
	eventually(t, "the signal is sent", func() bool { return signals() == 1 })
	s.up()
	s.pass(time.Minute)
	if s.rest(); signals() != 1 {
		t.Fatal("the signal was repeated after a restart")
	}

	must(t, s.sim.Rerun(id))
	eventually(t, "it runs again", func() bool { s.cycle(); return s.attr(id, "start_count") == "2" })
	s.reaches(id, "R")
	s.pass(480 * time.Second)
	eventually(t, "the second run is signalled", func() bool { return signals() == 2 })
}

func TestDependenciesAreKept(t *testing.T) {
	// With 0, only lanai's own history can tell how a job ended.
	for _, kept := range []string{"0", "3600"} {
		for exitStatus, types := range [][2]string{{"afterok", "afternotok"}, {"afternotok", "afterok"}} {
			t.Run(kept+"/"+strconv.Itoa(exitStatus), func(t *testing.T) {
				s := newSite(t, node("n1", 8))
				must(t, s.sim.Set(pbsproto.Set("keep_completed", kept)))
				s.up()
				first := s.submitJob(pbssim.Job{Hold: true, Resources: "walltime=2:00:00"})
				on := func(kind string) string { return s.submit("walltime=2:00:00,depend=" + kind + ":" + first) }
				after, afterAny, met, unmet := on("after"), on("afterany"), on(types[0]), on(types[1])
				large := s.submit("nodes=1:ppn=8,depend=afterany:" + first)
				s.waits(after, sched.Dependency)
				s.waits(s.submitJob(pbssim.Job{User: "bob", Resources: "depend=" + first}), sched.Unsupported)

				must(t, s.sim.Release(first))
				s.cycle()
				s.reaches(after, "R")
				s.pass(time.Hour)
				for _, id := range []string{afterAny, met, unmet} {
					s.waits(id, sched.Dependency)
				}
				must(t, s.sim.End(first, exitStatus))
				s.cycle()
				s.reaches(afterAny, "R")
				s.reaches(met, "R")
				s.hasAge(large, 0)
				s.up()
				s.waits(unmet, sched.Unsupported)
				late := on(types[0])
				s.cycle()
				s.reaches(late, "R")
			})
		}
	}
}

func TestAReloadChangesHowWaitingJobsAreRead(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	word, count := s.submit("reqattr=matlab"), s.submit("procs=1,qos=never")
	s.waits(word, sched.Unsupported)
	s.waits(count, sched.NoAccess)
	s.settings = "[requests]\nignore = ['reqattr']\nignore_unknown = true"
	_, err := s.Reload(t.Context(), "root")
	must(t, err)
	s.reaches(word, "R")
	s.reaches(count, "R")
}

func TestOneUsersDependenciesCannotStallACycle(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	awaitUnknown := func(user string, from, count int) string {
		request := "depend=afterany"
		for i := range count {
			request += ":" + strconv.Itoa(from+i)
		}
		return s.submitJob(pbssim.Job{User: user, Hold: true, Resources: request})
	}
	awaitUnknown("bob", 10_000, 1000)
	second, others := awaitUnknown("bob", 20_000, 1000), awaitUnknown("carol", 30_000, 1)
	s.cycle()
	must(t, s.inbox.do(t.Context(), func() error {
		s.dependencies = dependencies{}
		s.reviewDependencies(t.Context())
		if got := len(s.dependencies.departed); got != lookupsPerUser+1 {
			t.Errorf("one cycle looked up %d jobs", got)
		}
		if unmet := s.dependencies.unmet; len(unmet) != 1 || unmet[second].Cause != sched.Dependency {
			t.Errorf("%s should wait for its turn, and %s should not: %v", second, others, unmet)
		}
		if s.reviewDependencies(t.Context()); len(s.dependencies.unmet) > 0 {
			t.Errorf("after another cycle, these still wait: %v", s.dependencies.unmet)
		}
		return nil
	}))
}

func TestAFailedDependencyIsNamedToItsOwner(t *testing.T) {
	s := newSite(t, node("n1", 4))
	must(t, s.sim.Set(pbsproto.Set("query_other_jobs", "False")))
	s.up()
	first := s.run("walltime=600")
	second := s.submit("depend=afterok:" + first)
	must(t, s.sim.End(first, 1))
	wait := s.waits(second, sched.Unsupported)
	seen := s.View().SeenBy(wait.Job.User)
	if !seen.Private() {
		t.Fatal("the view is not private")
	}
	for _, text := range []string{seen.Plan.Waiting[0].Reason.Text, seen.Explain(wait.Job).Reasons[0].Text, seen.Explain(wait.Job).Short} {
		if !strings.Contains(text, "job "+sched.ShortID(first)+" ") {
			t.Errorf("its owner is told: %s", text)
		}
	}
}

func TestADependencyOnAWholeArrayIsNotTakenForMet(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	array := s.submitJob(pbssim.Job{Hold: true, Array: "1-2"})
	number, _, _ := strings.Cut(array, "[")
	s.waits(s.submit("depend=afterany:"+number), sched.Unsupported)
}
