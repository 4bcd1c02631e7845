package rm

import "lanai/sched"

// Terms are the parts of a request that the planner has no use for.
type Terms struct {
	Signal  Signal
	Depends []Dependency // those that the server does not enforce itself
	Notes   []string     // on the words that were passed over, or met only in part
}

// Signal is a warning that a job wants before its walltime ends. The zero value is none.
type Signal struct {
	Name   string // such as SIGTERM, or a number
	Before sched.Duration
}

// Dependency is an event in another job's life that a job waits for.
type Dependency struct {
	On  Event
	Job string // a short id
}

// Event is what a Dependency waits for.
type Event string

// The events. Each is worded to follow "until job 12".
const (
	HasStarted   Event = "has started"
	HasEnded     Event = "has ended"
	HasSucceeded Event = "has succeeded"
	HasFailed    Event = "has failed"
)
