package daemon

import (
	"log/slog"
	"maps"
	"time"

	"lanai/sched"
	"lanai/sched/daemon/backoff"
	"lanai/sched/daemon/meter"
	"lanai/sched/rm"
)

// starter sends starts, and passes on what comes of each to those who need to know.
type starter struct {
	manager  rm.Manager
	inbox    *inbox
	meter    *meter.Meter
	backoff  *backoff.Tracker
	triggers *triggers
	clock    *clock
	log      *slog.Logger
	counters *Counters

	results chan rm.Result // for the loop to pass to answered
	// unanswered has an entry for each job that lanai has started. It is true until the result is in.
	unanswered map[string]bool

	serverBusyUntil time.Duration // on the steady clock
}

// send returns at once. Each result comes back to the loop on its own, and then goes to also, unless that is nil.
func (s *starter) send(starts []sched.Start, also chan<- rm.Result) {
	if len(starts) == 0 {
		return
	}
	for _, start := range starts {
		s.unanswered[start.Job.ID] = true
		s.meter.Launched(start)
	}
	results := s.manager.Start(s.inbox.work, starts)
	s.inbox.workers.Go(func() {
		for result := range results {
			select {
			case s.results <- result:
			case <-s.inbox.closed:
			}
			if also != nil {
				also <- result
			}
		}
	})
	s.triggers.replan(showStartsAfter)
}

// takeAnswers takes in the results that have come, without waiting for more.
func (s *starter) takeAnswers() {
	for len(s.results) > 0 {
		s.answered(<-s.results)
	}
}

// answered takes in the first result of a start.
func (s *starter) answered(r rm.Result) {
	id := r.Start.Job.ID
	s.unanswered[id] = false
	s.triggers.refresh(id)
	if r.Outcome != rm.Started && r.Outcome != rm.Unknown && !r.Died {
		s.meter.ForgetLaunch(id) // or a forged record could pass for its run
	}
	s.takeOutcome(r)
}

// takeOutcome takes in any result of a start, the first or a later one.
func (s *starter) takeOutcome(r rm.Result) {
	job, nodes, now := r.Start.Job, nodesOf(r.Start.Placement), s.clock.steady()
	s.backoff.Note(r, now)
	switch r.Outcome {
	case rm.Started:
		s.counters.Starts++
		if r.Start.Backfilled {
			s.counters.Backfills++
		}
		s.log.Info("job started", "job", job.ID, "user", job.User, "nodes", nodes, "backfilled", r.Start.Backfilled)
		if r.Note != "" {
			s.log.Warn("job differs from its request", "job", job.ID, "how", r.Note)
		}
	case rm.NotTried:
		s.log.Debug("start not tried", "job", job.ID, "why", r.Err)
	case rm.Stale:
		s.log.Debug("start overtaken", "job", job.ID, "why", r.Err)
		s.triggers.read(0)
	case rm.ServerBusy, rm.Unknown:
		s.log.Warn("start not confirmed", "job", job.ID, "outcome", r.Outcome, "nodes", nodes, "error", r.Err)
		s.serverBusyUntil = now + serverBusyPause
		s.triggers.read(serverBusyPause)
	case rm.NodeFailed, rm.JobFailed, rm.Failed:
		s.counters.FailedStarts++
		s.log.Warn("start failed", "job", job.ID, "user", job.User, "outcome", r.Outcome, "nodes", nodes, "error", r.Err)
		if r.Outcome == rm.NodeFailed {
			s.triggers.read(0)
		}
	case rm.Running, rm.Vanished:
	}
}

// sent reports whether lanai has started the job.
func (s *starter) sent(id string) bool {
	_, known := s.unanswered[id]
	return known
}

// forgetGone forgets the starts of jobs that are over.
func (s *starter) forgetGone(cluster *rm.Cluster) {
	maps.DeleteFunc(s.unanswered, func(id string, underWay bool) bool { return !underWay && cluster.Gone(id) })
}

func nodesOf(p sched.Placement) []string {
	names := make([]string, len(p))
	for i, slot := range p {
		names[i] = slot.Node
	}
	return names
}
