package torque

import (
	"slices"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// pinning is where a server with cgroups has put a job. request.Entries reads each field.
type pinning struct {
	threads   string // cpuset_string
	numaNodes string // memset_string
	gpus      string // gpus_reserved: lanai's choice, and after it what the server has booked
}

// foreseenSockets returns the socket on which the server is likely to put a job's cores, so
// that its GPUs can be chosen near them. That is the first with enough cores, and enough
// GPUs by the server's own books. It returns nil if the job will span sockets.
func foreseenSockets(n *Node, others []*Job, j *Job, held sched.Resources) []int {
	t := n.Topology
	if t.Sockets < 2 {
		return nil
	}
	used, booked := make([]int64, t.Sockets), map[int]bool{}
	for _, other := range others {
		if lists := request.Entries(other.pinned.gpus)[n.Name]; len(lists) > 1 {
			for _, index := range lists[len(lists)-1] {
				booked[index] = true
			}
		}
		numaNodes := slices.Concat(request.Entries(other.pinned.numaNodes)[n.Name]...)
		for _, numa := range numaNodes {
			used[min(int64(numa)*t.Sockets/t.NUMANodes, t.Sockets-1)] += other.slotOn(n.Name).Cores / int64(len(numaNodes))
		}
	}
	// The server gives each process of nodes= a core that is wholly free, while it can.
	room := n.Capacity.Cores / t.Sockets
	if !j.Request.Parts[0].Packed {
		room = min(room, t.Cores/t.Sockets)
	}
	for socket := range used {
		var gpus int64
		for _, g := range n.GPUs {
			if g.Socket == socket && !booked[g.Index] {
				gpus++
			}
		}
		if used[socket]+held.Cores <= room && (gpus >= held.GPUs || !j.serverBooksGPUs) {
			return []int{socket}
		}
	}
	return nil
}
