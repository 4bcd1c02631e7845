package request

import (
	"cmp"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
)

// ParseGPUs reads exec_gpus. It lists each GPU once, by host and index.
func ParseGPUs(execGPUs string) []rm.GPU {
	var gpus []rm.GPU
	for item := range strings.SplitSeq(execGPUs, "+") {
		node, digits, _ := strings.Cut(item, "-gpu/")
		if index, err := parseCount(digits, 0, sched.MaxTaskCount); err == nil {
			gpus = append(gpus, rm.GPU{Node: node, Index: int(index)})
		}
	}
	slices.SortFunc(gpus, func(a, b rm.GPU) int { return cmp.Or(strings.Compare(a.Node, b.Node), a.Index-b.Index) })
	return slices.Compact(gpus)
}

// CountSlots returns how many cores a list such as "3" or "0-3,8" names.
// An item that cannot be read counts as one.
func CountSlots(list string) int64 {
	var count int64
	for item := range strings.SplitSeq(list, ",") {
		count++
		if from, to, isRange := strings.Cut(item, "-"); isRange {
			first, _ := parseCount(from, 0, sched.MaxTaskCount)
			last, _ := parseCount(to, 0, sched.MaxTaskCount)
			count += max(0, last-first)
		}
	}
	return count
}

// Held returns what a started job holds: the cores of exec_host, the GPUs given,
// and on each node its share of the memory and disk that it asked for.
func Held(r *sched.Request, execHost string, gpus []rm.GPU) sched.Placement {
	placement, at := cores(execHost)
	shareOut(r, placement)
	for i := range placement {
		placement[i].Held.GPUs = 0
	}
	for _, g := range gpus {
		if i, known := at[g.Node]; known {
			placement[i].Held.GPUs++
		} else {
			at[g.Node] = len(placement)
			placement = append(placement, sched.Slot{Node: g.Node, Held: sched.Resources{GPUs: 1}})
		}
	}
	return placement
}

// Presumed is Held for a job whose GPUs were not recorded, as in the accounting
// log. It is taken to have had those that it asked for.
func Presumed(r *sched.Request, execHost string) sched.Placement {
	placement, _ := cores(execHost)
	shareOut(r, placement)
	return placement
}

func cores(execHost string) (placement sched.Placement, at map[string]int) {
	at = map[string]int{}
	for item := range strings.FieldsFuncSeq(execHost, func(c rune) bool { return c == '+' || c == '|' }) {
		node, slots, _ := strings.Cut(item, "/")
		i, known := at[node]
		if !known {
			i, at[node] = len(placement), len(placement)
			placement = append(placement, sched.Slot{Node: node})
		}
		placement[i].Held.Cores += CountSlots(slots)
	}
	return placement, at
}

// shareOut divides all but the cores of a request among its hosts. Torque lists
// them in the order of the parts, so the request's cores are laid along the held
// ones, stretched if the two counts differ, and each host gets what lies on it.
func shareOut(r *sched.Request, placement sched.Placement) {
	asked, held := r.Total().Cores, placement.Total().Cores
	var passed int64
	var given sched.Resources
	walk := partWalk{parts: r.Parts}
	for i := range placement {
		slot := &placement[i].Held
		passed += slot.Cores
		due := walk.upTo(int64(share(sched.Bytes(asked), passed, held)))
		due.Cores = passed
		*slot, given = due.Plus(given, -1), due
	}
}

// partWalk moves along a request's cores.
type partWalk struct {
	parts  []sched.Part
	passed sched.Resources // the sum of the parts left behind
}

// upTo returns what belongs to the first cores of the request. They never go down.
func (w *partWalk) upTo(cores int64) sched.Resources {
	for len(w.parts) > 0 {
		part := w.parts[0]
		whole := sched.Resources{}.Plus(part.Task, part.Tasks)
		if within := cores - w.passed.Cores; within < whole.Cores {
			return w.passed.Plus(sched.Resources{
				GPUs:   (within + part.Task.Cores - 1) / part.Task.Cores * part.Task.GPUs,
				Memory: share(whole.Memory, within, whole.Cores),
				Swap:   share(whole.Swap, within, whole.Cores),
				Disk:   share(whole.Disk, within, whole.Cores),
			}, 1)
		}
		w.passed, w.parts = w.passed.Plus(whole, 1), w.parts[1:]
	}
	return w.passed
}
