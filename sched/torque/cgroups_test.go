package torque_test

import (
	"strings"
	"testing"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

func TestCgroups(t *testing.T) {
	eachCgroupCluster(t, []string{"g1", "g2", "c1"}, func(t *testing.T, s *cgroupCluster) {
		for _, story := range []struct {
			name string
			tell func(*cgroupCluster)
		}{
			{"a sick GPU costs only itself", sickGPUCostsOnlyItself},
			{"a requeued job gets GPUs that are free", requeuedJobGetsFreeGPUs},
			{"GPUs are near each other and the cores", gpusAreNear},
			{"a job's own process is no stray", ownProcessIsNoStray},
			{"a job gets the card that it names", jobGetsItsCard},
			{"whole units are held", wholeUnitsAreHeld},
			{"a request that was altered too late is blocked", lateAlterationIsBlocked},
			{"a refusal leaks nothing and blames no node", refusalIsHarmless},
			{"a lost core is not planned with", lostCoreIsNotPlannedWith}, // last, since it stays lost
		} {
			t.Log(story.name)
			story.tell(s)
			var ids []string
			for _, j := range s.read().Jobs {
				ids = append(ids, j.ID)
			}
			s.stop(ids, nil)
			s.report("g1", nil)
		}
	})
}

func (s *cgroupCluster) wantBlocked(id, text string) {
	s.t.Helper()
	if got := s.read().Job(id).Blocked.Text; !strings.Contains(got, text) || text == "" && got != "" {
		s.t.Errorf("job %s is blocked by %q, want %q", id, got, text)
	}
}

func sickGPUCostsOnlyItself(s *cgroupCluster) {
	s.report("g1", sicken(0))
	for _, want := range []string{"g1:[1]", "g1:[2]", "g1:[3]"} {
		s.wantOpens(s.qsub("-l nodes=g1:gpus=1"), want)
	}
	fourth := s.qsub("-l nodes=g1:gpus=1")
	s.wantStarted()
	s.report("g1", nil)
	s.wantOpens(fourth, "g1:[0]")
}

func requeuedJobGetsFreeGPUs(s *cgroupCluster) {
	first := s.qsub("-l nodes=g1:gpus=1")
	s.wantOpens(first, "g1:[0]")
	second := s.qsub("-l nodes=g1:gpus=1")
	s.wantOpens(second, "g1:[1]")
	s.stop([]string{first}, []string{second})
	s.wantOpens(second, "g1:[0]")
	s.wantOpens(s.qsub("-l nodes=g1:gpus=1"), "g1:[1]")
}

func gpusAreNear(s *cgroupCluster) {
	s.wantOpens(s.qsub("-l nodes=g1:ppn=4"), "")
	// The first socket has no free core left.
	for _, want := range []string{"g1:[2]", "g1:[3]"} {
		id := s.qsub("-l nodes=g1:ppn=2:gpus=1")
		if s.wantOpens(id, want); s.attribute(id, "memset_string") != "g1:1" {
			s.t.Errorf("job %s has its cores on %s, and not beside %s", id, s.attribute(id, "memset_string"), want)
		}
	}
	s.wantOpens(s.qsub("-l nodes=g2:gpus=1"), "g2:[0]")
	s.wantOpens(s.qsub("-l nodes=g2:gpus=2"), "g2:[2 3]")
}

func ownProcessIsNoStray(s *cgroupCluster) {
	s.wantOpens(s.qsub("-l nodes=g1:ppn=4"), "")
	id := s.qsub("-l nodes=g1:gpus=1")
	s.wantOpens(id, "g1:[2]")
	s.report("g1", func(gpus []gpu.Device) { gpus[2].Processes = 1 })
	if n := s.read().Node("g1"); s.attribute(id, "exec_gpus") != "g1-gpu/0" || n.Unusable.GPUs != 0 || len(n.GPUs[0].Jobs) != 0 || len(n.GPUs[2].Jobs) != 1 {
		s.t.Errorf("with exec_gpus %s, the GPUs are %+v", s.attribute(id, "exec_gpus"), n.GPUs)
	}
}

func jobGetsItsCard(s *cgroupCluster) {
	s.report("g1", func(gpus []gpu.Device) {
		for _, index := range []int{0, 3} {
			gpus[index].Product, gpus[index].MemoryMiB = "Tesla T4", 15360
		}
		sicken(0)(gpus)
	})
	s.wantOpens(s.qsub("-l nodes=g1:gpus=1 -W x=GPUMEM:40gb"), "g1:[1]")
	s.wantOpens(s.qsub("-l gpus=1:t4"), "g1:[3]")
	waits := s.qsub("-l nodes=1:gpus=1 -W x=GPUMODEL:t4")
	s.wantStarted()
	if n := s.read().Node("g1"); len(n.Cards) != 2 || n.Unusable.String() != "1 GPU, 1 t4 GPU of 16gb" {
		s.t.Errorf("the node has the cards %v, and cannot use %s", n.Cards, n.Unusable)
	}
	s.wantBlocked(waits, "")
	s.wantOpens(s.qsub("-l nodes=g1:gpus=1"), "g1:[2]")
}

func wholeUnitsAreHeld(s *cgroupCluster) {
	for clause, want := range map[string]string{
		"lprocs=3:usecores": "c1:6:0", "lprocs=2:place=core=4": "c1:8:0", "place=thread=5": "c1:5:0", "place=socket": "c1:8:0",
		"place=numanode:memory=40gb": "c1:16:0", "lprocs=all:place=node": "c1:16:0",
	} {
		id := s.qsub("-L tasks=1:" + clause + " -W x=HOSTLIST:c1")
		planned := holdings(s.plan(s.read()).Starts[0].Placement)
		s.wantOpens(id, "")
		c := s.read()
		if held := holdings(c.Job(id).Placement); held != want || planned != want || c.Node("c1").Unusable.Cores != 0 {
			s.t.Errorf("%s was planned with %s and holds %s, want %s; the node says %q", clause, planned, held, want, c.Node("c1").Message)
		}
		s.stop([]string{id}, nil)
		if logged := holdings(s.logged(id)); logged != want {
			s.t.Errorf("%s is charged for %s, want %s", clause, logged, want)
		}
	}
}

func lateAlterationIsBlocked(s *cgroupCluster) {
	id := s.qsub("-l nodes=g1:ppn=2:gpus=2,mem=8gb")
	s.wantOpens(id, "g1:[0 1]")
	s.stop(nil, []string{id})
	alter := func(name, value string) {
		s.must(s.client.ModifyJob(s.t.Context(), id, pbsproto.SetResource(name, value)))
	}
	for _, nodes := range []string{"g1:ppn=2:gpus=1", "g1:ppn=2", "g1:ppn=3:gpus=2", "g1:ppn=2:gpus=2+g2"} {
		alter("nodes", nodes)
		s.wantBlocked(id, "submit the job anew")
	}
	alter("nodes", "g2:ppn=2:gpus=3")
	alter("mem", "1gb")
	if s.wantOpens(id, "g2:[0 1 2]"); s.read().Job(id).Placement.Total().Memory != 8*sched.GB {
		s.t.Errorf("it holds %s, although the server keeps its first 8 GB", s.read().Job(id).Placement.Total())
	}
}

func refusalIsHarmless(s *cgroupCluster) {
	sockets := s.qsub("-L tasks=1:gpus=1 -L tasks=1:gpus=2 -L tasks=1:place=socket")
	cores := s.qsub("-L tasks=1:gpus=1 -L tasks=1:gpus=2 -L tasks=1:lprocs=4:usecores")
	other := s.qsub("-l nodes=c1:ppn=5")
	force := func(c *torque.Cluster, id string) rm.Result {
		return s.start(c, sched.Start{Job: c.Job(id).Job, Placement: sched.Placement{
			{Node: "g1", Held: sched.Resources{Cores: 1, GPUs: 1}}, {Node: "g2", Held: sched.Resources{Cores: 1, GPUs: 2}}, {Node: "c1", Held: sched.Resources{Cores: 8}},
		}})[0]
	}
	before := s.read()
	s.must(s.client.RunJob(s.t.Context(), other, pbsproto.On(pbsproto.Host{Name: "c1", Cores: 5})))
	s.opened(other)
	s.wantOutcome(force(before, sockets), rm.Stale)
	s.wantOutcome(force(s.read(), cores), rm.JobFailed)
	if hosts := s.attribute(cores, "exec_host"); hosts != "" {
		s.t.Errorf("the job is left with the exec_host %s", hosts)
	}
	s.stop([]string{sockets, cores}, nil)
	s.wantOpens(s.qsub("-l nodes=2:ppn=16:gpus=4"), "g1:[0 1 2 3] g2:[0 1 2 3]")
}

func lostCoreIsNotPlannedWith(s *cgroupCluster) {
	spread := s.qsub("-l nodes=g2:ppn=2")
	s.wantOpens(spread, "")
	inARow := s.qsub("-l ncpus=2,host=g2")
	s.wantOpens(inARow, "")
	s.stop([]string{spread, inARow}, nil)
	if n := s.read().Node("g2"); n.LostCores != 1 || !strings.Contains(n.Message, "lost count of 1 core") {
		s.t.Errorf("the node has lost %d cores, and says %q", n.LostCores, n.Message)
	}

	// This time the thread that is given twice is the idle one of a whole core, which no cpuset shows.
	var ids []string
	for _, options := range []string{"-l nodes=g1", "-L tasks=1:lprocs=1:usecores -W x=HOSTLIST:g1", "-l ncpus=2,host=g1"} {
		ids = append(ids, s.qsub(options))
		s.wantOpens(ids[len(ids)-1], "")
	}
	s.stop(ids, nil)
	s.qsub("-L tasks=1:lprocs=8:usecores -W x=HOSTLIST:g1+g2")
	s.wantStarted()
	s.wantOpens(s.qsub("-L tasks=1:lprocs=7:usecores -W x=HOSTLIST:g1"), "")
}

func TestThreadsBoundTheCores(t *testing.T) {
	s := simulateWith(t, pbssim.Options{Cgroups: true}, pbssim.Node{Name: "over", Cores: 32, Threads: 16}, pbssim.Node{Name: "under", Cores: 8, Threads: 16})
	all := s.submitJob(pbssim.Job{Attrs: pbssim.TaskAttrs("tasks=1:lprocs=8:usecores"), Extension: "HOSTLIST:under"})
	s.submit("nodes=1:ppn=17")
	s.wantStarted(all, s.submit("nodes=1:ppn=16"))
	if got := holdings(s.read().Job(all).Placement); got != "under:8:0" {
		t.Errorf("8 whole cores of a node with a slot for each core are %s", got)
	}
}

// Some releases confine a job by exec_gpus, and have no gpus_reserved to write.
func TestCgroupsWithoutAChoiceOfGPUs(t *testing.T) {
	status := pbssim.GPUStatus("Tesla T4", 15360, "Default", "Default")
	s := simulateWith(t, pbssim.Options{Version: "6.1.0", Cgroups: true}, pbssim.Node{Name: "g1", Cores: 8, GPUs: 2, GPUStatus: status}, pbssim.Node{Name: "c1", Cores: 8})
	id := s.submit("nodes=c1:ppn=2+1:gpus=2")
	if s.wantStarted(id); len(s.read().Job(id).GPUs) != 2 {
		t.Errorf("the job has the GPUs %v", s.read().Job(id).GPUs)
	}
}

func TestGPUsAddedDuringTheStartAreTakenBack(t *testing.T) {
	s := simulateWith(t, pbssim.Options{Cgroups: true}, pbssim.Node{Name: "g1", Cores: 8, GPUs: 2, GPUStatus: pbssim.GPUStatus("Tesla T4", 15360, "Default", "Default")})
	id := s.submit("nodes=1")
	s.server.Before(func(kind pbssim.Request, _ string) {
		if kind == pbssim.RunJob {
			s.must(s.server.Alter(id, pbsproto.SetResource("nodes", "1:gpus=2")))
		}
	})
	s.wantOutcome(s.force(s.read(), id, "g1"), rm.JobFailed)
	if devices := s.server.Devices(id); len(devices) > 0 {
		t.Errorf("the job may still open %v", devices)
	}
}
