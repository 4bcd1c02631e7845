package torque

import (
	"fmt"

	"lanai/sched"
)

// Outcome says what became of a start. A plan only proposes starts, and most
// outcomes other than Started are nobody's fault.
type Outcome string

// The outcomes of an attempt.
const (
	// Started means that Torque shows the job as running. A prologue may yet fail.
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

// The outcomes that only a later read can give.
const (
	// Running means that the prologues are over, and the job's script has begun.
	Running Outcome = "running"
	// Vanished means that the server has forgotten the job without showing how it
	// fared. See Result.EndedWith.
	Vanished Outcome = "vanished"
)

// Result is what became of one start.
type Result struct {
	Start   sched.Start
	Outcome Outcome
	Order   uint64 // rises from one start to the next
	// Blame lists the nodes that may be at fault. There are several where Torque
	// does not say which of them it was.
	Blame []string
	Died  bool   // the failure ended the job, which will not be tried again
	Err   error  // the cause, unless the job started
	Job   *Job   // as the plan had it
	Note  string // how a started job differs from what it asked for, if it does
}

// The exit statuses with which a MOM reports that it did not get a job going.
const (
	exitEarly    = -1  // before the job's files were set up
	exitAborted  = -2  // after that, as when a prologue exits 1
	exitRetry    = -3  // also a prologue's other failures, before 6.1
	exitNoShell  = -8  // the shell could not be run
	exitNoOutput = -9  // the output files could not be made
	exitNoCgroup = -13 // 6.1
	exitPrologue = -14 // 6.1
)

// sentBack tells a job that its MOM could not start from one that somebody reran.
func sentBack(exitStatus int64) bool {
	return exitStatus == exitRetry || exitStatus == exitNoCgroup || exitStatus == exitPrologue
}

func neverRan(exitStatus int64) bool {
	switch exitStatus {
	case exitEarly, exitAborted, exitNoShell, exitNoOutput:
		return true
	}
	return sentBack(exitStatus)
}

// EndedWith returns the outcome of a start whose job has ended with that exit status.
// A status that says nothing of the start, as after qdel, gives Vanished.
func (r Result) EndedWith(exitStatus int64) Result {
	const firstSignal = 256
	first := r.Start.Placement[0].Node
	switch {
	case neverRan(exitStatus):
		r.Outcome, r.Blame, r.Died = Failed, []string{first}, true
		r.Err = fmt.Errorf("it ended on %s with exit status %d before its script ran; a prologue may have failed", first, exitStatus)
		if r.Job.Interactive { // it ends like this whenever its qsub is gone
			r.Outcome, r.Blame = JobFailed, nil
		}
	case exitStatus >= 0 && exitStatus < firstSignal:
		r.Outcome = Running
	default:
		r.Outcome = Vanished
	}
	return r
}

// bounced returns the outcome of a start whose job is back in its queue.
func (r Result) bounced() Result {
	r.Outcome, r.Blame = Failed, nil
	for _, slot := range r.Start.Placement {
		r.Blame = append(r.Blame, slot.Node)
	}
	r.Err = fmt.Errorf("%s sent it back to the queue; a prologue may have failed", r.Blame[0])
	return r
}
