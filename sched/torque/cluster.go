// Package torque stands between Torque and the core. A Reader turns the server's
// attributes into the core's types, and a Driver carries out a plan. What differs
// between Torque's versions, and what is unsafe to ask of them, is known only here.
package torque

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/gpu"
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
	Settled []Result

	nodeIndex  map[string]int
	nodeReadAt []time.Time
	site       *request.Site
	quirks     quirks
	// hidesSlotLimits is set if the server neither shows arrays' slot limits nor holds the elements beyond them.
	hidesSlotLimits bool
}

// Server is what pbs_server says of itself.
type Server struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Scheduling   bool   `json:"scheduling"` // whether it sends wake-ups
	DefaultQueue string `json:"default_queue,omitempty"`
	// QueryOtherJobs says whether users may see each other's jobs.
	QueryOtherJobs bool `json:"query_other_jobs"`
	// ExclusiveOnUse says whether the server gives each node to one job at a time.
	ExclusiveOnUse bool `json:"job_exclusive_on_use,omitempty"`
	sched.Caps
}

// Job is a job as the core sees it, with what else Torque says of it.
type Job struct {
	*sched.Job
	Letter      string `json:"torque_state"`     // Q, H, W, T, R, S, E or C
	Holds       string `json:"holds,omitempty"`  // of u, o, s and l
	Depend      string `json:"depend,omitempty"` // what it waits for
	Comment     string `json:"comment,omitempty"`
	Asked       string `json:"asked,omitempty"` // the request, in qsub's words
	GPUMode     string `json:"gpu_mode,omitempty"`
	GPUs        []GPU  `json:"exec_gpus,omitempty"` // held now, or until it finished
	Prologue    string `json:"prologue,omitempty"`  // its own, from qsub -l prologue=
	Interactive bool   `json:"interactive,omitempty"`
	// StartCount rises at each start. A waiting job with a higher count than it
	// had when started was sent back by its node.
	StartCount int64      `json:"start_count,omitempty"`
	Starting   bool       `json:"starting,omitempty"` // its start is under way
	Used       Used       `json:"used,omitzero"`      // up to a few minutes old
	Ended      sched.Time `json:"ended,omitempty"`
	ExitStatus *int64     `json:"exit_status,omitempty"` // of its last run, if that has ended

	// NoRequeue says why a job that was submitted as rerunnable must not be requeued.
	NoRequeue string `json:"no_requeue,omitempty"`

	order       jobOrder
	slotTerms   slotTerms  // of its array, where the server keeps slots
	leftGPUs    []GPU      // the exec_gpus that a waiting job has kept from an earlier attempt
	boundTo     string     // the first host of its earlier run, where it must start again
	begun       bool       // its script has a session on its node
	planned     bool       // its placement is the plan's, and the server may not know of it yet
	interrupted bool       // this run was suspended, or has seen the server restart
	resumed     sched.Time // when it was seen to go on after a suspension
	resetGPUs   bool       // it asks for reseterr
	disputed    bool       // the server has been seen to give its GPUs to another job
}

// Launching reports whether the job has been given nodes, and has not yet been seen
// to run its script there. Until it has, the start may still fail.
func (j *Job) Launching(now sched.Time) bool {
	return j.State != sched.Waiting && !j.begun && now-j.Started <= sched.Time(LaunchWithin/time.Second)
}

// GPU names one GPU of the cluster.
type GPU = request.GPU

// Used is what a job has consumed, by its MOM's count.
type Used struct {
	CPU      sched.Duration `json:"cpu_seconds"`
	Walltime sched.Duration `json:"walltime"`
	Memory   sched.Bytes    `json:"memory"`
	Swap     sched.Bytes    `json:"swap"`
}

// Node is a node as the core sees it, with what else Torque says of it.
type Node struct {
	*sched.Node
	TorqueState string      `json:"torque_state"`
	Note        string      `json:"note,omitempty"`
	Reported    sched.Time  `json:"reported,omitempty"` // when its MOM was last heard
	FreeMemory  sched.Bytes `json:"free_memory"`        // the MOM's availmem, which counts swap too
	OS          string      `json:"os,omitempty"`
	Arch        string      `json:"arch,omitempty"`
	// Unsupported says what, in Torque's settings for the node, keeps all jobs off it.
	Unsupported string   `json:"unsupported,omitempty"`
	Jobs        []string `json:"jobs,omitempty"`
	// Ghosts are jobs for which Torque keeps cores here although they do not run here.
	Ghosts []string   `json:"ghosts,omitempty"`
	GPUs   []NodeGPU  `json:"gpus,omitempty"`      // one for each GPU of the nodes file
	Report gpu.Report `json:"gpu_report,omitzero"` // what was detected, which may be more or fewer

	virtual  bool
	use      gpuUse
	freeGPUs int
}

// NodeGPU is one GPU of a node.
type NodeGPU struct {
	gpu.Device
	Verdict gpu.Verdict `json:"verdict"`
	Jobs    []string    `json:"jobs,omitempty"` // more than one only if someone else started them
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

// ParseRequest reads a request as typed after qsub -l, knowing this cluster's hosts.
func (c *Cluster) ParseRequest(text string) (request.Parsed, error) {
	return request.ParseText(text, c.site)
}

// Snapshot returns the cluster as the core takes it, in slices that are the caller's own.
func (c *Cluster) Snapshot() *sched.Snapshot {
	s := &sched.Snapshot{
		Now:    sched.Time(c.Time.Unix()),
		Caps:   c.Server.Caps,
		Queues: slices.Clone(c.Queues),
		Nodes:  make([]*sched.Node, len(c.Nodes)),
		Jobs:   make([]*sched.Job, len(c.Jobs)),
	}
	for i, n := range c.Nodes {
		s.Nodes[i] = n.Node
	}
	for i, j := range c.Jobs {
		s.Jobs[i] = j.Job
	}
	return s
}

// jobOrder sorts ids as the server hands them out: by number, then by array index.
type jobOrder struct {
	number, index uint64
	id            string
}

func orderOf(id string) jobOrder {
	order := jobOrder{id: id}
	var rest string
	order.number, rest = leadingNumber(id)
	if rest, isElement := strings.CutPrefix(rest, "["); isElement {
		order.index, _ = leadingNumber(rest)
	}
	return order
}

func leadingNumber(text string) (number uint64, rest string) {
	for text != "" && text[0] >= '0' && text[0] <= '9' {
		number, text = number*10+uint64(text[0]-'0'), text[1:]
	}
	return number, text
}

func (a jobOrder) compare(b jobOrder) int {
	if c := cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.index, b.index)); c != 0 {
		return c
	}
	return strings.Compare(a.id, b.id)
}

func findJob(jobs []*Job, order jobOrder) (int, bool) {
	return slices.BinarySearchFunc(jobs, order, func(j *Job, o jobOrder) int { return j.order.compare(o) })
}
