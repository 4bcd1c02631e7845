package torque_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

func (s *realCluster) needsAManager() {
	s.t.Helper()
	config := s.config
	config.User, config.Auth = "bob", pbsproto.AuthVouched
	for _, grant := range []string{"operators += bob@head", "managers += bob@*.example.org"} {
		s.Qmgr("set server " + grant)
		if _, err := newScheduler(s.t, config, s.options).reader.Read(s.t.Context()); !errors.Is(err, torque.ErrNotManager) {
			s.t.Errorf("with %s: %v", grant, err)
		}
	}
	s.Qmgr("set server managers += bob@head")
	newScheduler(s.t, config, s.options).read()
}

func TestRealChangesAreAllSeen(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=8 gpu"}}, func(t *testing.T, s *realCluster) {
		s.Qmgr("create queue gpu queue_type=execution,started=true,enabled=true", "set queue gpu resources_default.neednodes = gpu",
			"create queue route queue_type=route,started=false,enabled=true,route_destinations=batch")
		first := s.qsub("")
		after := s.qsub("-W depend=afterok:" + first)
		held, routed, moved, purged := s.qsub("-h"), s.qsub("-q route"), s.qsub("-h"), s.qsub("-h")
		later := s.qsub("-a " + time.Now().Add(time.Hour).Format("200601021504"))
		array := s.qsub("-t 0-2%1")
		element := func(i int) string { return strings.Replace(array, "[]", fmt.Sprintf("[%d]", i), 1) }
		c := s.until("the array is there", func(c *torque.Cluster) bool {
			return c.Job(element(2)) != nil && c.Job(element(0)).NativeState == "Q" && c.Job(element(2)).NativeState == "H"
		})
		for id, want := range map[string]sched.Cause{first: "", after: sched.Dependency, held: sched.Held, routed: sched.Routing, element(1): sched.ArraySlots} {
			if got := c.Job(id).Blocked; got.Cause != want {
				t.Errorf("job %s is blocked by %q, want %q", id, got, want)
			}
		}
		if c.Job(later).NotBefore == 0 || !slices.Equal(c.Queues[1].Properties, []string{"gpu"}) || len(c.Queues) != 2 {
			t.Errorf("read %+v and %+v", c.Job(later).Job, c.Queues)
		}
		s.needsAManager()
		s.run(first)
		s.run(element(0))
		// Each change comes after the overlap between reads has passed.
		for _, change := range []func(){
			func() {
				s.finish(first)
				s.finish(element(0))
				s.Run("qmove", "gpu", moved)
				s.Run("qdel", "-p", purged)
			},
			func() { s.run(after); s.run(element(1)); s.Run("qalter", "-l", "walltime=5:00", held) },
			func() {
				s.must(s.driver.Suspend(t.Context(), after))
				s.Run("qdel", held, later)
				s.Run("qstart", "route")
			},
			func() {
				s.must(s.driver.Resume(t.Context(), after))
				s.must(s.driver.SetComment(t.Context(), moved, "waits\nhere"))
			},
			func() {
				s.must(s.driver.Requeue(t.Context(), after))
				s.must(s.driver.Cancel(t.Context(), element(1), "delpurge=1"))
			},
		} {
			time.Sleep(3100 * time.Millisecond)
			s.read()
			change()
			s.converges()
		}
		s.until("the last element is let go", func(c *torque.Cluster) bool {
			return c.Job(element(2)).NativeState == "Q" && c.Job(after).NativeState == "Q"
		})
		if j := s.read().Job(moved); j.Comment != "waits here" || j.Queue != "gpu" {
			t.Errorf("the moved job is in %s with the comment %q", j.Queue, j.Comment)
		}

		c = s.read()
		s.Run("qhold", after)
		s.wantOutcome(s.force(c, after, s.Nodes[0]), rm.Stale)

		if s.Version.Major >= 6 {
			s.Qmgr("set server moab_array_compatible = false")
			array = s.qsub("-t 0-2%2")
			s.until("the slot limit is known", func(c *torque.Cluster) bool {
				return c.Job(element(2)) != nil && c.Job(element(2)).ArraySlots == 2
			})
		}
	})
}

// TestRealQuickPath schedules from the accounting log alone, as it is written.
func TestRealQuickPath(t *testing.T) {
	eachReal(t, pbslab.Options{Nodes: []string{"n001 np=1 gpus=1"}}, func(t *testing.T, s *realCluster) {
		s.read()
		changed := make(chan string, 100)
		log := accounting.Log{Dir: accounting.Dir(s.config.Home)}
		var at accounting.Position
		go log.Watch(t.Context(), func() { //nolint:errcheck // the jobs would not start
			at, _ = log.Read(at, func(r accounting.Record) error { changed <- r.Job; return nil })
		})
		first := s.Qsub("alice", "sleep 1", "-l", "nodes=1:gpus=1")
		s.Qsub("alice", "true", "-l", "nodes=1:gpus=1")
		s.Qsub("alice", "true", "-W", "depend=afterok:"+first)
		s.Qsub("alice", "true", "-t", "0-2%1")
		c := s.read()
		for started := 0; ; c = s.refresh(await(t, c, changed)...) {
			for _, r := range s.start(c, s.plan(c).Starts...) {
				if r.Outcome == rm.Started {
					started++
				} else {
					s.wantOutcome(r, rm.Stale)
					changed <- r.Start.Job.ID
				}
			}
			if started == 6 {
				return
			}
		}
	})
}

func await(t *testing.T, c *torque.Cluster, changed <-chan string) []string {
	wait := time.Minute
	if c.Unsettled {
		wait = 5 * time.Millisecond
	}
	select {
	case id := <-changed:
		return []string{id}
	case <-time.After(wait):
		if !c.Unsettled {
			t.Fatalf("nothing more is heard, with %d jobs left and %d done", len(c.Jobs), len(c.Completed))
		}
		return nil
	}
}

// Before 6.1 the end of a long stage-out moves no mtime.
func TestRealSlowExit(t *testing.T) {
	eachReal(t, pbslab.Options{}, func(t *testing.T, s *realCluster) {
		// Only the cluster sees this mount. The MOM delivers a job's output with cp.
		s.Run("mount", "--bind", s.WriteFile("/mnt/slow", "#!/bin/sh\nsleep 5\n"), "/bin/cp")
		id := s.qsub("-j oe")
		s.run(id)
		s.finish(id)
		if err := s.driver.SetComment(t.Context(), id, "late"); err != nil && !errors.Is(err, rm.ErrGone) {
			t.Errorf("a comment on a finished job: %v", err)
		}
		s.converges()
	})
}
