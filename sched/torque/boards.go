package torque

import (
	"context"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/sched/gpu"
)

// A Torque with NUMA support shows a host as its boards: nodes named HOST-0,
// HOST-1 and so on. Each board numbers its GPUs from 0, and the MOM passes that
// number to the job as the host's device. So GPU 0 of every board is one and the
// same card, and lanai gives out a host's GPUs through only one of its boards.

// board says where a node stands in its host. It is zero for an ordinary node.
type board struct {
	host     string
	gpuBoard string // the board through which the host's GPUs are given out
}

// lendsGPUs reports whether the node of this name leaves the host's GPUs to another board.
func (b board) lendsGPUs(name string) bool { return b.host != "" && b.gpuBoard != name }

// boardTable is what the Reader knows of boards.
type boardTable struct {
	// answers holds the server's answer for each name that might be a host's: its boards, or none.
	answers map[string][]string
	ofHost  map[string][]string // the answers that name boards
	byName  map[string]board
}

// read finds out which of the nodes are boards. Names such as compute-0-0 look
// alike, so the server is asked, once for each.
func (t *boardTable) read(ctx context.Context, client *pbsproto.Client, nodes []pbsproto.Object) error {
	next := boardTable{answers: map[string][]string{}, ofHost: map[string][]string{}, byName: map[string]board{}}
	for _, o := range nodes {
		host, isFirst := strings.CutSuffix(o.Name, "-0")
		if !isFirst {
			continue
		}
		boards, asked := t.answers[host]
		if !asked {
			var err error
			if boards, err = client.Boards(ctx, host); err != nil {
				return err
			}
		}
		if next.answers[host] = boards; len(boards) > 0 {
			next.ofHost[host] = boards
		}
	}
	if len(next.ofHost) > 0 {
		next.chooseGPUBoards(nodes)
	}
	*t = next
	return nil
}

// chooseGPUBoards takes, on each host, the first of the boards that have most GPUs.
func (t *boardTable) chooseGPUBoards(nodes []pbsproto.Object) {
	gpus := make(map[string]int64, len(nodes))
	for _, o := range nodes {
		gpus[o.Name] = number(o.Get("gpus"))
	}
	for host, boards := range t.ofHost {
		most := slices.MaxFunc(boards, func(a, b string) int { return int(gpus[a] - gpus[b]) })
		for _, name := range boards {
			t.byName[name] = board{host: host, gpuBoard: most}
		}
	}
}

// placeOn records the node's place in its host, and takes away the GPUs that another board gives out.
func (n *nodeStatus) placeOn(b board) {
	if n.board = b; b.lendsGPUs(n.name) {
		n.capacity.GPUs, n.probe, n.own, n.lastOwn = 0, gpu.Report{}, gpu.Report{}, gpu.Report{}
	}
}

// touchGPUBoards has a host's GPUs worked out afresh when any of its boards has changed.
func (r *Reader) touchGPUBoards() {
	for name := range r.changedNodes {
		if b := r.boards.byName[name]; b.lendsGPUs(name) {
			r.changedNodes[b.gpuBoard] = true
		}
	}
}

// otherBoards returns the rest of a board's host.
func (v nodeContext) otherBoards(s *nodeStatus) (others []*nodeEntry) {
	for _, name := range v.boards[s.board.host] {
		if h := v.nodes[name]; name != s.name && h != nil && h.status != nil {
			others = append(others, h)
		}
	}
	return others
}

// holdFor marks the GPUs that jobs use through the host's other boards, as they do after
// qrun or under an earlier scheduler. On this board the server counts those as free.
func (u *gpuUse) holdFor(others []*nodeEntry) {
	for _, h := range others {
		for id, j := range h.jobs {
			for _, g := range j.GPUs {
				if g.Node != h.status.name || g.Index >= len(u.slots) {
					continue
				}
				u.slots[g.Index].Held = true
				if g.Index < u.forgotten || g.Index == u.forgotten && id < u.forgottenBy {
					u.forgotten, u.forgottenBy = g.Index, id
				}
			}
		}
	}
}
