package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
	"lanai/sched/store"
	"lanai/sched/torque"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a scheduler whose history of idle GPUs is given.
type site struct {
	*daemon.Daemon
	t         *testing.T
	sim       *pbssim.Server
	url       string
	idle      []store.IdleGPUs
	idleErr   error
	showNames bool
}

func (s *site) IdleGPUs(context.Context, sched.Time) ([]store.IdleGPUs, error) {
	return s.idle, s.idleErr
}

func open(t *testing.T, s *site) *site {
	var err error
	s.t = t
	s.sim, err = pbssim.Start(pbssim.Options{Home: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, s.sim.Close()) })
	config := conf.Default()
	config.StateDir, config.Torque.Wake, config.Metrics.ShowNames = t.TempDir(), "", s.showNames
	s.Daemon, err = daemon.Open(t.Context(), daemon.Options{Config: config, Connect: torque.Connector(s.sim.Config())})
	must(t, err)
	server, err := Listen("127.0.0.1:0", s, nil)
	must(t, err)
	s.url = "http://" + server.Addr()
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, errors.Join(<-stopped, s.Close())) })
	return s
}

func (s *site) schedule(starts int64) {
	stopped := make(chan error)
	go func() { stopped <- s.Run(s.t.Context()) }()
	s.t.Cleanup(func() { must(s.t, <-stopped) })
	for must(s.t, s.Refresh(s.t.Context())); s.View().Counters.Starts < starts; {
		must(s.t, s.Refresh(s.t.Context()))
	}
	must(s.t, s.Refresh(s.t.Context()))
}

func (s *site) get(path string, status int, wantLines ...string) string {
	s.t.Helper()
	response, err := http.Get(s.url + path)
	must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	if response.StatusCode != status {
		s.t.Errorf("%s: %s, want %d", path, response.Status, status)
	}
	for _, line := range wantLines {
		if !strings.Contains("\n"+string(body), "\n"+line+"\n") {
			s.t.Errorf("%s lacks the line %s", path, line)
		}
	}
	return string(body)
}

func TestMetricsOfABusyCluster(t *testing.T) {
	s := open(t, &site{idle: []store.IdleGPUs{{User: "bob", IdleSeconds: 60}, {User: "bob", IdleSeconds: 30}}})
	report := gpu.Report{Time: s.Now()}
	for i, health := range []gpu.Health{gpu.Healthy, gpu.Healthy, gpu.Sick} {
		report.Devices = append(report.Devices, gpu.Device{Index: i, Product: "Tesla T4", MemoryMiB: 15360, Health: health, Use: 80 * (1 - min(i, 1))})
	}
	must(t, s.sim.AddNode(pbssim.Node{Name: "g1", Cores: 8, GPUs: 3, Varattr: report.Varattr()}))
	must(t, s.sim.AddNode(pbssim.Node{Name: "n1", Cores: 4, State: "offline"}))
	for _, job := range []pbssim.Job{{Resources: "nodes=1:ppn=6:gpus=1,walltime=600"}, {Resources: "nodes=1:ppn=7:gpus=1,walltime=600"}, {Hold: true}} {
		_, err := s.sim.Submit(job)
		must(t, err)
	}
	s.schedule(1)
	text := s.get("/metrics", http.StatusOK,
		`lanai_jobs{queue="batch",state="running"} 1`, `lanai_jobs{queue="batch",state="waiting"} 2`,
		`lanai_waiting_jobs{cause="held"} 1`, `lanai_waiting_jobs{cause="resources"} 1`, `lanai_waiting_gpus 1`, `lanai_promises 1`,
		`lanai_cores{state="held"} 6`, `lanai_cores{state="free"} 2`, `lanai_cores{state="unavailable"} 4`, `lanai_nodes{state="offline"} 1`,
		`lanai_gpus{model="t4",state="held"} 1`, `lanai_gpus{model="t4",state="free"} 1`, `lanai_gpus{model="t4",state="unavailable"} 1`,
		`lanai_gpu_use_ratio{gpu="0",node="g1"} 0.8`, `lanai_gpu_health{health="sick"} 1`, `lanai_gpu_fault{condition="sick",gpu="2",node="g1"} 1`,
		`lanai_gpu_idle_last_day_seconds{user="bob"} 90`, `lanai_share_target_ratio{kind="user",name="alice"} 1`,
		`lanai_starts_total 1`, `lanai_failed_starts_total 0`, `lanai_stale 0`)

	manual, err := os.ReadFile("../../docs/operations.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE lanai_(\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("the manual does not list %s", name[1])
		}
	}
}

func TestHealthFollowsTheReadsOfTorque(t *testing.T) {
	s := open(t, &site{})
	s.get("/healthz", http.StatusServiceUnavailable, "stale", "Torque has not been read yet.")
	if text := s.get("/metrics", http.StatusOK, "lanai_stale 1"); strings.Contains(text, "lanai_cores") {
		t.Error("a cluster that was never read is shown as empty")
	}
	must(t, s.sim.AddNode(pbssim.Node{Name: "n1"}))
	s.schedule(0)
	s.get("/healthz", http.StatusOK, "ok")
	must(t, s.Pause(t.Context(), "test"))
	s.get("/healthz", http.StatusOK, "ok", "Scheduling is paused; schedctl -r resumes it.")

	s.sim.Stop()
	if s.Refresh(t.Context()) == nil {
		t.Fatal("a stopped server was read")
	}
	s.get("/healthz", http.StatusServiceUnavailable, "stale")
	s.get("/metrics", http.StatusOK, "lanai_stale 1", "lanai_paused 1", `lanai_nodes{state="up"} 1`)
	s.get("/debug/pprof/", http.StatusNotFound)
}

func TestUsersCannotMultiplySeriesOrBreakAScrape(t *testing.T) {
	idle := []store.IdleGPUs{{User: "a\xff\"\n", IdleSeconds: 5}, {User: "a\xfe\"\n", IdleSeconds: 5}}
	for i := range 500 {
		idle = append(idle, store.IdleGPUs{User: fmt.Sprint("u", i), IdleSeconds: 1})
	}
	s := open(t, &site{idle: idle})
	for i := range 2 * mostNames {
		_, err := s.sim.Submit(pbssim.Job{User: fmt.Sprint("u", i), Hold: true})
		must(t, err)
	}
	s.schedule(0)
	text := s.get("/metrics", http.StatusOK, `lanai_gpu_idle_last_day_seconds{user="a?\"?"} 10`, `lanai_gpu_idle_last_day_seconds{user="(other)"} 402`)
	if series := strings.Count(text, `lanai_share_used_ratio{kind="user"`); series != mostNames+1 {
		t.Errorf("%d series of users' shares", series)
	}
}

func TestAFaultyDatabaseCostsOneMetricOnly(t *testing.T) {
	s := open(t, &site{idleErr: store.ErrDamaged})
	s.schedule(0)
	s.get("/metrics", http.StatusOK, "lanai_stale 0")
}

func TestAPortInUseNamesItsKey(t *testing.T) {
	s := open(t, &site{})
	if _, err := Listen(strings.TrimPrefix(s.url, "http://"), s, nil); err == nil || !strings.Contains(err.Error(), "metrics.listen") {
		t.Errorf("got %v", err)
	}
}

func TestAPrivateServersUsersAreNamedOnlyIfTheSiteAsks(t *testing.T) {
	scrape := func(showNames bool, wantLines ...string) string {
		s := open(t, &site{idle: []store.IdleGPUs{{User: "bob", IdleSeconds: 60}}, showNames: showNames})
		must(t, s.sim.Set(pbsproto.Set("query_other_jobs", "False")))
		_, err := s.sim.Submit(pbssim.Job{User: "alice", Hold: true})
		must(t, err)
		s.schedule(0)
		return s.get("/metrics", http.StatusOK, wantLines...)
	}
	if text := scrape(false, `lanai_gpu_idle_last_day_seconds{user="(other)"} 60`); strings.Contains(text, "alice") || strings.Contains(text, "bob") {
		t.Error("users are named by default")
	}
	scrape(true, `lanai_gpu_idle_last_day_seconds{user="bob"} 60`, `lanai_share_target_ratio{kind="user",name="alice"} 1`)
}

// withView is a scheduler that shows one given view.
type withView struct {
	*site
	view *daemon.View
}

func (s withView) View() *daemon.View { return s.view }

func TestTheLongestWaitStopsWhenAJobIsParked(t *testing.T) {
	s := open(t, &site{})
	must(t, s.sim.AddNode(pbssim.Node{Name: "n1"}))
	s.schedule(0)
	view, plan := *s.View(), *s.View().Plan
	view.Plan = &plan
	plan.Waiting = []sched.Wait{{Job: &sched.Job{Eligible: 1000, Parked: 1060}, Reason: sched.Reason{Cause: sched.NoRoom}}}
	server, err := Listen("127.0.0.1:0", withView{s, &view}, nil)
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	s.url = "http://" + server.Addr()
	s.get("/metrics", http.StatusOK, "lanai_longest_wait_seconds 60")
}
