package daemon

import (
	"context"
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/torque"
	"lanai/sched/torque/accounting"
)

// sameStart is how far the server's status and its log may differ on one start.
const sameStart = 1

// meter charges for runs. It hears of them from the accounting log and from the
// server, late, twice or out of order, and so works from one rule: each job is
// paid up to a time, and only later seconds can be charged.
//
// A run that goes on unchanged costs no writing. What it owes is worked out
// when it is asked for, and settled when the run ends or its rate changes.
type meter struct {
	*Daemon
	open    map[string]*openRun
	settled *sched.Ledger
	reload  bool // settled no longer suits the policy or the clock
}

type openRun struct {
	*store.Run
	priced *sched.Job // what its rate was last worked out from
	logged bool       // it is known only from the log, which leaves out GPUs and lanai's QOS
}

func newMeter(d *Daemon, runs []*store.Run) *meter {
	m := &meter{Daemon: d, open: map[string]*openRun{}}
	for _, r := range runs {
		m.open[r.Job.ID] = &openRun{Run: r}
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
func (m *meter) ledger(now sched.Time) *sched.Ledger {
	ledger := m.settled.Clone()
	fairshare := m.config.Policy.Fairshare
	oldest := now - sched.Time(fairshare.Window)*sched.Time(fairshare.Windows)
	// In the cluster's order, as sums of floats depend on it.
	for _, j := range m.cluster.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		if r := m.open[j.ID]; r != nil {
			ledger.Charge(r.Owner, r.Rate, max(r.Charged, oldest), now)
		}
	}
	return ledger
}

// paused returns how long a job's run has been suspended in all.
func (m *meter) paused(j *sched.Job, now sched.Time) sched.Duration {
	r := m.open[j.ID]
	switch {
	case r == nil || compareStarts(j, &r.Job) != 0:
		return 0
	case r.Job.State == sched.Suspended:
		return r.Job.Paused + sched.Duration(max(now-r.Charged, 0))
	}
	return r.Job.Paused
}

// asStarted returns a started job as the planner is to see it. The pointer stays
// the same for as long as the job does.
func (m *meter) asStarted(j *sched.Job) *sched.Job { return j }

func compareStarts(a, b *sched.Job) int { return int((a.Started - b.Started) / (sameStart + 1)) }

// logged takes in one record of the accounting log.
func (m *meter) logged(record accounting.Record) {
	if record.Time < m.progress.Since {
		return
	}
	switch record.Kind {
	case accounting.Started:
		if run, ok := runIn(record); ok {
			m.began(run.Job)
		}
	case accounting.Ended:
		if run, ok := runIn(record); ok {
			m.completed(run.Job, run.End, int(run.ExitStatus))
		}
	case accounting.Rerun:
		if r := m.latest(record.Job); r != nil && r.Outcome != store.Completed && record.Time >= r.Job.Started {
			m.end(r, record.Time, store.Requeued)
		}
	}
}

func (m *meter) began(j *sched.Job) {
	r := m.runOf(j)
	if r == nil || m.open[j.ID] != nil {
		return
	}
	// Torque may log an end for a job that it then runs again, within the second.
	if r.Outcome == store.Unfinished || j.Started >= r.Ended {
		r.Outcome, r.Ended = store.Unfinished, 0
		m.open[j.ID] = &openRun{Run: r, logged: true}
		m.unsaved.Runs[j.ID] = r
	}
}

// runIn reads the run out of a record of its start or its end, which have the same fields.
func runIn(record accounting.Record) (accounting.Run, bool) {
	record.Kind = accounting.Ended
	return new(accounting.Runs).Add(record)
}

// reconcile takes in what the server shows, leaving out the jobs of which the log has later news.
func (m *meter) reconcile(previous, cluster *torque.Cluster, outdated map[string]bool) {
	for _, j := range added(previous.Completed, cluster.Completed) {
		if j.Started > 0 && j.Ended > 0 && j.ExitStatus != nil {
			m.completed(j.Job, j.Ended, int(*j.ExitStatus))
		}
	}
	running := 0
	for _, j := range cluster.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		if !j.Starting && j.Started > 0 && !outdated[j.ID] {
			m.running(j.Job, previous.Time.IsZero())
		}
		if m.open[j.ID] != nil {
			running++
		}
	}
	if running == len(m.open) {
		return
	}
	for id, r := range m.open {
		switch j := cluster.Job(id); {
		case outdated[id]:
		case j == nil || j.Letter == "C":
			m.end(r.Run, m.progress.Seen, store.Vanished)
		case j.State == sched.Waiting:
			m.end(r.Run, m.progress.Seen, store.Requeued)
		}
	}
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

func (m *meter) running(j *sched.Job, atStart bool) {
	r := m.open[j.ID]
	if r != nil && r.priced == j {
		return
	}
	if r == nil || compareStarts(j, &r.Job) != 0 {
		run := m.runOf(j)
		if run == nil || run.Outcome == store.Completed || run.Outcome == store.Requeued && j.State == sched.Exiting {
			return
		}
		run.Outcome, run.Ended = store.Unfinished, 0
		r = &openRun{Run: run, logged: true}
		m.open[j.ID] = r
	}
	if r.logged && !atStart {
		m.noticeStart(j.ID)
	}
	fresh := m.price(j)
	suspended := func(r *store.Run) bool { return r.Job.State == sched.Suspended }
	changed := fresh.Rate != r.Rate || fresh.Owner != r.Owner || suspended(fresh) != suspended(r.Run)
	// A run that is first seen suspended did run until then.
	if changed && (!r.logged || suspended(fresh)) {
		m.settle(r.Run, m.clock.time())
	}
	if changed || r.logged || j.Request.Walltime != r.Job.Request.Walltime {
		fresh.Job.Paused = r.Job.Paused
		r.Job, r.Owner, r.Rate = fresh.Job, fresh.Owner, fresh.Rate
		m.unsaved.Runs[j.ID] = r.Run
	}
	r.priced, r.logged = j, false
}

func (m *meter) completed(j *sched.Job, end sched.Time, exitStatus int) {
	// Before its records begin, lanai cannot tell what it has charged already.
	if end < max(m.progress.Since, m.progress.Seen-sched.Time(store.RunRetention-sched.Day)) {
		return
	}
	r := m.runOf(j)
	if r == nil {
		// A job's runs cannot overlap, so this is the known one with another reading of its start.
		if r = m.latest(j.ID); r == nil || end <= r.Job.Started+sameStart {
			return
		}
	}
	if r.Outcome != store.Completed {
		r.ExitStatus = exitStatus
		m.end(r, end, store.Completed)
	}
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

// runOf returns the run that began at j.Started, or nil if a later one has replaced it.
func (m *meter) runOf(j *sched.Job) *store.Run {
	last := m.latest(j.ID)
	if last != nil {
		order := compareStarts(j, &last.Job)
		requeuedAtOnce := last.Outcome == store.Requeued && j.Started >= last.Ended
		if order < 0 {
			return nil
		} else if order == 0 && !requeuedAtOnce {
			return last
		}
	}
	fromStart := *j
	fromStart.State = sched.Running
	r := m.price(&fromStart)
	r.Charged = max(j.Started, m.progress.Since)
	if last == nil {
		return r
	}
	if last.Outcome == store.Unfinished {
		m.end(last, min(m.progress.Seen, j.Started), store.Requeued)
	}
	r.Charged = max(r.Charged, last.Charged)
	if last.Job.Submitted == j.Submitted {
		r.Used, r.Counted = last.Used, last.Counted
	}
	return r
}

// price returns a run of the job, with its owner and rate under the policy in force.
func (m *meter) price(j *sched.Job) *store.Run {
	r := &store.Run{Job: *j}
	r.Job.Override = m.controls.of(j).Override
	r.Owner, _ = m.config.Policy.OwnerOf(&r.Job)
	r.Rate = m.config.Policy.Rate(&r.Job, m.configuredNode)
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
			if r.logged { // or the new rate would be taken for a correction, and reach back
				m.settle(r.Run, m.clock.time())
			}
		}
	}
}

func (m *meter) settle(r *store.Run, to sched.Time) {
	if to > r.Charged {
		m.unsaved.Charge(r.Owner, r.Rate, r.Charged, to)
		m.settled.Charge(r.Owner, r.Rate, max(r.Charged, to-sched.Time(store.UsageRetention)), to)
		r.Used = r.Used.Plus(r.Rate.Times(float64(to - r.Charged)))
		if r.Job.State == sched.Suspended {
			r.Job.Paused += sched.Duration(to - r.Charged)
		}
		r.Charged = to
	}
	m.unsaved.Runs[r.Job.ID] = r
}

func (m *meter) end(r *store.Run, at sched.Time, outcome store.Outcome) {
	m.settle(r, at)
	r.Outcome, r.Ended = outcome, max(at, r.Job.Started)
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
		m.settle(r.Run, now-sched.Time(jump))
		r.Charged = now
		r.Job.Paused += jump
	}
	m.reload = true
}

// launched takes note of a start that lanai is about to send.
func (m *meter) launched(start sched.Start) {}
