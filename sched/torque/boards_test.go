package torque_test

import (
	"slices"
	"strings"
	"testing"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
)

var boardNodes = []pbssim.Node{
	{Name: "g1-0", Host: "g1", Cores: 4, GPUs: 2}, {Name: "g1-1", Host: "g1", Cores: 4, GPUs: 2},
	{Name: "rack-0", Cores: 4}, {Name: "rack-1", Cores: 4}, {Name: "c1-0", Host: "c1", Cores: 4},
}

func TestBoardsAreToldFromNodesWithLikeNames(t *testing.T) {
	eachVersion(t, boardNodes, func(t *testing.T, s *simulated) {
		var hosts []string
		for _, n := range s.read().Nodes {
			hosts = append(hosts, n.Host)
		}
		if want := []string{"g1", "g1", "", "", "c1"}; !slices.Equal(hosts, want) {
			t.Errorf("the nodes' hosts are %q, want %q", hosts, want)
		}
	})
}

func TestAHostsNameMeansItsBoards(t *testing.T) {
	for resources, want := range map[string]string{
		"nodes=2:ppn=4,hostlist=g1":                        "g1-0:4:0 g1-1:4:0",
		"nodes=c1:ppn=2":                                   "c1-0:2:0",
		"nodes=1:ppn=1 EXCLUDENODES:g1:c1:rack-0":          "rack-1:1:0",
		"nodes=1:ppn=1:gpus=2+1:ppn=4,hostlist=g1+nowhere": "g1-0:1:2 g1-1:4:0",
	} {
		s := simulate(t, pbssim.Versions()[0], boardNodes...)
		list, extension, _ := strings.Cut(resources, " ")
		id := s.submitJob(pbssim.Job{Resources: list, Extension: extension})
		s.wantStarted(id)
		if got := holdings(s.read().Job(id).Placement); got != want {
			t.Errorf("%s got %s, want %s", resources, got, want)
		}
	}
	s := simulate(t, pbssim.Versions()[0], boardNodes...)
	s.must(s.server.AddQueue("batch", pbsproto.Set("acl_hosts", "-c1,-rack*,*1")))
	id := s.submit("nodes=g1")
	c := s.read()
	if hosts := c.Queues[0].Hosts; !slices.Equal(hosts, []string{"g1-0", "g1-1"}) {
		t.Errorf("the queue has the nodes %v", hosts)
	}
	if c.Job(id).Blocked == (sched.Reason{}) {
		t.Error("a part may name a host of two boards")
	}
}

func TestJobsOnTwoBoardsNeverShareADevice(t *testing.T) {
	eachVersion(t, boardNodes, func(t *testing.T, s *simulated) {
		const oneGPU = "nodes=1:ppn=1:gpus=1"
		byHand := s.submit(oneGPU)
		s.read()
		client := pbsproto.New(s.config)
		defer client.Close()
		s.must(client.RunJob(t.Context(), byHand, pbsproto.On(pbsproto.Host{Name: "g1-1", Cores: 1, GPUs: 1})))
		first, second, third := s.submit(oneGPU), s.submit(oneGPU), s.submit(oneGPU)
		beside := s.submit("nodes=g1-1:ppn=3")
		s.wantStarted(beside) // the server would give the next job device 0 as well

		s.must(client.DeleteJob(t.Context(), byHand, ""))
		s.wantStarted(first, second)
		s.wantStarted()
		if c := s.read(); c.Job(third).State != sched.Waiting || c.Node("g1-1").Capacity.GPUs != 0 {
			t.Errorf("the second board offers %v", c.Node("g1-1").Capacity)
		}
	})
}
