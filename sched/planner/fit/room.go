package fit

import (
	"lanai/sched"
	"lanai/sched/timeline"
)

// needOn returns what one task of a part needs of a node. The result may be scratch.
func (p *Profile) needOn(j *JobInfo, pt *part, n *node) []amount {
	need := pt.need
	if j.class.leavesHeadroom && n.Capacity.GPUs > 0 {
		need = pt.needSpare
	}
	if n.exclusivity > 1 || pt.Whole.Unit != "" {
		p.need = append(p.need[:0], need...)
		for i, a := range need {
			if p.index.countsCores(a.Resource) {
				p.need[i].Quantity = n.CoresFor(&pt.Part)
			}
		}
		p.need[len(need)-1].Quantity = j.exclusivityOn(n)
		return p.need
	}
	return need
}

// avoids reports whether a job must keep off a node however much is free there.
func (p *Profile) avoids(j *JobInfo, id nodeID) bool {
	return j.wastesGPUs(&p.index.nodes[id]) || len(p.avoided) > 0 && p.avoided[id]
}

// room returns how many of a part's tasks a node can take, beside the picks so far.
func (p *Profile) room(j *JobInfo, pt *part, id nodeID, s *search) int64 {
	free, during := &p.nodes[id].free, j.From(s.start)
	need := p.needOn(j, pt, &p.index.nodes[id])
	if !free.Fits(during.Start, during.End, need) || p.avoids(j, id) {
		return 0
	}
	if !s.ignoreReservations {
		if less := p.freeDuring(j, id, during); less != free {
			if free = less; free == nil || !free.Fits(during.Start, during.End, need) {
				return 0
			}
		}
	}
	tasks := int64(1)
	if pt.Packed {
		// The last amounts are taken once for the node, and not by each task.
		tasks = p.packedRoom(free, pt, id, need[:len(need)-len(pt.onEachNode)-1], during)
	}
	if n := &p.index.nodes[id]; n.choosesCards(&pt.Part) {
		gpus := cardsFree(free, n, j, &pt.Part, during)
		if pt.Packed && p.firstPick[id] > 0 {
			gpus -= p.picked(id, dimGPUs)
		}
		tasks = min(tasks, max(gpus, 0)/pt.Task.GPUs)
	}
	if s.softHeadroom {
		tasks = min(tasks, max(p.headroom.room[id], 0)/p.index.nodes[id].CoresFor(&pt.Part))
	}
	if p.index.anyTopology {
		tasks = p.unitRoom(pt, id, tasks, during)
	}
	return tasks
}

func (p *Profile) packedRoom(free *timeline.Timeline, pt *part, id nodeID, task []amount, during sched.Window) int64 {
	tasks := pt.Tasks
	for _, a := range task {
		left := free.Least(during.Start, during.End, a.Resource)
		if p.firstPick[id] > 0 {
			left -= p.picked(id, a.Resource)
		}
		tasks = min(tasks, left/a.Quantity)
	}
	return max(tasks, 0)
}

// picked returns how much of a resource the picks so far take on a node.
func (p *Profile) picked(id nodeID, resource int) (sum int64) {
	for _, k := range p.picks {
		if k.node != id {
			continue
		}
		amounts := k.part.task
		if resource == dimSpareCores || resource == dimSpareMemory {
			amounts = k.part.needSpare
		}
		for _, a := range amounts {
			if a.Resource == resource {
				sum += a.Quantity * k.tasks
			}
		}
	}
	return sum
}
