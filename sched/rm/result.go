package rm

import "lanai/sched"

// Outcome says what became of a start. A plan only proposes starts, and most
// outcomes other than Started are nobody's fault.
type Outcome string

// The outcomes that Start gives.
const (
	// Started means that the server shows the job as running. A prologue may yet fail.
	Started Outcome = "started"
	// NotTried means that the start was called off before its turn came. Plan again.
	NotTried Outcome = "not tried"
	// Stale means that the start was refused for now, as the job or its nodes changed
	// after the plan was made. Read the cluster and plan again.
	Stale Outcome = "stale"
	// ServerBusy means that the server was busy or out of reach, and the job still waits.
	ServerBusy Outcome = "server busy"
	// Unknown means that the request was sent and no answer came. A later read tells.
	Unknown Outcome = "unknown"
	// JobFailed means that the job could not have started on any node.
	JobFailed Outcome = "job failed"
	// NodeFailed means that the node in Result.Blame has a fault that no job can cause.
	NodeFailed Outcome = "node failed"
	// Failed means that the job did not get to run on the nodes in Result.Blame. One
	// such result cannot tell a bad job from a bad node.
	Failed Outcome = "failed"
)

// The outcomes that only Settled can give.
const (
	// Running means that the prologues are over, and the job's script has begun.
	Running Outcome = "running"
	// Vanished means that the server has forgotten the job without showing how it
	// fared.
	Vanished Outcome = "vanished"
)

// Result is what became of one start.
type Result struct {
	Start   sched.Start
	Outcome Outcome
	Order   uint64 // rises from one start to the next
	// Blame lists the nodes that may be at fault. There are several where the server
	// does not say which of them it was.
	Blame []string
	Died  bool   // the failure ended the job, which will not be tried again
	Err   error  // the cause, unless the job started
	Job   *Job   // as the plan had it
	Note  string // how a started job differs from what it asked for, if it does
}
