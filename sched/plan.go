package sched

import "slices"

// Plan is what the core decided in one cycle. It may be read, and its methods
// called, from any number of goroutines.
type Plan struct {
	Now         Time
	Starts      []Start      // in the order decided
	Resumes     []*Job       // suspended jobs that may go on
	Preemptions []Preemption // their preemptors start in a later cycle
	Waiting     []Wait       // every job left waiting, highest priority first
	Promises    []Promise
	Provisional []Promise // of preemptible jobs: preemptors may break them, so nobody is told
	Delays      []Delay   // promises that moved later or were withdrawn
	// Reservations are those in force or to come, the standing ones included.
	Reservations []*Reservation
	// Next is when a new plan is due although nothing happens, or Never.
	Next Time

	cycle *cycle
}

// Carried returns the promises for the next Snapshot, the provisional ones included.
func (p *Plan) Carried() []Promise { return slices.Concat(p.Promises, p.Provisional) }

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

// Delay records a promise that could not be kept.
type Delay struct {
	Job      string
	From, To Time   // To is Never if it was withdrawn
	Why      string // the failed node, the job that overran, or the change that was made
}
