package torque

import (
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// Cluster is Torque's state at one moment. Nothing in it ever changes, so any
// goroutine may read it. What is unchanged keeps its pointer from one to the next.
type Cluster struct {
	Time   time.Time
	Server Server
	Queues []*sched.Queue // the execution queues, by name
	Nodes  []*Node        // in the server's order
	// Jobs are those that have not finished, in order of submission. One whose
	// start is under way is shown as running.
	Jobs []*Job
	// Completed are the finished jobs that the server still lists.
	Completed []*Job
	// Unsettled is set while a job is arriving or ending. Torque gives no sign
	// when that is over, so call Refresh again soon.
	Unsettled bool
	// Settled holds the later outcomes of starts that seemed to succeed or got no
	// answer. Each appears in one Cluster only.
	Settled []rm.Result
	// Memos are those that have changed since the last Cluster. An empty text removes one.
	Memos rm.Memos

	unstarted  []string // the placeholders that were left in a queue
	nodeIndex  map[string]int
	nodeReadAt []time.Time
	site       *request.Site
	defaults   map[string]request.Defaults // by queue
	quirks     quirks
	// hidesSlotLimits is set if the server neither shows arrays' slot limits nor holds the elements beyond them.
	hidesSlotLimits bool
}

// Server is what pbs_server says of itself.
type Server struct {
	RMServer
	Scheduling     bool // whether it sends wake-up calls
	ExclusiveOnUse bool // whether it gives each node to one job at a time
}

// Job is a job with what only Torque needs to know of it. Its NativeState is one of
// the letters Q, H, W, T, R, S, E and C, and its NativeHolds are any of u, o, s and l.
type Job struct {
	RMJob
	Depend  string // the jobs that it waits for
	GPUMode string
	// NoRequeue says why a job that was submitted as rerunnable must not be requeued.
	NoRequeue string

	order        jobOrder
	slotTerms    slotTerms  // of its array, once they matter
	leftGPUs     []rm.GPU   // the exec_gpus that a waiting job has kept from an earlier attempt
	boundTo      string     // the first host of its earlier run, where it must start again
	planned      bool       // its placement is the plan's, and the server may not know of it yet
	interrupted  bool       // this run was suspended, or has seen the server restart
	resumed      sched.Time // when it was seen to go on after a suspension
	askedNoLimit bool       // see asksNoSlotLimit
	resetGPUs    bool       // it asks for reseterr
	placeholder  bool       // see placeholder.go
	disputed     bool       // the server has been seen to give its GPUs to another job

	// These matter only under cgroups.
	allProcs, serverBooksGPUs, takesRows bool   // as in request.Parsed
	mergedNodes                          string // likewise
	pinned                               pinning
}

// Node is a node with what only Torque needs to know of it.
type Node struct {
	RMNode
	// Unsupported says what, in Torque's settings for the node, keeps all jobs off it.
	Unsupported string
	Jobs        []string
	// LeakedBy lists the jobs for which Torque keeps cores here although they do not run here.
	LeakedBy []string
	// NP is the np of the nodes file, on a server with cgroups. It may exceed the node's threads.
	NP int64

	reported sched.Time // when its MOM was last heard
	virtual  bool       // Torque knows its GPUs only as a number in the nodes file
	board    board
	use      gpuUse
	freeGPUs int
	kinds    []string // see kindsOf

	placeholders []string           // those that hold their GPUs
	change       *placeholderChange // nil if none is due
	obstructed   bool               // it has or needs placeholders, so it is reviewed at each read
}

// Job returns the job with this full id, finished or not, or nil.
func (c *Cluster) Job(id string) *Job {
	order := orderOf(id)
	for _, jobs := range [][]*Job{c.Jobs, c.Completed} {
		if i, found := findJob(jobs, order); found {
			return jobs[i]
		}
	}
	return nil
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i, found := c.nodeIndex[name]; found {
		return c.Nodes[i]
	}
	return nil
}
