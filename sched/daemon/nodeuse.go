package daemon

import (
	"slices"

	"lanai/sched"
	"lanai/sched/gpu"
)

// NodeUse is a node with what is taken of it. The commands, top and the metrics
// all count from it, so that they agree.
type NodeUse struct {
	*sched.Node
	Held sched.Resources `json:"held"` // by its jobs
	// Dedicated is Held, or all of the node under an exclusive job.
	Dedicated sched.Resources `json:"dedicated"`
	// ReservedGPUs are held by no job, and kept by a reservation that is in force.
	ReservedGPUs int64    `json:"reserved_gpus,omitempty"`
	Jobs         []string `json:"jobs"` // short ids, or PrivateJob
}

// jobOnNode is what a started job holds of one node.
type jobOnNode struct {
	job  *sched.Job
	held sched.Resources
}

// jobsOn lists the started jobs on a node, whoever's they are.
func (v *View) jobsOn(node string) []jobOnNode {
	whole := v.unrestricted()
	x := whole.index
	x.onNodesOnce.Do(func() {
		x.onNodes = map[string][]jobOnNode{}
		for _, j := range whole.Snapshot.Jobs {
			if j.State == sched.Waiting {
				continue
			}
			for _, slot := range j.Placement {
				if j.State == sched.Suspended {
					slot.Held.Cores = 0
				}
				x.onNodes[slot.Node] = append(x.onNodes[slot.Node], jobOnNode{j, slot.Held})
			}
		}
	})
	return x.onNodes[node]
}

// HeldNodes is NodeUses with only Held and Jobs. Unlike NodeUses, it never waits for the planner.
func (v *View) HeldNodes() []*NodeUse {
	uses := make([]*NodeUse, len(v.Snapshot.Nodes))
	for i, n := range v.Snapshot.Nodes {
		if message := v.Redact(n.Message); message != n.Message {
			redacted := *n
			redacted.Message, n = message, &redacted
		}
		use := &NodeUse{Node: n, Jobs: []string{}}
		for _, on := range v.jobsOn(n.Name) {
			id := ShortID(on.job.ID)
			if v.Hides(on.job.User) {
				id = PrivateJob
			}
			use.Held, use.Jobs = use.Held.Plus(on.held, 1), append(use.Jobs, id)
		}
		uses[i] = use
	}
	return uses
}

// NodeUses describes every node, in the cluster's order.
func (v *View) NodeUses(now sched.Time) []*NodeUse {
	// The plan counts its starts too, and in a pause they never happen.
	starting := map[string]bool{}
	for _, s := range v.unrestricted().Plan.Starts {
		for _, slot := range s.Placement {
			starting[slot.Node] = true
		}
	}
	uses, reserved := v.HeldNodes(), map[string]int64{}
	for _, r := range v.Plan.Reservations {
		if slices.ContainsFunc(r.Windows, func(w sched.Window) bool { return w.Contains(now) }) {
			for _, name := range r.Nodes {
				if v.reservedOn(r, name).GPUs > 0 {
					reserved[name] += v.Unused(r, name).GPUs
				}
			}
		}
	}
	for _, use := range uses {
		if use.Dedicated = use.Held; len(use.Jobs) > 0 && !starting[use.Name] {
			use.Dedicated = v.Plan.Used(use.Name)
		}
		use.ReservedGPUs = min(reserved[use.Name], use.Available().GPUs)
	}
	return uses
}

// Available returns what a new job could have of the node. As in Maui, the cores
// and memory of a reservation count while no job uses them. Its GPUs do not.
func (n *NodeUse) Available() sched.Resources {
	if n.State != sched.NodeUp {
		return sched.Resources{}
	}
	f := n.Capacity.Plus(n.Dedicated, -1).Plus(n.Unusable, -1)
	f.Cores, f.GPUs, f.Memory, f.Swap, f.Disk = max(f.Cores, 0), max(f.GPUs-n.ReservedGPUs, 0), max(f.Memory, 0), max(f.Swap, 0), max(f.Disk, 0)
	return f
}

// reservedOn returns what a reservation holds of one of its nodes.
func (v *View) reservedOn(r *sched.Reservation, node string) sched.Resources {
	if n := v.Node(node); n != nil && r.Each.IsZero() {
		return n.Capacity
	}
	return r.Each
}

// Unused returns the cores and GPUs that a reservation has on one of its nodes,
// less those of the jobs there that it admits.
func (v *View) Unused(r *sched.Reservation, node string) sched.Resources {
	left := v.reservedOn(r, node)
	for _, on := range v.jobsOn(node) {
		owner, _ := v.Policy.OwnerOf(on.job)
		if asked := &on.job.Request; r.ACL.Admits(owner, asked.Duration()) && (!r.ACL.ByName || asked.Reservation != "") {
			left = left.Plus(on.held, -1)
		}
	}
	return sched.Resources{Cores: max(left.Cores, 0), GPUs: max(left.GPUs, 0)}
}

// GPUState says who can have a GPU now.
type GPUState string

// The states of a GPU.
const (
	GPUHeld        GPUState = "held"
	GPUFree        GPUState = "free"
	GPUReserved    GPUState = "reserved"
	GPUUnavailable GPUState = "unavailable" // faulty, on a node that is out, or beside an exclusive job
)

// GPUUse is a GPU with its state.
type GPUUse struct {
	GPU
	State GPUState
}

// GPUUses lists the GPUs of a node by index. A reservation keeps a number of GPUs
// and not certain ones. Since Torque hands out the lowest first, the highest count as reserved.
func (v *View) GPUUses(n *NodeUse) []GPUUse {
	var uses []GPUUse
	free, reserved := n.Available().GPUs, n.ReservedGPUs
	for _, g := range v.NodeDetail(n.Name).GPUs {
		state := GPUUnavailable
		switch {
		case g.Job != "":
			state = GPUHeld
		case g.Verdict.Condition != gpu.Usable:
		case free > 0:
			state, free = GPUFree, free-1
		case reserved > 0:
			state, reserved = GPUReserved, reserved-1
		}
		uses = append(uses, GPUUse{g, state})
	}
	return uses
}
