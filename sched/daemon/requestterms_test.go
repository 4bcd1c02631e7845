package daemon

import (
	"slices"
	"strconv"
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
