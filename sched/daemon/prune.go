package daemon

import (
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// pruner removes, now and then, the stored state that is no longer needed.
type pruner struct {
	dueAt time.Duration // on the steady clock
	// origin is the time of the last read before this process started. Only what has ended
	// by origin plus the time since the start is removed. So a wall clock that is wrongly
	// set years ahead does not throw all history away.
	origin  sched.Time
	missing map[string]bool // the jobs with controls that the server did not list last time
}

// due reports whether it is time to prune, and if so sets the next time.
func (p *pruner) due(c *clock) bool {
	if c.steady() < p.dueAt {
		return false
	}
	p.dueAt = c.steady() + pruneEvery
	return true
}

// prune drops ended reservations, the controls of finished jobs, and old history.
func (p *pruner) prune(s *state, cluster *rm.Cluster, actions *pendingActions) {
	past := min(s.clock.time(), p.origin+sched.Time(s.clock.steady()/time.Second))
	b := store.NewBatch()
	for _, r := range s.reservations {
		if reservationEnd(r) <= past {
			b.Reservations[r.Name] = nil
		}
	}
	// A server that has just restarted may not list every job yet, so a job must be missed twice.
	missing := map[string]bool{}
	for id := range s.controls {
		if missing[id] = cluster.Gone(id); missing[id] && p.missing[id] {
			b.Controls[id] = store.Control{}
		}
		if _, pending := actions.byJob[id]; !missing[id] && !pending && cluster.Job(id).State != sched.Suspended {
			s.controls.dropResume(b, cluster.Job(id).Job)
		}
	}
	p.missing = missing

	if !b.Empty() && s.commit(b) != nil {
		return
	}
	if err := s.store.Prune(past); err != nil {
		s.log.Error("cannot remove old history", "error", err)
	}
}
