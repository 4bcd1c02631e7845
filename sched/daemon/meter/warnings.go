package meter

import (
	"fmt"
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
)

// logReport is what administrators are to be told of the accounting log.
type logReport struct {
	// These are yet to be reported.
	refused              int
	firstJob, firstCause string
	charged              map[string]*unconfirmedCharge // by user

	// So many runs were lately charged on the log's word alone, the last of them then.
	recentRuns int
	lastAt     sched.Time
}

// unconfirmedCharge is what one user has been charged on the log's word alone.
type unconfirmedCharge struct {
	runs        int
	coreSeconds float64
	jobs        []string // the first few
}

// refuse notes a record that was not believed.
func (m *Meter) refuse(id, cause string) {
	if m.report.refused++; m.report.refused == 1 {
		m.report.firstJob, m.report.firstCause = id, cause
	}
}

// noteUnconfirmed notes that a run is about to be charged up to end, with only the log to vouch for it.
func (m *Meter) noteUnconfirmed(r *store.Run, end sched.Time) {
	const jobsNamed = 10
	if m.report.charged == nil {
		m.report.charged = map[string]*unconfirmedCharge{}
	}
	c := m.report.charged[r.Owner.User]
	if c == nil {
		c = &unconfirmedCharge{}
		m.report.charged[r.Owner.User] = c
	}
	c.coreSeconds += r.Rate.CoreSeconds * float64(end-r.Charged)
	if c.runs++; c.runs <= jobsNamed {
		c.jobs = append(c.jobs, r.Job.ID)
	}
}

// Report logs the records that were refused, and audits the charges that rest on the
// log alone. A caller that saves in the middle of ReadLog must call it first, so that
// no such charge reaches the disk without its entry in the audit log.
func (m *Meter) Report() {
	r, now := &m.report, m.in.Now()
	if r.refused > 0 {
		m.in.Log.Warn("records of the accounting log were not believed; a job's name, account or resources may have forged them",
			"records", r.refused, "job", r.firstJob, "because", r.firstCause)
	}
	if now > warnFor.After(r.lastAt) {
		r.recentRuns = 0
	}
	for _, user := range slices.Sorted(maps.Keys(r.charged)) {
		c := r.charged[user]
		r.recentRuns, r.lastAt = r.recentRuns+c.runs, now
		m.in.Log.Warn("charged from the accounting log, with nothing to confirm it", "user", user, "runs", c.runs, "core_seconds", c.coreSeconds, "jobs", c.jobs)
		m.in.Unsaved.Audit = append(m.in.Unsaved.Audit, store.Entry{
			Time: now, Actor: store.Self, Action: "unconfirmed charge", Target: fmt.Sprintf("%q", user),
			Detail: fmt.Sprintf("%.0f core-seconds from the accounting log; runs: %d, such as %q", c.coreSeconds, c.runs, c.jobs),
		})
	}
	r.refused, r.charged = 0, nil
}

// Warning tells of the latest charges that rest on the log alone. It is empty if there are none.
func (m *Meter) Warning() string {
	if m.report.recentRuns == 0 {
		return ""
	}
	return fmt.Sprintf("Runs that lanai did not see end were charged from the accounting log alone, which users can forge (%d); audit lists them as unconfirmed charges.",
		m.report.recentRuns)
}
