package fit

import (
	"iter"

	"lanai/sched"
)

// A GPU is of no use without cores and memory, so jobs without GPUs must leave some
// of both for each idle GPU. That is its headroom, and it comes in two strengths:
//
//   - Hard headroom is what the policy sets. It is part of each node's timeline, as spare
//     cores and spare memory, and so it holds for promises too.
//   - Soft headroom is as many cores as GPU jobs now use with each GPU, where that is more.
//     A job that starts now leaves it if it can go elsewhere, and a long job must leave it.

// appendSpare adds what r amounts to in spare cores and memory, but no less than least.
// A GPU that is taken needs no more headroom, so the amount can be negative.
func (n *node) appendSpare(list []amount, r sched.Resources, least int64) []amount {
	if n.Capacity.GPUs == 0 {
		return list
	}
	return append(list,
		amount{Resource: dimSpareCores, Quantity: max(r.Cores-n.headroomCores*r.GPUs, least)},
		amount{Resource: dimSpareMemory, Quantity: max(int64(r.Memory)-n.headroomMemory*r.GPUs, least)})
}

// LeavesHeadroom reports whether a waiting job must stay out of the hard headroom.
func (j *JobInfo) LeavesHeadroom() bool { return j.class.leavesHeadroom }

// WithoutHeadroom returns the job as one that may take the headroom. Search with the
// result, and book the job itself.
func (j *JobInfo) WithoutHeadroom() *JobInfo {
	if !j.class.leavesHeadroom {
		return j
	}
	waived, class := *j, *j.class
	waived.class, class.leavesHeadroom = &class, false
	return &waived
}

// wastesGPUs reports whether a job without GPUs would shut other jobs out of a GPU node.
func (j *JobInfo) wastesGPUs(n *node) bool {
	return j.class.leavesHeadroom && n.Capacity.GPUs > 0 && (j.exclusivityOn(n) == wholeNode || j.privateOn(n))
}

type softHeadroom struct {
	coresPerGPU int64
	room        []int64 // by node: the cores that it leaves; empty if the hard headroom is as large
	gpuJobsWait bool
}

// While GPU jobs wait, a job that is longer than longJob must leave the soft headroom,
// until it has waited for longJobPatience. Shorter jobs soon give the cores back.
const (
	longJob         = 2 * sched.Day
	longJobPatience = sched.Day
)

// MeasureSoftHeadroom sets the soft headroom from the started jobs and from what the
// waiting ones ask for. Without it there is none.
func (p *Profile) MeasureSoftHeadroom(waiting iter.Seq[Idle]) {
	hard := p.index.policy.Placement.KeepCores
	if p.index.total.GPUs == 0 || hard == 0 {
		return
	}
	var cores, gpus int64
	for _, j := range p.started {
		if j.Total.GPUs > 0 {
			cores, gpus = cores+j.Total.Cores, gpus+j.Total.GPUs
		}
	}
	h := &p.headroom
	for wanted := range waiting {
		if wanted.GPUs > 0 {
			cores, gpus, h.gpuJobsWait = cores+wanted.Cores, gpus+wanted.GPUs, true
		}
	}
	if h.coresPerGPU = (cores + gpus/2) / max(gpus, 1); h.coresPerGPU > hard {
		for _, free := range p.idle {
			h.room = append(h.room, free.Cores-h.coresPerGPU*max(free.GPUs, 0))
		}
	}
}

// useSoftHeadroom counts a start. The room never grows, as the no-fit caches require.
func (p *Profile) useSoftHeadroom(placement sched.Placement) {
	if h := &p.headroom; len(h.room) > 0 {
		for _, slot := range placement {
			h.room[p.index.byName[slot.Node]] -= max(slot.Held.Cores-h.coresPerGPU*slot.Held.GPUs, 0)
		}
	}
}

func (p *Profile) canLeaveSoftHeadroom(j *JobInfo) bool {
	return len(p.headroom.room) > 0 && j.class.leavesHeadroom && !j.fewNodes && !j.class.mixed
}

// mustLeaveSoftHeadroom applies to searches for a start now. A promise that comes due is not held to it.
func (p *Profile) mustLeaveSoftHeadroom(j *JobInfo) bool {
	return p.headroom.gpuJobsWait && j.Length > longJob && p.canLeaveSoftHeadroom(j) &&
		j.Job.Age(p.now) < longJobPatience && j.Job.Override.Rank == 0
}

// placeNow finds nodes for a job to start on, outside the soft headroom if it can or must.
func (p *Profile) placeNow(j *JobInfo) []pick {
	if p.canLeaveSoftHeadroom(j) {
		if picks := p.place(j, search{start: p.now, softHeadroom: true}); picks != nil || p.mustLeaveSoftHeadroom(j) {
			return picks
		}
	}
	return p.place(j, search{start: p.now, fewNodes: j.fewNodes})
}

// withinLimitsNow is withinLimits for the picks of placeNow.
func (p *Profile) withinLimitsNow(j *JobInfo, picks []pick, level Level) []pick {
	return p.withinLimits(j, picks, search{start: p.now, softHeadroom: p.mustLeaveSoftHeadroom(j)}, level)
}
