package torque

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
)

// nodeEntry is what the Reader keeps of one node.
type nodeEntry struct {
	status       *nodeStatus // nil for a host that only some job's exec_host names
	digest       uint64      // of the attributes that status was read from
	readAt       time.Time
	jobs         map[string]*Job
	placeholders map[string]*Job   // by id; they are not among jobs
	released     map[int]time.Time // when each GPU's last job ended
	hung         bool              // its MOM has left a start unanswered for too long
	lostCores    int64             // see lostcores.go
	node         *Node             // as last published
}

// gpuUse says which of a node's GPUs are taken. With their health, it decides which may be
// given out.
type gpuUse struct {
	slots []gpu.Occupancy
	// forgotten is the lowest index that a job uses although the server counts it
	// as free, or len(slots). The server would hand it out before any above it.
	forgotten   int
	forgottenBy string
	chosen      bool // lanai chooses each job's GPUs
}

// next returns the indices that can be given out, in the server's order, and the verdict on each GPU.
func (u *gpuUse) next(report gpu.Report) ([]int, []gpu.Verdict) {
	if u.chosen {
		return u.anyFree(report)
	}
	assessed := report.Assess(u.slots)
	safe, _ := slices.BinarySearch(assessed.Next, u.forgotten)
	for _, index := range assessed.Next[safe:] {
		assessed.Verdicts[index] = gpu.Verdict{
			Condition: gpu.Stranded,
			Cause:     fmt.Sprintf("Torque would give out GPU %d first, which job %s still uses", u.forgotten, u.forgottenBy),
		}
	}
	return assessed.Next[:safe], assessed.Verdicts
}

// nodeContext is what translating a node needs to know of the rest.
type nodeContext struct {
	now         time.Time
	quirks      quirks
	avoidStrays bool
	exclusive   bool                 // the server gives each node to one job at a time
	job         func(id string) *Job // in any state; nil if it is gone
	boards      map[string][]string  // of each host that has any
	nodes       map[string]*nodeEntry

	live         []*Job
	placeholders Placeholders
	attempts     map[string]placeholderAttempt // by node
}

// hasForgotten reports whether the server counts as free the GPUs that a job has on a node.
func (v nodeContext) hasForgotten(j *Job, n *Node) bool {
	return j.State == sched.Suspended || j.disputed ||
		v.quirks.forgetsGPUs && j.interrupted && (n.virtual || n.reported <= j.resumed)
}

// translate joins a node's status with the jobs on it.
func (h *nodeEntry) translate(v nodeContext) *Node {
	s := h.status
	core := &sched.Node{Name: s.name, State: s.state, Message: s.message, Capacity: s.capacity, Properties: s.properties, Load: s.load}
	core.ACL, core.Until, core.Host = s.acl, s.until, s.board.host
	n := &Node{
		RMNode:   rm.Node{Node: core, NativeState: s.torqueState, Note: s.note, Report: s.gpuReport(v.now)},
		reported: s.reported, virtual: s.virtual(), board: s.board,
	}
	var held sched.Resources
	leaked := maps.Clone(s.coresByJob)
	for _, j := range slices.SortedFunc(maps.Values(h.jobs), func(a, b *Job) int { return a.order.compare(b.order) }) {
		n.Jobs = append(n.Jobs, j.ID)
		delete(leaked, j.ID)
		slot := j.slotOn(s.name)
		if j.Request.Access != sched.Exclusive {
			core.Unusable.Cores += max(0, s.coresByJob[j.ID]-slot.Cores)
		}
		if held = held.Plus(slot, 1); j.planned {
			held.GPUs -= slot.GPUs // they are yet to be taken from those that are free
		}
	}
	maps.DeleteFunc(leaked, func(id string, _ int64) bool { return h.placeholders[id] != nil })
	n.LeakedBy = slices.Sorted(maps.Keys(leaked))
	for _, id := range n.LeakedBy {
		core.Unusable.Cores += leaked[id]
	}
	h.applyCgroups(n)
	h.applyExclusivity(n, v)
	var causes []string
	if core.Unusable.Cores > 0 {
		core.Unusable.Cores = min(core.Unusable.Cores, s.capacity.Cores)
		cause := fmt.Sprintf("Torque keeps %s that no running job uses", sched.Resources{Cores: core.Unusable.Cores})
		if len(n.LeakedBy) > 0 {
			cause += ", for " + strings.Join(n.LeakedBy, ", ")
		}
		causes = append(causes, cause)
	}
	if core.LostCores = h.lostCores; h.lostCores > 0 {
		causes = append(causes, describeLostCores(h.lostCores))
	}
	// What fills the disk beyond the jobs' requests is not theirs to give back.
	core.Unusable.Disk = max(0, s.capacity.Disk-s.freeDisk-held.Disk)
	core.Unusable.Cores = min(core.Unusable.Cores+int64(len(h.placeholders)), s.capacity.Cores)
	if s.capacity.GPUs > 0 {
		causes = append(causes, h.translateGPUs(n, held, v)...)
	}
	if n.Unsupported = s.unsupported; s.timeShared && v.quirks.hasTimeSharedNodes {
		n.Unsupported = "it is time-shared, so Torque gives out none of its cores; take :ts off its name in server_priv/nodes"
	}
	if core.State == sched.NodeUp && n.Unsupported != "" {
		core.State, core.Message = sched.NodeOffline, n.Unsupported
	}
	if core.State == sched.NodeUp {
		core.Message = strings.Join(causes, "; ")
		if h.hung {
			core.State, core.Message = sched.NodeBusy, "its MOM has stopped answering, with a start under way"
		}
	}
	return n
}

// applyExclusivity keeps from the planner the free cores that the server will not give out.
func (h *nodeEntry) applyExclusivity(n *Node, v nodeContext) {
	if v.exclusive {
		n.Access = sched.Exclusive
	}
	if !h.status.full() || h.status.freeCores() <= 0 {
		return
	}
	occupied := false
	for id := range h.status.coresByJob {
		if j := h.jobs[id]; j != nil && j.Request.Access == sched.Exclusive {
			return // the planner knows that this job has the whole node
		} else if j != nil {
			occupied = true
		}
	}
	if occupied {
		n.Access = sched.Exclusive
	} else {
		n.Unusable.Cores = n.Capacity.Cores
	}
}

func (j *Job) slotOn(node string) sched.Resources {
	for _, slot := range j.Placement {
		if slot.Node == node {
			return slot.Held
		}
	}
	return sched.Resources{}
}

// translateGPUs fills in the node's GPUs, and returns why any cannot be given out.
func (h *nodeEntry) translateGPUs(n *Node, held sched.Resources, v nodeContext) (causes []string) {
	count := int(n.Capacity.GPUs)
	n.GPUs = make([]rm.NodeGPU, count)
	n.use = gpuUse{slots: make([]gpu.Occupancy, count), forgotten: count, chosen: h.status.letsGPUsBeChosen(v.quirks)}
	onNode := func(gpus []rm.GPU, visit func(index int)) {
		for _, g := range gpus {
			if g.Node == n.Name && g.Index < count {
				n.use.slots[g.Index].Held = true
				visit(g.Index)
			}
		}
	}
	for _, id := range n.Jobs {
		j := h.jobs[id]
		forgotten := v.hasForgotten(j, n)
		onNode(j.GPUs, func(index int) {
			n.GPUs[index].Jobs = append(n.GPUs[index].Jobs, id)
			if forgotten && index < n.use.forgotten {
				n.use.forgotten, n.use.forgottenBy = index, id
			}
		})
	}
	for _, id := range n.LeakedBy {
		if j := v.job(id); j != nil {
			onNode(slices.Concat(j.GPUs, j.leftGPUs), func(index int) {
				if j.placeholder && index < n.use.forgotten { // the server may free it at any moment
					n.use.forgotten, n.use.forgottenBy = index, id
				}
			})
		}
	}
	n.use.holdFor(v.otherBoards(h.status))
	for index := range n.use.slots {
		n.use.slots[index].Released, n.use.slots[index].AllowStray = h.released[index], !v.avoidStrays
	}
	spent := h.countPlaceholders(n, v)
	next, verdicts := n.use.next(n.Report)
	for index := range n.GPUs {
		n.GPUs[index].Device, _ = n.Report.Device(index)
		n.GPUs[index].Verdict = verdicts[index]
	}
	if h.reviewPlaceholders(n, spent, held, v) {
		next = nil
	}
	n.freeGPUs = len(next)
	n.Unusable.GPUs = max(0, n.Capacity.GPUs-held.GPUs-int64(len(next)))
	for index, g := range n.GPUs {
		if g.Verdict.Condition != gpu.Usable && (index == 0 || g.Verdict != n.GPUs[index-1].Verdict) {
			causes = append(causes, fmt.Sprintf("GPU %d is %s: %s", index, g.Verdict.Condition, g.Verdict.Cause))
		}
	}
	n.GPUModels, n.GPUMemory = commonModel(n.GPUs)
	if n.use.chosen {
		h.addCards(n, next)
	}
	return causes
}

// commonModel returns the names and the memory that a job can count on, whichever
// GPUs it gets. Those that were not detected, or that Torque passes over, go to no job.
func commonModel(gpus []rm.NodeGPU) (names []string, memory sched.Bytes) {
	first := true
	for i, g := range gpus {
		if g.Product == "" && g.MemoryMiB == 0 || g.Skipped {
			continue
		}
		if !first && g.Product == gpus[i-1].Product && g.MemoryMiB == gpus[i-1].MemoryMiB && g.MIG == gpus[i-1].MIG && !gpus[i-1].Skipped {
			continue
		}
		own, size := g.ModelNames(), sched.Bytes(g.NominalMemoryMiB())*sched.MB
		if first {
			names, memory, first = own, size, false
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(own, name) })
		memory = min(memory, size)
	}
	return names, memory
}
