package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched"
)

// realSite is a scheduler on a real Torque.
type realSite struct {
	*Daemon
	*pbslab.Lab
	t    *testing.T
	dir  string
	stop func()
}

func newRealSite(t *testing.T, l *pbslab.Lab) *realSite {
	s := &realSite{Lab: l, t: t, dir: t.TempDir(), stop: func() {}}
	must(t, os.Symlink(l.Config().Home, filepath.Join(s.dir, "torque")))
	t.Cleanup(func() { s.stop() })
	s.up()
	return s
}

func (s *realSite) up() {
	s.stop()
	config, err := parseConfig(s.dir, `poll = "1s"`)
	must(s.t, err)
	d, err := Open(s.t.Context(), Options{Config: config, Client: s.Config(), Log: slog.New(slog.NewTextHandler(s.t.Output(), nil))})
	must(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- errors.Join(d.Run(ctx), d.Close()) }()
	s.Daemon, s.stop = d, sync.OnceFunc(func() { cancel(); must(s.t, <-ended) })
	must(s.t, d.Refresh(ctx))
}

func (s *realSite) running(id string) *sched.Job {
	s.Eventually(id+" runs", func() bool {
		j := s.View().Cluster.Job(id)
		return j != nil && j.Letter == "R" && !j.Starting
	})
	return s.View().Job(id)
}

// ended waits for a job to be finished or gone.
func (s *realSite) ended(id string) {
	client := s.Client()
	s.Eventually(id+" ends", func() bool {
		status, err := client.Job(s.t.Context(), id)
		return err != nil || status.Get("job_state") == "C"
	})
}

func TestRealUsersTextChangesNoCharge(t *testing.T) {
	pbslab.Each(t, pbslab.Options{}, func(t *testing.T, l *pbslab.Lab) {
		l.Qmgr("set server keep_completed = 0")
		s := newRealSite(t, l)
		bobs := l.Qsub("bob", "sleep 600")
		started := s.running(bobs).Started
		hosts := l.Nodes[0] + "/0-7"
		for _, isUp := range []bool{true, false} {
			before, began := chargedTo(t, s.Daemon)["alice"], time.Now()
			if !isUp {
				s.stop()
			}
			ahead := began.AddDate(1, 0, 0)
			var ids []string
			for _, args := range [][]string{
				{"-l", "other=x end=9223372036854775807\ny"},
				{"-l", "other=x start=4000000000"},
				{"-A", strings.ReplaceAll("x\n@;Q;batch;\n@;Q;1[].head;\n@;Q;a b;\ny", "@", began.Format("01/02/2006 15:04:05"))},
				{"-A", "x\n" + madeUp("E", "999.head", "carol", hosts, began.Add(-time.Hour), began) + "\ny"},
				{"-A", "x\n" + madeUp("E", bobs, "bob", l.Nodes[0]+"/0", stamp(started), began) + "\ny"},
				{"-A", "x\n" + madeUp("E", "998.head", "alice", hosts, ahead, ahead.Add(time.Hour)) + "\ny"},
			} {
				id := l.Qsub("alice", "sleep 4", args...)
				if ids = append(ids, id); !isUp {
					l.Run("qrun", id)
				}
			}
			for _, id := range ids {
				s.ended(id)
			}
			if !isUp {
				s.up()
			}
			must(t, s.Refresh(t.Context()), s.Refresh(t.Context()))
			// A MOM may be slow to notice an end, so only the least is known closely.
			got, jobs := chargedTo(t, s.Daemon), float64(len(ids))
			if alice := got["alice"] - before; len(got) != 2 || alice < jobs*3.5 || alice > jobs*(time.Since(began).Seconds()+1) {
				t.Errorf("up %v: alice's %v jobs of 4 s cost %v, and all charges are %v", isUp, jobs, alice, got)
			}
			if due := time.Since(stamp(started)).Seconds(); math.Abs(got["bob"]-due) > 3 {
				t.Errorf("up %v: bob is charged %v of %v", isUp, got["bob"], due)
			}
			var recent float64
			for _, window := range s.View().Snapshot.Usage.Totals(s.View().Snapshot.Now) {
				recent += window.CoreSeconds
			}
			if math.Abs(recent-got["alice"]-got["bob"]) > 3 {
				t.Errorf("up %v: the ledger has %v of %v", isUp, recent, got)
			}
		}
		l.Run("qdel", bobs)
	})
}

func TestRealRunningJobKeepsWhatItWasStartedWith(t *testing.T) {
	pbslab.Each(t, pbslab.Options{}, func(t *testing.T, l *pbslab.Lab) {
		s := newRealSite(t, l)
		id := l.Qsub("alice", "sleep 600", "-l", "nodes=1:ppn=2,walltime=1:00:00")
		s.running(id)
		holds := func(walltime sched.Duration) {
			t.Helper()
			for range 2 {
				must(t, s.Refresh(t.Context()), s.Refresh(t.Context()))
				if j := s.View().Job(id); j.Placement.Total().Memory != 0 || j.Request.Total().Memory != 0 || j.Request.Walltime != walltime {
					t.Errorf("it holds %v for %v", j.Placement.Total(), j.Request.Walltime)
				}
				s.up()
			}
		}
		l.RunAs("alice", "qalter", "-l", "pmem=1000gb", id)
		holds(sched.Hour)
		l.Run("qalter", "-l", "walltime=2:00:00", id)
		holds(2 * sched.Hour)
		s.stop()
		l.RunAs("alice", "qalter", "-l", "walltime=0", id)
		s.up()
		holds(2 * sched.Hour)
		l.Run("qdel", id)
	})
}

func TestRealAutomaticRequeueIsCharged(t *testing.T) {
	pbslab.Each(t, pbslab.Options{}, func(t *testing.T, l *pbslab.Lab) {
		const exitCode = 99
		if l.Version.Major < 4 {
			t.Skip("this Torque has no automatic_requeue_exit_code")
		}
		l.Qmgr("set server automatic_requeue_exit_code = " + strconv.Itoa(exitCode))
		s, began := newRealSite(t, l), time.Now()
		id := l.Qsub("alice", fmt.Sprintf("sleep 4; echo >> tries; [ $(wc -l < tries) = 3 ] || exit %d", exitCode), "-r", "y")
		s.ended(id)
		must(t, s.Refresh(t.Context()), s.Refresh(t.Context()))
		if got := chargedTo(t, s.Daemon)["alice"]; got < 11 || got > time.Since(began).Seconds()+1 {
			t.Errorf("three runs of 4 s are charged %v core-seconds", got)
		}
	})
}
func TestRealRequeueInAnotherZone(t *testing.T) {
	pbslab.Each(t, pbslab.Options{}, func(t *testing.T, l *pbslab.Lab) {
		_, local := time.Now().Zone()
		l.StopServer()
		// A POSIX zone counts westwards, so this one is eight hours east of here.
		l.Run("sh", "-c", fmt.Sprintf("TZ=FAR%d pbs_server </dev/null >/dev/null", -(local/3600+8)%14))
		l.Eventually("pbs_server answers", func() bool { return l.Command("root", "qstat").Run() == nil })
		s := newRealSite(t, l)
		id := l.Qsub("alice", "sleep 600", "-r", "y")
		started := s.running(id).Started
		l.Run("qhold", id)
		s.stop()
		time.Sleep(4 * time.Second)
		l.Run("qrerun", id)
		due := time.Since(stamp(started)).Seconds()
		time.Sleep(4 * time.Second)
		s.up()
		l.Eventually("the requeue is seen", func() bool { return s.View().Job(id).State == sched.Waiting })
		must(t, s.Refresh(t.Context()))
		if got := chargedTo(t, s.Daemon)["alice"]; math.Abs(got-due) > 2.5 {
			t.Errorf("a run of %.1f s is charged %v core-seconds", due, got)
		}
	})
}
