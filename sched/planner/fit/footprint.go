package fit

import "lanai/sched"

// footprint is what a job keeps from other jobs. It is more than the job asks for
// where it has nodes to itself.
type footprint struct {
	cores, gpus, memory, nodes int64
	on                         []nodeID // which nodes, if that is known and the policy limits nodes
}

// usage is what a job counts for against its limits, by measure.
type usage [measures]int64

// usageFor returns what a job with this footprint counts for while it has so long left to run.
func (f footprint) usageFor(left sched.Duration) usage {
	return usage{
		useJobs: 1, useCores: f.cores, useGPUs: f.gpus, useMemory: f.memory, useNodes: f.nodes,
		useCoreSeconds: f.cores * int64(left), useGPUSeconds: f.gpus * int64(left),
	}
}

// within reports whether no measure of f exceeds that of most.
func (f footprint) within(most footprint) bool {
	return f.cores <= most.cores && f.gpus <= most.gpus && f.memory <= most.memory && f.nodes <= most.nodes
}

// sharedFootprint returns the job's footprint on so many nodes that it shares with others.
func (j *JobInfo) sharedFootprint(nodes int64) footprint {
	return footprint{cores: j.Total.Cores, gpus: j.Total.GPUs, memory: int64(j.Total.Memory), nodes: nodes}
}

// mayBeAlone reports whether the job may have nodes, or whole units of them, to itself.
// Its footprint then depends on which nodes it gets.
func (x *NodeIndex) mayBeAlone(j *JobInfo) bool {
	return j.access == sched.Exclusive || x.anyExclusive || j.largestUnit != ""
}

func (x *NodeIndex) footprintOf(j *JobInfo, placement sched.Placement) (f footprint) {
	for i := range placement {
		kept := placement[i].Held
		if x.mayBeAlone(j) || x.anyNodeLimit {
			if id, known := x.byName[placement[i].Node]; known {
				if kept = placement[i].Withheld(x.nodes[id].Node, j.access); x.anyNodeLimit {
					f.on = append(f.on, id)
				}
			}
		}
		f.cores, f.gpus, f.memory, f.nodes = f.cores+kept.Cores, f.gpus+kept.GPUs, f.memory+int64(kept.Memory), f.nodes+1
	}
	return f
}

// Withheld returns what a job counts for against its limits on a placement.
func (x *NodeIndex) Withheld(j *JobInfo, placement sched.Placement) sched.Resources {
	f, kept := x.footprintOf(j, placement), j.Total
	kept.Cores, kept.GPUs, kept.Memory = f.cores, f.gpus, sched.Bytes(f.memory)
	return kept
}

// footprintOn is footprintOf for the result of a search.
func (p *Profile) footprintOn(j *JobInfo, picks []pick) footprint {
	if len(picks) > 0 && (p.index.mayBeAlone(j) || j.fewNodes) {
		return p.index.footprintOf(j, p.placement(j, picks))
	}
	return j.sharedFootprint(int64(nodesIn(picks)))
}

// usageWith returns what a waiting job's limits are checked against for a footprint.
// It is never less than leastUsage: a search skips the times at which even that is refused.
func (j *JobInfo) usageWith(f footprint) usage {
	u := f.usageFor(j.Length)
	for measure := range u {
		u[measure] = max(u[measure], j.leastUsage[measure])
	}
	return u
}

// allowance returns the largest footprint that a job's hard limits permit, in the
// measures that its choice of nodes can change. The rest are unlimited, so that jobs
// under different limits can still share a request class.
func (x *NodeIndex) allowance(j *JobInfo) footprint {
	most := footprint{cores: sched.Unlimited, gpus: sched.Unlimited, memory: sched.Unlimited, nodes: sched.Unlimited}
	tighten := func(value *int64, b sched.Bound, per sched.Duration) {
		if b.Set && b.Hard < sched.Unlimited {
			*value = min(*value, b.Hard/int64(per))
		}
	}
	for i := range j.Limits {
		bounds := &j.Limits[i].bounds
		if tighten(&most.nodes, bounds[useNodes], 1); x.mayBeAlone(j) {
			tighten(&most.cores, bounds[useCores], 1)
			tighten(&most.cores, bounds[useCoreSeconds], j.Length)
			tighten(&most.gpus, bounds[useGPUs], 1)
			tighten(&most.gpus, bounds[useGPUSeconds], j.Length)
			tighten(&most.memory, bounds[useMemory], 1)
		}
	}
	return most
}

// allowanceUsedBy says how much of the job's allowance a node would use up, in
// thousandths of the scarcest measure. A node that it shares with others counts as none.
func (j *JobInfo) allowanceUsedBy(n *node) int64 {
	if !j.aloneOn(n) {
		return 0
	}
	most := j.class.allowance
	part := func(has, allowed int64) float64 { return float64(has) / (float64(allowed) + 1e-3) }
	largest := max(part(n.Capacity.Cores, most.cores), part(n.Capacity.GPUs, most.gpus), part(int64(n.Capacity.Memory), most.memory))
	return 1 + int64(1000*min(largest, 1000))
}
