package pbsproto_test

import (
	"errors"
	"strings"
	"testing"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
)

// These checks hold the stand-in to a real server with cgroups. Each node has two sockets of 4
// cores with 2 threads, and 64 GB. g1, g10 and g2 have 4 GPUs, and c1 has none.
var cgroupConformance = []struct {
	name  string
	check func(*cluster)
}{
	{"threads", checkThreads},
	{"reserved GPUs", checkReservedGPUs},
	{"parts", checkParts},
	{"frozen request", checkFrozenRequest},
	{"harmless refusal", checkHarmlessRefusal},
	{"leaks", checkLeaks},
	{"lost core", checkLostCore},
}

func TestCgroupsConform(t *testing.T) {
	names := []string{"g1", "g10", "g2", "c1"}
	conform := func(t *testing.T, c cluster) {
		for _, each := range cgroupConformance {
			t.Run(each.name, func(t *testing.T) {
				c.T, c.Client, c.nodes = t, newClient(t, c.config), names
				defer c.drain()
				for _, name := range names {
					c.eventually(name+" is ready", func() bool {
						return c.of(name, "state") == "free" && c.of(name, "dedicated_threads") == "0" && (name == "c1" || c.of(name, "gpu_status") != "")
					})
				}
				each.check(&c)
			})
		}
	}
	t.Run("stand-in", func(t *testing.T) {
		s, err := pbssim.Start(pbssim.Options{Cgroups: true})
		must(t, err)
		t.Cleanup(func() { must(t, s.Close()) })
		for _, name := range names[:3] {
			must(t, s.AddNode(pbssim.Node{Name: name, Cores: 16, GPUs: 4, GPUStatus: pbssim.GPUStatus("A100", 40536, "Default", "Default", "Default", "Default")}))
		}
		must(t, s.AddNode(pbssim.Node{Name: "c1", Cores: 16}))
		conform(t, cluster{config: s.Config(), restart: func() { must(t, s.Restart()) }})
	})
	t.Run("real", func(t *testing.T) {
		o := pbslab.Options{Builds: pbslab.CgroupBuild, Nodes: []string{"g1 np=16 gpus=4", "g10 np=16 gpus=4", "g2 np=16 gpus=4", "c1 np=16"}}
		pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) { conform(t, cluster{config: l.Config(), restart: l.RestartServer}) })
	})
}

func (c *cluster) of(node, name string) string {
	c.Helper()
	o, err := c.Node(c.Context(), node)
	must(c, err)
	return o.Get(name)
}

func (c *cluster) submitTasks(clauses ...string) string {
	c.Helper()
	id, err := c.Submit(c.Context(), pbsproto.Submission{User: "alice", Script: "exec sleep 600\n", Attrs: pbssim.TaskAttrs(clauses...)})
	must(c, err)
	return id
}

func (c *cluster) startOn(id string, hosts ...pbsproto.Host) string {
	c.Helper()
	must(c, c.RunJob(c.Context(), id, pbsproto.On(hosts...)))
	c.eventually(id+" has a session", func() bool { return c.attr(id, "session_id") != "" })
	return id
}

// wantUnplaced expects the refusal that gives no reason.
func (c *cluster) wantUnplaced(id string, hosts ...pbsproto.Host) {
	c.Helper()
	err := c.RunJob(c.Context(), id, pbsproto.On(hosts...))
	if !errors.Is(err, pbsproto.CodeUnavailable) || strings.Contains(err.Error(), "MSG=") {
		c.Errorf("starting %s on %s gave %v, want a bare 15046", id, pbsproto.On(hosts...), err)
	}
}

func (c *cluster) wantFreeGPUs(node string, want int) {
	c.Helper()
	for gpus := 1; gpus <= 5; gpus++ {
		would, err := c.WouldGiveGPUs(c.Context(), node, gpus)
		if must(c, err); would != (gpus <= want) {
			c.Errorf("would the server give %d GPUs of %s? %v; want %d free", gpus, node, would, want)
		}
	}
}

func checkThreads(c *cluster) {
	for name, want := range map[string]string{"total_sockets": "2", "total_numa_nodes": "2", "total_cores": "8", "total_threads": "16"} {
		if got := c.nodeAttr(name); got != want {
			c.Errorf("%s is %q, want %s", name, got, want)
		}
	}
	for clause, want := range map[string]string{
		"tasks=1:lprocs=2": "2", "tasks=1:lprocs=2:usecores": "4", "tasks=1:lprocs=2:place=core=3": "6", "tasks=1:lprocs=2:place=thread=5": "5",
		"tasks=1:lprocs=2:place=socket": "8", "tasks=1:lprocs=2:place=numanode": "8", "tasks=1:lprocs=2:place=socket:memory=40gb": "16",
		"tasks=1:lprocs=2:place=node": "16", "tasks=1:lprocs=all:place=node": "16",
	} {
		id := c.start(c.submitTasks(clause), 2, 0)
		if threads, jobs := c.nodeAttr("dedicated_threads"), c.nodeAttr("jobs"); threads != want || jobs != "0-1/"+id {
			c.Errorf("%s takes %s threads and the slots %s, want %s and two", clause, threads, jobs, want)
		}
		c.drain()
	}
	// A -l job takes one thread of each core, and of both sockets if it must.
	c.expect(c.start(c.submit("nodes=1:ppn=6"), 6, 0), "cpuset_string", "g1:0-5", "memset_string", "g1:0-1")
	c.wantUnplaced(c.submitTasks("tasks=1:lprocs=3:usecores"), pbsproto.Host{Name: "g1", Cores: 3})
	c.wantUnplaced(c.submitTasks("tasks=1:place=socket"), pbsproto.Host{Name: "g1", Cores: 1})
	c.start(c.submitTasks("tasks=1:lprocs=2:usecores"), 2, 0)
}

func checkReservedGPUs(c *cluster) {
	ctx := c.Context()
	c.expect(c.start(c.submit("nodes=1:gpus=1"), 1, 1), "exec_gpus", "g1-gpu/0", "gpus_reserved", "g1:0")
	id := c.start(c.submit("nodes=1:gpus=2"), 1, 2)
	c.expect(id, "gpus_reserved", "g1:2-3")
	wantError(c, c.ModifyJob(ctx, id, pbsproto.Set("exec_host", "")), pbsproto.CodeJobRunning)
	must(c, c.RerunJob(ctx, id))
	c.await(id, "Q")
	c.eventually("its threads are free", func() bool { return c.nodeAttr("dedicated_threads") == "1" })
	c.expect(id, "gpus_reserved", "g1:2-3", "cpuset_string", "", "exec_host", "")
	must(c, c.ModifyJob(ctx, id, pbsproto.Set("gpus_reserved", "g1:1,3")))
	c.expect(c.start(id, 1, 2), "gpus_reserved", "g1:1,3+g1:2-3")
	c.expect(c.start(c.submit("gres=gpus:1"), 1, 1), "gpus_reserved", "")
}

func checkParts(c *cluster) {
	const nodes = "nodes=1:ppn=2:gpus=1+1:ppn=3"
	c.wantUnplaced(c.submit("nodes=1:ppn=2+1:ppn=3", "mem=130gb"), pbsproto.Host{Name: "g2", Cores: 2}, pbsproto.Host{Name: "c1", Cores: 3, Part: 1})
	id := c.startOn(c.submit(nodes), pbsproto.Host{Name: "g2", Cores: 2, GPUs: 1}, pbsproto.Host{Name: "c1", Cores: 3, Part: 1})
	c.expect(id, "exec_host", "g2/0-1+c1/0-2", "cpuset_string", "g2:0-1+c1:0-2", "gpus_reserved", "g2:0")
	// g1 is within g10, so it gets the first part as well as its own.
	id = c.startOn(c.submit(nodes), pbsproto.Host{Name: "g10", Cores: 2, GPUs: 1}, pbsproto.Host{Name: "g1", Cores: 3, Part: 1})
	if c.expect(id, "gpus_reserved", "g10:0+g1:0"); c.nodeAttr("dedicated_threads") != "5" {
		c.Errorf("g1 has %s threads taken, want 5", c.nodeAttr("dedicated_threads"))
	}
}

func checkFrozenRequest(c *cluster) {
	id := c.start(c.submit("nodes=1:ppn=2:gpus=1", "mem=2gb"), 2, 1)
	must(c, c.RerunJob(c.Context(), id))
	c.await(id, "Q")
	must(c, c.ModifyJob(c.Context(), id, pbsproto.SetResource("nodes", "1:ppn=10:gpus=1")))
	c.expect(id, "req_information.lprocs.0", "2", "req_information.gpus.0", "1", "req_information.memory.0", "2097152kb")
	c.wantUnplaced(id, pbsproto.Host{Name: "g2", Cores: 10, GPUs: 1})
}

// refuseOnThirdHost has a job placed on g1 and g2, and then refused on c1. The destination names so many times its GPUs.
func (c *cluster) refuseOnThirdHost(times int, prepared pbsproto.Attr) {
	c.Helper()
	c.startOn(c.submitTasks("tasks=1:place=node"), pbsproto.Host{Name: "c1", Cores: 1})
	id := c.submitTasks("tasks=1:gpus=1", "tasks=1:gpus=2", "tasks=1:place=socket")
	must(c, c.ModifyJob(c.Context(), id, prepared))
	c.wantUnplaced(id, pbsproto.Host{Name: "g1", Cores: 1, GPUs: times}, pbsproto.Host{Name: "g2", Cores: 1, GPUs: 2 * times, Part: 1},
		pbsproto.Host{Name: "c1", Cores: 1, Part: 2})
}

func checkHarmlessRefusal(c *cluster) {
	c.refuseOnThirdHost(0, pbsproto.Set("exec_host", "g1/0+g2/0+c1/0"))
	for _, node := range []string{"g1", "g2"} {
		if c.wantFreeGPUs(node, 4); c.of(node, "jobs") != "" || c.of(node, "dedicated_threads") != "0" {
			c.Errorf("%s keeps slots or threads", node)
		}
	}
}

func checkLeaks(c *cluster) {
	c.refuseOnThirdHost(1, pbsproto.Set("exec_gpus", "g1-gpu/0+g2-gpu/0")) // the server clears that first
	c.wantFreeGPUs("g1", 3)
	c.wantFreeGPUs("g2", 2)
	if c.of("g1", "jobs") != "" || c.of("g2", "jobs") == "" {
		c.Error("only the host after the | should keep its slot")
	}
	c.drain()
	c.restart()
	c.eventually("the GPUs are back", func() bool {
		would, _ := c.WouldGiveGPUs(c.Context(), "g2", 4)
		return would
	})
}

func checkLostCore(c *cluster) {
	// These take the first threads of two cores. The next task begins with the thread between them, and then with a taken one.
	c.start(c.submit("nodes=1:ppn=2"), 2, 0)
	if got := c.attr(c.start(c.submitTasks("tasks=1:lprocs=2"), 2, 0), "cpuset_string"); got != "g1:1,9" {
		c.Errorf("the task has the threads %s, want 1 and 9", got)
	}
	c.drain()
	c.wantUnplaced(c.submitTasks("tasks=1:lprocs=8:usecores"), pbsproto.Host{Name: "g1", Cores: 8})
	c.restart()
	c.eventually("the node is back", func() bool { return c.nodeAttr("state") == "free" })
	c.start(c.submitTasks("tasks=1:lprocs=8:usecores"), 8, 0)
}
