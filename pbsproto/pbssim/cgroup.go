package pbssim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

// Devices returns, by host, the GPUs that a started job's device cgroups let it open. It is for a server with cgroups.
func (s *Server) Devices(id string) map[string][]int {
	defer s.lock()()
	devices := map[string][]int{}
	if j := s.jobs[id]; j != nil && j.active() {
		for _, alloc := range j.allocations {
			devices[alloc.node.Name] = s.openedBy(j, alloc)
		}
	}
	return devices
}

// openedBy returns the GPUs that a job really has on a node. With cgroups, the MOM finds
// them in gpus_reserved, after the first occurrence of its own name.
func (s *Server) openedBy(j *job, alloc allocation) (indices []int) {
	if !s.options.Cgroups || !s.version.HasJobAttr("gpus_reserved") {
		return alloc.gpus
	}
	_, rest, _ := strings.Cut(j.attrs.Get("gpus_reserved"), alloc.node.Name)
	list, _, _ := strings.Cut(rest[min(1, len(rest)):], "+")
	if strings.Contains(list, ":") {
		return nil
	}
	for index := range alloc.node.gpus {
		if slices.ContainsFunc(split(list), func(item string) bool {
			from, to, _ := strings.Cut(item, "-")
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(cmp.Or(to, from))
			return first <= index && index <= last
		}) {
			indices = append(indices, index)
		}
	}
	return indices
}

// pinJob places a job on its hosts, one after another, by its req_information.
func (s *Server) pinJob(j *job, wants []want, allocations []allocation) error {
	j.freezeRequest()
	j.execGPUs = ""
	var numaNodes, cpusets []string
	for i, w := range wants {
		if !s.pinOn(j, wants[:i+1]) {
			w.node.unpin(j.id)
			s.abandon(j, wants[:i], allocations)
			return refuse(pbsproto.CodeUnavailable, "Resource temporarily unavailable")
		}
		var sockets, threads, gpus []int
		t, _ := j.taskOf(w.part)
		for number, k := range w.node.sockets {
			if _, isOn := k.jobs[j.id]; isOn {
				sockets = append(sockets, number)
			}
			for index, id := range k.threads {
				// A cpuset leaves out the idle threads of whole cores.
				if id == j.id && (!t.wholeCores || index%threadsPerCore == 0) {
					threads = append(threads, w.node.threadNumber(number, index))
				}
			}
			for _, index := range k.doubled[j.id] {
				threads = append(threads, w.node.threadNumber(number, index))
			}
			for index, id := range k.gpus {
				if id == j.id {
					gpus = append(gpus, k.firstGPU+index)
				}
			}
		}
		slices.Sort(threads)
		numaNodes, cpusets = append(numaNodes, w.node.Name+":"+ranges(sockets)), append(cpusets, w.node.Name+":"+ranges(threads))
		if len(gpus) > 0 && s.version.HasJobAttr("gpus_reserved") {
			reserved := strings.TrimPrefix(j.attrs.Get("gpus_reserved")+"+"+w.node.Name+":"+ranges(gpus), "+")
			j.attrs = with(j.attrs, pbsproto.Set("gpus_reserved", reserved))
		}
	}
	j.attrs = with(j.attrs, pbsproto.Set("memset_string", strings.Join(numaNodes, "+")))
	j.attrs = with(j.attrs, pbsproto.Set("cpuset_string", strings.Join(cpusets, "+")))
	return nil
}

// threadNumber numbers the first threads of all cores before the second ones, as Linux does.
func (n *node) threadNumber(socket, index int) int {
	cores := len(n.sockets[0].threads) / threadsPerCore
	return (index%threadsPerCore*socketsPerNode+socket)*cores + index/threadsPerCore
}

// unpin frees what the cgroups of a job that has stopped running held.
func (j *job) unpin() {
	for _, alloc := range j.allocations {
		alloc.node.unpin(j.id)
	}
	j.attrs = with(with(j.attrs, pbsproto.Set("cpuset_string", "")), pbsproto.Set("memset_string", ""))
}

// pinOn places a job on the last of the hosts so far. That also gets one task of
// each earlier part in which some host's name contains its own.
func (s *Server) pinOn(j *job, soFar []want) bool {
	w := soFar[len(soFar)-1]
	for part := range w.part + 1 {
		t, found := j.taskOf(part)
		count := 0
		switch {
		case !found:
		case part == w.part && !t.wholeNode:
			count = w.cores / t.procs
		case slices.ContainsFunc(soFar, func(o want) bool { return o.part == part && strings.Contains(o.node.Name, w.node.Name) }):
			count = 1
		}
		if !w.node.pin(j.id, t, count) {
			return false
		}
	}
	return true
}

// abandon frees the hosts of a start that a later host has refused, as far as the server does. It never frees their GPUs.
func (s *Server) abandon(j *job, placed []want, allocations []allocation) {
	for i, w := range placed {
		overlooked := i > 0 && w.part != placed[i-1].part
		if j.execHost != "" {
			overlooked = !strings.Contains("+"+j.execHost, "+"+w.node.Name+"/")
		}
		leaked := allocations[i]
		if !overlooked {
			w.node.unpin(j.id)
			if leaked.cores = nil; len(leaked.gpus) == 0 {
				continue
			}
		}
		s.hazard(HazardLeak, j.id, "refused after it was placed on "+w.node.Name)
		leaked.count(leakedBy(j), true)
	}
}

func (n *node) unpin(id string) {
	for _, k := range n.sockets {
		k.release(id)
	}
}

// cgroupAttrs returns the counts of a node's hardware.
func (n *node) cgroupAttrs() pbsproto.Attrs {
	var threads, dedicated int
	for _, k := range n.sockets {
		if threads, dedicated = threads+len(k.threads), dedicated+len(k.threads); !k.closed {
			dedicated -= k.freeThreads()
		}
	}
	return pbsproto.Attrs{
		number("total_sockets", socketsPerNode), number("total_numa_nodes", socketsPerNode), number("total_cores", threads/threadsPerCore),
		number("total_threads", threads), number("dedicated_threads", dedicated),
	}
}
