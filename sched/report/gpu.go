package report

import (
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
)

// GPUState says who can have a GPU now.
type GPUState string

// The states of a GPU.
const (
	GPUHeld        GPUState = "held"
	GPUFree        GPUState = "free"
	GPUReserved    GPUState = "reserved"
	GPUUnavailable GPUState = "unavailable" // faulty, on a node that is out, or beside an exclusive job
)

// GPU is one GPU with its use, its health and its job.
type GPU struct {
	Node string `json:"node"`
	gpu.Device
	State     GPUState        `json:"state"`
	Verdict   gpu.Verdict     `json:"verdict"`
	NodeState sched.NodeState `json:"node_state,omitempty"`
	Job       string          `json:"job,omitempty"` // a short id, or daemon.PrivateJob
	User      string          `json:"user,omitempty"`
	Idle      bool            `json:"-"` // its job is known not to use it
}

// Faulty reports whether the GPU or its node has something wrong with it.
func (g *GPU) Faulty() bool {
	return g.Verdict.Condition != gpu.Usable || g.NodeState != sched.NodeUp
}

// GPUs lists the GPUs of a node by index. A reservation keeps a number of GPUs
// and not certain ones. Since Torque hands out the lowest first, the highest count as reserved.
func (r *Reader) GPUs(n *Node) []GPU {
	devices := r.view.NodeDetail(n.Name).GPUs
	rows := make([]GPU, len(devices))
	free, reserved := n.Free.GPUs, n.ReservedGPUs
	for i := range devices {
		g := &devices[i]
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
		rows[i] = r.gpu(g, state, n.Node)
	}
	return rows
}

// GPUsOf lists the GPUs that a started job holds, by node and index.
func (r *Reader) GPUsOf(j *sched.Job) (rows []GPU) {
	if j.State == sched.Waiting {
		return nil
	}
	held := r.view.JobDetail(j).GPUs
	for _, node := range slices.Sorted(maps.Keys(held)) {
		for _, g := range r.view.NodeDetail(node).GPUs {
			if slices.Contains(held[node], g.Device.Index) {
				rows = append(rows, r.gpu(&g, GPUHeld, r.view.Node(node)))
			}
		}
	}
	return rows
}

func (r *Reader) gpu(g *daemon.GPU, state GPUState, n *sched.Node) GPU {
	row := GPU{Node: g.Node, Device: g.Device, State: state, Verdict: g.Verdict, Job: sched.ShortID(g.Job), Idle: g.Idle()}
	if n != nil {
		row.NodeState = n.State
	}
	if j := r.view.Job(g.Job); j != nil {
		row.User = j.User
	}
	return row
}
