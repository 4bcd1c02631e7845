package fit

import (
	"strings"

	"lanai/sched"
	"lanai/sched/timeline"
)

type amount = timeline.Amount

// The dimensions of a node's timeline. The site's named resources follow these.
const (
	dimCores = iota
	dimGPUs
	dimMemory
	dimSwap
	dimDisk
	// Spare cores and memory are what is free beyond the headroom of the idle GPUs.
	// Every job changes them, but only jobs without GPUs must fit in them.
	dimSpareCores
	dimSpareMemory
	// Exclusivity limits how many jobs share a node. The node has wholeNode of it. An
	// exclusive job takes all of that, a job on a node that allows N jobs takes one
	// Nth, and any other job takes 1.
	dimExclusivity
	firstNamed
)

const wholeNode int64 = 1 << 40

// appendAmounts adds the resources of r that are not zero, leaving out names that no node has.
func (x *NodeIndex) appendAmounts(list []amount, r sched.Resources) []amount {
	for dim, quantity := range [...]int64{r.Cores, r.GPUs, int64(r.Memory), int64(r.Swap), int64(r.Disk)} {
		if quantity != 0 {
			list = append(list, amount{Resource: dim, Quantity: quantity})
		}
	}
	for _, n := range r.Named {
		if dim, known := x.namedDims[n.Name]; known {
			list = append(list, amount{Resource: dim, Quantity: n.Count})
		}
	}
	return list
}

// resources turns one step of a timeline back into resources, with nothing below zero.
func (x *NodeIndex) resources(step []int64) sched.Resources {
	r := sched.Resources{
		Cores: max(step[dimCores], 0), GPUs: max(step[dimGPUs], 0), Memory: sched.Bytes(max(step[dimMemory], 0)),
		Swap: sched.Bytes(max(step[dimSwap], 0)), Disk: sched.Bytes(max(step[dimDisk], 0)),
	}
	for i, name := range x.named {
		if count := step[firstNamed+i]; count > 0 {
			r.Named = append(r.Named, sched.Named{Name: name, Count: count})
		}
	}
	return r
}

// dimName names a resource in an explanation.
func (x *NodeIndex) dimName(dim int) string {
	if i := dim - x.firstQueueDim(); i >= 0 {
		return "cores that queue " + x.queueCores[i].queue + " may have on a node"
	}
	if dim >= firstNamed {
		return x.named[dim-firstNamed]
	}
	return [...]string{"cores", "GPUs", "memory", "virtual memory", "disk"}[dim]
}

// dimNames reads as "cores, GPUs and memory".
func (x *NodeIndex) dimNames(dims []int) string {
	names := make([]string, len(dims))
	for i, dim := range dims {
		names[i] = x.dimName(dim)
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// oneIf returns 1 for true and 0 for false, for sums and sort keys.
func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
