package torque_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

// cgroupCluster is a scheduler with a server that has cgroups, real or not. Each node has two
// sockets of 4 cores with 2 threads, and 64 GB. One whose name begins with g has 4 A100s, two on each socket.
type cgroupCluster struct {
	*scheduler
	client *pbsproto.Client
	now    func() time.Time
	qsub   func(options string) string
	// devices returns, for each host of a job that has just started, the GPUs that the MOM's rules let it open.
	devices   func(id string, hosts []string) map[string][]int
	setReport func(node, varattr string)
}

// eachCgroupCluster runs a test on the stand-in, and on each real build with cgroups.
func eachCgroupCluster(t *testing.T, nodes []string, test func(t *testing.T, s *cgroupCluster)) {
	run := func(t *testing.T, s *cgroupCluster) {
		s.client = pbsproto.New(s.config)
		defer s.client.Close()
		for _, name := range nodes {
			if name[0] == 'g' {
				s.report(name, nil)
			}
		}
		test(t, s)
	}
	t.Run("stand-in", func(t *testing.T) { run(t, simulatedCgroups(t, nodes)) })
	t.Run("real", func(t *testing.T) {
		o := pbslab.Options{Builds: pbslab.CgroupBuild, MOMConfig: "$status_update_time 1\n$varattr 1 /bin/cat /run/nvml/report"}
		for _, name := range nodes {
			o.Nodes = append(o.Nodes, name+" np=16"+map[byte]string{'g': " gpus=4"}[name[0]])
		}
		pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) { run(t, realCgroups(t, l)) })
	})
}

func simulatedCgroups(t *testing.T, names []string) *cgroupCluster {
	var nodes []pbssim.Node
	for _, name := range names {
		n := pbssim.Node{Name: name, Cores: 16}
		if name[0] == 'g' {
			n.GPUs, n.GPUStatus = 4, pbssim.GPUStatus("NVIDIA A100-SXM4-40GB", 40536, "Default", "Default", "Default", "Default")
		}
		nodes = append(nodes, n)
	}
	s := simulateWith(t, pbssim.Options{Cgroups: true}, nodes...)
	qsub := func(options string) string {
		var j pbssim.Job
		var clauses []string
		for words := strings.Fields(options); len(words) > 0; words = words[1:] {
			switch words[0] {
			case "-l":
				j.Resources = words[1]
			case "-L":
				clauses = append(clauses, words[1])
			case "-W":
				j.Extension = strings.TrimPrefix(words[1], "x=")
			case "-n":
				j.Attrs = append(j.Attrs, pbsproto.Set("node_exclusive", "True"))
			}
		}
		if len(clauses) > 0 {
			j.Attrs = append(j.Attrs, pbssim.TaskAttrs(clauses...)...)
		}
		return s.submitJob(j)
	}
	return &cgroupCluster{
		scheduler: s.scheduler, now: s.server.Now, qsub: qsub,
		devices: func(id string, _ []string) map[string][]int { return s.server.Devices(id) },
		setReport: func(node, varattr string) {
			s.must(s.server.UpdateNode(node, func(n *pbssim.Node) { n.Varattr = varattr }))
		},
	}
}

var gpuRule = regexp.MustCompile(`c 195:([0-3]) `)

func realCgroups(t *testing.T, l *pbslab.Lab) *cgroupCluster {
	s := &cgroupCluster{scheduler: newScheduler(t, l.Config(), torque.Options{Home: l.Config().Home}), now: time.Now}
	s.qsub = func(options string) string { return l.Qsub("alice", "exec sleep 3000", strings.Fields(options)...) }
	s.setReport = func(node, varattr string) { l.WriteFile("/mnt/nvml/"+node+"/report", varattr+"\n") }
	s.devices = func(id string, hosts []string) map[string][]int {
		s.eventually("job "+id+" has a session", func() bool { return s.attribute(id, "session_id") != "" })
		devices := map[string][]int{}
		for _, host := range hosts {
			if host[0] != 'g' {
				continue
			}
			// The cgroups' mount is the lab's own, so the file is read from inside. A later run adds to it, so it is emptied.
			path, rules := "/mnt/cg/"+host+"/devices/torque/"+id+"/devices.allow", ""
			s.eventually(host+" has written the rules of job "+id, func() bool {
				rules = l.Run("sh", "-c", `if grep -qs 195:255 "$0"; then cat "$0"; : >"$0"; fi`, path)
				return rules != ""
			})
			for _, match := range gpuRule.FindAllStringSubmatch(rules, -1) {
				index, _ := strconv.Atoi(match[1])
				devices[host] = append(devices[host], index)
			}
		}
		return devices
	}
	return s
}

func (s *cgroupCluster) eventually(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *cgroupCluster) attribute(id, name string) string {
	s.t.Helper()
	o, err := s.client.Job(s.t.Context(), id, name)
	s.must(err)
	return o.Get(name)
}

// report has a node report its GPUs, with a change unless that is nil, and waits until lanai has read that.
func (s *cgroupCluster) report(node string, change func(gpus []gpu.Device)) {
	s.t.Helper()
	o, err := s.client.Node(s.t.Context(), node)
	s.must(err)
	own, err := gpu.ParseTorqueStatus(o.Get("gpu_status"), s.now())
	s.must(err)
	r := gpu.Report{Source: gpu.FromProbe, Time: s.now(), Devices: own.Devices}
	for i := range r.Devices {
		d := &r.Devices[i]
		d.Health, d.Processes, d.Mode, d.Minor, d.Socket = gpu.Healthy, 0, gpu.ModeDefault, i, i/2
	}
	if change != nil {
		change(r.Devices)
	}
	s.setReport(node, r.Varattr())
	s.eventually(node+" has reported", func() bool {
		n := s.read().Node(node)
		return n.Report.Source == gpu.FromProbe && n.Report.Time.Unix() >= r.Time.Unix() &&
			slices.EqualFunc(n.Report.Devices, r.Devices, func(a, b gpu.Device) bool {
				return a.Health == b.Health && a.Product == b.Product && a.Processes == b.Processes
			})
	})
}

func sicken(index int) func([]gpu.Device) {
	return func(gpus []gpu.Device) { gpus[index].Health, gpus[index].Cause = gpu.Sick, "too hot" }
}

// opened returns the GPUs that a job that has just started may open.
func (s *cgroupCluster) opened(id string) map[string][]int {
	s.t.Helper()
	var hosts []string
	for _, slot := range s.read().Job(id).Placement {
		hosts = append(hosts, slot.Node)
	}
	return s.devices(id, hosts)
}

// wantOpens starts a job, and compares the GPUs that it may open with a text such as "g1:[0 1] g2:[3]".
func (s *cgroupCluster) wantOpens(id, want string) {
	s.t.Helper()
	s.wantStarted(id)
	var got []string
	for host, indices := range s.opened(id) {
		if len(indices) > 0 {
			got = append(got, fmt.Sprintf("%s:%v", host, indices))
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		s.t.Fatalf("job %s may open %v, want %s", id, got, want)
	}
}

// stop deletes or requeues running jobs, and waits until their nodes are rid of them.
func (s *cgroupCluster) stop(deleted, requeued []string) {
	s.t.Helper()
	for _, id := range deleted {
		s.must(s.client.DeleteJob(s.t.Context(), id, ""))
	}
	for _, id := range requeued {
		s.must(s.client.RerunJob(s.t.Context(), id))
	}
	purgeAt := time.Now().Add(15 * time.Second)
	s.eventually(fmt.Sprint(deleted, requeued, " have left their nodes"), func() bool {
		// A real MOM now and then fails to report the end of a job on several hosts.
		if time.Now().After(purgeAt) {
			for _, id := range deleted {
				_ = s.client.PurgeJob(s.t.Context(), id) // it may have gone already
			}
		}
		c := s.read()
		return !slices.ContainsFunc(slices.Concat(deleted, requeued), func(id string) bool {
			return slices.ContainsFunc(c.Nodes, func(n *torque.Node) bool { return slices.Contains(n.Jobs, id) || slices.Contains(n.LeakedBy, id) })
		})
	})
}

// logged returns what a job that has ended held, going by the accounting log.
func (s *cgroupCluster) logged(id string) (held sched.Placement) {
	s.t.Helper()
	log, c := accounting.Log{Dir: accounting.Dir(s.options.Home)}, s.read()
	s.eventually("the end of job "+id+" is logged", func() bool {
		_, err := log.Read(log.At(s.now().Add(-time.Hour)), func(r accounting.Record) error {
			if r.Job == id && r.Kind == accounting.Ended {
				held = c.LoggedRun(r).Placement
			}
			return nil
		})
		s.must(err)
		return held != nil
	})
	return held
}
