package rm

import (
	"strconv"
	"time"

	"lanai/sched"
)

// Job is a job as the planner sees it, with what else the server says of it.
type Job struct {
	*sched.Job
	Terms
	NativeState string // in the server's own words, for people to read
	NativeHolds string // likewise; empty if the server has no hold on it
	Comment     string
	Asked       string // the request, as its owner would type it
	GPUs        []GPU  // held now, or until it finished
	Prologue    string // a script of its own that runs before it, if it has one
	Interactive bool

	// StartCount rises at each start. A waiting job with a higher count than it
	// had when started was sent back by its node.
	StartCount int64
	Starting   bool // it has been given nodes, and is still being sent there
	Begun      bool // its script has been seen to run
	Used       Used // up to a few minutes old

	// Finished is set on a job that is over, and that the server still lists. It has a
	// Started time and a Placement only if it ended in a run.
	Finished   bool
	Ended      sched.Time
	ExitStatus *int64 // of its last run, if that has ended
}

// LaunchWithin is the longest that a started job can take to begin its script. It
// outlasts the five minutes that a node gives a prologue.
const LaunchWithin = 6 * time.Minute

// Launching reports whether the job has been given nodes, and has not yet been seen
// to run its script there. Until it has, the start may still fail.
func (j *Job) Launching(now sched.Time) bool {
	return j.State != sched.Waiting && !j.Begun && now-j.Started <= sched.Time(LaunchWithin/time.Second)
}

// Used is what a job has consumed, by its nodes' count.
type Used struct {
	CPU    sched.Duration
	Memory sched.Bytes
}

// GPU names one GPU of the cluster.
type GPU struct {
	Node  string
	Index int
}

// String writes g as in n1-gpu/0.
func (g GPU) String() string { return g.Node + "-gpu/" + strconv.Itoa(g.Index) }
