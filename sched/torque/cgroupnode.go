package torque

import (
	"maps"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/torque/request"
)

// A server that is built with cgroups keeps a second set of books for each node, of its
// threads, memory and GPUs, and refuses a job that does not fit in both.

// cgroupStatus is what such a server says of a node. It is zero for any other server.
type cgroupStatus struct {
	enabled     bool
	np          int64 // as in the nodes file
	laidOut     bool  // the server knows the node's hardware, and can place jobs there
	freeThreads int64
	layout      request.Layout
}

func readCgroupStatus(o pbsproto.Object, np int64) (c cgroupStatus) {
	if _, c.enabled = o.Lookup("total_sockets", ""); !c.enabled {
		return c
	}
	count := func(name string) int64 { return min(max(0, number(o.Get(name))), sched.MaxTaskCount) }
	t := sched.Topology{Sockets: count("total_sockets"), NUMANodes: count("total_numa_nodes"), Cores: count("total_cores"), Threads: count("total_threads")}
	if c.np, c.laidOut = np, min(t.Sockets, t.NUMANodes, t.Cores, t.Threads) > 0; c.laidOut {
		c.layout.Topology, c.freeThreads = t, t.Threads-count("dedicated_threads")
	}
	return c
}

// completeLayout fills in what depends on the rest of the status, and on the one before it.
func (n *nodeStatus) completeLayout(old *nodeStatus, now time.Time) {
	if !n.cgroups.enabled {
		return
	}
	layout := &n.cgroups.layout
	if !n.cgroups.laidOut && old != nil {
		layout.Topology = old.cgroups.layout.Topology
	}
	if threads := layout.Topology.Threads; threads > 0 {
		n.capacity.Cores = min(n.capacity.Cores, threads)
	}
	layout.Cores, layout.Memory = n.capacity.Cores, n.capacity.Memory
	if n.capacity.GPUs > 1 {
		layout.Cards = kindsOf(n.gpuReport(now), int(n.capacity.GPUs))
	}
}

// letsGPUsBeChosen reports whether a job gets the GPUs that its gpus_reserved names.
func (n *nodeStatus) letsGPUsBeChosen(q quirks) bool {
	return n.cgroups.enabled && q.confinesByReserved && (!n.virtual() || n.lastOwn.Source != gpu.NoSource)
}

// addLayouts gives a new site the hardware of its nodes, and reports whether that differs from the old site's.
func (r *Reader) addLayouts(site *request.Site) (changed bool) {
	for _, name := range r.order {
		if c := &r.nodes[name].status.cgroups; c.enabled {
			if site.Layouts == nil {
				site.Layouts = make(map[string]request.Layout, len(r.order))
			}
			site.Layouts[name] = c.layout
		}
	}
	if maps.EqualFunc(site.Layouts, r.site.Layouts, request.Layout.Equal) {
		site.Nested = r.site.Nested
		return false
	}
	site.Nested = request.NestedIn(site.Layouts)
	return true
}

// applyCgroups keeps from the planner the free cores for which the server has no threads.
// A socket that one job had to itself stays closed until every job on it has gone.
func (h *nodeEntry) applyCgroups(n *Node) {
	s := h.status
	n.Topology, n.NP = s.cgroups.layout.Topology, s.cgroups.np
	if !s.cgroups.enabled {
		return
	}
	if !s.cgroups.laidOut {
		if n.State == sched.NodeUp {
			n.State, n.Message = sched.NodeBusy, "its MOM has not told pbs_server of its sockets and threads"
		}
		return
	}
	unheld := s.capacity.Cores
	for id, cores := range s.coresByJob {
		if j := h.jobs[id]; j != nil {
			cores = max(cores, j.slotOn(s.name).Cores)
		}
		unheld -= cores
	}
	n.Unusable.Cores += max(0, unheld-s.cgroups.freeThreads)
}

// anyFree is gpuUse.next for a node whose GPUs lanai chooses, where a bad one bars no other.
func (u *gpuUse) anyFree(report gpu.Report) (free []int, verdicts []gpu.Verdict) {
	for index, occupancy := range u.slots {
		if verdicts = append(verdicts, report.Judge(index, occupancy)); verdicts[index].Condition == gpu.Usable && !occupancy.Held {
			free = append(free, index)
		}
	}
	return free, verdicts
}
