package daemon

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"lanai/sched"
)

func (s *labSite) restart() {
	s.stop()
	s.up("")
}

// catchUp waits until the scheduler has taken in both the log and the server's status.
func (s *labSite) catchUp() { must(s.t, s.d.Refresh(s.t.Context()), s.d.Refresh(s.t.Context())) }

// ended waits for a job to be finished or gone.
func (s *labSite) ended(id string) {
	s.Eventually(id+" ends", func() bool {
		status, err := s.client.Job(s.t.Context(), id)
		return err != nil || status.Get("job_state") == "C"
	})
}

func TestRealUsersTextChangesNoCharge(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		t := s.t
		s.Qmgr("set server keep_completed = 0")
		s.up("")
		bobs := s.Qsub("bob", "sleep 600")
		s.runs(bobs)
		started := s.d.View().Job(bobs).Started
		hosts := s.Nodes[0] + "/0-7"
		for _, isUp := range []bool{true, false} {
			before, began := chargedTo(t, s.d)["alice"], time.Now()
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
				{"-A", "x\n" + madeUp("E", bobs, "bob", s.Nodes[0]+"/0", stamp(started), began) + "\ny"},
				{"-A", "x\n" + madeUp("E", "998.head", "alice", hosts, ahead, ahead.Add(time.Hour)) + "\ny"},
			} {
				id := s.Qsub("alice", "sleep 4", args...)
				if ids = append(ids, id); !isUp {
					s.Run("qrun", id)
				}
			}
			for _, id := range ids {
				s.ended(id)
			}
			if !isUp {
				s.restart()
			}
			s.catchUp()
			// A MOM may be slow to notice an end, so only the least is known closely.
			got, jobs := chargedTo(t, s.d), float64(len(ids))
			if alice := got["alice"] - before; len(got) != 2 || alice < jobs*3.5 || alice > jobs*(time.Since(began).Seconds()+1) {
				t.Errorf("up %v: alice's %v jobs of 4 s cost %v, and all charges are %v", isUp, jobs, alice, got)
			}
			if due := time.Since(stamp(started)).Seconds(); math.Abs(got["bob"]-due) > 3 {
				t.Errorf("up %v: bob is charged %v of %v", isUp, got["bob"], due)
			}
			var recent float64
			for _, window := range s.d.View().Plan.Ledger.Totals(s.d.View().Snapshot.Now) {
				recent += window.CoreSeconds
			}
			if math.Abs(recent-got["alice"]-got["bob"]) > 3 {
				t.Errorf("up %v: the ledger has %v of %v", isUp, recent, got)
			}
		}
		s.Run("qdel", bobs)
	})
}

func TestRealRunningJobKeepsWhatItWasStartedWith(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		t := s.t
		s.up("")
		id := s.Qsub("alice", "sleep 600", "-l", "nodes=1:ppn=2,walltime=1:00:00")
		s.runs(id)
		holds := func(walltime sched.Duration) {
			t.Helper()
			for range 2 {
				s.catchUp()
				if j := s.d.View().Job(id); j.Placement.Total().Memory != 0 || j.Request.Total().Memory != 0 || j.Request.Walltime != walltime {
					t.Errorf("it holds %v for %v", j.Placement.Total(), j.Request.Walltime)
				}
				s.restart()
			}
		}
		s.RunAs("alice", "qalter", "-l", "pmem=1000gb", id)
		holds(sched.Hour)
		s.Run("qalter", "-l", "walltime=2:00:00", id)
		holds(2 * sched.Hour)
		s.stop()
		s.RunAs("alice", "qalter", "-l", "walltime=0", id)
		s.restart()
		holds(2 * sched.Hour)
		s.Run("qdel", id)
	})
}

func TestRealAutomaticRequeueIsCharged(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		t := s.t
		const exitCode = 99
		if s.Version.Major < 4 {
			t.Skip("this Torque has no automatic_requeue_exit_code")
		}
		s.Qmgr("set server automatic_requeue_exit_code = " + strconv.Itoa(exitCode))
		s.up("")
		began := time.Now()
		id := s.Qsub("alice", fmt.Sprintf("sleep 4; echo >> tries; [ $(wc -l < tries) = 3 ] || exit %d", exitCode), "-r", "y")
		s.ended(id)
		s.catchUp()
		if got := chargedTo(t, s.d)["alice"]; got < 11 || got > time.Since(began).Seconds()+1 {
			t.Errorf("three runs of 4 s are charged %v core-seconds", got)
		}
	})
}
func TestRealRequeueInAnotherZone(t *testing.T) {
	eachLabSite(t, nil, func(s *labSite) {
		t := s.t
		_, local := time.Now().Zone()
		s.StopServer()
		// A POSIX zone counts westwards, so this one is eight hours east of here.
		s.Run("sh", "-c", fmt.Sprintf("TZ=FAR%d pbs_server </dev/null >/dev/null", -(local/3600+8)%14))
		s.Eventually("pbs_server answers", func() bool { return s.Command("root", "qstat").Run() == nil })
		s.up("")
		id := s.Qsub("alice", "sleep 600", "-r", "y")
		s.runs(id)
		started := s.d.View().Job(id).Started
		s.Run("qhold", id)
		s.stop()
		time.Sleep(4 * time.Second)
		s.Run("qrerun", id)
		due := time.Since(stamp(started)).Seconds()
		time.Sleep(4 * time.Second)
		s.restart()
		s.Eventually("the requeue is seen", func() bool { return s.d.View().Job(id).State == sched.Waiting })
		s.catchUp()
		if got := chargedTo(t, s.d)["alice"]; math.Abs(got-due) > 2.5 {
			t.Errorf("a run of %.1f s is charged %v core-seconds", due, got)
		}
	})
}
