package daemon

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/store"
)

func TestChangesShowAtOnceAndOutlastARestart(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1))
	s.up()
	ctx := t.Context()
	must(t, s.Pause(ctx, "ann"))
	id := s.submit("nodes=1,walltime=60")
	s.cycle()
	ids := []string{id}
	if results := s.Hold(ctx, "ann", []string{"999", sched.ShortID(id)}, store.UserHold, store.SystemHold); !errors.Is(results[0], ErrUnknownJob) || results[1] != nil {
		t.Errorf("Hold: %v", results)
	}
	must(t, slices.Concat(s.SetRank(ctx, "bo", ids, 7), s.SetBoost(ctx, "bo", ids, -3), s.SetQOS(ctx, "bo", ids, "high", true))...)
	class := sched.Reservation{Name: "class", Nodes: []string{"n2"}, Windows: []sched.Window{{Start: s.time(), End: sched.Never}}}
	for range 2 {
		_, err := s.AddReservation(ctx, "cy", class)
		must(t, err)
	}
	must(t, s.ReleaseReservation(ctx, "cy", "class.0"))

	for range 2 {
		v := s.View()
		j := v.Job(id)
		if j.Override != (sched.Override{Rank: 7, Boost: -3, QOS: "high"}) || j.Blocked.Cause != sched.Held || len(v.JobDetail(j).Holds) != 2 {
			t.Errorf("job %+v", j)
		}
		if r := v.Plan.Reservations; len(r) != 1 || r[0].Name != "class.1" || r[0].Creator != "cy" || !v.Paused || !s.warns("paused") {
			t.Errorf("reservations %+v, warnings %q", r, v.Warnings)
		}
		s.up()
	}
	want := []string{"ann pause", "ann hold " + id, "bo set rank " + id, "bo set boost " + id, "bo set qos " + id,
		"cy reserve class.0", "cy reserve class.1", "cy release reservation class.0"}
	if diff := cmp.Diff(want, s.audited()); diff != "" {
		t.Error(diff)
	}

	must(t, append(s.Release(ctx, "ann", ids, store.UserHold), s.Unpause(ctx, "ann"))...)
	s.waits(id, sched.Held)
	must(t, s.Release(ctx, "ann", ids)...)
	s.reaches(id, "R")
}

func TestBadChangesAreRefused(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	ctx, ids := t.Context(), []string{s.run("nodes=1")}
	reserve := func(name, host string, start, end sched.Time) error {
		_, err := s.AddReservation(ctx, "root", sched.Reservation{Name: name, Nodes: []string{host}, Windows: []sched.Window{{Start: s.time() + start, End: s.time() + end}}})
		return err
	}
	must(t, reserve("a.1", "n1", 0, 9))
	for want, err := range map[string]error{
		"already":        reserve("a.1", "n1", 0, 9),
		"no node":        reserve("b", "n9", 0, 9),
		"passed":         reserve("b", "n1", -9, -1),
		"an end after":   reserve("b", "n1", 9, 9),
		"the name":       reserve("b\x1b[2J", "n1", 0, 9),
		"no reservation": s.ReleaseReservation(ctx, "root", "c"),
		"0 to 1000":      s.SetRank(ctx, "root", ids, 1001)[0],
		"not suspended":  s.Resume(ctx, "root", ids)[0],
		"restart":        s.Configure(ctx, "root", "state_dir", "/elsewhere"),
		"depth":          s.Configure(ctx, "root", "backfill.dept", "2"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got := s.audited(); len(got) != 1 {
		t.Errorf("audit: %q", got)
	}
}

func TestRunJobAndStepWhilePaused(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1))
	s.up()
	ctx := t.Context()
	must(t, s.Pause(ctx, "root"))
	first, second, third := s.submit("nodes=1"), s.submit("nodes=1"), s.submit("nodes=1")
	placement, err := s.RunJob(ctx, "root", third, planner.Force{Hosts: []string{"n2"}})
	if err != nil || placement[0].Node != "n2" || s.View().Job(third).State != sched.Running || s.attr(first, "job_state") != "Q" {
		t.Fatalf("RunJob: %v, %v", placement, err)
	}
	if _, err := s.RunJob(ctx, "root", second, planner.Force{Hosts: []string{"n2"}, IgnoreReservations: true}); err == nil {
		t.Error("a job was forced onto a full node")
	}
	must(t, s.Step(ctx, "root", 1))
	s.reaches(first, "R")
	must(t, s.sim.End(first, 0))
	s.reaches(first, "C")
	s.cycle()
	if v := s.View(); !v.Paused || v.Job(second).State != sched.Waiting {
		t.Error("scheduling went on after the step")
	}
}

func TestSuspendResumeRequeueAndCancel(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	ctx, id := t.Context(), s.run("nodes=1")
	ids := []string{id}
	must(t, s.Suspend(ctx, "root", ids)...)
	if j := s.View().Job(id); j.State != sched.Suspended || j.Resume {
		t.Fatalf("after Suspend: %+v", j)
	}
	other := s.run("nodes=1")
	if err := s.Resume(ctx, "root", ids)[0]; !errors.Is(err, ErrResumeLater) {
		t.Fatalf("Resume onto a busy core: %v", err)
	}
	must(t, s.Cancel(ctx, "root", []string{other})...)
	s.reaches(id, "R")
	must(t, slices.Concat(s.Suspend(ctx, "root", ids), s.Resume(ctx, "root", ids), s.Hold(ctx, "root", ids), s.Requeue(ctx, "root", ids))...)
	s.reaches(id, "Q")
	s.waits(id, sched.Held)
}

func TestReload(t *testing.T) {
	s := newSite(t, node("n1", 4))
	s.up()
	ctx := t.Context()
	must(t, s.Configure(ctx, "root", "user.alice.max_jobs", "1"))
	s.run("nodes=1")
	id := s.submit("nodes=1")
	s.waits(id, sched.AtLimit)

	s.settings = "[nonsense"
	if _, err := s.Reload(ctx, "root"); err == nil {
		t.Error("a faulty file was taken")
	}
	s.waits(id, sched.AtLimit)

	s.settings = "[admin]\nlisten = \":2223\""
	keys, err := s.Reload(ctx, "root")
	if err != nil || !slices.Equal(keys, []string{"admin.listen"}) || !s.warns("Restart") {
		t.Errorf("Reload: %v, %v", keys, err)
	}
	s.reaches(id, "R")
}

func TestStop(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	must(t, s.Stop(t.Context(), "root"))
	<-s.inbox.closed
	if err := s.Pause(t.Context(), "root"); !errors.Is(err, ErrStopped) {
		t.Errorf("Pause after Stop: %v", err)
	}
}

func TestWhatIsOverIsForgotten(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	ctx, id := t.Context(), s.run("nodes=1")
	_, err := s.AddReservation(ctx, "root", sched.Reservation{Nodes: []string{"n1"}, Windows: []sched.Window{{Start: s.time(), End: s.time() + 9}}})
	must(t, append(s.SetRank(ctx, "root", []string{id}, 1), err, s.sim.End(id, 0))...)
	s.reaches(id, "C")
	for range 2 {
		s.pass(pruneEvery + time.Second)
		s.cycle()
	}
	state, err := s.store.Load(ctx)
	if err != nil || len(state.Controls)+len(state.Reservations)+len(state.OpenRuns) > 0 {
		t.Errorf("left: %+v, %v", state, err)
	}
	s.stop()
	if left := len(s.starts.unanswered) + len(s.actions.byJob) + s.meter.OpenRuns() + len(s.overlay.jobs) + len(s.backoff.Failures()); left > 0 {
		t.Errorf("%d entries are left in memory", left)
	}
}
