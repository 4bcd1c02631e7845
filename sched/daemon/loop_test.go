package daemon

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/store"
)

func TestTheLogAloneDrivesGPUJobs(t *testing.T) {
	for _, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, pbssim.Node{Name: "g1", Cores: 8, GPUs: 3})
			s.up()
			var ids []string
			for range 4 {
				ids = append(ids, s.submit("nodes=1:ppn=2:gpus=1,walltime=600"))
			}
			for _, id := range ids[:3] {
				s.reaches(id, "R")
			}
			s.waits(ids[3], sched.NoRoom)
			var holders []string
			for _, n := range s.View().Snapshot.Nodes {
				for _, g := range s.View().NodeDetail(n.Name).GPUs {
					holders = append(holders, g.Job)
				}
			}
			if slices.Sort(holders); !slices.Equal(holders, ids[:3]) {
				t.Errorf("the GPUs are held by %v", holders)
			}
			must(t, s.sim.End(ids[1], 3))
			s.reaches(ids[3], "R")
			runs, err := s.Finished(t.Context(), sched.ShortID(ids[1]))
			if err != nil || len(runs) != 1 || runs[0].ExitStatus != 3 || runs[0].Outcome != store.Completed {
				t.Errorf("Finished: %+v, %v", runs, err)
			}
		})
	}
}

func TestWakeUpCallsAloneDriveJobs(t *testing.T) {
	s := newSite(t, node("n1", 1))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	s.settings = `wake = "` + address + `"`
	s.withoutLog()
	s.up()
	s.sim.SetWakeAddr(address)
	s.reaches(s.submit("nodes=1"), "R")
	s.says("cannot read the accounting log")
}

func TestThePollAloneDrivesJobs(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = `poll = "1s"`
	s.withoutLog()
	s.up()
	s.reaches(s.submit("nodes=1"), "R")
}

func TestAPlanSetsItsOwnAlarm(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	_, err := s.AddReservation(t.Context(), "root", sched.Reservation{Nodes: []string{"n1"}, Windows: []sched.Window{{Start: s.time(), End: s.time() + 1}}})
	must(t, err)
	id := s.submit("nodes=1,walltime=60")
	s.waits(id, sched.NoRoom)
	s.pass(time.Second)
	s.reaches(id, "R")
}

func TestNothingIsDueWhileNothingHappens(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = "comments = false"
	s.up()
	s.run("nodes=1,walltime=9999")
	s.waits(s.submit("nodes=1,walltime=9999"), sched.NoRoom)
	eventually(t, "no cycle is due for minutes", func() (quiet bool) {
		must(t, s.inbox.do(t.Context(), func() error {
			quiet = s.views.readingSince.Load() == nil && s.triggers.untilDue() > 5*time.Minute
			return nil
		}))
		return quiet
	})
}

func TestUnchangedJobsAndNodesKeepTheirPointers(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = "comments = false\n[node.n1]\npartition = \"old\""
	s.up()
	running, held := s.run("nodes=1"), s.submit("nodes=1")
	s.cycle()
	must(t, s.Hold(t.Context(), "root", []string{held})...)
	before := s.View()
	s.cycle()
	after := s.View()
	if before.Job(running) != after.Job(running) || before.Job(held) != after.Job(held) || before.Node("n1") != after.Node("n1") {
		t.Error("a pointer changed")
	}
	if after.Node("n1").Partition != "old" || after.Cluster.Node("n1").Partition != "" {
		t.Error("the node's settings belong on a copy")
	}
}

func TestJobsAreFoundByAnyFormOfID(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.submitJob(pbssim.Job{Hold: true})
	s.submitJob(pbssim.Job{Hold: true, Array: "0-2"})
	s.up()
	first := sched.ShortID(s.View().Snapshot.Jobs[0].ID)
	array, _, _ := strings.Cut(s.View().Snapshot.Jobs[1].ID, "[")
	for id, want := range map[string]int{
		first: 1, first + ".head": 1, first + ".HEAD.example.org": 1, first + ".other": 0, first + "[]": 0, "": 0,
		array: 3, array + "[]": 3, array + "[].head": 3, array + "[1]": 1, array + "[7]": 0,
	} {
		if got := len(s.View().Jobs(id)); got != want {
			t.Errorf("%q names %d jobs, want %d", id, got, want)
		}
	}
}

func TestAnotherSchedulerIsRefusedAndCanBeWatched(t *testing.T) {
	s := newSite(t, node("n1", 2))
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer port.Close()
	s.settings = `wake = "` + port.Addr().String() + `"`
	if _, err := s.open(); !errors.Is(err, rm.ErrOtherScheduler) || !strings.Contains(err.Error(), "--monitor") {
		t.Fatalf("Open: %v", err)
	}

	s.options.Monitor = true
	id := s.submit("nodes=1")
	s.up()
	s.pass(time.Minute)
	s.cycle()
	if v := s.View(); !v.JobDetail(v.Job(id)).WantedSince.Equal(s.began) || !s.warns("Monitor") {
		t.Errorf("detail %+v, warnings %q", v.JobDetail(v.Job(id)), v.Warnings)
	}
	_, err = s.RunJob(t.Context(), "root", id, planner.Force{})
	if !errors.Is(err, ErrMonitor) || !errors.Is(s.Cancel(t.Context(), "root", []string{id})[0], ErrMonitor) {
		t.Errorf("RunJob: %v", err)
	}
	must(t, s.sim.Run(id, "n1:ppn=1"))
	s.pass(time.Minute)
	s.used(60)
	if v := s.View(); !v.JobDetail(v.Job(id)).WantedSince.IsZero() || s.sim.Changes() != 0 {
		t.Errorf("%d changes were sent", s.sim.Changes())
	}
}

func TestStartsByOthersAreReported(t *testing.T) {
	s := newSite(t, node("n1", 2*foreignStarts))
	s.up()
	for range foreignStarts {
		s.run("nodes=1")
	}
	if s.warns("another scheduler") {
		t.Fatal("lanai took its own starts for another's")
	}
	must(t, s.Pause(t.Context(), "root"))
	for range foreignStarts {
		must(t, s.sim.Run(s.submit("nodes=1"), "n1:ppn=1"))
	}
	eventually(t, "a warning", func() bool { return s.warns("another scheduler") })
}

func TestCommentsSayWhyAndGoAtTheStart(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	held := s.submitJob(pbssim.Job{Hold: true, Attrs: pbsproto.Attrs{pbsproto.Set("comment", "ask Ann")}})
	first, second := s.run("nodes=1,walltime=600"), s.submit("nodes=1,walltime=600")
	eventually(t, "a comment", func() bool { return strings.HasPrefix(s.attr(second, "comment"), commentPrefix) })

	// Not even a restart writes the same comment again.
	sent := s.sim.Requests()[pbssim.ModifyJob]
	s.up()
	c := commenter{manager: s.manager, log: s.log, known: map[string]comment{}}
	if c.round(t.Context(), s.View()); s.sim.Requests()[pbssim.ModifyJob] != sent {
		t.Error("an unchanged comment was written")
	}
	must(t, s.sim.End(first, 0))
	s.reaches(second, "R")
	eventually(t, "the comment goes", func() bool { return !strings.HasPrefix(s.attr(second, "comment"), commentPrefix) })
	if got := s.attr(held, "comment"); got != "ask Ann" {
		t.Errorf("the comment on a hold became %q", got)
	}
}

func TestEveryJobIsSeenAndCommentsKeepTheirBudget(t *testing.T) {
	s := newSiteOf(t, "4.2.10", node("n1", 1))
	s.settings = "comments = false"
	s.submitJob(pbssim.Job{User: "bulk", Array: "1-20000", Resources: "nodes=1:ppn=1,walltime=600", Hold: true})
	last := s.submit("nodes=1")
	s.up()
	s.reaches(last, "R")
	v := *s.View()
	if len(v.Plan.Waiting) != 20_000 {
		t.Errorf("%d jobs wait", len(v.Plan.Waiting))
	}
	var err error
	v.Config, err = v.Config.With("torque.comments", "true")
	must(t, err)
	c := commenter{manager: s.manager, log: s.log, known: map[string]comment{}}
	if more, sent := c.round(t.Context(), &v), len(c.known); !more || sent == 0 || sent > commentWrites {
		t.Errorf("one round wrote %d comments", sent)
	}
}

func TestPromisesOutlastARestartAndDelaysAreLogged(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = "[backfill]\nslack = \"1h\""
	s.up()
	first := s.submitJob(pbssim.Job{Resources: "nodes=1,walltime=600", Overruns: true})
	s.reaches(first, "R")
	second := s.submit("nodes=1,walltime=600")
	promised := s.waits(second, sched.NoRoom).Promise
	s.settings = "[backfill]\nslack = \"5h\""
	s.up()
	if got := s.waits(second, sched.NoRoom).Promise; got != promised || got == 0 {
		t.Fatalf("promised %d, and after a restart %d", promised, got)
	}
	s.pass(3 * time.Hour)
	s.cycle()
	s.says("promise delayed")

	must(t, s.Configure(t.Context(), "root", "torque.cancel_overrun", "true"))
	s.reaches(second, "R")
	if !slices.Contains(s.audited(), "lanai cancel "+first) {
		t.Errorf("audit: %q", s.audited())
	}
}

func TestPreemption(t *testing.T) {
	for mode, state := range map[string]string{"requeue": "Q", "cancel": "C", "suspend": "S"} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, node("n1", 2))
			s.settings = "[preemption]\nmode = \"" + mode + "\"\n[user.alice]\npreemptible = true\n[user.bob]\npreemptor = true\npriority = 99999"
			s.up()
			victim := s.run("nodes=1:ppn=2,walltime=9000")
			s.pass(10 * time.Minute)
			urgent := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1:ppn=2,walltime=600"})
			s.reaches(urgent, "R")
			s.reaches(victim, state)
			if got := s.audited(); !slices.Equal(got, []string{"lanai " + mode + " " + victim}) {
				t.Errorf("audit: %q", got)
			}

			s.pass(100 * time.Second)
			s.up()
			must(t, s.sim.End(urgent, 0))
			if mode != "cancel" {
				s.reaches(victim, "R")
			}
			s.used(2*600 + 2*100)
			if j := s.View().Job(victim); mode == "suspend" && j.Paused != 100 {
				t.Errorf("it was suspended for %v", j.Paused)
			}
			if len(s.View().controls) > 0 {
				t.Error("a later suspension by someone else would be undone")
			}
		})
	}
}

func TestIdleGPUsAreCounted(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "g1", Cores: 2, GPUs: 2})
	s.up()
	id := s.run("nodes=1:ppn=1:gpus=2")
	for range 3 {
		s.pass(time.Minute)
		report := gpu.Report{Source: gpu.FromProbe, Time: s.now(), Devices: []gpu.Device{gpu.NewDevice(0), gpu.NewDevice(1)}}
		report.Devices[0].Use, report.Devices[1].Use = 90, 0
		must(t, s.sim.UpdateNode("g1", func(n *pbssim.Node) { n.Varattr = report.Varattr() }))
		s.cycle()
	}
	s.pass(time.Hour) // a stale report tells nothing
	s.cycle()
	got, err := s.IdleGPUs(t.Context(), 0)
	if want := (store.IdleGPUs{Job: id, User: "alice", IdleSeconds: 180, HeldSeconds: 360}); err != nil || len(got) != 1 || got[0] != want {
		t.Errorf("IdleGPUs: %+v, %v", got, err)
	}
}
