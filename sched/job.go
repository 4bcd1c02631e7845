package sched

import (
	"cmp"
	"slices"
	"strings"
)

// JobState is where a job stands.
type JobState string

// The states of a job that has not finished.
const (
	Waiting   JobState = ""
	Running   JobState = "running"
	Exiting   JobState = "exiting"   // ending or being preempted; its resources are free soon
	Suspended JobState = "suspended" // it has given up its cores and keeps the rest
)

// Job is a waiting or running job. An array's elements are jobs; the array is not.
type Job struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	User    string   `json:"user"`
	Group   string   `json:"group"`
	Account string   `json:"account,omitempty"`
	Queue   string   `json:"queue"`
	QOS     string   `json:"qos,omitempty"` // as asked for; see Policy.OwnerOf
	State   JobState `json:"state,omitempty"`
	Request Request  `json:"request"`

	Submitted Time `json:"submitted"`
	Eligible  Time `json:"eligible"`             // since when nothing has held it
	NotBefore Time `json:"not_before,omitempty"` // qsub -a
	// LastStarted is when a job that was requeued last began to run, or 0.
	LastStarted Time `json:"last_started,omitempty"`
	// Parked is since when the job has been one that can never run, or 0. Its age
	// stands still from then.
	Parked Time `json:"parked,omitempty"`
	// FailedToStart is set once a start has failed through the job's own fault. It
	// may still use free nodes, but no job is preempted for it.
	FailedToStart bool `json:"failed_to_start,omitempty"`
	// Blocked is set when something that the core cannot see keeps the job from
	// starting: a hold, a dependency, or a request that cannot be honoured.
	Blocked    Reason   `json:"blocked,omitzero"`
	Override   Override `json:"override,omitzero"`
	Rerunnable bool     `json:"rerunnable"`
	Array      string   `json:"array,omitempty"`      // the array that it belongs to
	ArraySlots int64    `json:"slot_limit,omitempty"` // how many of that array may run at once; 0 for all

	// The rest describes a job that has started.
	Started   Time      `json:"started,omitempty"`
	Paused    Duration  `json:"paused,omitempty"` // time spent suspended
	Placement Placement `json:"placement,omitempty"`
	// Resume marks a job that was suspended by preemption, and goes on when it can.
	Resume bool `json:"resume,omitempty"`
}

// End returns when a started job reaches its walltime.
func (j *Job) End() Time { return (j.Request.Duration() + j.Paused).After(j.Started) }

// ageKeptByRequeue is the most of its age that a job takes with it through a run.
// Without a bound, a job that is requeued again and again would be the oldest for
// ever, and would always have its turn before the rest.
const ageKeptByRequeue = Day

// Age returns for how long a waiting job has been able to compete for a start.
func (j *Job) Age(now Time) Duration {
	if j.Eligible == 0 && j.Submitted != 0 {
		return 0
	}
	return Duration(max(cmp.Or(j.Parked, now)-max(j.Eligible, j.LastStarted-Time(ageKeptByRequeue)), 0))
}

// AskedOwner returns the credentials that the job names, before the policy adds its defaults.
func (j *Job) AskedOwner() Owner { return Owner{j.User, j.Group, j.Account, j.Queue, j.AskedQOS()} }

// Override is what an administrator has decided for one job.
type Override struct {
	// Rank, from 1 to 1000, puts the job ahead of all that have a lower one or none.
	Rank  int64  `json:"rank,omitempty"`
	Boost int64  `json:"boost,omitempty"` // added to its priority
	QOS   string `json:"qos,omitempty"`   // granted whatever the access lists say
	// Chosen is a QOS that the job's owner picked after submitting it. Access lists apply.
	Chosen string `json:"chosen_qos,omitempty"`
}

// AskedQOS returns the QOS that the job's owner wants, or "".
func (j *Job) AskedQOS() string { return cmp.Or(j.Override.Chosen, j.QOS) }

// Request is what a job asks for.
type Request struct {
	Parts    []Part   `json:"parts"`              // the first host of the first runs the script
	Walltime Duration `json:"walltime,omitempty"` // 0 for none
	// Named holds resources counted once for the whole job: from the cluster where
	// it has that name (a licence), else on each of the job's nodes.
	Named       []Named  `json:"named,omitempty"`
	Features    []string `json:"features,omitempty"`   // properties or GPU models of every node
	GPUMemory   Bytes    `json:"gpu_memory,omitempty"` // the least for each GPU
	Hosts       []string `json:"hosts,omitempty"`      // if any, use only these
	AvoidHosts  []string `json:"avoid_hosts,omitempty"`
	NodeSets    []string `json:"node_sets,omitempty"` // all nodes share one of these properties
	Partition   string   `json:"partition,omitempty"`
	Reservation string   `json:"reservation,omitempty"` // run only inside this one
	Access      Access   `json:"access,omitempty"`
}

// Part is a number of identical tasks. No task spans nodes, and different
// parts go to different hosts unless they are Packed or name the same host.
type Part struct {
	Tasks int64     `json:"tasks"`
	Task  Resources `json:"task"` // with at least one core, and nothing Named
	// Packed lets a host take any number of the tasks, as for procs=N. Otherwise
	// each has a host of its own, as for nodes=N.
	Packed     bool     `json:"packed,omitempty"`
	Host       string   `json:"host,omitempty"`
	Properties []string `json:"properties,omitempty"`
}

// Limits on one request, far above any real cluster. They keep sums from overflowing.
const (
	MaxParts     = 10_000
	MaxTasks     = 10_000_000
	MaxTaskCount = 1_000_000 // cores, GPUs or a named resource
	MaxJobSize   = 65536 * TB
)

// Duration returns how long the job is planned for.
func (r *Request) Duration() Duration {
	if r.Walltime <= 0 {
		return Endless
	}
	return min(r.Walltime, Endless)
}

// Total returns the sum of all tasks.
func (r *Request) Total() Resources {
	var total Resources
	for i := range r.Parts {
		total = total.Plus(r.Parts[i].Task, r.Parts[i].Tasks)
	}
	return total
}

// Hostcount returns the fewest hosts that the request names outright.
func (r *Request) Hostcount() int64 {
	var hosts int64
	for i := range r.Parts {
		if r.Parts[i].Packed {
			hosts++
		} else {
			hosts += r.Parts[i].Tasks
		}
	}
	return hosts
}

// Slot is what a job holds on one node, as Torque is told. Named resources are
// not listed: they follow from the request.
type Slot struct {
	Node string    `json:"node"`
	Held Resources `json:"held"`
}

// Withheld returns what a slot keeps from other jobs on its node, where its job has
// that access. A job that is alone on a node keeps all of it. Limits count this, and
// fairshare charges for it.
func (s *Slot) Withheld(n *Node, access Access) Resources {
	kept := s.Held
	if access == Exclusive || n.Access == Exclusive {
		kept.Cores, kept.GPUs, kept.Memory = max(kept.Cores, n.Capacity.Cores), max(kept.GPUs, n.Capacity.GPUs), max(kept.Memory, n.Capacity.Memory)
	}
	return kept
}

// Placement lists a job's slots, each node once. The first runs the script.
type Placement []Slot

// Total returns the sum of all slots.
func (p Placement) Total() Resources {
	var total Resources
	for i := range p {
		total = total.Plus(p[i].Held, 1)
	}
	return total
}

// String says what the request asks of nodes, as in "2 nodes of 4 cores, 1 GPU".
func (r *Request) String() string {
	const shown = 4
	var words []string
	for _, p := range r.Parts[:min(len(r.Parts), shown)] {
		word := plural(p.Tasks, "node")
		if p.Packed {
			word = plural(p.Tasks, "task")
		}
		word = cmp.Or(p.Host, word) + " with " + p.Task.String()
		if properties := slices.Concat(p.Properties, r.Features); len(properties) > 0 {
			word += " (" + strings.Join(properties, ", ") + ")"
		}
		words = append(words, word)
	}
	if len(r.Parts) > shown {
		words = append(words, plural(len(r.Parts)-shown, "more part"))
	}
	if len(r.Named) > 0 {
		words = append(words, Resources{Named: r.Named}.String())
	}
	return strings.Join(words, " + ")
}
