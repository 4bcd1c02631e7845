package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// Plan is what one cycle proposes. The next snapshot says what came of it. A plan
// may be read, and its methods called, from any number of goroutines.
type Plan struct {
	Now         sched.Time
	Starts      []sched.Start      // in the order decided
	Resumes     []*sched.Job       // suspended jobs that may go on
	Preemptions []sched.Preemption // their preemptors start in a later cycle
	Waiting     []sched.Wait       // every job left waiting, highest priority first
	Promises    []sched.Promise
	Provisional []sched.Promise // of preemptible jobs: preemptors may break them, so nobody is told
	Delays      []sched.Delay   // promises that moved later or were withdrawn
	// Reservations are those in force or to come, the standing ones included.
	Reservations []*sched.Reservation
	// Ledger is the usage from which the priorities were worked out, or nil.
	Ledger *fairshare.Ledger
	// Next is when a new plan is due although nothing happens, or Never.
	Next sched.Time

	cycle *cycle
}

// Carried returns the promises for the next snapshot, the provisional ones included.
func (p *Plan) Carried() []sched.Promise { return slices.Concat(p.Promises, p.Provisional) }
