package sim

import (
	"cmp"

	"lanai/sched"
)

// largestOf returns the most that any one node has of each resource.
func largestOf(nodes []*sched.Node) sched.Resources {
	var most sched.Resources
	for _, n := range nodes {
		most.Cores, most.GPUs = max(most.Cores, n.Capacity.Cores), max(most.GPUs, n.Capacity.GPUs)
		most.Memory = max(most.Memory, n.Capacity.Memory)
	}
	return most
}

// pieces returns how many of size it takes to hold amount, or 1 if size is unknown.
func pieces[N ~int64](amount, size N) int64 {
	if size <= 0 {
		return 1
	}
	return int64((amount + size - 1) / size)
}

// hosts returns among how many nodes the job is divided: as few as can hold it, unless it says.
func (w wish) hosts(node sched.Resources) int64 {
	return cmp.Or(w.nodes, max(1, pieces(w.total.GPUs, node.GPUs), pieces(w.cores(), node.Cores)))
}

func (w wish) cores() int64 { return cmp.Or(w.total.Cores, w.total.GPUs) }

// parts divides a job among its hosts as evenly as whole cores and GPUs allow.
func (w wish) parts(node sched.Resources) []sched.Part {
	hosts := w.hosts(node)
	cores, gpus := max(w.cores(), hosts), w.total.GPUs
	var parts []sched.Part
	from := int64(0)
	// The first so many hosts take what is left over of each.
	for _, to := range []int64{min(cores%hosts, gpus%hosts), max(cores%hosts, gpus%hosts), hosts} {
		if to > from {
			parts = append(parts, sched.Part{Tasks: to - from, Task: sched.Resources{
				Cores:  cores/hosts + int64(oneIf(from < cores%hosts)),
				GPUs:   gpus/hosts + int64(oneIf(from < gpus%hosts)),
				Memory: w.total.Memory / sched.Bytes(hosts),
			}})
			from = to
		}
	}
	return parts
}
