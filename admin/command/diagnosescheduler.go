package command

import (
	"cmp"
	"time"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type schedulerStatus struct {
	heading
	Mode          string     `json:"mode"`
	Started       sched.Time `json:"started"`
	Config        string     `json:"config,omitempty"`
	Server        string     `json:"server"`
	ServerVersion string     `json:"server_version"`
	LastRead      sched.Time `json:"last_read,omitempty"`
	LastError     string     `json:"last_error,omitempty"`
	Stale         bool       `json:"stale"`
	Nodes         int        `json:"nodes"`
	Jobs          int        `json:"jobs"`
	Reservations  int        `json:"reservations"`
	Promises      int        `json:"promises"`

	Cycle struct {
		Read   float64 `json:"read"`
		Plan   float64 `json:"plan"`
		Act    float64 `json:"act"`
		Record float64 `json:"record"`
	} `json:"last_cycle_ms"`

	Cycles          int64 `json:"cycles"`
	Starts          int64 `json:"starts"`
	Backfills       int64 `json:"backfills"`
	FailedStarts    int64 `json:"failed_starts"`
	Preemptions     int64 `json:"preemptions"`
	DelayedPromises int64 `json:"delayed_promises"`
	ReadErrors      int64 `json:"read_errors"`
	WriteErrors     int64 `json:"write_errors"`
}

// unix converts t, keeping the zero time zero.
func unix(t time.Time) sched.Time {
	if t.IsZero() {
		return 0
	}
	return sched.Time(t.Unix())
}

func (r *request) mode() string {
	switch {
	case r.view.Monitor:
		return "monitoring"
	case r.view.Paused:
		return "paused"
	}
	return "scheduling"
}

// diagnoseScheduler succeeds even while Torque is out of reach: watchdogs restart
// the scheduler when it fails, and that would not mend Torque.
func diagnoseScheduler(r *request, _ diagnoseOptions) (result, error) {
	v, c := r.view.WithPlainRows(), r.view.Counters
	s := &schedulerStatus{
		Mode: r.mode(), Started: unix(v.Started), Config: v.Config.Path, Server: cmp.Or(v.Server, v.Config.Torque.Server), ServerVersion: v.ServerVersion,
		LastRead: unix(v.LastRead), LastError: v.LastError, Stale: v.Stale,
		Nodes: len(v.Snapshot.Nodes), Jobs: len(v.Snapshot.Jobs), Reservations: len(v.Plan.Reservations), Promises: len(v.Plan.Promises),
		Cycles: c.Cycles, Starts: c.Starts, Backfills: c.Backfills, FailedStarts: c.FailedStarts, Preemptions: c.Preemptions,
		DelayedPromises: c.DelayedPromises, ReadErrors: c.ReadErrors, WriteErrors: c.WriteErrors,
	}
	ms := func(d time.Duration) float64 { return units.Ratio(d, time.Millisecond) }
	s.Cycle.Read, s.Cycle.Plan, s.Cycle.Act, s.Cycle.Record = ms(v.Timings.Observe), ms(v.Timings.Plan), ms(v.Timings.Act), ms(v.Timings.Record)
	return s, nil
}

func (s *schedulerStatus) text(p *printer) {
	state, read := "Active", "never"
	if s.LastError != "" || s.LastRead == 0 {
		state = "Down"
	}
	if s.LastRead != 0 {
		read = p.date(s.LastRead) + " (" + report.Until(s.LastRead, s.Time).String() + " ago)"
	}
	p.line("Scheduler: %s, up since %s", s.Mode, p.stamp(s.Started))
	p.line("  Config: %s", cmp.Or(s.Config, "the defaults"))
	p.line("  Tracking: %s, %s, %s, %s", units.Count(s.Nodes, "node"), units.Count(s.Jobs, "job"), units.Count(s.Reservations, "reservation"), units.Count(s.Promises, "promise"))
	p.line("  Cycles: %d; the last took %.1f ms to read, %.1f to plan, %.1f to act and %.1f to record", s.Cycles, s.Cycle.Read, s.Cycle.Plan, s.Cycle.Act, s.Cycle.Record)
	p.line("  Starts: %d (%d backfilled, %d more failed)  Preemptions: %d  Promises moved: %d", s.Starts, s.Backfills, s.FailedStarts, s.Preemptions, s.DelayedPromises)
	p.line("  Failed writes of its state: %d", s.WriteErrors)
	p.blank()
	p.line("RM[%s]  type: 'PBS'  state: '%s'  version: '%s'", s.Server, state, s.ServerVersion)
	p.line("  Last good read: %s  Failed reads: %d", read, s.ReadErrors)
	if s.LastError != "" {
		p.tinted(red, "  Last error: %s", s.LastError)
	}
}
