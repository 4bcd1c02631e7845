package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lanai/conf"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

// patience only ends a test that has failed.
const patience = 2 * time.Minute

// site is a stand-in Torque and a scheduler, on one clock that moves only when told to.
type site struct {
	*Daemon
	t        *testing.T
	sim      *pbssim.Server
	dir      string
	options  Options
	settings string       // TOML, after the keys of [torque]
	passed   atomic.Int64 // time.Duration
	setBy    atomic.Int64 // how far the wall clock has been set
	began    time.Time
	logged   lockedBuffer
	stop     func()
	staged   atomic.Int64 // hazards that the test itself has caused
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func node(name string, cores int) pbssim.Node { return pbssim.Node{Name: name, Cores: cores} }

// newSite sets up Torque. The scheduler waits for up.
func newSite(t *testing.T, nodes ...pbssim.Node) *site { return newSiteOf(t, "6.1.3", nodes...) }

func newSiteOf(t *testing.T, version string, nodes ...pbssim.Node) *site {
	t.Parallel()
	return newLoneSite(t, version, nodes...)
}

// newLoneSite is for a test that measures the whole process.
func newLoneSite(t *testing.T, version string, nodes ...pbssim.Node) *site {
	s := &site{t: t, dir: t.TempDir(), began: time.Now().Truncate(time.Second), stop: func() {}}
	var err error
	s.sim, err = pbssim.Start(pbssim.Options{Version: version, Home: filepath.Join(s.dir, "torque"), Now: s.now})
	must(t, err)
	for _, n := range nodes {
		must(t, s.sim.AddNode(n))
	}
	s.options = Options{Connect: torque.Connector(s.sim.Config()), Load: s.load, Now: s.now, Log: slog.New(slog.NewTextHandler(&s.logged, nil))}
	t.Cleanup(func() {
		s.stop()
		if hazards := s.sim.Hazards(); len(hazards) > int(s.staged.Load()) {
			t.Errorf("harm was done: %v", hazards)
		}
		s.sim.Close()
		if t.Failed() {
			t.Log(s.logged.String())
		}
	})
	return s
}

func (s *site) now() time.Time { return s.began.Add(time.Duration(s.passed.Load() + s.setBy.Load())) }

func (s *site) time() sched.Time { return sched.Time(s.now().Unix()) }

func (s *site) load() (*conf.Config, error) { return parseConfig(s.dir, s.settings) }

func parseConfig(dir, settings string) (*conf.Config, error) {
	for key, value := range map[string]string{"wake": `""`, "poll": `"1h"`} {
		if !strings.Contains(settings, key+" =") {
			settings = key + " = " + value + "\n" + settings
		}
	}
	return conf.Parse(fmt.Appendf(nil, "state_dir = %q\n[torque]\nhome = %q\n%s", filepath.Join(dir, "state"), filepath.Join(dir, "torque"), settings))
}

// withoutLog points the scheduler away from the accounting log.
func (s *site) withoutLog() {
	s.settings = fmt.Sprintf("accounting = %q\n", filepath.Join(s.dir, "nowhere")) + s.settings
}

func (s *site) open() (*Daemon, error) {
	var err error
	s.options.Config, err = s.load()
	must(s.t, err)
	return Open(s.t.Context(), s.options)
}

// launch starts the scheduler, or starts it afresh.
func (s *site) launch() {
	s.stop()
	d, err := s.open()
	must(s.t, err)
	from := s.passed.Load()
	d.clock.steady = func() time.Duration { return time.Duration(s.passed.Load() - from) }
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- errors.Join(d.Run(ctx), d.Close()) }()
	s.Daemon, s.stop = d, sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			s.t.Error(err)
		}
	})
}

// up is launch and one cycle.
func (s *site) up() {
	s.t.Helper()
	s.launch()
	s.cycle()
}

func (s *site) cycle() {
	s.t.Helper()
	must(s.t, s.Refresh(s.t.Context()))
}

func (s *site) pass(d time.Duration) {
	s.passed.Add(int64(d))
	s.sim.Advance(0)
}

func (s *site) submit(resources string) string { return s.submitJob(pbssim.Job{Resources: resources}) }

func (s *site) submitJob(j pbssim.Job) string {
	s.t.Helper()
	id, err := s.sim.Submit(j)
	must(s.t, err)
	return id
}

func (s *site) attr(id, name string) string {
	status, _ := s.sim.Job(id)
	return status.Get(name)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// reaches waits, without prompting the scheduler, until it has seen the job in one of those states.
func (s *site) reaches(id, letters string) {
	s.t.Helper()
	eventually(s.t, id+" in state "+letters, func() bool {
		j := s.View().Cluster.Job(id)
		return j != nil && !j.Starting && strings.Contains(letters, j.NativeState)
	})
}

func (s *site) run(resources string) string {
	s.t.Helper()
	id := s.submit(resources)
	s.cycle()
	s.reaches(id, "R")
	return id
}

// waits checks, after a cycle, why a job is still queued.
func (s *site) waits(id string, cause sched.Cause) sched.Wait {
	s.t.Helper()
	s.cycle()
	waiting := s.View().Plan.Waiting
	i := slices.IndexFunc(waiting, func(w sched.Wait) bool { return w.Job.ID == id })
	if i < 0 {
		s.t.Fatalf("%s does not wait; its state is %s", id, s.attr(id, "job_state"))
	}
	if waiting[i].Reason.Cause != cause {
		s.t.Fatalf("%s waits with %+v, want %s", id, waiting[i].Reason, cause)
	}
	return waiting[i]
}

func (s *site) says(text string) {
	s.t.Helper()
	eventually(s.t, "the log says "+text, func() bool { return strings.Contains(s.logged.String(), text) })
}

func (s *site) warns(text string) bool {
	return strings.Contains(strings.Join(s.View().Warnings, "\n"), text)
}

// used checks the stored usage and the published ledger against the core-seconds that are due.
func (s *site) used(want float64) {
	s.t.Helper()
	s.cycle()
	_, total, err := s.Usage(s.t.Context(), sched.User, sched.Window{End: sched.Never})
	must(s.t, err)
	var published float64
	for _, window := range s.View().Plan.Ledger.Totals(s.time()) {
		published += window.CoreSeconds
	}
	if total.CoreSeconds != want || published != want {
		s.t.Fatalf("core-seconds: %v stored, %v in the ledger, want %v", total.CoreSeconds, published, want)
	}
}

func (s *site) audited() (lines []string) {
	entries, err := s.Audit(s.t.Context(), 0, 0)
	must(s.t, err)
	for _, e := range entries {
		lines = append(lines, strings.TrimSpace(e.Actor+" "+e.Action+" "+e.Target))
	}
	return lines
}

// loggedRuns reads all of the accounting log.
func loggedRuns(t *testing.T, dir string) []accounting.Run {
	files, err := filepath.Glob(filepath.Join(accounting.Dir(filepath.Join(dir, "torque")), "*"))
	must(t, err)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		all = append(all, data...)
	}
	runs, _, err := accounting.ReadRuns(bytes.NewReader(all), nil)
	must(t, err)
	return runs
}

// loggedUsage returns the core-seconds of all runs in the accounting log, and their number.
func loggedUsage(t *testing.T, dir string) (coreSeconds float64, runs int) {
	for _, r := range loggedRuns(t, dir) {
		coreSeconds += float64(r.Job.Placement.Total().Cores) * float64(r.End-r.Job.Started)
		runs++
	}
	return coreSeconds, runs
}
