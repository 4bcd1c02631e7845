package meter

import (
	"maps"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Any user can write lines into the accounting log, so its records are hints. They
// fill in what the server's status does not say, and never overrule it.
// docs/security.md has the rules.

// logged takes in one record of the accounting log.
func (m *Meter) logged(record rm.LogRecord) {
	hint, ok := m.hintIn(record)
	if !ok {
		return
	}
	id := record.Job
	shown := m.cluster.Job(id)
	if m.isOfShownRun(hint, shown) {
		if hasEnded(shown) {
			m.completed(shown)
			return
		}
		m.running(shown)
	}
	if r := m.open[id]; r != nil && hasBegun(shown) && !r.Unconfirmed && isRun(shown, r.Run) {
		m.keepHint(r, hint, shown)
		return
	}
	m.takeHints(id)
	m.takeHint(id, hint)
}

// hintIn reads a record that speaks of a start or an end.
func (m *Meter) hintIn(record rm.LogRecord) (hint store.Hint, ok bool) {
	now := m.in.Now()
	hint = store.Hint{At: record.At, Job: record.Run, ExitStatus: record.ExitStatus, Irregular: record.Irregular, Earliest: m.reading.earliest, Live: m.reading.live}
	switch record.Event {
	case rm.OtherEvent:
		return hint, false
	case rm.RunRequeued:
		hint.Outcome = store.Requeued
	case rm.RunEnded:
		hint.Outcome = store.Completed
	case rm.RunStarted, rm.RunRestarted:
		hint.Outcome = store.Unfinished
	}
	if hint.Job == nil && hint.Live && (hint.At < hint.Earliest || hint.At > now) {
		hint.At = now // it has only a stamp, and the server's zone is not known yet
	}
	if hint.At > now+skew {
		m.refuse(record.Job, "it is dated in the future")
		return hint, false
	}
	hint.At = min(hint.At, now)
	return hint, !m.beforeRecords(hint.At)
}

// isOfShownRun reports whether a hint is no older than the run that the server
// shows. All earlier runs have then been charged, and the server's word can be taken.
func (m *Meter) isOfShownRun(hint store.Hint, shown *rm.Job) bool {
	if !hasBegun(shown) && !hasEnded(shown) {
		return false
	}
	if last := m.latest(shown.ID); last != nil {
		// After a checkpoint the start that is shown is not the run's, and only the log has that.
		restarted := showsOldStart(shown, last) || last.FromCheckpoint && last.StartCount == 0
		// While the log is followed, it may be ahead of the last status that was read.
		isOpen := last.Outcome == store.Unfinished && isRun(shown, last)
		overtaken := hint.Live && hasBegun(shown) && !isOpen && last.Job.Started+sameStart >= shown.Started
		if restarted || overtaken {
			return false
		}
	}
	if hint.Job != nil && hint.Job.Started >= shown.Started {
		return true
	}
	return hint.At > shown.Started+sameStart
}

// keepHint puts a hint aside until the server has been asked about the run.
func (m *Meter) keepHint(r *openRun, hint store.Hint, shown *rm.Job) {
	if hint.Outcome == store.Unfinished && hint.At <= r.Job.Started+sameStart && len(r.Hints) == 0 {
		return // this run's own start
	}
	if shown.State != sched.Exiting {
		hint.At = max(hint.At, m.in.Progress.Seen)
	}
	r.Hints = append(r.Hints[max(len(r.Hints)+1-mostHints, 0):], hint)
	m.in.Unsaved.Runs[shown.ID] = r.Run
}

// dropRefutedHints forgets what the log said of a run that has gone on regardless.
func (m *Meter) dropRefutedHints(r *openRun, shown *rm.Job) {
	for len(r.Hints) > 0 && shown.State != sched.Exiting && r.Hints[0].At+hintLag < sched.Time(m.cluster.Time.Unix()) {
		if r.Hints[0].Outcome != store.Unfinished {
			m.refuse(shown.ID, "the job is still running")
		}
		r.Hints = r.Hints[1:]
		m.in.Unsaved.Runs[shown.ID] = r.Run
	}
}

// takeHints takes the hints that waited on a job's open run, which the server no longer shows.
func (m *Meter) takeHints(id string) {
	r := m.open[id]
	if r == nil {
		return
	}
	hints := r.Hints
	r.Hints = nil
	// The server logs a run's true end after any that were forged while it ran.
	end, startedAgain := 0, false
	for i, hint := range hints {
		startedAgain = startedAgain || hint.Outcome == store.Unfinished
		if !startedAgain || hint.Outcome == store.Completed && sameTime(hint.Job.Started, r.Job.Started) {
			end = i
		}
	}
	for _, hint := range hints[end:] {
		m.takeHint(id, hint)
	}
}

// takeHint acts on a hint about a run that the server does not show.
func (m *Meter) takeHint(id string, hint store.Hint) {
	last := m.latest(id)
	switch {
	case hint.Outcome == store.Unfinished:
		m.hintedStart(id, hint, last)
	case last != nil && hint.At < last.Job.Started:
		// It is about an earlier run, which has been charged.
	case last != nil && (hint.Job == nil || hint.Job.Started <= last.Job.Started+sameStart || hint.Irregular && last.Outcome == store.Unfinished):
		m.hintedEnd(last, hint)
	case hint.Job == nil:
	case m.launchOf(hint.Job) == nil && (hint.Live || hint.Irregular):
		m.refuse(id, "it ends a run that never began")
	default:
		if r := m.hintedRun(hint.Job, min(hint.Job.Started, hint.At), hint, last); r != nil {
			m.hintedEnd(r, hint)
		}
	}
}

// hintedStart opens the run that a hint says has begun, unless that is the last run over
// again.
func (m *Meter) hintedStart(id string, hint store.Hint, last *store.Run) {
	job := hint.Job
	if last != nil {
		// The server may log an end for a job that it then runs again, within the second.
		again := last.Outcome != store.Unfinished && hint.At >= last.Ended
		if !again && hint.At <= last.Job.Started+sameStart {
			return
		}
		if job == nil {
			job = &last.Job // a restart from a checkpoint is on the same nodes
		}
	}
	if job == nil {
		return
	}
	if r := m.hintedRun(job, hint.At, hint, last); r != nil {
		r.FromCheckpoint = hint.Job == nil
		m.open[id] = &openRun{Run: r, unshown: true}
		m.in.Unsaved.Runs[id] = r
	}
}

// hintedRun returns a new run that the log speaks of, or nil if it cannot have been.
func (m *Meter) hintedRun(job *sched.Job, started sched.Time, hint store.Hint, last *store.Run) *store.Run {
	var r *store.Run
	id := job.ID
	shown, l := m.cluster.Job(id), m.launches[id]
	earliest := hint.Earliest
	if hint.Live && shown == nil {
		earliest += skew - hintLag // the server has never shown the job, so it gets no benefit of the doubt
	}
	switch {
	case l != nil && started >= l.At-skew && started <= launchLife.After(l.At):
		if r = m.newRun(&l.Job, started); hint.Live {
			r.Charged = max(r.Charged, l.At) // it cannot have run before lanai started it
		}
	case max(started, m.in.Progress.Since) < earliest:
		m.refuse(id, "lanai was watching then, and saw no such run")
	case len(job.Placement) == 0:
		m.refuse(id, "it names no node that Torque has")
	case shown != nil && shown.User != job.User:
		m.refuse(id, "the job is another user's")
	case shown != nil && shown.StartCount == 0 && shown.Started == 0 && started+skew < max(m.in.Progress.Seen, m.began):
		m.refuse(id, "the job has never started")
	default:
		r = m.newRun(job, started)
		r.Unconfirmed = true
		// A forged time of submission would pass the run off as a new job's, and wipe this job's total.
		if shown != nil {
			r.Job.Submitted = shown.Submitted
		} else if hint.Live && last != nil {
			r.Job.Submitted = last.Job.Submitted
		}
	}
	if r != nil {
		m.follow(last, r)
	}
	return r
}

// hintedEnd ends a run when the log says, within what the server has shown.
func (m *Meter) hintedEnd(r *store.Run, hint store.Hint) {
	// A doubtful charge is one that the server's status does not back up, and is reported.
	at, doubtful := hint.At, r.Unconfirmed
	switch {
	case r.Outcome == store.Unfinished:
		if r.StartCount > 0 && !hint.Live && at+skew < m.in.Progress.Seen {
			m.refuse(r.Job.ID, "the job was still running then")
			return
		}
		doubtful = doubtful || !hint.Live
	case r.Outcome == store.Completed && (hint.Outcome == store.Requeued || at <= r.Ended+hintLag):
		return // a finished job is to run again, or its end was logged twice
	case r.Ended < hint.Earliest, hint.Live && r.Outcome != store.Vanished:
		return // the server has shown that it was over
	case r.Outcome == store.Requeued && r.Gone != 0 && r.Gone < m.in.Progress.Seen && at > r.Gone+hintLag:
		return // so has a read since the requeue; a server may log an end as it drops a deleted job
	default:
		// Of two ends in the time that lanai missed, the later counts: a user gains by forging an early one.
		doubtful = doubtful || r.Outcome != store.Vanished && at > r.Ended+hintLag
	}
	if hint.Live && r.Outcome == store.Vanished && r.Gone != 0 {
		at = min(at, r.Gone) // it cannot have ended after it was seen to be gone
	}
	if r.Unconfirmed && hint.Live {
		// lanai asks the server about each job that the log names, so it has seen any run that lasted.
		if at > r.Charged+hintLag {
			m.refuse(r.Job.ID, "lanai was watching then, and saw no such run")
		}
		m.endUnlogged(r, at, store.Requeued)
		return
	}
	if r.Unconfirmed && !m.roomFor(r, hint) {
		m.refuse(r.Job.ID, "its nodes cannot have run so much")
		m.endUnlogged(r, at, store.Requeued)
		return
	}
	if doubtful && at > r.Charged {
		m.noteUnconfirmed(r, at)
	}
	if hint.Live && hint.Outcome == store.Requeued {
		r.Gone = m.in.Now()
	}
	r.ExitStatus = hint.ExitStatus
	m.end(r, at, hint.Outcome)
}

// nodeSeconds is for how long a node's cores, GPUs and memory were held, each multiplied by how much of it.
type nodeSeconds [3]float64

func heldFor(r sched.Resources, time sched.Time) nodeSeconds {
	return nodeSeconds{float64(r.Cores) * float64(time), float64(r.GPUs) * float64(time), float64(r.Memory) * float64(time)}
}

// roomFor counts a run that only the log speaks of against what its nodes can have run in
// the time. It counts all that the run would pay for, so a job alone on a node takes all of it.
func (m *Meter) roomFor(r *store.Run, end store.Hint) bool {
	m.reading.since = min(m.reading.since, end.Earliest+skew, r.Charged)
	access, after := m.terms.Policy.AccessOf(r.Owner).Stricter(r.Job.Request.Access), map[string]nodeSeconds{}
	for _, slot := range r.Job.Placement {
		n := m.configuredNode(slot.Node)
		if n == nil {
			continue
		}
		kept := slot.Withheld(n, access)
		kept.Memory = min(kept.Memory, n.Capacity.Memory)
		used, most := m.reading.unconfirmed[slot.Node], heldFor(n.Capacity, m.in.Now()-m.reading.since)
		for i, amount := range heldFor(kept, max(end.At-r.Charged, 0)) {
			if used[i] += amount; used[i] > most[i] {
				return false
			}
		}
		after[slot.Node] = used
	}
	if m.reading.unconfirmed == nil {
		m.reading.unconfirmed = map[string]nodeSeconds{}
	}
	maps.Copy(m.reading.unconfirmed, after)
	return true
}
