package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lanai/sched/units"
)

// Request is what a job asks for.
type Request struct {
	Parts    []Part   `json:"parts"`              // the first host of the first runs the script
	Walltime Duration `json:"walltime,omitempty"` // 0 for none
	// Named holds resources counted once for the whole job: from the cluster where
	// it has that name (a licence), else on each of the job's nodes.
	Named       []Named  `json:"named,omitempty"`
	Features    []string `json:"features,omitempty"`   // properties or GPU models of every node
	GPUMemory   Bytes    `json:"gpu_memory,omitempty"` // the least for each GPU
	Hosts       []string `json:"hosts,omitempty"`      // if any, use only these
	AvoidHosts  []string `json:"avoid_hosts,omitempty"`
	NodeSets    []string `json:"node_sets,omitempty"` // all nodes share one of these properties
	Partition   string   `json:"partition,omitempty"`
	Partitions  []string `json:"partitions,omitempty"`  // if any, run in one of these
	Reservation string   `json:"reservation,omitempty"` // run only inside this one
	// AnyReservation confines it to the reservations that admit it, whichever those are.
	AnyReservation bool   `json:"any_reservation,omitempty"`
	Access         Access `json:"access,omitempty"`
	Apart          bool   `json:"apart,omitempty"` // even Packed parts go to different hosts
}

// Part is a number of identical tasks. No task spans nodes, and different
// parts go to different hosts unless they are Packed or name the same host.
type Part struct {
	Tasks int64     `json:"tasks"`
	Task  Resources `json:"task"` // with at least one core, and nothing Named
	// Whole makes the task larger on a node that has a Topology. See Node.CoresFor.
	Whole Whole `json:"whole,omitzero"`
	// Packed lets a host take any number of the tasks, as for procs=N. Otherwise
	// each has a host of its own, as for nodes=N.
	Packed     bool     `json:"packed,omitempty"`
	Host       string   `json:"host,omitempty"`
	Properties []string `json:"properties,omitempty"`
}

// Limits on one request, far above any real cluster. They keep sums from overflowing.
const (
	MaxParts     = 10_000
	MaxTasks     = 10_000_000
	MaxTaskCount = 1_000_000 // cores, GPUs or a named resource
	MaxJobSize   = 65536 * TB
	// MaxUnlikeParts bounds the different parts, not counting those that name a host.
	// A search takes time in proportion to them.
	MaxUnlikeParts = 256
)

// OutOfBounds says which of those limits the request exceeds, or returns "".
func (r *Request) OutOfBounds() string {
	if len(r.Parts) == 0 || len(r.Parts) > MaxParts {
		return fmt.Sprintf("a request must have from 1 to %d parts", MaxParts)
	}
	if slices.ContainsFunc(r.Named, func(n Named) bool { return n.Count > MaxTaskCount }) {
		return fmt.Sprintf("a job may have at most %d of a named resource", MaxTaskCount)
	}
	var tasks, size float64
	for _, p := range r.Parts {
		t := p.Task
		if p.Tasks < 1 || t.Cores < 1 || min(t.GPUs, int64(t.Memory), int64(t.Swap), int64(t.Disk)) < 0 {
			return "each part of a request needs at least one task of one core"
		}
		if max(t.Cores, t.GPUs, p.Whole.Count) > MaxTaskCount {
			return fmt.Sprintf("a task may have at most %d cores or GPUs", MaxTaskCount)
		}
		tasks += float64(p.Tasks)
		size += float64(p.Tasks) * float64(max(t.Memory, t.Swap, t.Disk))
	}
	if tasks > MaxTasks || size > float64(MaxJobSize) {
		return fmt.Sprintf("a job may have at most %d tasks and %s of memory or disk", MaxTasks, MaxJobSize)
	}
	return ""
}

// Duration returns how long the job is planned for.
func (r *Request) Duration() Duration {
	if r.Walltime <= 0 {
		return Endless
	}
	return min(r.Walltime, Endless)
}

// Total returns the sum of all tasks.
func (r *Request) Total() Resources {
	var total Resources
	for i := range r.Parts {
		total = total.Plus(r.Parts[i].Task, r.Parts[i].Tasks)
	}
	return total
}

// Hostcount returns how many hosts the request asks for. A packed part counts as one.
func (r *Request) Hostcount() int64 {
	var hosts int64
	for i := range r.Parts {
		if r.Parts[i].Packed {
			hosts++
		} else {
			hosts += r.Parts[i].Tasks
		}
	}
	return hosts
}

// String says what the request asks of nodes, as in "2 nodes of 4 cores, 1 GPU".
func (r *Request) String() string {
	const shown = 4
	var words []string
	for _, p := range r.Parts[:min(len(r.Parts), shown)] {
		word := units.Count(p.Tasks, "node")
		if p.Packed {
			word = units.Count(p.Tasks, "task")
		}
		word = cmp.Or(p.Host, word) + " with " + p.Task.String()
		if p.Whole.Unit != "" {
			word += ", on " + units.Count(p.Whole.Count, "whole "+string(p.Whole.Unit))
		}
		if properties := slices.Concat(p.Properties, r.Features); len(properties) > 0 {
			word += " (" + strings.Join(properties, ", ") + ")"
		}
		words = append(words, word)
	}
	if len(r.Parts) > shown {
		words = append(words, units.Count(len(r.Parts)-shown, "more part"))
	}
	if len(r.Named) > 0 {
		words = append(words, Resources{Named: r.Named}.String())
	}
	return strings.Join(words, " + ")
}
