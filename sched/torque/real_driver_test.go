package torque_test

import (
	"context"
	"net"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

func (s *realCluster) wantGPUs(id string, indices ...int) {
	s.t.Helper()
	s.run(id)
	var got []int
	for _, g := range s.read().Job(id).GPUs {
		got = append(got, g.Index)
	}
	if !slices.Equal(got, indices) {
		s.t.Fatalf("job %s has GPUs %v, want %v", id, got, indices)
	}
}

func TestRealGPUsGoToOneJobEach(t *testing.T) {
	const oneGPU = "-l nodes=1:ppn=2:gpus=1"
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=16 gpus=3"}, MOMConfig: reportingMOM}, func(t *testing.T, s *realCluster) {
		forgets := s.Version.Major < 6
		a, b, c, d := s.qsub(oneGPU), s.qsub(oneGPU+":shared"), s.qsub(oneGPU+":shared"), s.qsub(oneGPU)
		s.wantGPUs(a, 0)
		s.wantGPUs(b, 1)
		s.wantGPUs(c, 2)
		s.wantStarted()
		s.finish(b)
		s.wantGPUs(d, 1)
		s.finish(c)
		s.finish(d)

		t.Log("a suspended job keeps its GPU, and so those above it")
		s.must(s.driver.Suspend(t.Context(), a))
		e := s.qsub(oneGPU)
		s.wantStarted()
		t.Log("and if Torque does hand it out, that is undone")
		s.wantOutcome(s.force(s.read(), e, s.Nodes[0]), rm.NodeFailed, s.Nodes[0])
		s.until("it waits again", func(c *torque.Cluster) bool { return c.Job(e).NativeState == "Q" })
		once := s.qsub("-r n " + oneGPU)
		s.wantOutcome(s.force(s.read(), once, s.Nodes[0]), rm.NodeFailed, s.Nodes[0])
		s.until("one that is not rerunnable is held", func(c *torque.Cluster) bool { return c.Job(once).NativeState == "H" && !c.Job(once).Rerunnable })
		s.must(s.driver.Resume(t.Context(), a))
		s.finish(a)
		_ = os.Remove(s.Path("/home/alice/" + e + ".given")) // from the run that was undone
		s.wantGPUs(e, 0)

		t.Log("after a restart, also for a scheduler that did not see it")
		time.Sleep(time.Second)
		s.RestartServer()
		s.until("the node is back", func(c *torque.Cluster) bool { return c.Nodes[0].State == sched.NodeUp })
		f := s.qsub(oneGPU)
		if forgets {
			s.wantStarted()
			newScheduler(t, s.config, s.options).wantStarted()
			newScheduler(t, s.config, torque.Options{}).wantStarted()
		} else {
			s.wantGPUs(f, 1)
			s.finish(f)
			f = s.qsub(oneGPU)
		}
		s.finish(e)
		s.wantGPUs(f, 0)

		t.Log("after a suspension")
		s.must(s.driver.Suspend(t.Context(), f))
		s.read()
		s.must(s.driver.Resume(t.Context(), f))
		g := s.qsub(oneGPU)
		if forgets {
			s.wantStarted()
			s.finish(f)
			s.wantGPUs(g, 0)
		} else {
			s.wantGPUs(g, 1)
			s.finish(f)
		}
		s.finish(g)

		t.Log("a sick GPU")
		s.report(func(r *gpu.Report) { r.Devices[1].Health = gpu.Sick })
		s.until("it is reported", func(c *torque.Cluster) bool { return c.Nodes[0].Unusable.GPUs == 2 })
		h, i := s.qsub(oneGPU), s.qsub(oneGPU)
		s.wantGPUs(h, 0)
		s.wantStarted()
		s.report(nil)
		s.wantGPUs(i, 1)
	})
}

func TestRealFailedStarts(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=8 gpus=1", "n002 np=8", "n003 np=8", "n004 np=8"}}, func(t *testing.T, s *realCluster) {
		prologue := s.WriteFile(pbsproto.DefaultHome+"/mom_priv/prologue", "#!/bin/sh\nsleep 0.3; exit 2\n")
		s.must(os.Chmod(s.Path(prologue), 0o500))
		id := s.qsub("-l nodes=1:gpus=1")
		result := s.force(s.read(), id, s.Nodes[0])
		if result.Outcome == rm.Started {
			result = s.until("it is sent back", func(c *torque.Cluster) bool { return len(c.Settled) > 0 }).Settled[0]
		}
		s.wantOutcome(result, rm.Failed, s.Nodes[0])
		s.must(os.Remove(s.Path(prologue)))
		s.run(id)

		s.Run("qrerun", id)
		s.until("it is rerun, and no node blamed", func(c *torque.Cluster) bool {
			if len(c.Settled) > 0 && c.Settled[0].Err != nil {
				t.Fatalf("qrerun is blamed on %v", c.Settled[0].Blame)
			}
			return c.Job(id).NativeState == "Q" && len(c.Nodes[0].LeakedBy) == 0
		})
		if len(s.Nodes) == 1 {
			return
		}

		c := s.read()
		s.Run("pbsnodes", "-o", "n001")
		s.wantOutcome(s.force(c, id, "n001"), rm.Stale)
		s.Run("pbsnodes", "-c", "n001")

		ids := []string{s.qsub(""), s.qsub(""), s.qsub(""), s.qsub("-l nodes=2")}
		c = s.read()
		one := sched.Resources{Cores: 1}
		on := func(id, node string) sched.Start {
			return sched.Start{Job: c.Job(id).Job, Placement: sched.Placement{{Node: node, Held: one}}}
		}
		s.driver.SetHungAfter(2 * time.Second)
		s.SignalMOM("n002", syscall.SIGSTOP)
		results := s.driver.Start(t.Context(), c, []sched.Start{on(ids[0], "n002"), on(ids[1], "n002"), on(ids[2], "n001")})
		outcomes := map[string]rm.Outcome{}
		for range 2 {
			r := <-results
			outcomes[r.Start.Job.ID] = r.Outcome
		}
		if outcomes[ids[1]] != rm.NotTried || outcomes[ids[2]] != rm.Started {
			t.Errorf("beside a frozen MOM: %v", outcomes)
		}
		if c := s.read(); c.Node("n002").State != sched.NodeBusy || c.Job(ids[0]).State != sched.Running || c.Node("n002").Unusable.Cores != 0 {
			t.Errorf("meanwhile the node is %+v and the job %+v", c.Node("n002").Node, c.Job(ids[0]).Job)
		}
		s.SignalMOM("n002", syscall.SIGCONT)
		s.wantOutcome(<-results, rm.Started)

		c = s.read()
		s.SignalMOM("n003", syscall.SIGKILL)
		s.SignalMOM("n004", syscall.SIGKILL)
		s.wantOutcome(s.force(c, ids[1], "n003"), rm.NodeFailed, "n003")
		wide := on(ids[3], "n001")
		wide.Placement = append(wide.Placement, sched.Slot{Node: "n004", Held: one})
		s.wantOutcome(s.start(c, wide)[0], rm.Failed, "n004")
	})
}

func TestRealBurstOfStarts(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=40 gpus=8", "n002 np=40 gpus=8", "n003 np=40 gpus=8"}}, func(t *testing.T, s *realCluster) {
		s.policy.Placement.KeepCores = 1
		client, modes := s.Client(), map[string]string{}
		for i := range 24 * len(s.Nodes) {
			kind := [][2]string{{"1", ""}, {"1", ""}, {"1:gpus=1:exclusive_process", "3"}, {"1", ""}, {"1", ""}, {"1:gpus=1:shared", "0"}}[i%6]
			id, err := client.Submit(t.Context(), pbsproto.Submission{User: "alice", Script: "sleep 600", Attrs: pbsproto.Attrs{pbsproto.SetResource("nodes", kind[0])}})
			s.must(err)
			modes[id] = kind[1]
		}
		started, used := 0, map[rm.GPU]bool{}
		s.Eventually("all have started", func() bool {
			started += len(s.cycle())
			return started == len(modes)
		})
		for _, j := range s.read().Jobs {
			for _, g := range j.GPUs {
				if flags := s.attribute(j.ID, "gpu_flags"); used[g] || s.Version.Major >= 4 && flags != modes[j.ID] {
					t.Errorf("%s (%s) has %s in mode %s; given twice: %v", j.ID, j.Asked, g, flags, used[g])
				}
				used[g] = true
			}
		}
		if len(used) != 8*len(s.Nodes) {
			t.Errorf("%d GPUs are in use", len(used))
		}
		s.converges()
	})
}

// staging turns each RunJob into a StageIn, which has the same body and which no command sends.
type staging struct{ net.Conn }

func (c staging) Write(request []byte) (int, error) {
	return c.Conn.Write(regexp.MustCompile(`^(\+2\+\d2\+)15`).ReplaceAll(request, []byte("${1}48")))
}

func TestRealJobTiedToItsHost(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=4 gpus=1", "n002 np=4 gpus=1"}}, func(t *testing.T, s *realCluster) {
		node := s.Nodes[len(s.Nodes)-1]
		config := s.Config()
		config.Dial = func(ctx context.Context, d *net.Dialer, network, address string) (net.Conn, error) {
			conn, err := s.Config().Dial(ctx, d, network, address)
			return staging{conn}, err
		}
		stager := pbsproto.New(config)
		defer stager.Close()
		stage := func(nodes string, gpus int) string {
			const stagedIn = "16"
			id := s.qsub("-l nodes=" + nodes + " -W stagein=/tmp/staged@head:/etc/hosts")
			s.must(stager.RunJob(t.Context(), id, pbsproto.On(pbsproto.Host{Name: node, Cores: 2, GPUs: gpus})))
			s.Eventually("its files are staged", func() bool { return s.attribute(id, "substate") == stagedIn })
			return id
		}
		id := stage("1:ppn=2", 0)
		s.run(id)
		if got := holdings(s.read().Job(id).Placement); got != node+":2:0" {
			t.Errorf("it holds %s", got)
		}
		s.must(s.driver.Requeue(t.Context(), id))
		s.until("it waits again", func(c *torque.Cluster) bool { return c.Job(id).NativeState == "Q" })
		s.run(id)
		s.finish(id)

		id = stage("1:ppn=2:gpus=1", 1)
		s.until("one with a GPU is blocked", func(c *torque.Cluster) bool {
			s.wantStarted()
			return c.Job(id).Blocked.Cause == sched.Unsupported
		})
	})
}

func TestRealSlotLimitsThatTheServerDoesNotHold(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=8"}}, func(t *testing.T, s *realCluster) {
		s.Qmgr("set server moab_array_compatible = False")
		s.qsub("-t 0-5%2")
		s.until("the elements are queued", func(c *torque.Cluster) bool {
			return len(c.Jobs) == 6 && !slices.ContainsFunc(c.Jobs, func(j *torque.Job) bool { return j.NativeState != "Q" })
		})
		if started := s.cycle(); len(started) != 2 {
			t.Fatalf("started %v", started)
		}
		c := s.read()
		if starts := s.plan(c).Starts; len(starts) > 0 || c.Nodes[0].Unusable.Cores > 1 {
			t.Fatalf("%d more starts are planned, and the node is %+v", len(starts), c.Nodes[0].Node)
		}
		s.finish(c.Jobs[0].ID)
		if started := s.cycle(); len(started) != 1 {
			t.Fatalf("one end let %v start", started)
		}
	})
}
