package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched"
	"lanai/sched/torque"
)

// The meter leans on what a real server logs for a requeue, and on the order of its log and its status.
func TestChargesMatchARealLog(t *testing.T) {
	pbslab.Each(t, pbslab.Options{}, func(t *testing.T, l *pbslab.Lab) {
		dir, ctx := t.TempDir(), t.Context()
		must(t, os.Symlink(l.Config().Home, filepath.Join(dir, "torque")))
		config, err := parseConfig(dir, `poll = "1s"`)
		must(t, err)
		up := func() (*Daemon, func()) {
			d, err := Open(ctx, Options{Config: config, Connect: torque.Connector(l.Config()), Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
			must(t, err)
			running, cancel := context.WithCancel(ctx)
			ended := make(chan error)
			go func() { ended <- errors.Join(d.Run(running), d.Close()) }()
			stop := sync.OnceFunc(func() { cancel(); must(t, <-ended) })
			t.Cleanup(stop)
			must(t, d.Refresh(ctx))
			return d, stop
		}
		d, stop := up()
		hasRun := func(id string, starts int64) {
			l.Eventually(fmt.Sprint(id, " runs for 2 s in try ", starts), func() bool {
				j := d.View().Cluster.Job(id)
				return j != nil && j.NativeState == "R" && !j.Starting && j.StartCount == starts && time.Since(stamp(j.Started)) > 2*time.Second
			})
		}
		long := l.Qsub("alice", "sleep 600", "-r", "y", "-l", "nodes=1:ppn=3")
		hasRun(long, 1)
		must(t, d.Requeue(ctx, "root", []string{long})...)
		hasRun(long, 2)
		stop()

		l.Run("qrun", l.Qsub("bob", "sleep 2"))
		l.Run("qdel", long)
		l.Eventually("three runs are logged", func() bool { return len(loggedRuns(t, dir)) == 3 })
		d, _ = up()
		due, _ := loggedUsage(t, dir)
		_, total, err := d.Usage(ctx, sched.User, sched.Window{End: sched.Never})
		// The log and the status may each have read the clock once.
		if err != nil || math.Abs(total.CoreSeconds-due) > 3 || total.Jobs != 2 {
			t.Errorf("charged %v for %v jobs, %v; the log has %v", total.CoreSeconds, total.Jobs, err, due)
		}
		t.Logf("charged %v core-seconds; the log has %v", total.CoreSeconds, due)
	})
}
