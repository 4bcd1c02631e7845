package daemon

import (
	"slices"
	"strings"
	"sync"
	"time"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// View is the scheduler as one cycle left it. Nothing in it changes, and
// readers must change nothing. Before the first good read of the server, Snapshot
// and Plan are those of an empty cluster and LastRead is zero.
type View struct {
	Config   *conf.Config
	Policy   *sched.Policy
	Snapshot *sched.Snapshot // Usage includes what running jobs have used so far
	// Plan.Starts lists waiting jobs that are starting now or, while nothing may
	// be started, that would be.
	Plan    *planner.Plan
	Cluster *rm.Cluster // as read, without lanai's holds, overrides and node settings
	Status

	controls controls
	wanted   wantedStarts
	failures map[string]string // why the last start failed, by job
	index    *index
	private  *privacy // nil unless the view is one user's; see SeenBy
}

// Status is how the scheduler itself fares.
type Status struct {
	Started       time.Time
	Server        string // its host name
	ServerVersion string
	LastRead      time.Time // the last good read of the server
	LastError     string    // why the latest read failed; empty if it did not
	Stale         bool      // LastRead is not to be trusted as current
	Monitor       bool
	Paused        bool
	// Warnings are whole sentences that every view should show: a stale read, a
	// pause, another scheduler, a full disk.
	Warnings []string
	Timings  Timings
	Counters Counters
}

// Timings says how long the parts of the latest cycle took.
type Timings struct {
	Observe, Plan, Act, Record time.Duration
}

// Total returns the length of the cycle.
func (t Timings) Total() time.Duration { return t.Observe + t.Plan + t.Act + t.Record }

// Counters count from the start of the process.
type Counters struct {
	Cycles, ReadErrors, WriteErrors            int64
	Starts, Backfills, FailedStarts, Finished  int64
	Preemptions, DelayedPromises, CommentsSent int64
}

// JobDetail is what is known of a job beyond what the core needs.
type JobDetail struct {
	FullID       string
	Asked        string // the request, in qsub's words
	Terms        rm.Terms
	TorqueState  string // the letter that qstat shows
	TorqueHolds  string // Hold_Types, such as "us"; empty for none
	Holds        []store.Hold
	Comment      string
	StartCount   int64
	CPUTime      sched.Duration
	MemoryUsed   sched.Bytes
	GPUs         map[string][]int // indices, by node
	StartFailure string           // the latest, while the job waits
	WantedSince  time.Time        // in monitor mode: since when lanai would have started it
}

// NodeDetail is what is known of a node beyond what the core needs.
type NodeDetail struct {
	TorqueState string
	Note        string
	Report      gpu.Report
	GPUs        []GPU // one for each in the nodes file
}

// GPU is one GPU with its use, its health and its job.
type GPU struct {
	Node    string
	Device  gpu.Device
	Verdict gpu.Verdict
	Job     string // empty if none holds it; PrivateJob if the view hides it
}

// index is built at the first look-up, since most views never see one.
type index struct {
	jobsOnce, nodesOnce, onNodesOnce sync.Once

	jobs    map[string]*sched.Job   // by short id
	arrays  map[string][]*sched.Job // by number
	nodes   map[string]*sched.Node
	onNodes map[string][]JobOnNode // by node
}

func (v *View) indexedJobs() *index {
	x := v.index
	x.jobsOnce.Do(func() {
		x.jobs = make(map[string]*sched.Job, len(v.Snapshot.Jobs))
		x.arrays = map[string][]*sched.Job{}
		for _, j := range v.Snapshot.Jobs {
			short := sched.ShortID(j.ID)
			x.jobs[short] = j
			if number, _, element := strings.Cut(short, "["); element {
				x.arrays[number] = append(x.arrays[number], j)
			}
		}
	})
	return x
}

// Job returns the unfinished job with this full or short id, or nil.
func (v *View) Job(id string) *sched.Job {
	j := v.indexedJobs().jobs[sched.ShortID(id)]
	if j == nil || !v.sameServer(id, j) {
		return nil
	}
	return j
}

// Jobs is Job for an id that may also name a whole array, as 12[] or 12.
func (v *View) Jobs(id string) []*sched.Job {
	if j := v.Job(id); j != nil {
		return []*sched.Job{j}
	}
	elements := v.indexedJobs().arrays[strings.TrimSuffix(sched.ShortID(id), "[]")]
	if len(elements) == 0 || !v.sameServer(id, elements[0]) {
		return nil
	}
	return elements
}

// sameServer keeps 12.elsewhere from naming job 12 of this server.
func (v *View) sameServer(id string, j *sched.Job) bool {
	host := func(id string) string { return sched.ShortID(strings.TrimPrefix(id[len(sched.ShortID(id)):], ".")) }
	return id == j.ID || host(id) == "" || strings.EqualFold(host(id), host(j.ID))
}

// Node returns the node of that name, or nil.
func (v *View) Node(name string) *sched.Node {
	x := v.index
	x.nodesOnce.Do(func() {
		x.nodes = make(map[string]*sched.Node, len(v.Snapshot.Nodes))
		for _, n := range v.Snapshot.Nodes {
			x.nodes[n.Name] = n
		}
	})
	return x.nodes[name]
}

// JobDetail describes a job of this view.
func (v *View) JobDetail(j *sched.Job) JobDetail {
	if v.Hides(j.User) {
		return JobDetail{FullID: j.ID}
	}
	detail := JobDetail{FullID: j.ID, Holds: v.controls.of(j).Holds, WantedSince: v.wanted[j.ID], StartFailure: v.failures[j.ID]}
	read := v.Cluster.Job(j.ID)
	if read == nil {
		return detail
	}
	detail.TorqueState, detail.TorqueHolds, detail.Comment = read.NativeState, read.NativeHolds, read.Comment
	detail.Asked, detail.Terms = read.Asked, read.Terms
	detail.StartCount, detail.CPUTime, detail.MemoryUsed = read.StartCount, read.Used.CPU, read.Used.Memory
	for _, g := range read.GPUs {
		if detail.GPUs == nil {
			detail.GPUs = map[string][]int{}
		}
		detail.GPUs[g.Node] = append(detail.GPUs[g.Node], g.Index)
	}
	return detail
}

// NodeDetail describes the node of that name.
func (v *View) NodeDetail(name string) NodeDetail {
	read := v.Cluster.Node(name)
	if read == nil {
		return NodeDetail{}
	}
	detail := NodeDetail{TorqueState: read.NativeState, Note: read.Note, Report: read.Report}
	detail.GPUs = slices.Grow(detail.GPUs, len(read.GPUs))
	for _, g := range read.GPUs {
		one := GPU{Node: name, Device: g.Device, Verdict: g.Verdict}
		if len(g.Jobs) > 0 {
			one.Job = g.Jobs[0]
		}
		if one.Verdict.Cause = v.Redact(one.Verdict.Cause); one.Job != "" && !v.Shows(one.Job) {
			one.Job, one.Device.PIDs = PrivateJob, nil
		}
		detail.GPUs = append(detail.GPUs, one)
	}
	return detail
}

// JobOnNode is what a started job holds of one node.
type JobOnNode struct {
	Job  *sched.Job
	Held sched.Resources
}

// JobsOn lists the started jobs on a node, whoever's they are. Ask [View.Hides]
// before naming one.
func (v *View) JobsOn(node string) []JobOnNode {
	whole := v.Unrestricted()
	x := whole.index
	x.onNodesOnce.Do(func() {
		x.onNodes = map[string][]JobOnNode{}
		for _, j := range whole.Snapshot.Jobs {
			if j.State == sched.Waiting {
				continue
			}
			for _, part := range j.Placement {
				if j.State == sched.Suspended {
					part.Held.Cores = 0
				}
				x.onNodes[part.Node] = append(x.onNodes[part.Node], JobOnNode{j, part.Held})
			}
		}
	})
	return x.onNodes[node]
}
