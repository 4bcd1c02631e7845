package torque

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
)

// A server without cgroups gives out a node's lowest free GPUs, so a sick one bars all
// those above it. A placeholder is a job of lanai's own that sleeps on sick GPUs, which
// makes the server pass over them. It takes one core, as Torque runs no job without one.
//
// Torque keeps the placeholders, and lanai stores nothing about them. They are in no
// Cluster's jobs and in no record of the log, so nothing charges or counts them. This file
// decides what each node needs, and tendplaceholders.go carries that out.

// placeholderName is the job name of every placeholder.
const placeholderName = "lanai-sick-gpu"

// Placeholders says how placeholder jobs are treated. With the zero value there are none.
type Placeholders struct {
	// User owns them. Anyone can give a job their name, so the owner is what tells them apart.
	User string
	// WatchOnly is set if they are only to be recognised, and never made or removed.
	WatchOnly bool
}

func (p Placeholders) include(user, jobName string) bool {
	return p.User != "" && user == p.User && jobName == placeholderName
}

// placeholderChange is the next step that a node needs: it removes placeholders, or else adds one.
type placeholderChange struct {
	remove []string
	sick   []int // the GPUs that the new one is to hold
	// below counts the sound, free GPUs that the server would give out first. Another
	// placeholder holds them for as long as it takes to start the new one.
	below int
}

func (c placeholderChange) cores() int64 { return int64(min(1, len(c.sick)) + min(1, c.below)) }

// trackPlaceholder records a placeholder's latest state, which is nil once it is gone.
func (p *assembler) trackPlaceholder(id string, j *Job) {
	if old := p.placeholders[id]; old != nil {
		for _, slot := range old.Placement {
			delete(p.nodeEntry(slot.Node).placeholders, id)
			p.changedNodes[slot.Node] = true
		}
		delete(p.placeholders, id)
	}
	if j == nil || j.Finished {
		return
	}
	p.placeholders[id] = j
	for _, slot := range j.Placement {
		p.nodeEntry(slot.Node).placeholders[id] = j
		p.changedNodes[slot.Node] = true
	}
}

// unstartedPlaceholders lists those that wait in a queue, as they do if lanai was stopped while it made one.
func (p *assembler) unstartedPlaceholders() (ids []string) {
	for id, j := range p.placeholders {
		if j.State == sched.Waiting {
			ids = append(ids, id)
		}
	}
	return ids
}

// countPlaceholders marks the GPUs that the node's placeholders hold. It returns those that
// are ending, or that the server has forgotten, and so hold their GPUs no longer.
func (h *nodeEntry) countPlaceholders(n *Node, v nodeContext) (spent []string) {
	for _, id := range slices.Sorted(maps.Keys(h.placeholders)) {
		j := h.placeholders[id]
		holds := j.State == sched.Running && len(j.GPUs) > 0 && !v.hasForgotten(j, n)
		if !holds {
			spent = append(spent, id)
			continue
		}
		n.placeholders = append(n.placeholders, id)
		for _, g := range j.GPUs {
			if g.Node == n.Name && g.Index < len(n.GPUs) {
				n.use.slots[g.Index].Held, n.GPUs[g.Index].Placeholder = true, id
			}
		}
	}
	return spent
}

// reviewPlaceholders finds the change that the node needs, and adds to its GPUs' verdicts
// what an administrator would want to know. It reports whether GPU jobs must keep off the
// node for the moment, because the GPUs that they would get are about to change.
func (h *nodeEntry) reviewPlaceholders(n *Node, spent []string, held sched.Resources, v nodeContext) (changing bool) {
	if n.use.chosen {
		return false // lanai names the GPUs of each job there
	}
	attempt, wanted := v.attempts[n.Name], obstacles(n)
	if n.obstructed = len(wanted)+len(h.placeholders) > 0 || attempt.busy; !n.obstructed {
		return false
	}
	why := h.whyNoPlaceholder(n, v)
	if why != "" {
		wanted = nil
	}
	change := nextChange(n, wanted, spent)
	free := n.Capacity.Cores - held.Cores - n.Unusable.Cores
	switch {
	case v.placeholders.WatchOnly:
		why = "lanai starts no placeholder job in monitor mode"
	case attempt.busy:
		changing = true
	case len(change.remove)+len(change.sick) == 0, n.State != sched.NodeUp && n.State != sched.NodeOffline:
	case attempt.holdsBack(n, v.now):
		why = attempt.why
	case change.cores() > free:
		why = "a placeholder job needs " + sched.Resources{Cores: change.cores()}.String() + " free to start"
	default:
		changing = true
		// A start that is under way must first get the GPUs that it was planned with.
		if !slices.ContainsFunc(n.Jobs, func(id string) bool { return h.jobs[id].planned && h.jobs[id].slotOn(n.Name).GPUs > 0 }) {
			n.change = &change
		}
	}
	if changing {
		n.Unusable.Cores += max(0, min(free, max(change.cores(), attempt.cores)))
	}
	explainPlaceholders(n.GPUs, n.use.slots, changing, why)
	return changing
}

// obstacles lists the sick GPUs that have no user's job and stand before a sound one.
func obstacles(n *Node) (indices []int) {
	soundAbove := false
	for index, g := range slices.Backward(n.GPUs) {
		switch g.Verdict.Condition {
		case gpu.Usable, gpu.Stranded:
			soundAbove = true
		case gpu.Faulty:
			// A MOM with NVIDIA support would lift a prohibition as it started the placeholder.
			if soundAbove && len(g.Jobs) == 0 && (n.virtual || g.Mode != gpu.Prohibited) {
				indices = append(indices, index)
			}
		}
	}
	return indices
}

// whyNoPlaceholder returns why the node is better off without placeholders, if it is.
func (h *nodeEntry) whyNoPlaceholder(n *Node, v nodeContext) string {
	switch {
	case v.placeholders.User == "":
		return "placeholder jobs are turned off"
	case n.State == sched.NodeOffline || h.status.unsupported != "" || h.status.timeShared:
		return "a node that is offline gets no placeholder job"
	case v.exclusive:
		return "with job_exclusive_on_use, a placeholder job would take the whole node"
	case slices.ContainsFunc(n.Jobs, func(id string) bool { return h.jobs[id].Request.Access == sched.Exclusive }):
		return "a placeholder job must wait for the job that has the node to itself"
	case wholeNodeIsWanted(v.live, n.Capacity.Cores):
		return "a job needs a whole node, so no placeholder job takes a core until a GPU job waits"
	}
	return ""
}

// wholeNodeIsWanted reports whether some waiting job cannot run beside a placeholder on a
// node with so many cores, while none that can is waiting for GPUs, which are worth more.
func wholeNodeIsWanted(jobs []*Job, cores int64) (wanted bool) {
	for _, j := range jobs {
		if j.State != sched.Waiting || j.Blocked.Cause != "" {
			continue
		}
		for _, part := range j.Request.Parts {
			switch {
			case part.Task.Cores > cores:
			case part.Task.Cores == cores || j.Request.Access == sched.Exclusive:
				wanted = true
			case part.Task.GPUs > 0:
				return false
			}
		}
	}
	return wanted
}

// nextChange returns one step towards having placeholders on just the wanted GPUs.
func nextChange(n *Node, wanted []int, spent []string) (c placeholderChange) {
	c.remove = spent
	for index, g := range n.GPUs {
		if g.Placeholder != "" && !slices.Contains(wanted, index) && !slices.Contains(c.remove, g.Placeholder) {
			c.remove = append(c.remove, g.Placeholder)
		}
	}
	if len(c.remove) > 0 {
		return c
	}
	// This follows the server's order, as far as a GPU that no job of lanai's may touch.
	for index, g := range n.GPUs[:n.use.forgotten] {
		switch condition := g.Verdict.Condition; {
		case n.use.slots[index].Held, condition == gpu.Excluded:
		case slices.Contains(wanted, index):
			c.sick = append(c.sick, index)
		case len(c.sick) > 0:
			return c
		case condition == gpu.Usable:
			c.below++
		default:
			return placeholderChange{}
		}
	}
	if len(c.sick) == 0 {
		return placeholderChange{}
	}
	return c
}

// explainPlaceholders names each GPU's placeholder in its verdict, and says why sound GPUs are still out of reach.
func explainPlaceholders(gpus []rm.NodeGPU, slots []gpu.Occupancy, changing bool, why string) {
	for index := range gpus {
		g := &gpus[index]
		sound := g.Verdict.Condition == gpu.Usable || g.Verdict.Condition == gpu.Stranded
		switch {
		case g.Placeholder != "" && !sound:
			g.Verdict.Cause += "; placeholder job " + sched.ShortID(g.Placeholder) + " keeps other jobs off it"
		case changing && sound && (g.Placeholder != "" || !slots[index].Held):
			g.Verdict = gpu.Verdict{Condition: gpu.Stranded, Cause: "a placeholder job is being started or removed"}
		case g.Placeholder != "":
			cause := fmt.Sprintf("placeholder job %s still holds it; %s", sched.ShortID(g.Placeholder), why)
			g.Verdict = gpu.Verdict{Condition: gpu.Stranded, Cause: strings.TrimSuffix(cause, "; ")}
		case g.Verdict.Condition == gpu.Stranded && why != "":
			g.Verdict.Cause += "; " + why
		}
	}
}
