package rm

import (
	"errors"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/gpu"
)

// Cluster is the resource manager's state at one moment. Nothing in it ever changes,
// so any goroutine may read it. A job or a node that is the same in the next Cluster
// keeps its pointer. The zero value is an empty cluster.
type Cluster struct {
	Time   time.Time
	Server Server
	Queues []*sched.Queue // those from which jobs start, by name
	Nodes  []*Node        // in the server's order
	// Jobs are those that have not finished, in order of submission. One whose
	// start is under way is shown as running.
	Jobs []*Job
	// Completed are the finished jobs that the server still lists.
	Completed []*Job
	// Unsettled is set while a job is arriving or ending. The server gives no sign
	// when that is over, so call Refresh again soon.
	Unsettled bool
	// Memos are those that have changed since the last Cluster. An empty text removes one.
	Memos Memos

	Lookup Lookup
	shows  func(*Job) bool // nil for all jobs; see Only
}

// Lookup answers questions about one Cluster from its Manager's own indexes.
type Lookup interface {
	Job(id string) *Job
	Node(name string) *Node
	ParseRequest(text string) (Parsed, error)
}

// Parsed is a request that has been read from text.
type Parsed struct {
	Request sched.Request
	QOS     string
}

// Server is what the server says of itself.
type Server struct {
	Name         string
	Version      string
	DefaultQueue string
	// QueryOtherJobs says whether users may see each other's jobs.
	QueryOtherJobs bool
	sched.Caps
}

// Node is a node as the planner sees it, with what else the server says of it.
type Node struct {
	*sched.Node
	NativeState string // in the server's own words, for people to read
	Note        string
	GPUs        []NodeGPU  // one for each that the server counts
	Report      gpu.Report // what the node detected, which may be more or fewer
}

// NodeGPU is one GPU of a node.
type NodeGPU struct {
	gpu.Device
	Verdict gpu.Verdict
	Jobs    []string // more than one only if someone else started them
	// Placeholder is the job, if any, with which lanai keeps others off it. It is in no Cluster.
	Placeholder string
}

// Job returns the job with this full id, finished or not, or nil.
func (c *Cluster) Job(id string) *Job {
	if c.Lookup == nil {
		return nil
	}
	if j := c.Lookup.Job(id); j != nil && (c.shows == nil || c.shows(j)) {
		return j
	}
	return nil
}

// Gone reports whether the job with this full id has finished, or is not listed at all.
func (c *Cluster) Gone(id string) bool {
	j := c.Job(id)
	return j == nil || j.Finished
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if c.Lookup == nil {
		return nil
	}
	return c.Lookup.Node(name)
}

// NodeNames lists the nodes in the server's order.
func (c *Cluster) NodeNames() []string {
	names := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		names[i] = n.Name
	}
	return names
}

// ParseRequest reads a request as a user would type it when submitting a job.
func (c *Cluster) ParseRequest(text string) (Parsed, error) {
	if c.Lookup == nil {
		return Parsed{}, errors.New("the cluster has not been read yet")
	}
	return c.Lookup.ParseRequest(text)
}

// Only returns a copy of a cluster as read, which has only the jobs that shows accepts.
func (c *Cluster) Only(shows func(*Job) bool) *Cluster {
	only, hides := *c, func(j *Job) bool { return !shows(j) }
	only.Jobs, only.Completed = slices.DeleteFunc(slices.Clone(c.Jobs), hides), slices.DeleteFunc(slices.Clone(c.Completed), hides)
	only.shows = shows
	return &only
}

// Snapshot returns the cluster as the planner takes it, in slices that are the caller's own.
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
