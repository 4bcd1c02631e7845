package torque_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

const oneGPU = "nodes=1:gpus=1"

func (s *simulated) update(node string, change func(*pbssim.Node)) {
	s.must(s.server.UpdateNode(node, change))
}

func (s *simulated) wantFreeGPUs(want int64) {
	s.t.Helper()
	c := s.read()
	n := c.Node("n1")
	free := n.Capacity.GPUs - n.Unusable.GPUs
	for _, id := range n.Jobs {
		free -= c.Job(id).Placement.Total().GPUs
	}
	if free != want {
		s.t.Fatalf("%d GPUs can be given out, want %d: %s", free, want, n.Message)
	}
}

func TestAStartIsCalledOffIfThingsHaveChanged(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		s.must(s.server.AddQueue("other"))
		node := func(change func(*pbssim.Node)) func(string) error {
			return func(string) error {
				s.server.Advance(2 * time.Second)
				return s.server.UpdateNode("n1", change)
			}
		}
		for name, change := range map[string]func(id string) error{
			"held":      s.server.Hold,
			"deleted":   s.server.Delete,
			"moved":     func(id string) error { return s.server.Move(id, "other") },
			"altered":   func(id string) error { return s.server.Alter(id, pbsproto.SetResource("nodes", "1:ppn=2")) },
			"started":   func(id string) error { return s.server.Run(id, "n1:ppn=1:gpus=1") },
			"crowded":   func(string) error { return s.server.Run(s.submit(""), "n1:ppn=8") },
			"drained":   node(func(n *pbssim.Node) { n.State = "offline" }),
			"unhealthy": node(func(n *pbssim.Node) { n.Message = "ERROR: disk" }),
			"sick":      node(func(n *pbssim.Node) { n.Varattr = gpuLine(func(r *gpu.Report) { r.Devices[0].Health = gpu.Sick }) }),
		} {
			id := s.submit(oneGPU)
			c := s.read()
			s.must(change(id))
			if r := s.force(c, id, "n1"); r.Outcome != rm.Stale {
				t.Errorf("%s: %s, %v", name, r.Outcome, r.Err)
			}
			for _, id := range s.server.JobIDs("QHR") {
				s.must(s.server.Delete(id))
			}
			s.update("n1", func(n *pbssim.Node) { *n = twoNodes[0] })
		}
	})
}

func TestFailedStartsNameTheirCause(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		id := s.submit("")
		s.update("n1", func(n *pbssim.Node) { n.PrologueFails = true })
		r := s.force(s.read(), id, "n1")
		if r.Outcome == rm.Started {
			s.server.Advance(5 * time.Second)
			r = s.read().Settled[0]
		}
		s.wantOutcome(r, rm.Failed, "n1")
		if c := s.read(); len(c.Settled) > 0 || c.Job(id).State != sched.Waiting {
			t.Errorf("afterwards the job is %+v", c.Job(id))
		}

		c := s.read()
		s.server.Stop()
		s.wantOutcome(s.force(c, id, "n2"), rm.ServerBusy)
		s.must(s.server.Restart())

		s.server.CutReply(pbssim.RunJob, 0)
		s.wantOutcome(s.force(s.read(), id, "n2"), rm.Unknown)
		if j := s.refresh().Job(id); j.State != sched.Running || j.Starting {
			t.Errorf("after a lost reply the job is %+v", j)
		}
	})
}

func TestADeadMOMIsTriedOnce(t *testing.T) {
	s := simulate(t, "6.1.3", pbssim.Node{Name: "n1", Cores: 4, MOMDead: true}, pbssim.Node{Name: "n2", Cores: 4})
	for range 8 {
		s.submit("")
	}
	c, outcomes := s.read(), map[rm.Outcome]int{}
	for _, r := range s.start(c, s.plan(c).Starts...) {
		outcomes[r.Outcome]++
	}
	if fmt.Sprint(outcomes) != "map[node failed:1 not tried:3 started:4]" {
		t.Error(outcomes)
	}
}

func TestAStartUnderWayHoldsItsPlaceAndNothingElse(t *testing.T) {
	s := simulate(t, "6.1.3", twoNodes...)
	slow := s.submit("nodes=1:ppn=2:gpus=3")
	sent, answer := make(chan struct{}), make(chan struct{})
	s.server.Before(func(kind pbssim.Request, id string) {
		if kind == pbssim.RunJob && id == slow {
			close(sent)
			<-answer
		}
	})
	c := s.read()
	starts := s.plan(c).Starts
	results := s.driver.Start(t.Context(), c, starts)
	<-sent
	s.wantOutcome(s.start(c, starts...)[0], rm.NotTried)
	s.submit(oneGPU)
	s.wantStarted(s.submit("nodes=n2"))
	if j := s.read().Job(slow); !j.Starting || holdings(j.Placement) != "n1:2:3" {
		t.Errorf("meanwhile the job is %+v", j.Job)
	}
	s.wantFreeGPUs(0)
	close(answer)
	s.wantOutcome(<-results, rm.Started)
	if j := s.refresh().Job(slow); j.Starting || len(j.GPUs) != 3 {
		t.Errorf("afterwards the job is %+v", j)
	}
}

func TestSharedJobsGetDifferentReportedGPUs(t *testing.T) {
	node := pbssim.Node{Name: "n1", Cores: 8, GPUs: 3, GPUStatus: pbssim.GPUStatus("Tesla K40m", 11519, "Default", "Default", "Default")}
	eachVersion(t, []pbssim.Node{node}, func(t *testing.T, s *simulated) {
		ids := []string{s.submit(oneGPU + ":shared"), s.submit(oneGPU + ":default"), s.submit(oneGPU + ":shared,feature=k40m")}
		s.submit(oneGPU + ":shared")
		s.wantStarted(ids...)
		for i, id := range ids {
			want := "0"
			if i > 0 && s.server.Version().Major < 6 {
				want = "3"
			}
			if j, _ := s.server.Job(id); j.Get("exec_gpus") != fmt.Sprint("n1-gpu/", i) || j.Get("gpu_flags") != want {
				t.Errorf("job %s has %s in mode %s", id, j.Get("exec_gpus"), j.Get("gpu_flags"))
			}
		}
	})
}

func TestAProhibitedGPUIsNeverAskedFor(t *testing.T) {
	node := pbssim.Node{Name: "n1", Cores: 8, GPUs: 3, GPUStatus: pbssim.GPUStatus("Tesla K40m", 11519, "Prohibited", "Default", "Default")}
	eachVersion(t, []pbssim.Node{node}, func(t *testing.T, s *simulated) {
		s.submit("nodes=1:gpus=3")
		s.wantStarted(s.submit("nodes=1:gpus=2"))
	})
}

func TestStrayProcesses(t *testing.T) {
	s := simulate(t, "6.1.3", twoNodes...)
	stray := func(index int) {
		now := s.server.Now()
		s.update("n1", func(n *pbssim.Node) {
			n.Varattr = gpuLine(func(r *gpu.Report) { r.Time, r.Devices[index].Processes = now, 1 })
		})
	}
	stray(1)
	s.wantFreeGPUs(1)
	s.reader.AvoidStrays(false)
	s.wantFreeGPUs(3)
	s.reader.AvoidStrays(true)
	s.wantFreeGPUs(1)
	s.server.Advance(time.Hour)
	s.wantFreeGPUs(3)

	t.Log("the process of a job that has just ended is no stray")
	s = simulate(t, "6.1.3", twoNodes...)
	id := s.submit(oneGPU)
	s.wantStarted(id)
	s.read()
	stray(0)
	s.must(s.server.End(id, 0))
	s.wantFreeGPUs(3)
}

func TestGPUsThatTheServerForgets(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		ifForgotten := func(forgotten, kept int64) {
			t.Helper()
			if s.server.Version().Major < 6 {
				kept = forgotten
			}
			s.wantFreeGPUs(kept)
		}
		low, middle := s.submit(oneGPU), s.submit(oneGPU)
		s.wantStarted(low, middle)
		s.must(s.server.End(low, 0))
		s.wantFreeGPUs(2)
		s.server.Advance(2 * time.Second)
		s.must(s.server.Restart())
		ifForgotten(1, 2)
		s.must(s.server.End(middle, 0))

		s.server.Advance(2 * time.Second)
		id := s.submit(oneGPU)
		s.wantStarted(id)
		s.wantFreeGPUs(2)
		if torque.CanSuspend(s.read().Job(id).Job) == nil {
			t.Error("suspending a GPU job is called safe")
		}
		s.must(s.driver.Suspend(t.Context(), id))
		s.wantFreeGPUs(0)
		s.must(s.driver.Resume(t.Context(), id))
		ifForgotten(0, 2)
	})
}

func TestADoubleHandOutIsUndone(t *testing.T) {
	for _, rerunnable := range []string{"True", "False"} {
		s := simulate(t, "4.2.10", twoNodes...)
		s.harmExpected = true
		first := s.submit(oneGPU)
		s.wantStarted(first)
		// Between two reads, and so unseen.
		s.must(s.driver.Suspend(t.Context(), first))
		s.must(s.driver.Resume(t.Context(), first))
		second := s.submitJob(pbssim.Job{Resources: oneGPU, Attrs: pbsproto.Attrs{pbsproto.Set("Rerunable", rerunnable)}})
		s.wantOutcome(s.force(s.read(), second, "n1"), rm.NodeFailed, "n1")
		if got := s.server.GPUJobs("n1")[0]; !slices.Equal(got, []string{first}) {
			t.Errorf("the GPU is used by %v", got)
		}
		if j := s.read().Job(second); j.State != sched.Waiting || (j.Blocked.Cause == sched.Held) != (rerunnable == "False") {
			t.Errorf("the job is %+v", j.Job)
		}
		s.wantFreeGPUs(0)
	}
}

func TestLeakedCoresAreUnusable(t *testing.T) {
	s := simulate(t, "2.5.13", twoNodes...)
	s.harmExpected = true
	array := s.submitJob(pbssim.Job{Array: "0-1", Hold: true})
	_ = s.server.Run(array, "n2:ppn=3") // refused, but the cores stay taken
	if n := s.read().Node("n2"); n.Unusable.Cores != 3 || !strings.Contains(n.Message, array) {
		t.Errorf("the node is %+v", n.Node)
	}
	s.submit("nodes=n2:ppn=6")
	s.wantStarted(s.submit("nodes=n2:ppn=5"))
}

func TestControlRefusesWhatWouldDoHarm(t *testing.T) {
	eachVersion(t, twoNodes, func(t *testing.T, s *simulated) {
		ctx, id := t.Context(), s.submit("nodes=n2:ppn=8")
		s.must(s.server.Hold(id))
		if s.refresh().Job(id).NativeHolds != "u" || s.driver.Requeue(ctx, id) == nil {
			t.Error("it was not held, or a waiting job was requeued")
		}
		s.must(s.server.Release(id))
		s.wantStarted(id)
		s.must(s.driver.Suspend(ctx, id))
		other := s.submit("nodes=n2")
		s.wantOutcome(s.force(s.read(), other, "n2"), rm.Started)
		if s.driver.Resume(ctx, id) == nil {
			t.Error("it was resumed on cores that are in use")
		}
		s.must(s.driver.Cancel(ctx, other, "delpurge=1"))
		s.must(s.driver.Resume(ctx, id))
		for _, gone := range []string{other, "999.head"} {
			if err := s.driver.Requeue(ctx, gone); !errors.Is(err, rm.ErrGone) {
				t.Errorf("requeueing %s: %v", gone, err)
			}
		}
		if c := s.refresh(); c.Job(other) == nil || c.Job(id).State != sched.Running {
			t.Errorf("the jobs are %+v and %+v", c.Job(other), c.Job(id))
		}
	})
}

// The time includes the stand-in's.
func BenchmarkStart(b *testing.B) {
	var nodes []pbssim.Node
	for i := range 100 {
		nodes = append(nodes, pbssim.Node{Name: fmt.Sprint("n", i), Cores: b.N/100 + 1})
	}
	s := simulate(b, "6.1.3", nodes...)
	for range b.N {
		s.submit("pmem=1mb")
	}
	c := s.read()
	starts := s.plan(c).Starts
	b.ResetTimer()
	for _, r := range s.start(c, starts...) {
		s.wantOutcome(r, rm.Started)
	}
	b.ReportMetric(float64(len(starts))/b.Elapsed().Seconds(), "starts/s")
}
