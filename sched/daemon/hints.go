package daemon

import (
	"fmt"
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

// Any user can write lines into the accounting log, so its records are hints. They
// fill in what the server's status does not say, and never overrule it.
// docs/security.md has the rules.

const (
	// mostHints is how many of the latest hints wait on one run.
	mostHints = 16
	// hintLag is how long the server may still show a run whose end it has logged.
	hintLag = 5
)

// logReading is the state of one reading of the log, and what there is to report of it.
type logReading struct {
	// live is set if the log was being followed already. Otherwise lanai is catching up.
	live        bool
	earliest    sched.Time         // no true record of this reading is older
	coreSeconds map[string]float64 // by node: charged on the log's word alone
	since       sched.Time         // when the time begins that coreSeconds covers

	refused    int
	firstJob   string
	firstCause string
	charged    map[string]*logCharge // by user
}

// logCharge is what one user has been charged on the log's word alone.
type logCharge struct {
	runs        int
	coreSeconds float64
	jobs        []string // the first few
}

// beginReading prepares for the records that were written since the log was last read.
func (m *meter) beginReading(live bool) {
	r := &m.reading
	r.live, r.coreSeconds, r.since = live, nil, sched.Never
	r.earliest = min(max(m.progress.LogRead, m.progress.Since), m.clock.time()) - skew
}

// logged takes in one record of the accounting log.
func (m *meter) logged(record accounting.Record) {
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
func (m *meter) hintIn(record accounting.Record) (hint store.Hint, ok bool) {
	now := m.clock.time()
	hint = store.Hint{At: record.Time, Irregular: record.Irregular, Earliest: m.reading.earliest, Live: m.reading.live}
	switch {
	case record.Requeues():
		hint.Outcome = store.Requeued
	case record.Kind == accounting.Started, record.Kind == accounting.Ended:
		run := record.Run(m.fit)
		if run.Job.Started <= 0 || run.Hosts == "" {
			return hint, false // it never ran
		}
		run.Job.Submitted = max(run.Job.Submitted, (-accounting.LongestRun).After(now))
		if hint.Job, hint.At = run.Job, run.Job.Started; record.Kind == accounting.Ended {
			hint.Outcome, hint.At, hint.ExitStatus = store.Completed, run.End, int(run.ExitStatus)
		}
	case record.Kind != accounting.Restarted:
		return hint, false
	}
	if hint.Job == nil && hint.Live && (hint.At < hint.Earliest || hint.At > now) {
		hint.At = now // it has only a stamp, and the server's zone is not known yet
	}
	if hint.At > now+skew {
		m.refuse(record.Job, "it is dated in the future")
		return hint, false
	}
	hint.At = min(hint.At, now)
	return hint, !m.forgotten(hint.At)
}

// fit cuts a placement down to what the nodes have.
func (m *meter) fit(p sched.Placement) (fitted sched.Placement) {
	for _, slot := range p {
		if n := m.cluster.Node(slot.Node); n != nil {
			held := &slot.Held
			held.Cores, held.GPUs = min(held.Cores, n.Capacity.Cores), min(held.GPUs, n.Capacity.GPUs)
			held.Memory = min(held.Memory, n.Capacity.Memory)
			fitted = append(fitted, slot)
		}
	}
	return fitted
}

// isOfShownRun reports whether a hint is no older than the run that the server
// shows. All earlier runs have then been charged, and the server's word can be taken.
func (m *meter) isOfShownRun(hint store.Hint, shown *torque.Job) bool {
	if !hasBegun(shown) && !hasEnded(shown) {
		return false
	}
	if last := m.latest(shown.ID); last != nil {
		// After a checkpoint the start that is shown is not the run's, and only the log has that.
		restarted := showsOldStart(shown, last) || last.Restart && last.StartCount == 0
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
func (m *meter) keepHint(r *openRun, hint store.Hint, shown *torque.Job) {
	if hint.Outcome == store.Unfinished && hint.At <= r.Job.Started+sameStart && len(r.Hints) == 0 {
		return // this run's own start
	}
	if shown.State != sched.Exiting {
		hint.At = max(hint.At, m.progress.Seen)
	}
	r.Hints = append(r.Hints[max(len(r.Hints)+1-mostHints, 0):], hint)
	m.unsaved.Runs[shown.ID] = r.Run
}

// dropRefutedHints forgets what the log said of a run that has gone on regardless.
func (m *meter) dropRefutedHints(r *openRun, shown *torque.Job) {
	for len(r.Hints) > 0 && shown.State != sched.Exiting && r.Hints[0].At+hintLag < sched.Time(m.cluster.Time.Unix()) {
		if r.Hints[0].Outcome != store.Unfinished {
			m.refuse(shown.ID, "the job is still running")
		}
		r.Hints = r.Hints[1:]
		m.unsaved.Runs[shown.ID] = r.Run
	}
}

// takeHints takes the hints that waited on a job's open run, which the server no longer shows.
func (m *meter) takeHints(id string) {
	r := m.open[id]
	if r == nil {
		return
	}
	hints := r.Hints
	r.Hints = nil
	// Torque logs a run's true end after any that were forged while it ran.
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
func (m *meter) takeHint(id string, hint store.Hint) {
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

func (m *meter) hintedStart(id string, hint store.Hint, last *store.Run) {
	job := hint.Job
	if last != nil {
		// Torque may log an end for a job that it then runs again, within the second.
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
		r.Restart = hint.Job == nil
		m.open[id] = &openRun{Run: r, unshown: true}
		m.unsaved.Runs[id] = r
	}
}

// hintedRun returns a new run that the log speaks of, or nil if it cannot have been.
func (m *meter) hintedRun(job *sched.Job, started sched.Time, hint store.Hint, last *store.Run) *store.Run {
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
	case max(started, m.progress.Since) < earliest:
		m.refuse(id, "lanai was watching then, and saw no such run")
	case len(job.Placement) == 0:
		m.refuse(id, "it names no node that Torque has")
	case shown != nil && shown.User != job.User:
		m.refuse(id, "the job is another user's")
	case shown != nil && shown.StartCount == 0 && shown.Started == 0 && started+skew < max(m.progress.Seen, sched.Time(m.status.Started.Unix())):
		m.refuse(id, "the job has never started")
	default:
		r = m.newRun(job, started)
		r.Unconfirmed = true
	}
	if r != nil {
		m.succeed(last, r)
	}
	return r
}

// hintedEnd ends a run when the log says, within what the server has shown.
func (m *meter) hintedEnd(r *store.Run, hint store.Hint) {
	at, doubtful := hint.At, r.Unconfirmed
	switch {
	case r.Outcome == store.Unfinished:
		if r.StartCount > 0 && !hint.Live && at+skew < m.progress.Seen {
			m.refuse(r.Job.ID, "the job was still running then")
			return
		}
		doubtful = doubtful || !hint.Live
	case r.Outcome == store.Completed && (hint.Outcome == store.Requeued || at <= r.Ended+hintLag):
		return // a finished job is to run again, or its end was logged twice
	case r.Ended < hint.Earliest, hint.Live && r.Outcome != store.Vanished:
		return // the server has shown that it was over
	default:
		// Of two ends in the time that lanai missed, the earlier would be the one to forge.
		doubtful = doubtful || r.Outcome != store.Vanished && at > r.Ended+hintLag
	}
	if hint.Live && r.Outcome == store.Vanished && r.Gone != 0 {
		at = min(at, r.Gone)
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
		m.noteLogCharge(r, at)
	}
	r.ExitStatus = hint.ExitStatus
	m.end(r, at, hint.Outcome)
}

// roomFor counts a run that only the log speaks of against what its nodes can have run in the time.
func (m *meter) roomFor(r *store.Run, end store.Hint) bool {
	if m.reading.coreSeconds == nil {
		m.reading.coreSeconds = map[string]float64{}
	}
	used, seconds := m.reading.coreSeconds, float64(max(end.At-r.Charged, 0))
	m.reading.since = min(m.reading.since, end.Earliest+skew, r.Charged)
	span := float64(m.clock.time() - m.reading.since)
	for _, slot := range r.Job.Placement {
		if n := m.cluster.Node(slot.Node); n != nil && used[slot.Node]+seconds*float64(slot.Held.Cores) > span*float64(n.Capacity.Cores) {
			return false
		}
	}
	for _, slot := range r.Job.Placement {
		used[slot.Node] += seconds * float64(slot.Held.Cores)
	}
	return true
}

func (m *meter) refuse(id, cause string) {
	if m.reading.refused++; m.reading.refused == 1 {
		m.reading.firstJob, m.reading.firstCause = id, cause
	}
}

func (m *meter) noteLogCharge(r *store.Run, end sched.Time) {
	const jobsNamed = 10
	if m.reading.charged == nil {
		m.reading.charged = map[string]*logCharge{}
	}
	c := m.reading.charged[r.Owner.User]
	if c == nil {
		c = &logCharge{}
		m.reading.charged[r.Owner.User] = c
	}
	c.coreSeconds += r.Rate.CoreSeconds * float64(end-r.Charged)
	if c.runs++; c.runs <= jobsNamed {
		c.jobs = append(c.jobs, r.Job.ID)
	}
}

// reportOnLog tells administrators what was refused, and what was charged on the log's word alone.
func (m *meter) reportOnLog() {
	r := &m.reading
	if r.refused > 0 {
		m.log.Warn("records of the accounting log were not believed; a job's name, account or resources may have forged them",
			"records", r.refused, "job", r.firstJob, "because", r.firstCause)
	}
	for _, user := range slices.Sorted(maps.Keys(r.charged)) {
		c := r.charged[user]
		if m.warning() == "" {
			m.unconfirmedRuns = 0
		}
		m.unconfirmedRuns, m.unconfirmedAt = m.unconfirmedRuns+c.runs, m.clock.time()
		m.log.Warn("charged from the accounting log, with nothing to confirm it", "user", user, "runs", c.runs, "core_seconds", c.coreSeconds, "jobs", c.jobs)
		m.audit(m.unsaved, self, "unconfirmed charge", fmt.Sprintf("%q", user),
			fmt.Sprintf("%.0f core-seconds from the accounting log; runs: %d, such as %q", c.coreSeconds, c.runs, c.jobs))
	}
	r.refused, r.charged = 0, nil
}

// warnOfLogFor is how long views warn of charges that rest on the log alone.
const warnOfLogFor = sched.Day

// warning tells of the latest charges that rest on the log alone, or is empty.
func (m *meter) warning() string {
	if m.unconfirmedRuns == 0 || m.clock.time() > warnOfLogFor.After(m.unconfirmedAt) {
		return ""
	}
	return fmt.Sprintf("Runs that lanai did not see end were charged from the accounting log alone, which users can forge (%d); audit lists them as unconfirmed charges.", m.unconfirmedRuns)
}
