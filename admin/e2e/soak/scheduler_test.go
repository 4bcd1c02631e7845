package soak

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/rm"
	"lanai/sched/torque"
)

// scheduler is lanai. No other file of this package knows its types.
type scheduler struct {
	t       *testing.T
	daemon  *daemon.Daemon // nil while it is stopped
	options daemon.Options
	log     *delayLog
	stop    func()
}

// hung ends a run in which lanai no longer answers. It decides nothing else.
const hung = time.Minute

func newScheduler(t *testing.T, c cluster, s *site, j *journal) *scheduler {
	config, err := conf.Parse(fmt.Appendf(nil, "state_dir = %q\ntimezone = \"UTC\"\n[torque]\nhome = %q\nwake = \"off\"\n%s",
		t.TempDir(), c.config().Home, s.settings()))
	must(t, err)
	l := &scheduler{t: t, log: &delayLog{journal: j}, stop: func() {}}
	l.options = daemon.Options{Config: config, Connect: torque.Connector(c.config()), Log: slog.New(l.log)}
	if s.blur == 0 {
		l.options.Now = func() time.Time { return time.Unix(c.now(), 0) }
	}
	t.Cleanup(func() { l.stop() })
	return l
}

func (l *scheduler) start() {
	d, err := daemon.Open(l.t.Context(), l.options)
	must(l.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(d.Run(ctx), d.Close()) }()
	l.daemon, l.stop = d, sync.OnceFunc(func() {
		cancel()
		l.daemon = nil
		select {
		case err := <-ended:
			must(l.t, err)
		case <-time.After(hung):
			l.t.Fatal("lanai does not stop")
		}
	})
}

func (l *scheduler) running() bool { return l.daemon != nil }

// cycle has lanai read the cluster and act on it.
func (l *scheduler) cycle() {
	ctx, cancel := context.WithTimeout(l.t.Context(), hung)
	defer cancel()
	must(l.t, l.daemon.Refresh(ctx))
}

// settle cycles until lanai has done all that it can while the clock stands still.
func (l *scheduler) settle() {
	// A plan that Torque keeps refusing, or a preemption on a dead node, waits for the clock.
	const mostFruitless = 10
	deadline := time.Now().Add(hung)
	for fruitless := 0; fruitless < mostFruitless; time.Sleep(time.Millisecond) {
		l.cycle()
		v := l.daemon.View()
		moving := func(j *sched.Job) bool { read := v.Cluster.Job(j.ID); return read != nil && read.State != j.State }
		switch {
		case time.Now().After(deadline):
			l.t.Fatal("lanai never comes to rest")
		case slices.ContainsFunc(v.Cluster.Jobs, unsent):
			fruitless = 0
		case len(v.Plan.Starts)+len(v.Plan.Preemptions)+len(v.Plan.Resumes) > 0 || slices.ContainsFunc(v.Snapshot.Jobs, moving):
			fruitless++
		default:
			return
		}
	}
}

// unsent reports whether lanai has decided to start a job that the server still shows as queued.
func unsent(j *rm.Job) bool { return j.Starting && j.NativeState == "Q" }

// claims returns what lanai says now, with the charges of the given finished jobs.
func (l *scheduler) claims(finished []string) *claims {
	ctx, v := l.t.Context(), l.daemon.View()
	c := &claims{
		promises: map[string]promise{}, starting: map[string]bool{}, reasons: map[string]string{},
		byUser: map[string]usage{}, byJob: map[string]usage{}, delays: l.log.take(), at: seconds(v.Plan.Now),
	}
	for _, p := range v.Plan.Promises {
		kept := promise{start: seconds(p.Start)}
		for _, slot := range p.Placement {
			kept.hosts = append(kept.hosts, slot.Node)
		}
		c.promises[p.Job] = kept
	}
	for _, s := range v.Plan.Starts {
		c.starting[s.Job.ID] = true
	}
	for _, j := range v.Snapshot.Jobs {
		c.starting[j.ID] = c.starting[j.ID] || j.State != sched.Waiting
	}
	for _, w := range v.Plan.Waiting {
		c.reasons[w.Job.ID] = string(w.Reason.Cause) + ": " + w.Reason.Text
	}
	for _, used := range v.Plan.Ledger.Totals(v.Plan.Now) {
		c.fairshare += used.Cost
	}
	lines, _, err := l.daemon.Usage(ctx, sched.User, sched.Window{End: sched.Never})
	must(l.t, err)
	for _, line := range lines {
		c.byUser[line.Credential.Name] = usage{line.Cost, line.CoreSeconds, line.GPUSeconds}
	}
	for _, id := range finished {
		runs, err := l.daemon.Finished(ctx, id)
		must(l.t, err)
		c.byJob[id] = usage{}
		for _, r := range runs {
			c.byJob[id] = usage{r.Used.Cost, r.Used.CoreSeconds, r.Used.GPUSeconds}
		}
	}
	return c
}

// delayLog copies lanai's log to the journal, and keeps the promises that it says
// were delayed. Views would not do, since the checker does not see every cycle's.
type delayLog struct {
	journal *journal
	mu      sync.Mutex
	delays  []delay
}

func (l *delayLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (l *delayLog) WithAttrs([]slog.Attr) slog.Handler               { return l }
func (l *delayLog) WithGroup(string) slog.Handler                    { return l }

func (l *delayLog) Handle(_ context.Context, r slog.Record) error {
	attrs := slices.Collect(r.Attrs)
	l.journal.note("lanai: %s %q", r.Message, attrs)
	if r.Message != "promise delayed" && r.Message != "promise withdrawn" {
		return nil
	}
	d := delay{to: never}
	for _, a := range attrs {
		switch a.Key {
		case "job":
			d.job = a.Value.String()
		case "why":
			d.why = a.Value.String()
		case "was":
			d.from = a.Value.Time().Unix()
		case "now":
			d.to = a.Value.Time().Unix()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delays = append(l.delays, d)
	return nil
}

func (l *delayLog) take() (delays []delay) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delays, l.delays = l.delays, nil
	return delays
}
