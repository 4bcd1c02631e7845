package daemon

import (
	"context"
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/store"
	"lanai/sched/torque"
)

const (
	// sameStart is how far the server's status and its log may differ on one start.
	sameStart = 1
	// skew is how far the server's clock may be from lanai's, and how late its log may arrive.
	skew = sched.Time(sched.Minute)
)

// meter charges for runs. It hears of them from the accounting log and from the
// server, late, twice or out of order, and so works from one rule: each job is
// paid up to a time, and only later seconds can be charged.
//
// This file takes in what the server shows, which is believed. hints.go takes in
// the log, which is not, and asstarted.go fixes what a run holds.
//
// A run that goes on unchanged costs no writing. What it owes is worked out
// when it is asked for, and settled when the run ends or its rate changes.
type meter struct {
	*Daemon
	open     map[string]*openRun
	launches map[string]*launch
	settled  *fairshare.Ledger
	reload   bool       // settled no longer suits the policy or the clock
	lastRead sched.Time // of the server, by this process; 0 before the first
	reading  logReading

	// So many runs were lately charged on the log's word alone, the last of them then.
	unconfirmedRuns int
	unconfirmedAt   sched.Time
}

type openRun struct {
	*store.Run
	priced  *sched.Job // what its rate was last worked out from
	unshown bool       // the server has yet to show it, so its rate is provisional
	view    startedView
}

func newMeter(d *Daemon, state *store.State) *meter {
	m := &meter{Daemon: d, open: map[string]*openRun{}, launches: map[string]*launch{}}
	for _, r := range state.OpenRuns {
		if r.StartCount == 0 && r.Walltime == 0 {
			r.Walltime = r.Job.Request.Walltime // format 1 kept only the one in force
		}
		m.open[r.Job.ID] = &openRun{Run: r, unshown: r.Unconfirmed}
	}
	for _, l := range state.Launches {
		m.launches[l.Job.ID] = &launch{Launch: l}
	}
	return m
}

func (m *meter) loadLedger(ctx context.Context) error {
	ledger, err := m.store.Ledger(ctx, m.config.Policy.Fairshare, m.clock.time())
	if err == nil {
		m.settled, m.reload = ledger, false
	}
	return err
}

// ledger returns all usage up to now.
func (m *meter) ledger(now sched.Time) *fairshare.Ledger {
	ledger := m.settled.Clone()
	// In the cluster's order, as sums of floats depend on it.
	for _, j := range m.cluster.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		if r := m.open[j.ID]; r != nil {
			ledger.Charge(r.Owner, r.Rate, r.Charged, now)
		}
	}
	return ledger
}

// paused returns how long a job's run has been suspended in all. It takes the job from asStarted.
func (m *meter) paused(j *sched.Job, now sched.Time) sched.Duration {
	r := m.open[j.ID]
	switch {
	case r == nil || !sameTime(j.Started, r.Job.Started):
		return 0
	case r.Job.State == sched.Suspended:
		return r.Job.Paused + sched.Duration(max(now-r.Charged, 0))
	}
	return r.Job.Paused
}

func sameTime(a, b sched.Time) bool { return a <= b+sameStart && b <= a+sameStart }

// isRun reports whether the run that the server shows of a job is r.
func isRun(j *torque.Job, r *store.Run) bool {
	switch {
	case r.StartCount > 0 && j.StartCount > 0:
		return r.StartCount == j.StartCount && r.Job.Submitted == j.Submitted
	case r.Restart:
		return j.Started <= r.Job.Started
	}
	requeuedAtOnce := r.Outcome == store.Requeued && j.Started >= r.Ended
	return sameTime(j.Started, r.Job.Started) && !requeuedAtOnce
}

// hasBegun reports whether the server shows a run of the job that is under way.
func hasBegun(j *torque.Job) bool {
	return j != nil && j.State != sched.Waiting && !j.Starting && j.Started > 0
}

// hasEnded reports whether the server shows how the job's last run ended.
func hasEnded(j *torque.Job) bool {
	return j != nil && j.Started > 0 && j.Ended > 0 && j.ExitStatus != nil
}

// reconcile takes in what the server shows, leaving out the jobs of which the log has later news.
func (m *meter) reconcile(previous, cluster *torque.Cluster, outdated map[string]bool) {
	for _, j := range added(previous.Completed, cluster.Completed) {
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
		for id := range m.open {
			switch j := cluster.Job(id); {
			case outdated[id]:
			case j == nil || j.Letter == "C":
				m.over(id, m.progress.Seen, store.Vanished)
			case j.State == sched.Waiting:
				m.over(id, m.requeueTime(), store.Requeued)
			}
		}
	}
	m.forgetLaunches(outdated)
	m.reportOnLog()
	m.lastRead = m.clock.time()
}

// requeueTime is when a run ends whose requeue is seen now and was not logged, as
// with automatic_requeue_exit_code. Time in which lanai was not watching is not charged.
func (m *meter) requeueTime() sched.Time {
	if now := m.clock.time(); now <= m.config.Torque.Poll.After(m.lastRead)+skew {
		return now
	}
	return max(m.progress.Seen, m.lastRead)
}

// over ends a job's open run, of which the server has said that it is over. If the
// log has not said when and how, at and outcome do.
func (m *meter) over(id string, at sched.Time, outcome store.Outcome) {
	m.takeHints(id)
	if r := m.open[id]; r != nil {
		r.Gone = m.clock.time()
		m.endUnlogged(r.Run, at, outcome)
	}
}

// endUnlogged ends a run whose end nothing has recorded. If only the log ever spoke
// of it, there is no sign that it ran at all.
func (m *meter) endUnlogged(r *store.Run, at sched.Time, outcome store.Outcome) {
	if r.Unconfirmed {
		at, outcome = r.Job.Started, store.Requeued
	}
	m.end(r, at, outcome)
}

func added(before, after []*torque.Job) []*torque.Job {
	if slices.Equal(before, after) {
		return nil
	}
	known := make(map[*torque.Job]bool, len(before))
	for _, j := range before {
		known[j] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(j *torque.Job) bool { return known[j] })
}

// running takes in a job that the server shows on its nodes, whatever the log has said.
func (m *meter) running(j *torque.Job) {
	r := m.open[j.ID]
	if r != nil && r.priced == j.Job {
		return
	}
	if r == nil || !isRun(j, r.Run) {
		run := m.runOf(j)
		if run.Outcome != store.Unfinished && j.State == sched.Exiting {
			return
		}
		run.Outcome, run.Ended = store.Unfinished, 0
		r = &openRun{Run: run, unshown: true}
		m.open[j.ID] = r
	}
	if r.unshown && m.lastRead != 0 {
		m.noticeStart(j.ID)
	}
	m.confirm(r.Run, j)
	fresh := m.price(heldAs(j.Job, r.Run))
	suspended := func(r *store.Run) bool { return r.Job.State == sched.Suspended }
	changed := fresh.Rate != r.Rate || fresh.Owner != r.Owner || suspended(fresh) != suspended(r.Run)
	// A run that is first seen suspended did run until then.
	if changed && (!r.unshown || suspended(fresh)) {
		m.settle(r.Run, m.clock.time())
	}
	if changed || r.unshown || fresh.Job.Request.Walltime != r.Job.Request.Walltime {
		fresh.Job.Paused = r.Job.Paused
		r.Job, r.Owner, r.Rate = fresh.Job, fresh.Owner, fresh.Rate
		m.unsaved.Runs[j.ID] = r.Run
	}
	r.priced, r.unshown, r.view = j.Job, false, startedView{}
}

// confirm notes that the server shows the run. Its word replaces that of the log.
func (m *meter) confirm(r *store.Run, j *torque.Job) {
	if r.Unconfirmed {
		started := j.Started
		if r.Restart {
			started = r.Job.Started
		}
		fresh := m.newRun(m.firstShown(j.Job), started)
		r.Job, r.Owner, r.Rate, r.Walltime = fresh.Job, fresh.Owner, fresh.Rate, fresh.Walltime
	}
	if r.Unconfirmed || r.StartCount != j.StartCount {
		r.Unconfirmed, r.StartCount = false, j.StartCount
		m.unsaved.Runs[j.ID] = r
	}
	m.forgetLaunch(j.ID)
}

// completed takes in a finished job that the server still lists.
func (m *meter) completed(j *torque.Job) {
	if m.forgotten(j.Ended) {
		return
	}
	r := m.runOf(j)
	// A job that was deleted while held at a checkpoint still shows its last run.
	held := r.Outcome == store.Requeued && r.StartCount > 0 && !sameTime(r.Ended, r.Job.Started)
	if r.Outcome == store.Completed || held {
		return
	}
	m.confirm(r, j)
	r.ExitStatus = int(*j.ExitStatus)
	m.end(r, j.Ended, store.Completed)
}

// forgotten reports whether a run that ended then is from before lanai's records
// begin, so that it cannot tell what it has charged already.
func (m *meter) forgotten(end sched.Time) bool {
	return end < max(m.progress.Since, m.progress.Seen-sched.Time(store.RunRetention-sched.Day))
}

// latest returns the last run that is known of a job, or nil.
func (m *meter) latest(id string) *store.Run {
	if r := m.open[id]; r != nil {
		return r.Run
	}
	if r := m.unsaved.Runs[id]; r != nil {
		return r
	}
	r, err := m.store.Run(context.Background(), id)
	if err != nil {
		m.log.Error("cannot look up a job's earlier runs", "job", id, "error", err)
	}
	return r
}

// runOf returns the run that the server shows. If that is a new one, it ends the one before.
func (m *meter) runOf(j *torque.Job) *store.Run {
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
		restart = j.Started+sameStart < max(last.Ended, m.progress.Seen) // or else it was requeued within the second
	}
	if restart {
		started = m.clock.time()
		if l := m.launches[j.ID]; l != nil {
			started = l.At
		}
	}
	r := m.newRun(m.firstShown(j.Job), started)
	r.Restart = restart
	m.succeed(last, r)
	return r
}

// showsOldStart reports whether the job has begun again while the server still shows
// the start of an earlier run, as it does after a checkpoint.
func showsOldStart(j *torque.Job, last *store.Run) bool {
	return last.StartCount > 0 && j.StartCount > last.StartCount && j.Submitted == last.Job.Submitted &&
		j.Started <= last.Job.Started+sameStart
}

// newRun returns a run of the job that begins then.
func (m *meter) newRun(j *sched.Job, started sched.Time) *store.Run {
	fromStart := *j
	fromStart.State, fromStart.Started = sched.Running, started
	r := m.price(&fromStart)
	r.Charged, r.Walltime = max(started, m.progress.Since), j.Request.Walltime
	return r
}

// succeed makes r the next run after last, if any, and ends last if it is open.
func (m *meter) succeed(last, r *store.Run) {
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
func (m *meter) price(j *sched.Job) *store.Run {
	r := &store.Run{Job: *j}
	r.Job.Override = m.controls.of(j).Override
	r.Owner, _ = m.config.Policy.OwnerOf(&r.Job)
	r.Rate = fairshare.Rate(m.config.Policy, &r.Job, m.configuredNode)
	return r
}

// reprice has the rates of these jobs, or with none of all, worked out again in the next cycle.
func (m *meter) reprice(ids ...string) {
	if len(ids) == 0 {
		ids = slices.Collect(maps.Keys(m.open))
	}
	for _, id := range ids {
		if r := m.open[id]; r != nil {
			r.priced = nil
			if r.unshown && !r.Unconfirmed { // or the new rate would be taken for a correction, and reach back
				m.settle(r.Run, m.clock.time())
			}
		}
	}
}

// settle charges a run up to a time.
func (m *meter) settle(r *store.Run, to sched.Time) {
	if to > r.Charged {
		m.unsaved.Charge(r.Owner, r.Rate, r.Charged, to)
		m.settled.Charge(r.Owner, r.Rate, r.Charged, to)
		r.Used = r.Used.Plus(r.Rate.Times(float64(to - r.Charged)))
		if r.Job.State == sched.Suspended {
			r.Job.Paused += sched.Duration(to - r.Charged)
		}
		r.Charged = to
	}
	m.unsaved.Runs[r.Job.ID] = r
}

func (m *meter) end(r *store.Run, at sched.Time, outcome store.Outcome) {
	at = min(at, m.clock.time()+skew)
	m.settle(r, at)
	r.Outcome, r.Ended, r.Hints = outcome, max(at, r.Job.Started), nil
	delete(m.open, r.Job.ID)
	if outcome != store.Requeued && !r.Counted {
		r.Counted = true
		m.unsaved.Count(r)
		m.status.Counters.Finished++
	}
}

// shift carries the open runs over a jump of the clock, which now shows now.
func (m *meter) shift(now sched.Time, jump sched.Duration) {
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
	m.reload = true
}
