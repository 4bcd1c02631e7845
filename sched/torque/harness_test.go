package torque_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

// scheduler is the least that reads, plans and starts.
type scheduler struct {
	t       testing.TB
	config  pbsproto.Config
	options torque.Options
	reader  *torque.Reader
	driver  *torque.Driver
	policy  *sched.Policy
}

func newScheduler(t testing.TB, config pbsproto.Config, options torque.Options) *scheduler {
	client := pbsproto.New(config)
	s := &scheduler{t: t, config: config, options: options, reader: torque.NewReader(client, options), policy: sched.DefaultPolicy()}
	s.policy.Placement.KeepCores, s.policy.Placement.KeepMemory = 0, 0
	s.policy.Cluster = []sched.Named{{Name: "matlab", Count: 2}}
	s.driver = torque.NewDriver(s.reader, config)
	t.Cleanup(func() {
		s.driver.Close()
		client.Close()
	})
	return s
}

func (s *scheduler) read() *torque.Cluster {
	s.t.Helper()
	c, err := s.reader.Read(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *scheduler) refresh(ids ...string) *torque.Cluster {
	s.t.Helper()
	c, err := s.reader.Refresh(s.t.Context(), ids)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *scheduler) plan(c *torque.Cluster) *planner.Plan {
	return planner.New(s.policy).Plan(c.ToRM().Snapshot(), nil)
}

func (s *scheduler) start(c *torque.Cluster, starts ...sched.Start) (results []rm.Result) {
	for r := range s.driver.Start(s.t.Context(), c, starts) {
		results = append(results, r)
	}
	return results
}

// cycle schedules once, and returns the jobs that started. No start may fail but for being stale or not tried.
func (s *scheduler) cycle() (started []string) {
	s.t.Helper()
	c := s.read()
	for _, r := range s.start(c, s.plan(c).Starts...) {
		if r.Outcome == rm.Started {
			started = append(started, r.Start.Job.ID)
		} else if r.Outcome != rm.Stale && r.Outcome != rm.NotTried {
			s.t.Fatalf("job %s (%s): %s: %v", r.Start.Job.ID, c.Job(r.Start.Job.ID).Asked, r.Outcome, r.Err)
		}
	}
	slices.Sort(started)
	return started
}

// force starts a job on one node, whatever a plan would say.
func (s *scheduler) force(c *torque.Cluster, id, node string) rm.Result {
	j := c.Job(id).Job
	return s.start(c, sched.Start{Job: j, Placement: sched.Placement{{Node: node, Held: j.Request.Total()}}})[0]
}

func (s *scheduler) wantOutcome(r rm.Result, outcome rm.Outcome, blame ...string) {
	s.t.Helper()
	if r.Outcome != outcome || !slices.Equal(r.Blame, blame) {
		s.t.Fatalf("job %s: %s, blaming %v (%v); want %s, blaming %v", r.Start.Job.ID, r.Outcome, r.Blame, r.Err, outcome, blame)
	}
}

func (s *scheduler) wantStarted(ids ...string) {
	s.t.Helper()
	slices.Sort(ids)
	if got := s.cycle(); !slices.Equal(got, ids) {
		s.t.Fatalf("started %v, want %v", got, ids)
	}
}

// difference compares c with what a new Reader's full read gives.
func (s *scheduler) difference(c *torque.Cluster) string {
	s.t.Helper()
	client := pbsproto.New(s.config)
	defer client.Close()
	full, err := torque.NewReader(client, s.options).Read(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	type picture struct {
		Jobs, Completed []*torque.Job
		Queues          []*sched.Queue
		Nodes           []*sched.Node
	}
	// A slot limit shows only while it holds elements back, so a new Reader may not know of one.
	forgetLimits := func(jobs []*torque.Job) (plain []*torque.Job) {
		for _, j := range jobs {
			if j.NoRequeue != "" {
				j = new(*j)
				j.Job = new(*j.Job)
				j.Rerunnable, j.NoRequeue = true, ""
			}
			plain = append(plain, j)
		}
		return plain
	}
	return cmp.Diff(
		picture{forgetLimits(full.Jobs), full.Completed, full.Queues, full.ToRM().Snapshot().Nodes},
		picture{forgetLimits(c.Jobs), c.Completed, c.Queues, c.ToRM().Snapshot().Nodes},
		cmpopts.IgnoreUnexported(torque.Job{}), cmpopts.IgnoreFields(rm.Job{}, "Used", "Begun"),
		cmpopts.IgnoreFields(sched.Node{}, "Load"), cmpopts.EquateEmpty())
}

func holdings(p sched.Placement) string {
	var slots []string
	for _, slot := range p {
		slots = append(slots, fmt.Sprintf("%s:%d:%d", slot.Node, slot.Held.Cores, slot.Held.GPUs))
	}
	slices.Sort(slots)
	return strings.Join(slots, " ")
}

// simulated is a scheduler with a stand-in server.
type simulated struct {
	*scheduler
	server *pbssim.Server
	// harmExpected is set by a test that makes the server do harm on purpose.
	harmExpected bool
}

func simulate(t testing.TB, version string, nodes ...pbssim.Node) *simulated {
	return simulateWith(t, pbssim.Options{Version: version}, nodes...)
}

func simulateWith(t testing.TB, o pbssim.Options, nodes ...pbssim.Node) *simulated {
	home := t.TempDir()
	// The clock moves only by Advance. It is ahead of the real one, which dates the server's lock file.
	began := time.Now().Add(time.Minute)
	o.Home, o.Now = home, func() time.Time { return began }
	server, err := pbssim.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	s := &simulated{server: server}
	t.Cleanup(func() {
		if hazards := server.Hazards(); len(hazards) > 0 && !s.harmExpected {
			t.Errorf("harm was done: %v", hazards)
		}
		server.Close()
	})
	s.scheduler = newScheduler(t, server.Config(), torque.Options{Home: home, Now: server.Now, FullEvery: 1000 * time.Hour})
	s.must(server.Set(pbsproto.Set("keep_completed", "60")))
	for _, n := range nodes {
		s.must(server.AddNode(n))
	}
	return s
}

func eachVersion(t *testing.T, nodes []pbssim.Node, test func(t *testing.T, s *simulated)) {
	for _, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) { test(t, simulate(t, version, nodes...)) })
	}
}

func (s *scheduler) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *simulated) submit(resources string) string {
	return s.submitJob(pbssim.Job{Resources: resources})
}

func (s *simulated) submitJob(j pbssim.Job) string {
	s.t.Helper()
	id, err := s.server.Submit(j)
	s.must(err)
	return id
}
