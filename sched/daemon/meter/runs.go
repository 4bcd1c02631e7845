package meter

import (
	"context"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/store"
)

// Paused returns how long the run of a job has been suspended in all. It takes the job as
// AsStarted returns it.
func (m *Meter) Paused(j *sched.Job, now sched.Time) sched.Duration {
	r := m.open[j.ID]
	switch {
	case r == nil || !sameTime(j.Started, r.Job.Started):
		return 0
	case r.Job.State == sched.Suspended:
		return r.Job.Paused + sched.Duration(max(now-r.Charged, 0))
	}
	return r.Job.Paused
}

// beforeRecords reports whether a run that ended then is older than the runs that lanai
// keeps. Such a run is not charged, as it may have been paid for already.
func (m *Meter) beforeRecords(end sched.Time) bool {
	return end < max(m.in.Progress.Since, m.in.Progress.Seen-sched.Time(store.RunRetention-sched.Day))
}

// latest returns the last run that is known of a job, or nil.
func (m *Meter) latest(id string) *store.Run {
	if r := m.open[id]; r != nil {
		return r.Run
	}
	if r := m.in.Unsaved.Runs[id]; r != nil {
		return r
	}
	r, err := m.in.Store.Run(context.Background(), id)
	if err != nil {
		m.in.Log.Error("cannot look up a job's earlier runs", "job", id, "error", err)
	}
	return r
}

// newRun returns a run of the job that begins then.
func (m *Meter) newRun(j *sched.Job, started sched.Time) *store.Run {
	fromStart := *j
	fromStart.State, fromStart.Started = sched.Running, started
	r := m.price(&fromStart)
	r.Charged, r.Walltime = max(started, m.in.Progress.Since), j.Request.Walltime
	return r
}

// follow makes r the next run after last, if there is one, and ends last if it is open.
func (m *Meter) follow(last, r *store.Run) {
	if last == nil {
		return
	}
	if last.Outcome == store.Unfinished {
		m.endUnlogged(last, min(m.requeueTime(), r.Job.Started), store.Requeued)
	}
	r.Charged = max(r.Charged, last.Charged)
	if last.Job.Submitted == r.Job.Submitted {
		r.Used, r.Counted = last.Used, last.Counted
	}
}

// price returns a run of the job, with its owner and rate under the policy in force.
func (m *Meter) price(j *sched.Job) *store.Run {
	r := &store.Run{Job: *j}
	r.Job.Override = m.in.Override(j)
	r.Owner, _ = m.terms.Policy.OwnerOf(&r.Job)
	r.Rate = fairshare.Rate(m.terms.Policy, &r.Job, m.configuredNode)
	return r
}

func (m *Meter) configuredNode(name string) *sched.Node {
	if n := m.cluster.Node(name); n != nil {
		return m.terms.Configured(n.Node)
	}
	return nil
}

// Reprice has a job's rate worked out again at the next Reconcile.
func (m *Meter) Reprice(id string) {
	if r := m.open[id]; r != nil {
		r.priced = nil
		// When the server first shows a run, the rate that is worked out then applies from
		// the run's start. This change must apply only from now, so the time so far is paid first.
		if r.unshown && !r.Unconfirmed {
			m.settle(r.Run, m.in.Now())
		}
	}
}

// settle charges a run up to a time.
func (m *Meter) settle(r *store.Run, to sched.Time) {
	if to > r.Charged {
		m.in.Unsaved.Charge(r.Owner, r.Rate, r.Charged, to)
		m.settled.Charge(r.Owner, r.Rate, r.Charged, to)
		r.Used = r.Used.Plus(r.Rate.Times(float64(to - r.Charged)))
		if r.Job.State == sched.Suspended {
			r.Job.Paused += sched.Duration(to - r.Charged)
		}
		r.Charged = to
	}
	m.in.Unsaved.Runs[r.Job.ID] = r
}

// end charges a run up to its end, and counts its job as finished unless it is to run
// again.
func (m *Meter) end(r *store.Run, at sched.Time, outcome store.Outcome) {
	at = min(at, m.in.Now()+skew)
	m.settle(r, at)
	r.Outcome, r.Ended, r.Hints = outcome, max(at, r.Job.Started), nil
	delete(m.open, r.Job.ID)
	if outcome != store.Requeued && !r.Counted {
		r.Counted = true
		m.in.Unsaved.Count(r)
		m.finished++
	}
}

// endUnlogged ends a run whose end nothing has recorded. If only the log ever spoke
// of it, there is no sign that it ran at all.
func (m *Meter) endUnlogged(r *store.Run, at sched.Time, outcome store.Outcome) {
	if r.Unconfirmed {
		at, outcome = r.Job.Started, store.Requeued
	}
	m.end(r, at, outcome)
}

// ClockJumped corrects for a clock that has just been set by so much. Open runs pay
// nothing for time that never passed.
func (m *Meter) ClockJumped(jump sched.Duration) {
	now, progress := m.in.Now(), m.in.Progress
	progress.Seen, progress.LogRead, progress.Since = jump.After(progress.Seen), min(progress.LogRead, now), min(progress.Since, now)
	for _, r := range m.open {
		if !r.Unconfirmed {
			m.settle(r.Run, now-sched.Time(jump))
		}
		r.Charged = now
		r.Job.Paused += jump
	}
	for _, l := range m.launches {
		l.At = jump.After(l.At)
	}
	if m.lastRead != 0 {
		m.lastRead = jump.After(m.lastRead)
	}
	m.needsRegroup = true
}
