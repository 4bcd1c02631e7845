package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// taskRun is some tasks of one merged part that stand together in a request.
type taskRun struct {
	part  int
	tasks int64
}

// mergeParts makes one part of all that ask for the same, and one task of all that
// name the same host. So a request costs the same however it is written. The runs
// keep the request's order, which is the order of its hosts; they are nil if that
// is the order of the merged parts. Packed parts that must stay apart are not merged.
func mergeParts(parts []sched.Part, apart bool) (merged []sched.Part, runs []taskRun) {
	if len(parts) == 1 && parts[0].Host == "" {
		return parts, nil
	}
	index := map[string]int{}
	var key []byte
	for at, p := range parts {
		p.Properties = slices.Compact(slices.Sorted(slices.Values(p.Properties)))
		if key = appendWords(key[:0], p.Host); p.Host == "" {
			key = appendTask(appendFlag(appendWords(key, p.Properties...), p.Packed), &p.Task)
			key = appendNumbers(appendWhole(key, p.Whole), int64(at)*oneIf(apart && p.Packed))
		}
		i, seen := index[string(key)]
		if !seen {
			i, index[string(key)] = len(merged), len(merged)
			merged = append(merged, sched.Part{Host: p.Host})
		}
		into, added := &merged[i], p.Tasks
		if p.Host == "" {
			p.Tasks += into.Tasks
			*into = p
		} else {
			added, into.Tasks, into.Task = 1-into.Tasks, 1, into.Task.Plus(p.Task, p.Tasks)
			into.Properties = append(into.Properties, p.Properties...)
		}
		if last := len(runs) - 1; last >= 0 && runs[last].part == i {
			runs[last].tasks += added
		} else if added > 0 {
			runs = append(runs, taskRun{i, added})
		}
	}
	if len(runs) == len(merged) {
		runs = nil
	}
	return merged, runs
}

func unlikeParts(merged []sched.Part) (count int) {
	for i := range merged {
		count += int(oneIf(merged[i].Host == ""))
	}
	return count
}

// countRoomWanted works out for each part how much room there must be for it. Any
// node that suits a larger part suits a smaller one too, and cannot serve both.
func countRoomWanted(parts []part) {
	for i := range parts {
		p := &parts[i]
		if p.roomWanted = p.Tasks; p.Packed || p.Host != "" {
			continue
		}
		for j := range parts {
			if o := &parts[j]; j != i && !o.Packed && o.Host == "" && covers(&o.Part, &p.Part) {
				p.roomWanted += o.Tasks
			}
		}
	}
}

// covers reports whether a task of p needs all that one of o does.
func covers(p, o *sched.Part) bool {
	a, b := &p.Task, &o.Task
	return a.Cores >= b.Cores && a.GPUs >= b.GPUs && a.Memory >= b.Memory && a.Swap >= b.Swap && a.Disk >= b.Disk &&
		p.Whole == o.Whole && (a.GPUs > 0) == (b.GPUs > 0) && !slices.ContainsFunc(o.Properties, func(name string) bool { return !slices.Contains(p.Properties, name) })
}

// inRequestOrder returns picks in the order in which the request lists their tasks.
func (c *requestClass) inRequestOrder(picks []pick) []pick {
	if len(c.parts) == 1 {
		return picks
	}
	picks = slices.SortedStableFunc(slices.Values(picks), func(x, y pick) int { return cmp.Compare(x.part.index, y.part.index) })
	if c.order == nil {
		return picks
	}
	next := make([]int, len(c.parts)) // by part: its first pick that has tasks left
	for i := len(picks) - 1; i >= 0; i-- {
		next[picks[i].part.index] = i
	}
	var ordered []pick
	for _, r := range c.order {
		for r.tasks > 0 {
			from := &picks[next[r.part]]
			k := *from
			k.tasks = min(k.tasks, r.tasks)
			ordered, r.tasks = append(ordered, k), r.tasks-k.tasks
			if from.tasks -= k.tasks; from.tasks == 0 {
				next[r.part]++
			}
		}
	}
	return ordered
}
