package daemon

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/daemon/backoff"
	"lanai/sched/store"
)

func TestABadNodeIsBackedOffAndTheJobGoesElsewhere(t *testing.T) {
	for _, version := range pbssim.Versions() {
		for name, bad := range map[string]pbssim.Node{"dead": {MOMDead: true}, "prologue": {PrologueFails: true}} {
			t.Run(version+"/"+name, func(t *testing.T) {
				bad.Name = "n1"
				s := newSiteOf(t, version, bad, node("n2", 1))
				s.settings = "[placement]\nstrategy = \"first\""
				first, second := s.submit("nodes=1,walltime=60"), s.submit("nodes=1,walltime=60")
				must(t, s.sim.Hold(second))
				s.up()
				eventually(t, "it runs on n2", func() bool {
					return s.attr(first, "job_state") == "R" && strings.HasPrefix(s.attr(first, "exec_host"), "n2/")
				})
				must(t, s.sim.Release(second))
				s.rest()
				if n := s.View().Node("n1"); n.State == sched.NodeUp || s.attr(second, "job_state") != "Q" {
					t.Fatalf("n1 is %+v", n)
				}

				// No hold outlives its cause.
				must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.MOMDead, n.PrologueFails, n.State = false, false, "" }))
				s.pass(backoff.Wait(1))
				s.cycle()
				s.reaches(second, "R")
			})
		}
	}
}

func TestAJobThatFailsEverywhereDoesNotCloseTheCluster(t *testing.T) {
	var nodes []pbssim.Node
	for _, name := range strings.Fields("a b c d e f g h") {
		nodes = append(nodes, pbssim.Node{Name: name, PrologueFails: true})
	}
	s := newSite(t, nodes...)
	id := s.submit("nodes=1")
	s.up()
	eventually(t, "the job is made to wait", func() bool { return s.View().Job(id).Blocked.Cause == sched.StartFailed })
	v := s.View()
	for _, n := range v.Snapshot.Nodes {
		if n.State != sched.NodeUp || n.ACL != nil {
			t.Errorf("one job has closed %+v", n)
		}
		must(t, s.sim.UpdateNode(n.Name, func(n *pbssim.Node) { n.PrologueFails = false }))
	}
	if sent := s.sim.Requests()[pbssim.RunJob]; sent != 3 || v.JobDetail(v.Job(id)).StartFailure == "" || v.Job(id).Eligible != sched.Time(s.began.Unix()) {
		t.Errorf("%d starts were sent; job %+v", sent, v.Job(id))
	}
	must(t, s.Release(t.Context(), "root", []string{id})...)
	s.reaches(id, "R")
}

func TestAHangingStartHoldsUpNothing(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1))
	stuck := s.submit("nodes=n1")
	arrived, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	hang := sync.OnceFunc(func() { close(arrived); <-release })
	s.sim.Before(func(kind pbssim.Request, id string) {
		if id == stuck && (kind == pbssim.RunJob || kind == pbssim.AsyrunJob) {
			hang()
		}
	})
	s.up()
	<-arrived
	s.reaches(s.submit("nodes=1"), "R")
	s.waits(s.submit("nodes=1"), sched.NoRoom)
}

func TestAFrozenServerBlocksNoCommand(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	running := s.run("nodes=1")
	reading, thawed := make(chan struct{}), make(chan struct{})
	hangs, thaw := sync.OnceFunc(func() { close(reading) }), sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	s.sim.Before(func(kind pbssim.Request, _ string) {
		if kind != pbssim.ModifyJob { // a comment
			hangs()
		}
		<-thawed
	})
	next := s.submit("nodes=1")
	<-reading
	s.pass(time.Minute)
	must(t, s.SetRank(t.Context(), "root", []string{running}, 5)...)
	if v := s.View(); !v.Stale || !s.warns("1m0s old") || v.Job(running).Override.Rank != 5 {
		t.Errorf("warnings %q, job %+v", v.Warnings, v.Job(running))
	}
	if err := s.Cancel(t.Context(), "root", []string{running})[0]; !errors.Is(err, ErrNoServer) {
		t.Errorf("Cancel: %v", err)
	}
	must(t, s.sim.End(running, 0))
	thaw()
	s.reaches(next, "R")
	s.used(60)
	if v := s.View(); v.Stale || len(v.Warnings) > 0 {
		t.Errorf("warnings %q", v.Warnings)
	}
}

func TestAFailedReadIsNotAnEmptyCluster(t *testing.T) {
	s := newSite(t, node("n1", 2))
	s.up()
	array := s.submitJob(pbssim.Job{Array: "0-2", Resources: "nodes=1"})
	elements := s.sim.JobIDs("QR")
	s.reaches(elements[1], "R")
	s.reaches(elements[0], "R")

	s.sim.Stop()
	if err := s.Refresh(t.Context()); err == nil {
		t.Fatal("a stopped server was read")
	}
	if v := s.View(); !v.Stale || v.LastError == "" || len(v.Jobs(array)) != 3 || !s.warns("nothing is being started") {
		t.Errorf("%d jobs; warnings %q", len(v.Snapshot.Jobs), v.Warnings)
	}
	for range 3 {
		_ = s.Refresh(t.Context())
	}
	if lines := strings.Count(s.logged.String(), "cannot read Torque"); lines != 1 {
		t.Errorf("the outage was logged %d times", lines)
	}
	s.pass(time.Minute)
	must(t, s.sim.Restart(), s.sim.End(elements[0], 0))
	s.sim.Busy(2)
	s.sim.CutReply(pbssim.StatusNode, 0.5)
	s.reaches(elements[2], "R")
	s.used(120)
}

func TestALostReplyStartsNothingTwice(t *testing.T) {
	s := newSite(t, node("n1", 1), node("n2", 1))
	s.sim.CutReply(pbssim.RunJob, 0)
	id := s.submit("nodes=1")
	s.up()
	s.reaches(id, "R")
	s.pass(time.Minute)
	s.used(60)
	if got := s.sim.Requests()[pbssim.RunJob]; got != 1 {
		t.Errorf("%d starts were sent", got)
	}
}

func TestTheServerMayStartLater(t *testing.T) {
	s := newSite(t, node("n1", 1))
	id := s.submit("nodes=1")
	s.sim.Stop()
	s.launch()
	eventually(t, "a warning", func() bool { return s.warns("not been read yet: ") })
	must(t, s.sim.Restart())
	s.reaches(id, "R")
}

func TestFailingWritesLoseNothing(t *testing.T) {
	s := newSite(t, node("n1", 1))
	s.up()
	first, second := s.run("nodes=1"), s.submit("nodes=1")
	db, err := sql.Open("sqlite", filepath.Join(s.options.Config.StateDir, store.FileName)+"?_pragma=busy_timeout(9000)")
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TRIGGER a BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no room'); END;
		CREATE TRIGGER b BEFORE INSERT ON progress BEGIN SELECT raise(ABORT, 'no room'); END`)
	must(t, err)

	s.cycle()
	if err := s.Hold(t.Context(), "root", []string{second})[0]; err == nil || !strings.Contains(err.Error(), "nothing was changed") {
		t.Errorf("Hold: %v", err)
	}
	s.pass(time.Minute)
	must(t, s.sim.End(first, 0))
	s.reaches(second, "R")
	if !s.warns("no room") {
		t.Errorf("warnings %q", s.View().Warnings)
	}

	_, err = db.Exec("DROP TRIGGER a; DROP TRIGGER b")
	must(t, err)
	s.pass(time.Minute)
	s.used(120)
	if s.warns("no room") {
		t.Error("the warning stayed")
	}
}

func TestAJumpOfTheClockIsNotTimeUsed(t *testing.T) {
	for name, jump := range map[string]time.Duration{"forward": 30 * time.Hour, "back": -2 * time.Hour, "years": 30_000 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node("n1", 1))
			s.settings = "cancel_overrun = true"
			s.up()
			id := s.submitJob(pbssim.Job{Resources: "nodes=1,walltime=600", Overruns: true})
			s.reaches(id, "R")
			_, err := s.AddReservation(t.Context(), "root", sched.Reservation{Nodes: []string{"n1"}, Windows: []sched.Window{{Start: s.time() + 9000, End: s.time() + 9900}}})
			must(t, err)
			s.pass(100 * time.Second)

			s.setBy.Store(int64(jump))
			s.cycle()
			s.says("the clock was set")
			if j := s.View().Job(id); j.State != sched.Running || j.End() != s.time()+500 {
				t.Errorf("job %+v", j)
			}
			s.pass(50 * time.Second)
			s.setBy.Store(0)
			s.cycle()
			must(t, s.sim.End(id, 0))
			s.cycle()
			_, total, err := s.Usage(t.Context(), sched.User, sched.Window{End: sched.Never})
			if v := s.View(); err != nil || total.CoreSeconds != 150 || len(v.Plan.Reservations) != 1 {
				t.Errorf("used %v, %v; reservations %v", total.CoreSeconds, err, v.Plan.Reservations)
			}
		})
	}
}

func TestADayThatCameTooSoonHidesNoLaterRecord(t *testing.T) {
	s := newSite(t, node("n1", 1))
	must(t, s.sim.Set(pbsproto.Set("keep_completed", "0")))
	s.up()
	s.setBy.Store(int64(24 * time.Hour))
	s.submitJob(pbssim.Job{Hold: true})
	s.cycle()
	s.setBy.Store(0)
	s.cycle()

	// Only the log can tell of this job, and of the next before the poll.
	s.stop()
	unseen := s.submit("nodes=1")
	must(t, s.sim.Run(unseen, "n1:ppn=1"))
	s.pass(7 * time.Second)
	must(t, s.sim.End(unseen, 0))
	s.up()
	s.used(7)
	s.reaches(s.submit("nodes=1"), "R")
}

// A start that fails halfway can leave a core taken in the name of a job that does
// not run: https://github.com/adaptivecomputing/torque/issues/149. Here it happens
// between lanai's last look at the node and its own start.
func TestALeakedAllocationCountsAsBusy(t *testing.T) {
	for _, version := range pbssim.Versions() {
		t.Run(version, func(t *testing.T) {
			s := newSiteOf(t, version, node("n1", 2), node("n2", 2))
			s.settings = "[placement]\nstrategy = \"first\""
			array := s.submitJob(pbssim.Job{Array: "0-1", Resources: "nodes=1", Hold: true})
			leak := sync.OnceFunc(func() {
				_ = s.sim.Run(array, "n1:ppn=1") // refused, too late
				s.staged.Store(int64(len(s.sim.Hazards())))
			})
			s.sim.Before(func(kind pbssim.Request, _ string) {
				if kind == pbssim.RunJob {
					leak()
				}
			})
			s.up()
			wide := s.run("nodes=1:ppn=2")
			if hosts := s.attr(wide, "exec_host"); !strings.HasPrefix(hosts, "n2/") {
				t.Fatalf("the job runs on %s", hosts)
			}
			s.run("nodes=1")
			last := s.submit("nodes=1")
			s.waits(last, sched.NoRoom)
			if n := s.View().Node("n1"); n.Unusable.Cores != 1 || !strings.Contains(n.Message, array) {
				t.Errorf("n1 is %+v", n)
			}
			if sent := s.sim.Requests()[pbssim.RunJob]; sent != 3 {
				t.Errorf("%d starts were sent, want the one that was refused and two more", sent)
			}
			s.pass(time.Minute)
			s.used(3 * 60)

			must(t, s.sim.Restart())
			s.cycle()
			s.reaches(last, "R")
		})
	}
}

func TestAStandbyTakesOverWithTheLatestConfiguration(t *testing.T) {
	for settings, want := range map[string]sched.Duration{`poll = "7m"`: 7 * sched.Minute, "[nonsense": sched.Hour} {
		t.Run(settings, func(t *testing.T) {
			s := newSite(t, node("n1", 1))
			s.up()
			options, opened := s.options, make(chan error)
			options.Standby, options.Load = true, func() (*conf.Config, error) { return parseConfig(s.dir, settings) }
			var standby *Daemon
			go func() {
				var err error
				standby, err = Open(t.Context(), options)
				opened <- err
			}()
			s.says("standing by")
			s.stop()
			must(t, <-opened)
			defer standby.Close()
			if got := standby.View().Config.Torque.Poll; got != want {
				t.Errorf("it polls every %v, want %v", got, want)
			}
		})
	}
}
