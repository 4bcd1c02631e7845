package pbssim

import (
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// want is one host of a destination.
type want struct {
	node        *node
	cores, gpus int
	part        int // how many | come before it
}

// allocation is what a job has on one node.
type allocation struct {
	node        *node
	cores, gpus []int
}

func (j *job) cores() int {
	total := 0
	for _, alloc := range j.allocations {
		total += len(alloc.cores)
	}
	return total
}

var errNoSuchNode = refuse(pbsproto.CodeUnknownNode, "Unknown node ")

// parseDestination sums the parts for each host, and reports whether any host came twice.
func (s *Server) parseDestination(destination string) (wants []want, repeats bool, err error) {
	position := map[*node]int{}
	bars := 0
	if s.is6() {
		destination = strings.ReplaceAll(destination, "|", "+|")
	}
	for part := range strings.SplitSeq(destination, "+") {
		if rest, barred := strings.CutPrefix(part, "|"); barred {
			part, bars = rest, bars+1
		}
		w, err := s.parsePart(part)
		if err != nil {
			return nil, false, err
		}
		w.part = bars
		if i, seen := position[w.node]; seen {
			wants[i].cores += w.cores
			wants[i].gpus += w.gpus
			repeats = true
		} else {
			position[w.node], wants = len(wants), append(wants, w)
		}
	}
	return wants, repeats, nil
}

func (s *Server) parsePart(part string) (want, error) {
	fields := strings.Split(part, ":")
	if !s.is2() {
		fields[0], _, _ = strings.Cut(fields[0], "/")
	}
	w := want{node: s.byName[fields[0]], cores: 1}
	if w.node == nil || w.node.TimeShared && s.is2() && len(fields) > 1 {
		return w, errNoSuchNode
	}
	for _, field := range fields[1:] {
		key, value, _ := strings.Cut(field, "=")
		count, _ := strconv.ParseInt(value, 10, 32)
		_, isMode := modeFlags[field]
		switch {
		case key == "ppn" && count > 0:
			w.cores = int(count)
		case key == "gpus" && count > 0:
			w.gpus = int(count)
		case !isMode && field != "reseterr" && !slices.Contains(w.node.Properties, field):
			return w, errNoSuchNode
		}
	}
	return w, nil
}

// choose picks the lowest free cores and GPUs, and changes nothing unless the real server would leak.
func (s *Server) choose(j *job, wants []want, flags int) ([]allocation, error) {
	for _, w := range wants {
		if w.cores > w.node.Cores || w.gpus > w.node.GPUs || !s.is6() && w.gpus > w.node.usableGPUs() {
			return nil, errNoSuchNode
		}
	}
	allocations := make([]allocation, len(wants))
	for i, w := range wants {
		n := w.node
		cores, gpus := n.freeCores(), s.availableGPUs(n, flags)
		if s.nodeState(n) == "free" && len(cores) >= w.cores && len(gpus) >= w.gpus {
			allocations[i] = allocation{n, slices.Clone(cores[:w.cores]), gpus[:w.gpus]}
			continue
		}
		if prohibited := n.GPUs - n.usableGPUs(); s.is6() && len(gpus) < w.gpus && w.gpus <= len(gpus)+prohibited {
			s.hazard(HazardLeak, j.id, "asked for a prohibited GPU of "+n.Name)
			allocation{node: n, gpus: gpus}.count(leakedBy(j), true)
		}
		blame := ""
		if s.is2() {
			blame = " REJHOST=" + n.Name
		}
		return nil, refuse(pbsproto.CodeUnavailable,
			"Resource temporarily unavailable%s MSG=job allocation request exceeds currently available cluster nodes", blame)
	}
	return allocations, nil
}

// answerResourceQuery knows only questions about one host, such as "nodes=1:g1:gpus=2".
func (s *Server) answerResourceQuery(question string, r *replyBody) {
	var available int64
	w, err := s.parsePart(strings.TrimPrefix(question, "nodes=1:"))
	if err == nil && s.nodeState(w.node) == "free" && len(s.availableGPUs(w.node, flagExclusiveProcess))+w.node.GPUs-w.node.usableGPUs() >= w.gpus {
		available = 1
	}
	r.choice = wire.ReplyAvailable
	for _, count := range []int64{1, available, 0, 0, 0} {
		r.payload = dis.AppendInt(r.payload, count)
	}
}

// leakedBy returns a second record with j's id, to hold leaked cores and GPUs. The
// job's own end does not free what that record holds, and only a restart does.
func leakedBy(j *job) *job { return &job{id: j.id} }

// count marks an allocation's cores and GPUs as taken on its node, and reports whether
// its cores were all free. A node may have shrunk since the allocation was chosen.
func (alloc allocation) count(j *job, withGPUs bool) bool {
	free := true
	for _, i := range alloc.cores {
		if i < len(alloc.node.cores) && alloc.node.cores[i] == nil {
			alloc.node.cores[i] = j
		} else {
			free = false
		}
	}
	for _, i := range alloc.gpus {
		if withGPUs && i < len(alloc.node.gpus) {
			alloc.node.gpus[i].counted = append(alloc.node.gpus[i].counted, j)
		}
	}
	return free
}

// occupy gives a job its allocations.
func (s *Server) occupy(j *job, allocations []allocation) {
	j.allocations = allocations
	for _, alloc := range allocations {
		alloc.count(j, true)
		for _, i := range s.openedBy(j, alloc) {
			g := &alloc.node.gpus[i]
			if len(g.users) > 0 {
				s.hazard(HazardDoubleGPU, j.id, gpuName(alloc.node, i)+" also has "+g.users[0].id)
			}
			g.users = append(g.users, j)
		}
	}
}

// vacate frees all that a running or suspended job has.
func (s *Server) vacate(j *job) {
	j.generation++
	if j.array != nil {
		j.array.active--
	}
	j.unpin()
	is := func(other *job) bool { return other == j }
	for _, alloc := range j.allocations {
		alloc.node.forget(is)
		for i := range alloc.node.gpus {
			alloc.node.gpus[i].users = slices.DeleteFunc(alloc.node.gpus[i].users, is)
		}
	}
}

func gpuName(n *node, index int) string { return n.Name + "-gpu/" + strconv.Itoa(index) }

// describe writes exec_host and exec_gpus, each in its version's order.
func (s *Server) describe(j *job, allocations []allocation) {
	var hosts, gpus []string
	for _, alloc := range allocations {
		if s.from5() {
			hosts = append(hosts, alloc.node.Name+"/"+ranges(alloc.cores))
		} else {
			first := len(hosts)
			for _, i := range alloc.cores {
				hosts = append(hosts, alloc.node.Name+"/"+strconv.Itoa(i))
			}
			if s.is2() {
				slices.Reverse(hosts[first:])
			}
		}
		for _, i := range slices.Backward(alloc.gpus) {
			gpus = append(gpus, gpuName(alloc.node, i))
		}
	}
	j.execHost, j.execGPUs = strings.Join(hosts, "+"), strings.Join(gpus, "+")
}
