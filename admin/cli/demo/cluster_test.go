package demo

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func warm(t *testing.T, nodes int) (*Cluster, *daemon.Daemon) {
	t.Setenv("TMPDIR", t.TempDir())
	c, err := Start(nodes)
	must(t, err)
	d, err := daemon.Open(t.Context(), c.Options())
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- d.Run(t.Context()) }()
	t.Cleanup(func() { must(t, errors.Join(<-stopped, d.Close(), c.Close())) })
	must(t, c.WarmUp(t.Context(), d))
	return c, d
}

func TestTheWarmClusterHasAllThatTheTourPromises(t *testing.T) {
	for _, nodes := range []int{DefaultNodes, QuickNodes + 1} {
		c, d := warm(t, nodes)
		v := d.View()
		causes := map[sched.Cause]bool{}
		for _, w := range v.Plan.Waiting {
			causes[w.Reason.Cause] = true
		}
		idle, err := d.IdleGPUs(t.Context(), 0)
		must(t, err)
		hasSickGPU := func(n *sched.Node) bool {
			return slices.ContainsFunc(v.NodeDetail(n.Name).GPUs, func(g daemon.GPU) bool { return g.Verdict.Condition == gpu.Faulty })
		}
		for what, found := range map[string]bool{
			"all of its nodes":    len(v.Snapshot.Nodes) == nodes,
			"the present time":    time.Since(c.Now()) < warmUpStep,
			"no warning":          len(v.Warnings) == 0,
			"no harm to Torque":   len(c.server.Hazards()) == 0,
			"no failed start":     v.Counters.FailedStarts == 0,
			"finished jobs":       v.Counters.Finished > 0 || nodes > QuickNodes,
			"promises":            len(v.Plan.Promises) > 0,
			"a reservation":       len(v.Plan.Reservations) == 1,
			"a sick GPU":          slices.ContainsFunc(v.Snapshot.Nodes, hasSickGPU),
			"hours of idle GPUs":  len(idle) > 0 && idle[0].User == "dave" && idle[0].IdleSeconds > 3600,
			"two weeks of usage":  v.Plan.Ledger.Totals(v.Snapshot.Now)[12].GPUSeconds > 0,
			"a variety of causes": causes[sched.NoRoom] && causes[sched.Held] && causes[sched.Impossible],
		} {
			if !found {
				t.Errorf("a cluster of %d nodes lacks %s", nodes, what)
			}
		}
	}
}

func TestJobsThatEndAreReplaced(t *testing.T) {
	c, d := warm(t, DefaultNodes)
	before := d.View()
	c.behind.Add(-int64(time.Minute))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- c.Run(ctx, d) }()
	for changed := d.Changed(); d.View().Counters.Starts < before.Counters.Starts+4; changed = d.Changed() {
		select {
		case <-changed:
		case <-time.After(time.Minute):
			t.Fatal("no new jobs were started")
		}
	}
	cancel()
	must(t, <-stopped)
	if d.View().Counters.Finished == before.Counters.Finished {
		t.Error("no job has ended")
	}
}

func TestItRunsWithoutATemporaryFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TMPDIR", "missing")
	c, err := Start(DefaultNodes)
	must(t, err)
	must(t, c.Close())
	if _, err := os.Stat(c.dir); err == nil {
		t.Errorf("%s was left behind", c.dir)
	}
}
