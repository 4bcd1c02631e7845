package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"lanai/pbsproto"
	"lanai/sched/units"
)

// checkCgroups finds what goes wrong only on a server that is built with cgroups.
func (r *Report) checkCgroups(ctx context.Context, client *pbsproto.Client, s *site) {
	var oversold, mend []string
	for _, n := range s.Nodes {
		if threads := n.Topology.Threads; threads > 0 && n.NP > threads {
			oversold = append(oversold, n.Name)
			mend = append(mend, qmgr("set node %s np = %s", n.Name, strconv.FormatInt(threads, 10))...)
		}
	}
	if len(oversold) > 0 {
		r.add(Warning, "nodes", units.FormatHosts(oversold)+": np is more than the node's threads. "+
			"Torque's cgroups give out each thread once, so lanai plans with the threads", mend...)
	}
	if within := s.NestedNames(); len(within) > 0 {
		short := slices.Sorted(maps.Keys(within))
		r.add(Warning, "nodes", fmt.Sprintf("%s: Torque's cgroups mix up a name with a longer one that contains it, such as %s with %s. "+
			"So jobs of several parts keep off the shorter. Names of one length, as in n001, avoid that", units.FormatHosts(short), short[0], within[short[0]]))
	}
	r.checkLeakedGPUs(ctx, client, s)
}

func (r *Report) checkLeakedGPUs(ctx context.Context, client *pbsproto.Client, s *site) {
	hosts := map[int64][]string{}
	for _, n := range s.Nodes {
		leaked, err := s.LeakedGPUs(ctx, client, n)
		if err != nil {
			r.add(Warning, "gpus", fmt.Sprintf("cannot tell whether GPUs of %s have leaked: %v", n.Name, err))
			break
		}
		if leaked > 0 {
			hosts[leaked] = append(hosts[leaked], n.Name)
		}
	}
	for _, leaked := range slices.Sorted(maps.Keys(hosts)) {
		r.add(Warning, "gpus", fmt.Sprintf("%s: %s leaked, so Torque refuses jobs there that would fit. Restart pbs_server; running jobs go on",
			units.FormatHosts(hosts[leaked]), units.Count(leaked, "GPU")))
	}
}
