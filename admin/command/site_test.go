package command_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lanai/admin"
	"lanai/admin/command"
	"lanai/conf"
	"lanai/conf/maui"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

// A site is a stand-in Torque and a scheduler, on a clock that moves only when told to.
//
// It has n001 to n004 with 8 cores, and gpu01 and gpu02 with 16 cores and 4 GPUs.
// GPU 1 of gpu01 is never used, and GPU 3 of gpu02 is sick.
type site struct {
	dir    string
	sim    *pbssim.Server
	daemon *daemon.Daemon
	tree   *command.Tree
	passed atomic.Int64 // time.Duration
	stop   func() error
}

var monday = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// patience only ends a test that has failed.
const patience = 30 * time.Second

func (s *site) now() time.Time { return monday.Add(time.Duration(s.passed.Load())) }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func newSite(dir string) (*site, error) {
	s := &site{dir: dir, stop: func() error { return nil }}
	policy, err := os.ReadFile("testdata/site.toml")
	if err != nil {
		return nil, err
	}
	if s.sim, err = pbssim.Start(pbssim.Options{Home: s.path("torque"), Now: s.now}); err != nil {
		return nil, err
	}
	errs := []error{
		s.sim.AddQueue("batch", pbsproto.Set("resources_default.neednodes", "cpu")),
		s.sim.AddQueue("short", pbsproto.Set("resources_default.neednodes", "cpu")),
		s.sim.AddQueue("gpu", pbsproto.Set("resources_default.neednodes", "gpu")),
		os.WriteFile(s.path("lanai.toml"), fmt.Appendf(nil, `state_dir = "%[1]s/state"
timezone = "UTC"
[torque]
home = "%[1]s/torque"
wake = ""
poll = "1h"
[admin]
listen = ""
socket = "%[1]s/admin.sock"
admin_keys = "%[1]s/admin.keys"
operator_keys = "%[1]s/operator.keys"
viewer_keys = "%[1]s/viewer.keys"
%s`, dir, policy), 0o644),
	}
	for _, name := range []string{"n001", "n002", "n003", "n004"} {
		errs = append(errs, s.sim.AddNode(pbssim.Node{Name: name, Cores: 8, Properties: []string{"cpu"}}))
	}
	for _, name := range []string{"gpu01", "gpu02"} {
		errs = append(errs, s.sim.AddNode(pbssim.Node{Name: name, Cores: 16, GPUs: 4, Properties: []string{"gpu"}}))
	}
	return s, errors.Join(append(errs, s.reportGPUs())...)
}

func (s *site) reportGPUs() error {
	var errs []error
	for _, name := range []string{"gpu01", "gpu02"} {
		report := gpu.Report{Source: gpu.FromProbe, Time: s.now(), Driver: "550.54"}
		for i, jobs := range s.sim.GPUJobs(name) {
			d := gpu.Device{Index: i, Product: "NVIDIA A100-SXM4-40GB", MemoryMiB: 40960, Mode: gpu.ModeDefault, Health: gpu.Healthy}
			if len(jobs) > 0 && (name != "gpu01" || i != 1) {
				d.Use, d.MemoryUsedMiB = 97, 30720
			}
			if name == "gpu02" && i == 3 {
				d.Health, d.Cause = gpu.Sick, "uncorrected ECC errors"
			}
			report.Devices = append(report.Devices, d)
		}
		errs = append(errs, s.sim.UpdateNode(name, func(n *pbssim.Node) { n.Varattr = report.Varattr() }))
	}
	return errors.Join(errs...)
}

// start starts the scheduler, or starts it afresh.
func (s *site) start(monitor bool) error {
	if err := s.stop(); err != nil {
		return err
	}
	config, err := conf.Load(s.path("lanai.toml"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	d, err := daemon.Open(ctx, daemon.Options{Config: config, Connect: torque.Connector(s.sim.Config()), Change: maui.Change, Monitor: monitor, Now: s.now})
	if err != nil {
		cancel()
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(d.Run(ctx), d.Close()) }()
	s.daemon, s.tree = d, command.New(d)
	s.stop = func() error {
		s.stop = func() error { return nil }
		cancel()
		return <-ended
	}
	return nil
}

func (s *site) close() error {
	err := s.stop()
	if hazards := s.sim.Hazards(); len(hazards) > 0 {
		err = errors.Join(err, fmt.Errorf("harm was done: %v", hazards))
	}
	return errors.Join(err, s.sim.Close())
}

// settle returns once the scheduler has read Torque and finished what it began.
func (s *site) settle() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		if err := s.daemon.Refresh(ctx); err != nil {
			return err
		}
		v := s.daemon.View()
		starting := len(v.Plan.Starts) > 0 && !v.Paused && !v.Monitor
		if !starting && !slices.ContainsFunc(v.Cluster.Jobs, func(j *rm.Job) bool { return j.Starting }) {
			return nil
		}
	}
}

var groups = map[string]string{"alice": "chem", "bob": "chem", "carol": "phys", "dave": "phys"}

func (s *site) submit(j pbssim.Job) error {
	j.Group = cmp.Or(j.Group, groups[j.User])
	if _, err := s.sim.Submit(j); err != nil || s.daemon == nil {
		return err
	}
	return s.settle()
}

func (s *site) advance(d time.Duration) error {
	s.passed.Add(int64(d))
	s.sim.Advance(0)
	return errors.Join(s.reportGPUs(), s.settle())
}

// fill makes the cluster busy. Jobs 1 to 5 run, 6, 7 and the array 11 are idle,
// and 8 to 10 are blocked.
func (s *site) fill() error {
	var errs []error
	for _, j := range []pbssim.Job{
		{User: "alice", Name: "melt", Account: "grant1", Resources: "nodes=2:ppn=8,walltime=6:00:00"},
		{User: "bob", Name: "fold", Resources: "nodes=1:ppn=6,walltime=3:00:00"},
		{User: "alice", Name: "train", Queue: "gpu", Resources: "nodes=1:ppn=4:gpus=4,walltime=8:00:00"},
		{User: "carol", Name: "infer", Queue: "gpu", Resources: "nodes=1:ppn=2:gpus=1,mem=8gb,walltime=2:00:00"},
		{User: "dave", Name: "probe", Queue: "short", Resources: "nodes=1:ppn=3,walltime=1:30:00"},
		{User: "carol", Name: "wide", Resources: "nodes=3:ppn=8,walltime=4:00:00"},
		{User: "bob", Name: "long", Resources: "nodes=1:ppn=5,walltime=48:00:00"},
		{User: "alice", Name: "more", Queue: "gpu", Resources: "nodes=1:ppn=1:gpus=1,walltime=1:00:00"},
		{User: "bob", Name: "held", Hold: true, Resources: "walltime=1:00:00"},
		{User: "dave", Name: "huge", Resources: "nodes=1:ppn=64,walltime=1:00:00"},
		{User: "dave", Name: "sweep", Array: "1-3", Resources: "nodes=1:ppn=8,walltime=12:00:00"},
	} {
		errs = append(errs, s.submit(j))
	}
	return errors.Join(append(errs, s.advance(time.Hour))...)
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// emptySite is a running site with no jobs.
func emptySite(t testing.TB) *site {
	s, err := newSite(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.close()) })
	must(t, s.start(false), s.settle())
	return s
}

func busySite(t testing.TB) *site {
	s := emptySite(t)
	must(t, s.fill())
	return s
}

var root = admin.Caller{Name: "root", User: "root", Role: admin.Admin, Via: admin.ViaSocket}

func (s *site) call(caller admin.Caller, args ...string) (stdout, stderr string, code int) {
	var out, errOut strings.Builder
	code = s.tree.Run(context.Background(), admin.Call{Caller: caller, Args: args, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errOut})
	return out.String(), errOut.String(), code
}

// output runs a command line that has no quotes, and that must succeed.
func (s *site) output(t testing.TB, line string) string {
	t.Helper()
	stdout, stderr, code := s.call(root, strings.Fields(line)...)
	if code != 0 {
		t.Fatalf("%s: exit status %d\n%s", line, code, stderr)
	}
	return stdout
}
