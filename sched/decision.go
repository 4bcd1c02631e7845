package sched

// Start tells the caller to start a job.
type Start struct {
	Job        *Job
	Placement  Placement
	Backfilled bool // it passes a job of higher priority
}

// Preemption tells the caller to take a running job off its nodes. From the next
// snapshot until Torque has freed them, the victim must be shown as Exiting.
type Preemption struct {
	Victim *Job
	For    *Job
	Mode   PreemptMode
}

// Wait is a job that does not start in this cycle.
type Wait struct {
	Job      *Job
	Priority float64
	Reason   Reason
	Promise  Time // its latest start, or 0 if it has none
}

// Promise is the latest time at which a waiting job will start, and the
// resources that are kept for it then.
type Promise struct {
	Job       string    `json:"job"`
	Start     Time      `json:"start"`
	Placement Placement `json:"placement"`
	// Request fingerprints what was asked for: a job that is altered loses its promise.
	Request uint64 `json:"request,string"`
	// Owner is the credentials that it was won under: a job that changes them loses it
	// too. It is zero in a promise that was stored without them.
	Owner Owner `json:"owner,omitzero"`
	// GiveUp is set on the provisional promise of a preemptible job. It is dropped if
	// preemptors push it back to later than this.
	GiveUp Time `json:"give_up,omitempty"`
	// Starved marks a promise that was made outside the depth, to a job that its turn would not have helped.
	Starved bool `json:"starved,omitempty"`
	// YieldsTo is set on a promise that is kept while its job is being started. It names the
	// jobs whose promises were made or moved meanwhile, which this one must not push back.
	YieldsTo []string `json:"yields_to,omitempty"`
}

// Delay records a promise that could not be kept.
type Delay struct {
	Job      string
	From, To Time   // To is Never if it was withdrawn
	Why      string // the failed node, the job that overran, or the change that was made
}
