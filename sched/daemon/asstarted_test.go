package daemon

import (
	"sync"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

func TestARunningJobKeepsWhatItWasStartedWith(t *testing.T) {
	for _, when := range []string{"later", "at once", "while down", "before lanai has looked, and goes down"} {
		t.Run(when, func(t *testing.T) {
			s := newSite(t, pbssim.Node{Name: "n1", Cores: 4})
			s.up()
			var id string
			alter := sync.OnceFunc(func() {
				must(t, s.sim.Alter(id, pbsproto.SetResource("pmem", "1000gb"), pbsproto.SetResource("walltime", "0")))
			})
			id = s.submitJob(pbssim.Job{Resources: "nodes=1:ppn=2,pmem=1gb,walltime=3600", Hold: true, Overruns: true})
			if when == "at once" || when == "before lanai has looked, and goes down" {
				s.alterOnceRunning(id, alter)
			}
			must(t, s.sim.Release(id))
			s.cycle()
			if when == "before lanai has looked, and goes down" {
				eventually(t, "the job starts", func() bool { return s.attr(id, "job_state") == "R" })
			} else {
				s.reaches(id, "R")
			}
			if when != "later" && when != "at once" {
				s.stop()
				alter()
				s.up()
			}
			alter()
			for range 2 {
				s.pass(100 * time.Second)
				s.cycle()
				s.cycle()
				j := s.View().Job(id)
				if j.Placement.Total().Memory != 2*sched.GB || j.Request.Total().Memory != 2*sched.GB || j.Request.Walltime != sched.Hour {
					t.Fatalf("it holds %v and asks for %v, for %v", j.Placement.Total(), j.Request.Total(), j.Request.Walltime)
				}
				if s.cycle(); s.View().Job(id) != j {
					t.Error("the job's pointer changes in each cycle")
				}
				s.up()
			}
			s.run("nodes=1:ppn=2,pmem=1gb")
			if _, total, err := s.Usage(t.Context(), sched.User, sched.Window{End: sched.Never}); err != nil || total.Cost != 2*200 {
				t.Errorf("it has paid %v, %v", total.Cost, err)
			}
		})
	}
}

// alterOnceRunning alters a job before the server answers any request that follows its start.
func (s *site) alterOnceRunning(id string, alter func()) {
	s.sim.Before(func(pbssim.Request, string) {
		if s.attr(id, "job_state") == "R" {
			alter()
		}
	})
}

func TestAnOperatorCanExtendARunningJob(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	id := s.run("nodes=1,walltime=3600")
	for _, step := range []struct {
		set  string
		want sched.Duration
	}{{"36000", 36000}, {"7200", 7200}, {"0", 7200}, {"60", 3600}} {
		s.pass(time.Second)
		must(t, s.sim.Alter(id, pbsproto.SetResource("walltime", step.set)))
		for range 2 {
			s.cycle()
			if got := s.View().Job(id).Request.Walltime; got != step.want {
				t.Errorf("after walltime=%s it is %v, want %v", step.set, got, step.want)
			}
			s.up()
		}
	}
}

func TestOnlyAnOperatorChangesWhatARunningJobPays(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = "[user.alice]\nqos = [\"dear\", \"cheap\"]\n[qos.dear]\ncharge = 4\n[qos.cheap]\ncharge = 0.5\n"
	s.up()
	id := s.submitJob(pbssim.Job{Resources: "nodes=1,qos=dear", Account: "first"})
	s.cycle()
	s.reaches(id, "R")
	s.pass(time.Second)
	must(t, s.sim.Alter(id, pbsproto.Set("Account_Name", "second"), pbsproto.Set("x", "QOS:cheap")))
	s.cycle()
	s.pass(99 * time.Second)
	s.up()
	if j := s.View().Job(id); j.Account != "first" || j.QOS != "dear" {
		t.Errorf("it has account %q and QOS %q", j.Account, j.QOS)
	}
	must(t, s.SetQOS(t.Context(), "root", []string{id}, "cheap", true)...)
	s.cycle()
	s.pass(100 * time.Second)
	lines, _, err := s.Usage(t.Context(), sched.Account, sched.Window{End: sched.Never})
	if err != nil || len(lines) != 1 || lines[0].Credential.Name != "first" || lines[0].Cost != 400+50 {
		t.Errorf("charged %+v, %v", lines, err)
	}
}

func TestWalltimeRaisedJustBeforeTheStart(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.settings = "[user.alice]\nmax_walltime = \"1h\"\n"
	s.up()
	id := s.submitJob(pbssim.Job{Resources: "nodes=1,walltime=600", Hold: true})
	alter := sync.OnceFunc(func() { must(t, s.sim.Alter(id, pbsproto.SetResource("walltime", "360000"))) })
	s.sim.Before(func(kind pbssim.Request, _ string) {
		if kind == pbssim.RunJob || kind == pbssim.AsyrunJob {
			alter()
		}
	})
	must(t, s.sim.Release(id))
	s.rest() // a cycle does not wait for its starts, nor for one to be undone
	s.says("its walltime was raised as it was being started: it was requeued")
	s.pass(time.Minute)
	s.rest()
	if j := s.View().Job(id); j.State != sched.Waiting || s.View().Cluster.Job(id).StartCount != 1 {
		t.Errorf("planned for 10 minutes under a limit of 1 hour, it is %q with walltime %s", j.State, j.Request.Walltime)
	}
}
