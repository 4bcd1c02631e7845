// Package meter charges jobs for their runs.
//
// It hears of runs from the server and from the accounting log: late, twice or out
// of order. So it works from one rule: each job is paid up to a time, and only later
// seconds can be charged. What the server shows is believed (status.go), and what the
// log says is only a hint (hints.go).
//
// A run that goes on unchanged costs no writing. What it owes is worked out when it is
// asked for, and settled when the run ends or its rate changes.
//
// A Meter is for one goroutine. It adds to the batch that it is given and leaves it to
// the caller to save that. It never asks the server anything.
package meter

import (
	"context"
	"log/slog"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Inputs is what a Meter works with.
type Inputs struct {
	Store   *store.Store // for earlier runs and usage
	Unsaved *store.Batch // takes all charges, and all changes to runs
	// Progress is moved on by the Meter. It must be saved together with Unsaved.
	Progress *store.Progress
	Now      func() sched.Time
	Log      *slog.Logger
	// Override returns what an administrator has decided for a job, which may change its QOS.
	Override func(*sched.Job) sched.Override
}

// Terms is the part of the configuration that a Meter needs.
type Terms struct {
	Policy *sched.Policy
	Poll   sched.Duration // how often the server is read in full
	// Configured returns a node with the site's settings, such as its price.
	Configured func(*sched.Node) *sched.Node
}

// Meter keeps the runs that are under way, and the usage of those that are over.
type Meter struct {
	in    Inputs
	terms Terms

	cluster    *rm.Cluster // as last shown
	reconciled *rm.Cluster // as of the last Reconcile
	began      sched.Time  // when this process started
	lastRead   sched.Time  // of the server, by this process; 0 before the first

	open     map[string]*openRun
	launches map[string]*launch
	newRuns  []string // the jobs that have been seen to begin a run since the last Reconcile
	finished int64

	settled      *fairshare.Ledger
	needsRegroup bool // settled no longer suits the policy or the clock

	reading logReading
	report  logReport
}

// openRun is a run that has not ended.
type openRun struct {
	*store.Run
	priced *sched.Job // what its rate was last worked out from
	// unshown is set until the server first shows the run, and its rate is provisional until
	// then. Run.Unconfirmed says more: that lanai did not start the run either.
	unshown bool
	started startedCopy
	// overAt is when it ends unless the log says otherwise. It is 0 while the server shows it.
	overAt sched.Time
}

// New returns a Meter that carries on from the stored state.
func New(ctx context.Context, in Inputs, terms Terms, state *store.State) (*Meter, error) {
	m := &Meter{
		in: in, terms: terms, began: in.Now(), cluster: &rm.Cluster{}, reconciled: &rm.Cluster{},
		open: map[string]*openRun{}, launches: map[string]*launch{},
	}
	if in.Progress.Since == 0 {
		in.Progress.Since, in.Progress.Seen = m.began, m.began
	}
	if behind := sched.Duration(in.Progress.Seen - m.began); behind > sched.Minute {
		in.Log.Warn("the clock is behind the last run of lanai; running jobs are not charged until it catches up", "by", behind)
	}
	for _, r := range state.OpenRuns {
		if r.StartCount == 0 && r.Walltime == 0 {
			// The stored format 1 has no walltime from the start of the run, so the latest one stands in.
			r.Walltime = r.Job.Request.Walltime
		}
		m.open[r.Job.ID] = &openRun{Run: r, unshown: r.Unconfirmed}
	}
	for _, l := range state.Launches {
		m.launches[l.Job.ID] = &launch{Launch: l}
	}
	return m, m.Regroup(ctx)
}

// SetTerms takes in a new configuration. New rates apply from now on.
func (m *Meter) SetTerms(terms Terms) {
	old, next := m.terms.Policy.Fairshare, terms.Policy.Fairshare
	m.needsRegroup = m.needsRegroup || old.Window != next.Window || old.Windows != next.Windows || old.Decay != next.Decay
	m.terms = terms
	for id := range m.open {
		m.Reprice(id)
	}
}

// NeedsRegroup reports whether the fairshare windows or the clock have changed since the last Regroup.
func (m *Meter) NeedsRegroup() bool { return m.needsRegroup }

// Regroup reads the stored usage into the policy's windows. Unsaved must have been saved first.
func (m *Meter) Regroup(ctx context.Context) error {
	ledger, err := m.in.Store.Ledger(ctx, m.terms.Policy.Fairshare, m.in.Now())
	if err == nil {
		m.settled, m.needsRegroup = ledger, false
	}
	return err
}

// Ledger returns all usage up to now, that of running jobs included.
func (m *Meter) Ledger(now sched.Time) *fairshare.Ledger {
	ledger := m.settled.Clone()
	// Runs are added in the cluster's order, as sums of floats depend on the order.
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

// OpenRuns returns how many runs are under way.
func (m *Meter) OpenRuns() int { return len(m.open) }

// Finished returns how many jobs the Meter has seen finish.
func (m *Meter) Finished() int64 { return m.finished }
