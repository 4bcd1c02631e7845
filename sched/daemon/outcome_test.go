package daemon

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/daemon/backoff"
	"lanai/sched/planner"
	"lanai/sched/rm"
)

const firstFit = "[placement]\nstrategy = \"first\"\n"

func preempting(mode string) string {
	return fmt.Sprintf("[preemption]\nmin_run_time = \"0s\"\nmode = %q\n[user.alice]\npreemptor = true\npriority = 99999\n[user.bob]\npreemptible = true\n", mode)
}

// rest runs cycles until the scheduler has nothing more to do at this time.
func (s *site) rest() {
	s.t.Helper()
	quiet := 0
	eventually(s.t, "the scheduler comes to rest", func() bool {
		s.cycle()
		v := s.View()
		var busy bool
		must(s.t, s.inbox.do(s.t.Context(), func() error {
			for _, underWay := range s.starts.unanswered {
				busy = busy || underWay
			}
			busy = busy || len(s.actions.byJob) > 0
			return nil
		}))
		if quiet++; busy || len(v.Plan.Starts)+len(v.Plan.Preemptions) > 0 {
			quiet = 0
		}
		return quiet == 3
	})
}

func (s *site) wantStates(letter string, ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if got := s.attr(id, "job_state"); got != letter {
			s.t.Fatalf("job %s is in state %q, want %s", id, got, letter)
		}
	}
}

func (s *site) neverSaid(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if strings.Contains(s.logged.String(), text) {
			s.t.Fatalf("the log says %q", text)
		}
	}
}

func (s *site) promised(id string) sched.Time {
	for _, p := range s.View().Snapshot.Promises {
		if p.Job == id {
			return p.Start
		}
	}
	return 0
}

func TestASlowMOMFillsItsNodeAndMovesNoPromise(t *testing.T) {
	// Longer than the second after which starts on other nodes are let past.
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 4, MOMDelay: 1200 * time.Millisecond})
	var small []string
	for range 4 {
		small = append(small, s.submit("nodes=1,walltime=3600"))
	}
	wide := s.submit("nodes=1:ppn=4,walltime=3600")
	s.up()
	eventually(t, "all four have started", func() bool {
		s.cycle()
		if n := s.View().Node("n1"); n.State != sched.NodeUp {
			t.Fatalf("n1 is %s: %s", n.State, n.Message)
		}
		return s.View().Counters.Starts == 4
	})
	s.wantStates("R", small...)
	s.neverSaid("start failed", "promise")
	if sent := s.sim.Requests()[pbssim.RunJob]; sent != 4 || s.promised(wide) == 0 {
		t.Errorf("%d starts were sent, and the promise is for %d", sent, s.promised(wide))
	}
}

func TestAPromiseHoldsUntilItsJobRuns(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	first := s.run("nodes=1:ppn=4,walltime=3600")
	wide := s.submit("nodes=1:ppn=4,walltime=3600")
	s.rest()
	due := s.promised(wide)
	small := s.submit("nodes=1,walltime=36000")
	s.cycle()
	must(t, s.SetBoost(t.Context(), "root", []string{small}, 1000)...)
	s.rest()
	if due == 0 || s.promised(wide) != due {
		t.Fatalf("the promise was for %d, and is for %d", due, s.promised(wide))
	}
	drop := sync.OnceFunc(func() {
		_ = s.Refresh(t.Context()) // a plan is made while the start is under way
		s.sim.Busy(1)
		s.sim.DropConnections()
	})
	s.sim.Before(func(kind pbssim.Request, id string) {
		if kind == pbssim.RunJob && id == wide {
			drop()
		}
	})
	must(t, s.sim.End(first, 0))
	eventually(t, "a job runs", func() bool {
		s.pass(serverBusyPause)
		_ = s.Refresh(t.Context())
		return len(s.sim.JobIDs("R")) > 0
	})
	s.wantStates("R", wide)
	s.rest()
	if s.promised(wide) != 0 {
		t.Error("the promise outlived the start")
	}
}

func TestJobsWithABadPrologueCloseNoNode(t *testing.T) {
	for _, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 2), node("n2", 2), node("n3", 2))
			s.submitJob(pbssim.Job{Array: "1-300", Resources: "nodes=1", PrologueExit: 2})
			s.submitJob(pbssim.Job{User: "carol", Array: "1-5", Resources: "nodes=1", PrologueExit: 2})
			s.up()
			for round, user := range []string{"bob", "alice", "bob", "alice"} {
				s.rest()
				good := s.submitJob(pbssim.Job{User: user, Resources: "nodes=3:ppn=2"})
				s.rest()
				s.wantStates("R", good)
				must(t, s.sim.End(good, 0))
				s.pass(backoff.Wait(round+1) + 2*backoff.Wait(1))
			}
			s.neverSaid("node backed off")
			if sent := s.sim.Requests()[pbssim.RunJob]; sent > 100 {
				t.Errorf("%d starts were sent", sent)
			}
		})
	}
}

func TestAPreemptorThatCannotStartTakesNoMoreVictims(t *testing.T) {
	for name, array := range map[string]string{"job": "", "array": "1-9%1"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node("n1", 1), node("n2", 1), node("n3", 1), node("n4", 1))
			s.settings = preempting("cancel")
			for range 20 {
				s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1,walltime=360000"})
			}
			s.up()
			s.rest()
			s.submitJob(pbssim.Job{Array: array, Resources: "nodes=1,walltime=60", PrologueExit: 2})
			for round := range 6 {
				s.rest()
				s.pass(time.Hour)
				if round == 3 {
					s.up()
				}
			}
			if victims := s.sim.Requests()[pbssim.DeleteJob]; victims != 1 {
				t.Errorf("%d jobs were cancelled for it", victims)
			}
		})
	}
}

func TestANodeThatEndsJobsIsClosed(t *testing.T) {
	for _, version := range pbssim.Versions() {
		for name, users := range map[string][]string{"one user": {"alice"}, "three users": {"alice", "bob", "carol"}} {
			for _, keep := range []string{"300", "0"} {
				t.Run(version+"/"+name+"/keep_completed="+keep, func(t *testing.T) {
					s := newSiteOf(t, version, pbssim.Node{Name: "n1", Cores: 1, PrologueAborts: true}, node("n2", 3))
					s.settings = firstFit
					must(t, s.sim.Set(pbsproto.Set("keep_completed", keep)))
					for i := range 60 {
						s.submitJob(pbssim.Job{User: users[i%len(users)], Resources: "nodes=1,walltime=600", RunTime: time.Minute})
					}
					s.up()
					for s.rest(); len(s.sim.JobIDs("QR")) > 0; s.rest() {
						s.pass(time.Minute)
					}
					died := 0
					for _, r := range loggedRuns(t, s.dir) {
						if r.ExitStatus < 0 {
							died++
						}
					}
					if died > 6 {
						t.Fatalf("%d of 60 jobs died on n1", died)
					}
					if log := s.logged.String(); !strings.Contains(log, `"node backed off" node=n1`) || !strings.Contains(log, "exit status -2") {
						t.Error("the log does not say that n1 was closed, and why")
					}

					// An administrator takes it offline, mends it, and puts it back.
					must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.State, n.PrologueAborts = "offline", false }))
					s.cycle()
					must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.State = "" }))
					pinned := s.submit("nodes=n1")
					s.rest()
					s.wantStates("R", pinned)
				})
			}
		}
	}
}

// With qsub -d or -S, a job can be made to fail just as it would on a bad node.
func TestOneUsersFailuresKeepNobodyElseOffANode(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1))
	s.up()
	s.run("nodes=n2")
	for range 3 {
		must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.PrologueFails = true }))
		s.pass(backoff.Wait(99))
		s.submit("nodes=n1")
		s.rest()
		must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.PrologueFails = false }))
		bobs := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=n1"})
		s.rest()
		s.wantStates("R", bobs)
		must(t, s.sim.End(bobs, 0))
		s.rest()
	}
}

func TestAClosedNodeIsAmongTheWarnings(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 1, PrologueAborts: true})
	s.submit("nodes=1")
	s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1"})
	s.up()
	if s.rest(); !s.warns("failed on n1") {
		t.Errorf("the warnings are %q", s.View().Warnings)
	}
	s.pass(time.Hour)
	if s.cycle(); s.warns("n1") {
		t.Error("the warning has outlasted the back-off")
	}
}

// Several users may share one mistake, such as a working directory that does not exist.
func TestUsersWhoseJobsFailEverywhereCloseNothing(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1), node("n3", 1))
	setPrologues := func(abort bool) {
		for _, name := range []string{"n1", "n2", "n3"} {
			must(t, s.sim.UpdateNode(name, func(n *pbssim.Node) { n.PrologueAborts = abort }))
		}
	}
	setPrologues(true)
	for i := range 90 {
		s.submitJob(pbssim.Job{User: fmt.Sprint("student", i%3), Resources: "nodes=1"})
	}
	s.up()
	for range 4 {
		s.pass(backoff.Wait(99))
		s.rest()
	}
	setPrologues(false)
	bobs := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=3"})
	s.rest()
	s.wantStates("R", bobs)
}

func TestAPauseCallsOffTheStartsThatWaitForAMOM(t *testing.T) {
	s := newSite(t, node("n1", 3))
	ids := []string{s.submit("nodes=1"), s.submit("nodes=1"), s.submit("nodes=1")}
	sent, answer := make(chan struct{}), make(chan struct{})
	s.sim.Before(func(kind pbssim.Request, id string) {
		if kind == pbssim.RunJob && id == ids[0] {
			close(sent)
			<-answer
		}
	})
	s.up()
	<-sent
	must(t, s.Pause(t.Context(), "root"))
	s.cycle()
	close(answer)
	s.reaches(ids[0], "R")
	s.reaches(ids[1], "Q")
	s.reaches(ids[2], "Q")
}

func TestAJobWithAGoodPrologueLeavesABadNode(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 1, PrologueFails: true, PrologueTime: 10 * time.Second}, node("n2", 1))
	s.settings = firstFit
	id := s.submit("nodes=1,prologue=good.sh")
	s.up()
	for range 4 {
		s.rest()
		s.pass(10 * time.Second)
	}
	if hosts := s.attr(id, "exec_host"); !strings.HasPrefix(hosts, "n2/") {
		t.Errorf("the job runs on %q", hosts)
	}
}

func TestExclusiveOnUseMeansOneJobToANode(t *testing.T) {
	for _, version := range []string{"6.1.3", "4.2.10"} {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 4), node("n2", 4))
			must(t, s.sim.Set(pbsproto.Set("job_exclusive_on_use", "True")))
			ids := []string{s.submit("nodes=1"), s.submit("nodes=1"), s.submit("nodes=1")}
			s.up()
			s.rest()
			s.wantStates("R", ids[:2]...)
			s.waits(ids[2], sched.NoRoom)
			must(t, s.sim.End(ids[0], 0))
			s.reaches(ids[2], "R")
			if sent := s.sim.Requests()[pbssim.RunJob]; sent != 3 {
				t.Errorf("%d starts were sent", sent)
			}
		})
	}
}

func TestASuspendedJobKeepsItsClaimIfACommandFails(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.settings = preempting("suspend")
	victim := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1,walltime=36000"})
	s.up()
	s.reaches(victim, "R")
	urgent := s.run("nodes=1,walltime=60")
	s.sim.Before(func(kind pbssim.Request, _ string) {
		if kind == pbssim.DeleteJob {
			s.sim.Busy(1)
		}
	})
	if s.Cancel(t.Context(), "root", []string{victim})[0] == nil {
		t.Fatal("a busy server cancelled the job")
	}
	must(t, s.sim.End(urgent, 0))
	s.rest()
	s.wantStates("R", victim)
}

func TestATimeSharedNodeIsLeftOutAndSaysWhy(t *testing.T) {
	s := newSiteOf(t, "2.5.13", pbssim.Node{Name: "n1", TimeShared: true}, node("n2", 1))
	s.settings = firstFit
	id := s.submit("nodes=1")
	s.up()
	s.reaches(id, "R")
	if n, sent := s.View().Node("n1"), s.sim.Requests()[pbssim.RunJob]; sent != 1 || !strings.Contains(n.Message, "time-shared") {
		t.Errorf("%d starts were sent, and n1 says %q", sent, n.Message)
	}
}

func TestANodesACLAndTTLAreHonoured(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 4, ACL: "user==bob:carol"}, node("n2", 4), pbssim.Node{Name: "n3", Cores: 4, ACL: "colour==red"})
	must(t, s.sim.UpdateNode("n2", func(n *pbssim.Node) { n.TTL = s.now().Add(time.Hour).UTC().Format(time.RFC3339) }))
	kept := []string{s.submit("nodes=n1"), s.submit("nodes=n2,walltime=3700"), s.submit("nodes=n3")}
	let := []string{s.submitJob(pbssim.Job{User: "carol", Resources: "nodes=n1"}), s.submit("nodes=n2,walltime=3500")}
	s.up()
	s.rest()
	s.wantStates("Q", kept...)
	s.wantStates("R", let...)
}

func TestTheServersCapsArePlannedWith(t *testing.T) {
	for _, limit := range []string{"max_running", "max_user_run", "max_group_run", "queue max_group_run"} {
		t.Run(limit, func(t *testing.T) {
			s := newSite(t, node("n1", 12))
			if name, ofQueue := strings.CutPrefix(limit, "queue "); ofQueue {
				must(t, s.sim.AddQueue("batch", pbsproto.Set(name, "1")))
			} else {
				must(t, s.sim.Set(pbsproto.Set(name, "1")))
			}
			for range 12 {
				s.submit("nodes=1,walltime=60")
			}
			s.up()
			for left := 12; left > 0; left-- {
				s.rest()
				running := s.sim.JobIDs("R")
				if len(running) != 1 {
					t.Fatalf("%v run, with %d jobs left", running, left)
				}
				must(t, s.sim.End(running[0], 0))
			}
		})
	}
}

func TestPreemptorsAtTheServersCapTakeNoVictims(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.settings = "[preemption]\nmin_run_time = \"0s\"\nmode = \"cancel\"\n[user.alice]\npreemptor = true\npriority = 99999\n[group.low]\npreemptible = true\n"
	must(t, s.sim.Set(pbsproto.Set("max_user_run", "1")))
	for i := range 4 {
		s.submitJob(pbssim.Job{User: fmt.Sprint("user", i), Group: "low", Resources: "nodes=1,walltime=36000"})
	}
	s.up()
	s.rest()
	var urgent []string
	s.stop()
	for range 4 {
		urgent = append(urgent, s.submit("nodes=1,walltime=3600"))
	}
	s.up()
	s.rest()
	if victims := s.sim.Requests()[pbssim.DeleteJob]; victims != 1 || !slices.Contains(s.sim.JobIDs("R"), urgent[0]) {
		t.Errorf("%d jobs were cancelled, and %v run", victims, s.sim.JobIDs("R"))
	}
}

func TestAHoldCallsOffAStartThatWaitsForAMOM(t *testing.T) {
	s := newSite(t, node("n1", 3))
	ids := []string{s.submit("nodes=1"), s.submit("nodes=1"), s.submit("nodes=1")}
	sent, answer := make(chan struct{}), make(chan struct{})
	s.sim.Before(func(kind pbssim.Request, id string) {
		if kind == pbssim.RunJob && id == ids[0] {
			close(sent)
			<-answer
		}
	})
	s.up()
	<-sent
	must(t, s.Hold(t.Context(), "root", ids[1:2])...)
	close(answer)
	s.rest()
	s.wantStates("R", ids[0], ids[2])
	s.waits(ids[1], sched.Held)
}

func TestAProvisionalPromiseIsCarriedFromCycleToCycle(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.settings = preempting("requeue")
	s.up()
	s.submitJob(pbssim.Job{User: "carol", Resources: "nodes=1,walltime=3600"})
	s.rest()
	wide := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1:ppn=4,walltime=3600"})
	s.rest()
	long := s.submitJob(pbssim.Job{User: "carol", Resources: "nodes=1,walltime=36000"})
	s.cycle()
	must(t, s.SetBoost(t.Context(), "root", []string{long}, 1000)...)
	for range 2 {
		s.rest()
		if s.wantStates("Q", long); s.promised(wide) == 0 {
			t.Fatal("the wide job's promise was dropped")
		}
		s.up()
	}
	if _, err := s.RunJob(t.Context(), "root", long, planner.Force{}); err == nil {
		t.Error("runjob broke the promise")
	}
	gaps := s.View().GapsForAnyone(&sched.Job{Queue: "batch"})
	if len(gaps) != 1 || gaps[0].Free.Cores != 3 || gaps[0].For == sched.Endless {
		t.Errorf("showbf would offer %+v", gaps)
	}
}

// Two users' separate jobs fail wherever they go. Then one sound job of each runs.
func TestAGoodStartRevivesNoOldEvidence(t *testing.T) {
	var nodes []pbssim.Node
	for i := range 20 {
		nodes = append(nodes, node(fmt.Sprint("n", i), 1))
	}
	s := newSite(t, nodes...)
	s.up()
	b, cluster, order := backoff.New(), s.View().Cluster, uint64(0)
	note := func(user string, on int, outcome rm.Outcome) {
		order++
		j, name := &rm.Job{Job: &sched.Job{ID: fmt.Sprint(order), User: user}}, fmt.Sprint("n", on)
		b.Note(rm.Result{Start: sched.Start{Job: j.Job, Placement: sched.Placement{{Node: name}}}, Job: j, Outcome: outcome, Order: order, Blame: []string{name}, Err: errors.New("no")}, time.Second)
	}
	for on := 1; on < 20; on++ {
		note("ann", on, rm.Failed)
		note("bob", on, rm.Failed)
	}
	b.Review(cluster, time.Second)
	before := len(b.ClosedNodes())
	note("ann", 0, rm.Running)
	note("bob", 0, rm.Running)
	b.Review(cluster, time.Second)
	if after := len(b.ClosedNodes()); after > before {
		t.Errorf("%d nodes were closed, and after two good starts %d of 20 are", before, after)
	}
}
