package torque_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

var twoNodes = []pbssim.Node{{Name: "n1", Cores: 8, GPUs: 3}, {Name: "n2", Cores: 8}}

func TestReadingChangesConvergesOnAFullRead(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		s.must(s.server.AddQueue("other"))
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(states string, do func(id string) error) {
			if ids := s.server.JobIDs(states); len(ids) > 0 {
				_ = do(ids[random.IntN(len(ids))]) // the server may refuse
			}
		}
		changes := []func(){
			func() { s.submit(fmt.Sprintf("nodes=1:ppn=%d:gpus=1,walltime=100", 1+random.IntN(4))) },
			func() { s.submit("procs=5,mem=1gb,walltime=200") },
			func() { s.submitJob(pbssim.Job{Array: "0-3%2", Resources: "walltime=50"}) },
			func() {
				pick("QR", func(id string) error { _, err := s.server.Submit(pbssim.Job{Depend: "afterany:" + id}); return err })
			},
			func() { pick("Q", s.server.Hold) },
			func() { pick("H", s.server.Release) },
			func() { pick("QHR", s.server.Delete) },
			func() { pick("R", func(id string) error { return s.server.End(id, 0) }) },
			func() { pick("QH", func(id string) error { return s.server.Move(id, "other") }) },
			func() {
				pick("QH", func(id string) error { return s.server.Alter(id, pbsproto.SetResource("walltime", "77")) })
			},
			func() {
				pick("R", func(id string) error {
					if strings.Contains(id, "[") {
						return nil // a new Reader cannot know of all the slots that an array has lost
					}
					return s.driver.Requeue(t.Context(), id)
				})
			},
			func() { s.server.Advance(time.Duration(random.IntN(40)) * time.Second) },
			func() { s.server.Advance(5 * time.Second) },
			func() { s.cycle() },
			func() { s.refresh() },
		}
		s.harmExpected = true // releasing an array's element by hand
		for step := range 80 {
			for range 1 + random.IntN(3) {
				changes[random.IntN(len(changes))]()
			}
			if difference := s.difference(s.read()); difference != "" {
				t.Fatalf("step %d:\n%s", step, difference)
			}
		}
	})
}

func (s *simulated) requestsFor(do func()) (count int) {
	before := s.server.Requests()
	do()
	for kind, n := range s.server.Requests() {
		count += n - before[kind]
	}
	return count
}

func TestWhatIsUnchangedIsKeptAndNotReadAgain(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		running := s.submit("nodes=1:gpus=1")
		s.wantStarted(running)
		waiting := s.submit("nodes=2:ppn=8")
		before := s.read().ToRM().Snapshot()
		s.must(s.driver.SetComment(t.Context(), waiting, "waits\x1b[2J"))
		s.reader.Forget()
		c := s.read()
		after := c.ToRM().Snapshot()
		if !slices.Equal(before.Jobs, after.Jobs) || !slices.Equal(before.Nodes, after.Nodes) || !slices.Equal(before.Queues, after.Queues) {
			t.Error("pointers changed")
		}
		if got := c.Job(waiting).Comment; got != "waits [2J" {
			t.Errorf("the comment is %q", got)
		}
		if n := s.requestsFor(func() { s.read() }); n != 4 {
			t.Errorf("a steady read takes %d requests", n)
		}
		arrived := s.submit("")
		if n := s.requestsFor(func() { c = s.refresh(arrived) }); n != 3 || c.Job(arrived) == nil {
			t.Errorf("reading a new job takes %d requests", n)
		}
		s.must(s.server.End(running, 3))
		c = s.refresh(running)
		if j, n := c.Job(running), c.Node("n1"); *j.ExitStatus != 3 || len(j.GPUs) != 1 || len(c.Completed) != 1 || !n.Unusable.IsZero() || len(n.GPUs[0].Jobs) > 0 {
			t.Errorf("after its end, the job is %+v and the node %+v", j, n)
		}
	})
}

func TestRefreshSeesWhatAJobsEndReleases(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		first := s.submit("")
		second := s.submitJob(pbssim.Job{Depend: "afterok:" + first})
		array := s.submitJob(pbssim.Job{Array: "0-1%1"})
		element := strings.Replace(array, "[]", "[0]", 1)
		s.wantStarted(first, element)
		for _, pair := range [][2]string{{first, second}, {element, strings.Replace(array, "[]", "[1]", 1)}} {
			if s.read().Job(pair[1]).Blocked.Cause == "" {
				t.Fatalf("job %s is not blocked", pair[1])
			}
			s.must(s.server.End(pair[0], 0))
			if got := s.refresh(pair[0]).Job(pair[1]).Blocked; got.Cause != "" {
				t.Errorf("job %s is still blocked: %v", pair[1], got)
			}
		}
	})
}

func TestReadingSurvivesClocksThatDisagree(t *testing.T) {
	for name, skew := range map[string]struct{ server, ours, jump time.Duration }{
		"server behind": {ours: time.Hour}, "server ahead": {server: time.Hour}, "both set back": {jump: -time.Hour},
	} {
		var passed atomic.Int64
		clock := func(offset time.Duration) func() time.Time {
			return func() time.Time { return time.Unix(1e9, passed.Load()).Add(offset) }
		}
		server, err := pbssim.Start(pbssim.Options{Now: clock(skew.server)})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		s := &simulated{scheduler: newScheduler(t, server.Config(), torque.Options{Now: clock(skew.ours), FullEvery: 1000 * time.Hour}), server: server}
		s.submit("")
		id := s.submit("")
		s.read()
		passed.Add(int64(skew.jump))
		for minutes := range sched.Duration(4) {
			s.read()
			s.must(server.Alter(id, pbsproto.SetResource("walltime", fmt.Sprint(minutes+1, ":00"))))
			passed.Add(int64(10 * time.Second))
			if got := s.read().Job(id).Request.Walltime; got != (minutes+1)*sched.Minute {
				t.Errorf("%s: change %d was missed", name, minutes)
			}
		}
	}
}

func TestAFailedReadIsAnError(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		for range 20 {
			s.submit("")
		}
		s.read()
		for _, kind := range []pbssim.Request{pbssim.StatusJob, pbssim.StatusNode} {
			s.submit("")
			s.reader.Forget()
			s.server.CutReply(kind, 0.7)
			if c, err := s.reader.Read(t.Context()); err == nil {
				t.Fatalf("a reply cut short gave %d jobs and %d nodes", len(c.Jobs), len(c.Nodes))
			}
			if difference := s.difference(s.read()); difference != "" {
				t.Fatal(difference)
			}
		}
	})
}

func TestAManagersRightsAreNeeded(t *testing.T) {
	server, err := pbssim.Start(pbssim.Options{Trust: pbssim.TrustNames})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	config := server.Config()
	config.User, config.Auth = "maui", pbsproto.AuthNone
	s := &simulated{scheduler: newScheduler(t, config, torque.Options{}), server: server}
	s.submit("")
	if _, err := s.reader.Read(t.Context()); !errors.Is(err, torque.ErrNotManager) {
		t.Errorf("got %v", err)
	}
	s.must(server.Set(pbsproto.Set("managers", "maui@head")))
	if len(s.read().Jobs) != 1 {
		t.Error("a manager sees no job")
	}
}

func TestAnOddRequestBlocksOnlyItsJob(t *testing.T) {
	s := simulate(t, "6.1.3", twoNodes...)
	odd, plain := s.submitJob(pbssim.Job{Extension: "TELEPORT:yes"}), s.submit("")
	s.wantStarted(plain)
	if got := s.read().Job(odd).Blocked; got.Cause != sched.Unsupported || !strings.Contains(got.Text, "TELEPORT") {
		t.Errorf("blocked by %v", got)
	}
	s.must(s.server.Run(odd, "n2:ppn=3"))
	if j := s.read().Job(odd); holdings(j.Placement) != "n2:3:0" || j.Blocked.Cause != "" {
		t.Errorf("started by hand, it is %+v", j.Job)
	}
}

func TestTheServersOwnLimits(t *testing.T) {
	s := simulate(t, "6.1.3", twoNodes...)
	s.must(s.server.Set(pbsproto.Set("max_user_run", "1")))
	first, second, bobs := s.submit(""), s.submit(""), s.submitJob(pbssim.Job{User: "bob"})
	s.wantStarted(first, bobs)
	if waiting := s.plan(s.read()).Waiting; len(waiting) != 1 || waiting[0].Reason.Cause != sched.AtLimit {
		t.Errorf("waiting: %+v", waiting)
	}
	s.must(s.server.End(first, 0))
	s.wantStarted(second)
}

func manyJobs(b *testing.B) *simulated {
	var nodes []pbssim.Node
	for i := range 1000 {
		nodes = append(nodes, pbssim.Node{Name: fmt.Sprint("n", i), Cores: 32, GPUs: 4})
	}
	s := simulate(b, "6.1.3", nodes...)
	for i := range 50_000 {
		s.submit(fmt.Sprintf("nodes=1:ppn=2:gpus=1,walltime=%d", 60+i))
	}
	s.read()
	return s
}

// The times include the stand-in's.
func BenchmarkRead50000Jobs(b *testing.B) {
	s := manyJobs(b)
	for name, step := range map[string]func(){
		"full":    func() { s.reader.Forget(); s.read() },
		"steady":  func() { s.read() },
		"arrival": func() { s.refresh(s.submit("")) },
	} {
		s.server.Advance(5 * time.Second)
		s.read()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				step()
			}
		})
	}
}

func TestAQueuesDefaultsContradictNoJob(t *testing.T) {
	s := simulate(t, "6.1.3", twoNodes...)
	s.must(s.server.AddQueue("gpu",
		pbsproto.Attr{Name: "resources_default", Resource: "gres", Value: "gpus:1"},
		pbsproto.Attr{Name: "resources_default", Resource: "ncpus", Value: "4"}))
	id := s.submitJob(pbssim.Job{Queue: "gpu", Resources: "nodes=1:gpus=2+1:ppn=2"})
	s.wantStarted(id)
	if j := s.read().Job(id); holdings(j.Placement) != "n1:1:2 n2:2:0" || !strings.Contains(j.Asked, "gres=gpus:1,ncpus=4") {
		t.Errorf("%s was given %s", j.Asked, holdings(j.Placement))
	}
}

func TestAQuickReadSeesALimitJustSetOnTheServer(t *testing.T) {
	eachVersion(t, []pbssim.Node{{Name: "n001", Cores: 8}}, func(t *testing.T, s *simulated) {
		s.read()
		s.must(s.server.Set(pbsproto.Set("max_group_run", "1")))
		c := s.refresh(s.submit(""), s.submit(""))
		started := 0
		for _, result := range s.start(c, s.plan(c).Starts...) {
			if result.Outcome == rm.Started {
				started++
			}
		}
		if started != 1 {
			t.Errorf("%d jobs started, want 1", started)
		}
	})
}

func TestAJobThatComesAndGoesWithinAReadLeaksNothing(t *testing.T) {
	s := simulate(t, "2.5.13", twoNodes...)
	id := s.submit("nodes=1")
	s.read()
	s.must(s.server.Run(id, "n1:ppn=1"))
	requeue, nodesRead := sync.OnceFunc(func() { s.must(s.server.Rerun(id)) }), atomic.Bool{}
	s.server.Before(func(kind pbssim.Request, _ string) {
		if nodesRead.Load() {
			requeue()
		} else if kind == pbssim.StatusNode {
			nodesRead.Store(true)
		}
	})
	if c := s.read(); c.Job(id).State != sched.Waiting || c.Node("n1").Unusable.Cores != 0 {
		t.Errorf("the job is %s, and its node says %q", c.Job(id).NativeState, c.Node("n1").Message)
	}
}
