package pbssim

import (
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

// want is one host of a destination.
type want struct {
	node        *node
	cores, gpus int
}

// share is what a job has on one node.
type share struct {
	node        *node
	cores, gpus []int
}

func (j *job) cores() int {
	total := 0
	for _, sh := range j.shares {
		total += len(sh.cores)
	}
	return total
}

var errNoSuchNode = refuse(pbsproto.CodeUnknownNode, "Unknown node ")

// parseDestination sums the parts for each host, and reports whether any host came twice.
func (s *Server) parseDestination(destination string) (wants []want, repeats bool, err error) {
	position := map[*node]int{}
	for part := range strings.SplitSeq(destination, "+") {
		w, err := s.parsePart(part)
		if err != nil {
			return nil, false, err
		}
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
func (s *Server) choose(j *job, wants []want, flags int) ([]share, error) {
	for _, w := range wants {
		if w.cores > w.node.Cores || w.gpus > w.node.GPUs || !s.is6() && w.gpus > w.node.usableGPUs() {
			return nil, errNoSuchNode
		}
	}
	shares := make([]share, len(wants))
	for i, w := range wants {
		n := w.node
		cores, gpus := n.freeCores(), s.availableGPUs(n, flags)
		if s.nodeState(n) == "free" && len(cores) >= w.cores && len(gpus) >= w.gpus {
			shares[i] = share{n, slices.Clone(cores[:w.cores]), gpus[:w.gpus]}
			continue
		}
		if prohibited := n.GPUs - n.usableGPUs(); s.is6() && len(gpus) < w.gpus && w.gpus <= len(gpus)+prohibited {
			s.hazard(HazardLeak, j.id, "asked for a prohibited GPU of "+n.Name)
			share{node: n, gpus: gpus}.count(ghost(j), true)
		}
		blame := ""
		if s.is2() {
			blame = " REJHOST=" + n.Name
		}
		return nil, refuse(pbsproto.CodeUnavailable,
			"Resource temporarily unavailable%s MSG=job allocation request exceeds currently available cluster nodes", blame)
	}
	return shares, nil
}

// ghost returns a holder, in j's name, for resources that only a restart frees.
func ghost(j *job) *job { return &job{id: j.id} }

// count enters a share in the server's books, and reports whether its cores were all free.
// A node may have shrunk since the share was chosen.
func (sh share) count(j *job, withGPUs bool) bool {
	free := true
	for _, i := range sh.cores {
		if i < len(sh.node.cores) && sh.node.cores[i] == nil {
			sh.node.cores[i] = j
		} else {
			free = false
		}
	}
	for _, i := range sh.gpus {
		if withGPUs && i < len(sh.node.gpus) {
			sh.node.gpus[i].counted = append(sh.node.gpus[i].counted, j)
		}
	}
	return free
}

// occupy gives a job its shares.
func (s *Server) occupy(j *job, shares []share) {
	j.shares = shares
	for _, sh := range shares {
		sh.count(j, true)
		for _, i := range sh.gpus {
			g := &sh.node.gpus[i]
			if len(g.users) > 0 {
				s.hazard(HazardDoubleGPU, j.id, gpuName(sh.node, i)+" also has "+g.users[0].id)
			}
			g.users = append(g.users, j)
		}
	}
}

// vacate frees all that a running or suspended job has.
func (s *Server) vacate(j *job) {
	j.run++
	if j.array != nil {
		j.array.active--
	}
	is := func(other *job) bool { return other == j }
	for _, sh := range j.shares {
		sh.node.forget(is)
		for i := range sh.node.gpus {
			sh.node.gpus[i].users = slices.DeleteFunc(sh.node.gpus[i].users, is)
		}
	}
}

func gpuName(n *node, index int) string { return n.Name + "-gpu/" + strconv.Itoa(index) }

// describe writes exec_host and exec_gpus, each in its version's order.
func (s *Server) describe(j *job, shares []share) {
	var hosts, gpus []string
	for _, sh := range shares {
		if s.is6() {
			hosts = append(hosts, sh.node.Name+"/"+ranges(sh.cores))
		} else {
			first := len(hosts)
			for _, i := range sh.cores {
				hosts = append(hosts, sh.node.Name+"/"+strconv.Itoa(i))
			}
			if s.is2() {
				slices.Reverse(hosts[first:])
			}
		}
		for _, i := range slices.Backward(sh.gpus) {
			gpus = append(gpus, gpuName(sh.node, i))
		}
	}
	j.execHost, j.execGPUs = strings.Join(hosts, "+"), strings.Join(gpus, "+")
}
