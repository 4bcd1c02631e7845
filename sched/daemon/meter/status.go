package meter

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// sameTime reports whether two times may be readings of one start.
func sameTime(a, b sched.Time) bool { return a <= b+sameStart && b <= a+sameStart }

// isRun reports whether the run that the server shows of a job is r.
func isRun(j *rm.Job, r *store.Run) bool {
	switch {
	case r.StartCount > 0 && j.StartCount > 0:
		return r.StartCount == j.StartCount && r.Job.Submitted == j.Submitted
	case r.FromCheckpoint:
		return j.Started <= r.Job.Started
	}
	requeuedAtOnce := r.Outcome == store.Requeued && j.Started >= r.Ended
	return sameTime(j.Started, r.Job.Started) && !requeuedAtOnce
}

// hasBegun reports whether the server shows a run of the job that is under way.
func hasBegun(j *rm.Job) bool {
	return j != nil && j.State != sched.Waiting && !j.Starting && j.Started > 0
}

// hasEnded reports whether the server shows how the job's last run ended.
func hasEnded(j *rm.Job) bool {
	return j != nil && j.Started > 0 && j.Ended > 0 && j.ExitStatus != nil
}

// Show tells the Meter of a new read of the server. Call ReadLog next, since the log
// knows exactly when runs ended, and then Reconcile.
func (m *Meter) Show(cluster *rm.Cluster) { m.cluster = cluster }

// Reconcile takes in what the server shows. It leaves out the outdated jobs, of which the
// log has spoken since the server was read. It returns the jobs that have been seen to
// begin a run since the last call.
func (m *Meter) Reconcile(outdated map[string]bool) (newRuns []string) {
	cluster := m.cluster
	for _, j := range added(m.reconciled.Completed, cluster.Completed) {
		if hasEnded(j) {
			m.completed(j)
		}
	}
	running := 0
	for _, j := range cluster.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		current := hasBegun(j) && !outdated[j.ID]
		if current {
			m.running(j)
		}
		if r := m.open[j.ID]; r != nil {
			running++
			if current {
				m.dropRefutedHints(r, j)
			}
		}
	}
	if running != len(m.open) {
		for id, r := range m.open {
			m.endIfOver(r, cluster.Job(id), outdated[id])
		}
	}
	m.forgetLaunches(outdated)
	m.Report()
	m.lastRead, m.reconciled = m.in.Now(), cluster
	newRuns, m.newRuns = m.newRuns, nil
	return newRuns
}

// endIfOver ends an open run that the server no longer shows. The run of an outdated job
// is left for the next read, but its end is fixed now. By then lanai would seem to have
// watched it all along, and would charge it for the time in which lanai was down.
func (m *Meter) endIfOver(r *openRun, j *rm.Job, outdated bool) {
	at, outcome := m.in.Progress.Seen, store.Vanished
	if j != nil && !j.Finished {
		if j.State != sched.Waiting {
			r.overAt = 0
			return
		}
		at, outcome = m.requeueTime(), store.Requeued
	}
	if r.overAt = cmp.Or(r.overAt, at); !outdated {
		m.endOpenRun(r.Job.ID, r.overAt, outcome)
	}
}

// requeueTime is when a run ends whose requeue is seen now and was not logged, as
// with automatic_requeue_exit_code. Time in which lanai was not watching is not charged.
func (m *Meter) requeueTime() sched.Time {
	if now := m.in.Now(); now <= m.terms.Poll.After(m.lastRead)+skew {
		return now
	}
	return max(m.in.Progress.Seen, m.lastRead)
}

// endOpenRun ends the open run of a job that the server no longer shows as running. If the
// log has not said when and how it ended, at and outcome do.
func (m *Meter) endOpenRun(id string, at sched.Time, outcome store.Outcome) {
	m.takeHints(id)
	if r := m.open[id]; r != nil {
		r.Gone = m.in.Now()
		m.endUnlogged(r.Run, at, outcome)
	}
}

// added returns the jobs that are in after and not in before. A job that has changed has a
// new pointer, and so is among them.
func added(before, after []*rm.Job) []*rm.Job {
	if slices.Equal(before, after) {
		return nil
	}
	known := make(map[*rm.Job]bool, len(before))
	for _, j := range before {
		known[j] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(j *rm.Job) bool { return known[j] })
}

// running takes in a job that the server shows on its nodes, whatever the log has said.
func (m *Meter) running(j *rm.Job) {
	r := m.open[j.ID]
	if r != nil {
		if r.overAt = 0; r.priced == j.Job {
			return
		}
	}
	if r == nil || !isRun(j, r.Run) {
		run := m.runOf(j)
		if run.Outcome != store.Unfinished && j.State == sched.Exiting {
			return
		}
		run.Outcome, run.Ended, run.Gone = store.Unfinished, 0, 0
		r = &openRun{Run: run, unshown: true}
		m.open[j.ID] = r
	}
	if r.unshown && m.lastRead != 0 {
		m.newRuns = append(m.newRuns, j.ID)
	}
	m.confirm(r.Run, j)
	fresh := m.price(asInRun(j.Job, r.Run))
	suspended := func(r *store.Run) bool { return r.Job.State == sched.Suspended }
	changed := fresh.Rate != r.Rate || fresh.Owner != r.Owner || suspended(fresh) != suspended(r.Run)
	// A run that is first seen suspended did run until then.
	if changed && (!r.unshown || suspended(fresh)) {
		m.settle(r.Run, m.in.Now())
	}
	if changed || r.unshown || fresh.Job.Request.Walltime != r.Job.Request.Walltime {
		fresh.Job.Paused = r.Job.Paused
		r.Job, r.Owner, r.Rate = fresh.Job, fresh.Owner, fresh.Rate
		m.in.Unsaved.Runs[j.ID] = r.Run
	}
	r.priced, r.unshown, r.started = j.Job, false, startedCopy{}
}

// confirm notes that the server shows the run. Its word replaces that of the log.
func (m *Meter) confirm(r *store.Run, j *rm.Job) {
	if r.Unconfirmed {
		started := j.Started
		if r.FromCheckpoint {
			started = r.Job.Started
		}
		fresh := m.newRun(m.firstShown(j.Job), started)
		r.Job, r.Owner, r.Rate, r.Walltime = fresh.Job, fresh.Owner, fresh.Rate, fresh.Walltime
	}
	if r.Unconfirmed || r.StartCount != j.StartCount {
		r.Unconfirmed, r.StartCount = false, j.StartCount
		m.in.Unsaved.Runs[j.ID] = r
	}
	m.ForgetLaunch(j.ID)
}

// completed takes in a finished job that the server still lists.
func (m *Meter) completed(j *rm.Job) {
	if m.beforeRecords(j.Ended) {
		return
	}
	r := m.runOf(j)
	// A job that was deleted while held at a checkpoint still shows its last run.
	held := r.Outcome == store.Requeued && r.StartCount > 0 && !sameTime(r.Ended, r.Job.Started)
	// An end that only the log has given may be forged, so the server's replaces it if it is later.
	settled := r.Outcome == store.Completed && (r.StartCount > 0 || j.Ended <= r.Charged+hintLag)
	if settled || held {
		return
	}
	m.confirm(r, j)
	r.ExitStatus = int(*j.ExitStatus)
	m.end(r, j.Ended, store.Completed)
}

// runOf returns the run that the server shows. If that is a new one, it ends the one before.
func (m *Meter) runOf(j *rm.Job) *store.Run {
	last := m.latest(j.ID)
	if last != nil && len(last.Hints) > 0 && !isRun(j, last) {
		m.takeHints(j.ID)
		last = m.latest(j.ID)
	}
	if last != nil && isRun(j, last) {
		return last
	}
	started, restart := j.Started, false
	if last != nil && showsOldStart(j, last) {
		// A job that was requeued and started again within a second also seems to show its old
		// start. It has gone on from a checkpoint only if that start is clearly in the past.
		restart = j.Started+sameStart < max(last.Ended, m.in.Progress.Seen)
	}
	if restart {
		started = m.in.Now()
		if l := m.launches[j.ID]; l != nil {
			started = l.At
		}
	}
	r := m.newRun(m.firstShown(j.Job), started)
	r.FromCheckpoint = restart
	m.follow(last, r)
	return r
}

// showsOldStart reports whether the job has begun again while the server still shows
// the start of an earlier run, as it does after a checkpoint.
func showsOldStart(j *rm.Job, last *store.Run) bool {
	return last.StartCount > 0 && j.StartCount > last.StartCount && j.Submitted == last.Job.Submitted &&
		j.Started <= last.Job.Started+sameStart
}
