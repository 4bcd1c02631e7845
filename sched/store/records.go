package store

import (
	"lanai/sched"
	"lanai/sched/rm"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Unfinished Outcome = ""          // it has not ended
	Completed  Outcome = "completed" // ExitStatus is known
	Requeued   Outcome = "requeued"
	Vanished   Outcome = "vanished" // it left Torque unseen, so Ended is when it was last seen
)

// Run is the latest run of one job.
type Run struct {
	Job        sched.Job   `json:"job"` // with Started, Paused and Placement
	Owner      sched.Owner `json:"owner"`
	Outcome    Outcome     `json:"outcome,omitempty"`
	Ended      sched.Time  `json:"ended,omitempty"`
	ExitStatus int         `json:"exit_status"`
	Used       sched.Usage `json:"used"` // by all of the job's runs, up to Charged

	// Charged is the time up to which the job has been paid for. It never goes
	// back, which is why no second is charged twice. An open run owes Rate for
	// each second since.
	Charged sched.Time  `json:"charged"`
	Rate    sched.Usage `json:"rate"`
	Counted bool        `json:"counted,omitempty"` // it is among the finished jobs in Totals

	// StartCount is the server's number for this run; 0 if it has not shown one.
	StartCount int64 `json:"start_count,omitempty"`
	// Walltime is what the run began with. Job has the one in force, which may be longer.
	Walltime sched.Duration `json:"walltime,omitempty"`
	// Restart marks a run that went on from a checkpoint. The server shows an earlier start for it.
	Restart bool `json:"restart,omitempty"`
	// Gone is when the server was first seen without this run, if nothing had told of its end.
	Gone sched.Time `json:"gone,omitempty"`
	// Unconfirmed marks a run that only the accounting log speaks of.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Hints are what the log has said of the job since the server last showed this run going on.
	Hints []Hint `json:"hints,omitempty"`
}

// Hint is a start or an end of a run, according to the accounting log.
type Hint struct {
	At         sched.Time `json:"at"`
	Outcome    Outcome    `json:"outcome,omitempty"` // Unfinished for a start
	Job        *sched.Job `json:"job,omitempty"`     // nil for a requeue, and for a restart from a checkpoint
	ExitStatus int        `json:"exit_status,omitempty"`
	Irregular  bool       `json:"irregular,omitempty"` // a user's text has visibly had a hand in it

	// Earliest is the oldest that a true record could be when this one was read.
	Earliest sched.Time `json:"earliest"`
	Live     bool       `json:"live,omitempty"` // it was read as it was written, and not while catching up
}

// Launch is a start that lanai has sent, and whose run the server has yet to show.
type Launch struct {
	Job sched.Job  `json:"job"` // as it was planned, with its Placement
	At  sched.Time `json:"at"`
}

// Totals is what was used in a span of time, and how the jobs fared that
// finished in it. All fields are sums.
type Totals struct {
	sched.Usage

	Jobs      float64 `json:"jobs"`
	Waited    float64 `json:"waited_seconds"`
	Ran       float64 `json:"ran_seconds"`
	Expansion float64 `json:"expansion"` // (waited + ran) / ran
	// What those jobs used in all, and what their walltimes asked for. A job
	// without a walltime asks for what it used.
	JobCoreSeconds   float64 `json:"job_core_seconds"`
	JobGPUSeconds    float64 `json:"job_gpu_seconds"`
	AskedCoreSeconds float64 `json:"asked_core_seconds"`
	AskedGPUSeconds  float64 `json:"asked_gpu_seconds"`
}

// fields lists the figures in the order of totalColumns.
func (t *Totals) fields() []*float64 {
	return []*float64{&t.Cost, &t.CoreSeconds, &t.GPUSeconds, &t.Jobs, &t.Waited, &t.Ran, &t.Expansion,
		&t.JobCoreSeconds, &t.JobGPUSeconds, &t.AskedCoreSeconds, &t.AskedGPUSeconds}
}

var totalColumns = []string{"cost", "core_seconds", "gpu_seconds", "jobs", "waited", "ran", "expansion",
	"job_core_seconds", "job_gpu_seconds", "asked_core_seconds", "asked_gpu_seconds"}

// Plus returns the sum of t and o.
func (t Totals) Plus(o Totals) Totals {
	others := o.fields()
	for i, f := range t.fields() {
		*f += *others[i]
	}
	return t
}

// CredentialTotals is one credential's line in a report.
type CredentialTotals struct {
	Credential sched.Credential `json:"credential"`
	Totals
}

// Self is the actor, in the audit log, of what the scheduler decides on its own.
const Self = "lanai"

// Entry is one line of the audit log.
type Entry struct {
	Time   sched.Time `json:"time"`
	Actor  string     `json:"actor"`
	Action string     `json:"action"`
	Target string     `json:"target,omitempty"`
	Detail string     `json:"detail,omitempty"`
}

// IdleGPUs is how much of one job's GPU time went unused, of that which was measured.
type IdleGPUs struct {
	Job         string  `json:"job"`
	User        string  `json:"user"`
	IdleSeconds float64 `json:"idle_gpu_seconds"`
	HeldSeconds float64 `json:"held_gpu_seconds"`
}

// Progress is how far the scheduler has come.
type Progress struct {
	// Since is when lanai's own record of usage begins; 0 before the first cycle.
	Since sched.Time `json:"since"`
	Seen  sched.Time `json:"seen"` // the last good read of Torque
	rm.LogPosition
	// LogRead is when the log was last read to its end. No true record after that place is older.
	LogRead sched.Time `json:"log_read,omitempty"`

	Paused bool `json:"paused,omitempty"`
}

// Figure is one credential's usage in one window of another scheduler's history.
type Figure struct {
	Credential sched.Credential // the zero Credential is the cluster's total
	Window     sched.Window     // for the window in progress, End is when the figure was written
	Usage      sched.Usage
}
