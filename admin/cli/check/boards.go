package check

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/sched/torque"
)

// lookupsWithin bounds the time spent on the names of a large cluster's boards.
const lookupsWithin = 5 * time.Second

// checkBoards warns of the faults that Torque 6 has with NUMA boards.
func (r *Report) checkBoards(ctx context.Context, nodes []*torque.Node, info pbsproto.Info) {
	if info.Version.Major < 6 || !slices.ContainsFunc(nodes, func(n *torque.Node) bool { return n.Host != "" }) {
		return
	}
	// In an exec_host such as g1-0/2-4, the server takes the 4 for the board's number.
	r.add(Warning, "torque", "with NUMA boards, Torque 6 can fail to delete, signal or requeue a running job of several cores, "+
		"and then lanai cannot cancel or preempt it either. A build without --enable-numa-support has no such fault")
	r.checkBoardNames(ctx, nodes, info)
}

// checkBoardNames looks for a NUMA board whose name has no address. After a restart,
// Torque 6 looks that name up, and believes the end of a job only from the address found.
func (r *Report) checkBoardNames(ctx context.Context, nodes []*torque.Node, info pbsproto.Info) {
	short := func(name string) string { name, _, _ = strings.Cut(name, "."); return name }
	// Only the server's own host can tell what the server would find.
	if here, _ := os.Hostname(); short(here) != short(info.Name) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupsWithin)
	defer cancel()
	for _, n := range nodes {
		if n.Host == "" {
			continue
		}
		if _, err := net.DefaultResolver.LookupHost(ctx, n.Name); err != nil && ctx.Err() == nil {
			r.add(Warning, "nodes", fmt.Sprintf("the name %s has no address, so a job that runs there while pbs_server restarts never ends. "+
				"In /etc/hosts, add each NUMA board's name to the end of its host's line", n.Name))
			return
		}
	}
}

// boardAdvice says how a board keeps all its host's GPUs across a restart of the server.
// Torque 4.2 reads only the list, and 6.1 divides the total if there is any list.
func boardAdvice(n *torque.Node, found, boards int) string {
	each := strings.Join(slices.Repeat([]string{strconv.Itoa(found)}, boards), ",")
	return fmt.Sprintf("the NUMA board that gives out its host's GPUs has gpus=%d, but the host finds %d. "+
		"Torque forgets the mend below at a restart, unless the host's line in server_priv/nodes has gpus=%d numa_gpu_node_str=%s",
		n.Capacity.GPUs, found, found*boards, each)
}
