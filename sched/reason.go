package sched

// Cause is a kind of thing that keeps a job waiting.
type Cause string

// Causes that the caller sets in Job.Blocked.
const (
	Held        Cause = "held" // in Torque or in lanai
	Dependency  Cause = "dependency"
	Routing     Cause = "routing"     // it is in a routing queue, or in transit
	Unsupported Cause = "unsupported" // its request cannot be read or honoured
	StartFailed Cause = "start failed"
)

// Causes that the planner finds.
const (
	NotYet       Cause = "start time"
	QueueStopped Cause = "queue stopped"
	ArraySlots   Cause = "array slots"
	NoAccess     Cause = "no access"  // to the QOS, partition or reservation that it names
	Impossible   Cause = "impossible" // it would not fit even on the empty cluster
	OverLimit    Cause = "over limit" // it alone is more than a limit allows
	AtLimit      Cause = "limit"
	NodesDown    Cause = "nodes down" // it fits only if nodes come back
	NoRoom       Cause = "resources"  // they are in use, promised or reserved
	Behind       Cause = "behind"     // backfill is off, and a job ahead of it cannot start
	Preempting   Cause = "preempting" // its victims are on their way out
)

// Reason is the first thing that keeps a job waiting. An explanation gives all of them.
type Reason struct {
	Cause Cause  `json:"cause"`
	Text  string `json:"text"` // plain words; may hold text that users wrote
}

// Never reports whether waiting cannot help: the job, the cluster or the policy must change.
func (c Cause) Never() bool {
	return c == Unsupported || c == NoAccess || c == Impossible || c == OverLimit
}

// InLine reports whether the job waits only for its turn. Maui calls such jobs
// idle, and the rest blocked.
func (c Cause) InLine() bool { return c == NoRoom || c == Behind || c == Preempting }
