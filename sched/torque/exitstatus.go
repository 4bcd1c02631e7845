package torque

import (
	"fmt"

	"lanai/sched/rm"
)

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

// endedWith returns the outcome of a start whose job has ended with that exit status.
// A status that says nothing of the start, as after qdel, gives Vanished.
func endedWith(r rm.Result, exitStatus int64) rm.Result {
	const firstSignal = 256
	first := r.Start.Placement[0].Node
	switch {
	case neverRan(exitStatus):
		r.Outcome, r.Blame, r.Died = rm.Failed, []string{first}, true
		r.Err = fmt.Errorf("it ended on %s with exit status %d before its script ran; a prologue may have failed", first, exitStatus)
		if r.Job.Interactive { // it ends like this whenever its qsub is gone
			r.Outcome, r.Blame = rm.JobFailed, nil
		}
	case exitStatus >= 0 && exitStatus < firstSignal:
		r.Outcome = rm.Running
	default:
		r.Outcome = rm.Vanished
	}
	return r
}

// bounced returns the outcome of a start whose job is back in its queue.
func bounced(r rm.Result) rm.Result {
	r.Outcome, r.Blame = rm.Failed, nil
	for _, slot := range r.Start.Placement {
		r.Blame = append(r.Blame, slot.Node)
	}
	r.Err = fmt.Errorf("%s sent it back to the queue; a prologue may have failed", r.Blame[0])
	return r
}
