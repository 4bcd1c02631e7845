package report

import (
	"slices"

	"lanai/sched"
	"lanai/sched/daemon"
)

// Node is a node with what is taken of it.
type Node struct {
	*sched.Node
	Held sched.Resources `json:"held"` // by its jobs
	// Dedicated is Held, or all of the node under an exclusive job.
	Dedicated sched.Resources `json:"dedicated"`
	// ReservedGPUs are held by no job, and kept by a reservation that is in force.
	ReservedGPUs int64    `json:"reserved_gpus,omitempty"`
	Jobs         []string `json:"jobs"`   // short ids, or daemon.PrivateJob
	Status       string   `json:"status"` // Maui's word for its state
	// Free is what a new job could have. As in Maui, the cores and memory of a
	// reservation count while no job uses them. Its GPUs do not.
	Free sched.Resources `json:"free"`
}

// heldNodes is Nodes with only Held and Jobs filled in, which is much cheaper.
func (r *Reader) heldNodes(partition string) []*Node {
	nodes := make([]*Node, 0, len(r.view.Snapshot.Nodes))
	for _, n := range r.view.Snapshot.Nodes {
		if partition != "" && n.PartitionName() != partition {
			continue
		}
		if message := r.view.Redact(n.Message); message != n.Message {
			redacted := *n
			redacted.Message, n = message, &redacted
		}
		node := &Node{Node: n, Jobs: []string{}}
		for _, on := range r.view.JobsOn(n.Name) {
			id := sched.ShortID(on.Job.ID)
			if r.view.Hides(on.Job.User) {
				id = daemon.PrivateJob
			}
			node.Held, node.Jobs = node.Held.Plus(on.Held, 1), append(node.Jobs, id)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Nodes lists the nodes of a partition, or with "" all of them, in the cluster's order.
func (r *Reader) Nodes(partition string) []*Node {
	// Plan.Used includes the jobs that the plan starts, which in a pause never do
	// start. On their nodes, only what running jobs hold is counted.
	starting := map[string]bool{}
	for _, s := range r.view.Unrestricted().Plan.Starts {
		for _, part := range s.Placement {
			starting[part.Node] = true
		}
	}
	nodes, reserved := r.heldNodes(partition), map[string]int64{}
	for _, res := range r.view.Plan.Reservations {
		if slices.ContainsFunc(res.Windows, func(w sched.Window) bool { return w.Contains(r.now) }) {
			for _, name := range res.Nodes {
				if r.reservedOn(res, name).GPUs > 0 {
					reserved[name] += r.Unused(res, name).GPUs
				}
			}
		}
	}
	for _, node := range nodes {
		if node.Dedicated = node.Held; len(node.Jobs) > 0 && !starting[node.Name] {
			node.Dedicated = r.view.Plan.Used(node.Name)
		}
		node.ReservedGPUs = min(reserved[node.Name], node.available().GPUs)
		node.Free = node.available()
		node.Status = node.status()
	}
	return nodes
}

func (n *Node) available() sched.Resources {
	if n.State != sched.NodeUp {
		return sched.Resources{}
	}
	f := n.Capacity.Plus(n.Dedicated, -1).Plus(n.Unusable, -1)
	f.Cores, f.GPUs, f.Memory, f.Swap, f.Disk = max(f.Cores, 0), max(f.GPUs-n.ReservedGPUs, 0), max(f.Memory, 0), max(f.Swap, 0), max(f.Disk, 0)
	return f
}

// reservedOn returns what a reservation holds of one of its nodes.
func (r *Reader) reservedOn(res *sched.Reservation, node string) sched.Resources {
	if n := r.view.Node(node); n != nil && res.Each.IsZero() {
		return n.Capacity
	}
	return res.Each
}

// Unused returns the cores and GPUs that a reservation has on one of its nodes,
// less those of the jobs there that it admits.
func (r *Reader) Unused(res *sched.Reservation, node string) sched.Resources {
	left := r.reservedOn(res, node)
	for _, on := range r.view.JobsOn(node) {
		owner := r.owners.Of(on.Job).Owner
		if asked := &on.Job.Request; res.ACL.Admits(owner, asked.Duration()) && (!res.ACL.ByName || asked.Reservation != "") {
			left = left.Plus(on.Held, -1)
		}
	}
	return sched.Resources{Cores: max(left.Cores, 0), GPUs: max(left.GPUs, 0)}
}

// Up reports whether the node counts towards the size of the working cluster.
func (n *Node) Up() bool { return n.State == sched.NodeUp || n.State == sched.NodeBusy }

func (n *Node) status() string {
	switch {
	case n.State == sched.NodeOffline && len(n.Jobs) > 0:
		return "Draining"
	case n.State == sched.NodeOffline:
		return "Drained"
	case !n.Up():
		return "Down"
	case n.Free.Cores == 0:
		return "Busy"
	case len(n.Jobs) > 0:
		return "Running"
	}
	return "Idle"
}

// Trouble says why the node, or some of it, takes no jobs; "" if all is well.
func (n *Node) Trouble() string {
	var what string
	withheld := n.Unusable
	withheld.Disk = 0 // that is only the part of a file system that is in use
	switch {
	case n.State != sched.NodeUp:
		what = "is " + string(n.State)
	case !withheld.IsZero():
		what = "cannot give out " + withheld.String()
	default:
		return ""
	}
	if n.Message != "" {
		what += ": " + n.Message
	}
	return what
}

// GPUModel returns the model that best describes the node's GPUs, or "".
func (n *Node) GPUModel() string {
	if len(n.GPUModels) == 0 {
		return ""
	}
	return n.GPUModels[0]
}
