package torque_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched/gpu"
	"lanai/sched/torque"
)

// realCluster is a scheduler with a real Torque.
type realCluster struct {
	*scheduler
	*pbslab.Lab
}

func eachReal(t *testing.T, o pbslab.Options, test func(t *testing.T, s *realCluster)) {
	pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) {
		t.Parallel()
		config := l.Config()
		test(t, &realCluster{newScheduler(t, config, torque.Options{Home: config.Home}), l})
	})
}

// script says what the job was given, and runs until it is told to stop.
const script = `cd; { cat $PBS_GPUFILE; cat $PBS_NODEFILE || echo lost; } >$PBS_JOBID.new 2>/dev/null; mv $PBS_JOBID.new $PBS_JOBID.given
until [ -e $PBS_JOBID.stop ]; do sleep 0.05; done`

func (s *realCluster) qsub(options string) string {
	return s.Qsub("alice", script, strings.Fields(options)...)
}

func (s *realCluster) until(what string, done func(*torque.Cluster) bool) (c *torque.Cluster) {
	s.t.Helper()
	s.Eventually(what, func() bool {
		c = s.read()
		return done(c)
	})
	return c
}

// run schedules until the job runs, and returns the lines of its node file and GPU file.
func (s *realCluster) run(id string) []string {
	s.t.Helper()
	var given []byte
	s.Eventually("job "+id+" runs", func() bool {
		s.cycle()
		given, _ = os.ReadFile(s.Path("/home/alice/" + id + ".given"))
		return len(given) > 0
	})
	s.must(os.Remove(s.Path("/home/alice/" + id + ".given")))
	return strings.Fields(string(given))
}

func (s *realCluster) finish(id string) {
	s.t.Helper()
	s.WriteFile("/home/alice/"+id+".stop", "")
	s.until("job "+id+" ends", func(c *torque.Cluster) bool {
		return c.Job(id).NativeState == "C" && !slices.ContainsFunc(c.Nodes, func(n *torque.Node) bool { return slices.Contains(n.LeakedBy, id) })
	})
}

func (s *realCluster) attribute(id, name string) string {
	s.t.Helper()
	client := s.Client()
	defer client.Close()
	o, err := client.Job(s.t.Context(), id)
	s.must(err)
	return o.Get(name)
}

func (s *realCluster) converges() {
	s.t.Helper()
	var difference string
	for range 30 {
		if difference = s.difference(s.read()); difference == "" {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.t.Fatalf("reading only changes differs from a full read:\n%s", difference)
}

// gpuLine is what lanai gpu-report would print for three A100s.
func gpuLine(change func(*gpu.Report)) string {
	r := gpu.Report{Source: gpu.FromProbe, Time: time.Now()}
	for i := range 3 {
		d := gpu.NewDevice(i)
		d.Product, d.MemoryMiB, d.Health, d.Processes = "NVIDIA A100-SXM4-40GB", 40536, gpu.Healthy, 0
		r.Devices = append(r.Devices, d)
	}
	if change != nil {
		change(&r)
	}
	return r.Varattr()
}

func (s *realCluster) report(change func(*gpu.Report)) {
	s.WriteFile("/mnt/gpus", gpuLine(change)+"\n")
}

const reportingMOM = "cuda 1\n$status_update_time 1\n$varattr 1 /bin/cat /mnt/gpus"
