package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

var taskCount = regexp.MustCompile(`(?i)^TASKS *(?:==?|>=) *(.*)$`)

// parseTask reads Maui's PROCS=2;MEM=4096. Other names are the site's own resources.
func parseTask(text string, gpus int64) (task sched.Resources, err error) {
	task.GPUs = gpus
	for _, setting := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(";,: ", r) }) {
		name, value, _ := strings.Cut(setting, "=")
		amount := func() int64 {
			n, fault := strconv.ParseUint(value, 10, 32)
			if fault != nil || n > sched.MaxTaskCount {
				err = fmt.Errorf("%.80q needs a count, as in PROCS=2;MEM=4096;GPUS=1", setting)
			}
			return int64(n)
		}
		switch strings.ToUpper(name) {
		case "PROCS":
			task.Cores = amount()
		case "GPUS":
			task.GPUs = amount()
		case "MEM":
			task.Memory, err = parseMemory(value)
		case "SWAP":
			task.Swap, err = parseMemory(value)
		case "DISK":
			task.Disk, err = parseMemory(value)
		default:
			task = task.Plus(sched.Resources{Named: []sched.Named{{Name: name, Count: amount()}}}, 1)
		}
		if err != nil {
			return task, err
		}
	}
	if text != "" && task.IsZero() {
		return task, fmt.Errorf("%.80q reserves nothing", text)
	}
	task.Cores = cmp.Or(task.Cores, task.GPUs)
	return task, nil
}

// filterNodes returns the nodes of a host expression, by default all, that are
// in a partition and have some features.
func (r *request) filterNodes(expression, partition string, features []string) (nodes []*sched.Node, note string, err error) {
	if partition, err = r.partition(partition); err != nil {
		return nil, "", err
	}
	if nodes, note, err = r.matchNodes(cmp.Or(expression, everything)); err != nil {
		return nil, "", err
	}
	nodes = slices.DeleteFunc(nodes, func(n *sched.Node) bool {
		return !n.HasAll(features) || partition != "" && n.PartitionName() != partition
	})
	if len(nodes) == 0 {
		return nil, "", fmt.Errorf("no node of %.80s is in the partition and has the features asked for", cmp.Or(expression, everything))
	}
	return nodes, note, nil
}

// chooseNodes chooses the nodes of a reservation, and returns what may surprise about them.
func (r *request) chooseNodes(res *sched.Reservation, o reserveOptions, operands []string) (notes []string, err error) {
	for _, named := range res.Each.Named {
		if !slices.ContainsFunc(r.view.Snapshot.Nodes, func(n *sched.Node) bool { return n.Capacity.Count(named.Name) > 0 }) {
			return nil, errors.Join(fmt.Errorf("no node has a resource %.80q", named.Name),
				hint("A SIZE has PROCS, GPUS, MEM, SWAP, DISK or a resource that the site gives to nodes."))
		}
	}
	var tasks int64
	if match := taskCount.FindStringSubmatch(operands[0]); match != nil {
		if tasks, err = strconv.ParseInt(match[1], 10, 32); err != nil || tasks < 1 || len(operands) > 1 || o.count > 0 {
			return nil, usagef("TASKS==N takes a count of at least 1, and neither hosts nor -t beside it")
		}
		operands = []string{everything}
	}
	var candidates []string
	for _, expression := range operands {
		if strings.TrimSpace(expression) == "" {
			return nil, usagef("the list of hosts is empty")
		}
		nodes, note, err := r.filterNodes(expression, o.partition, splitNames(o.features))
		if err != nil {
			return nil, err
		}
		if candidates = append(candidates, mapped(nodes, nodeName)...); note != "" {
			notes = append(notes, note)
		}
	}
	candidates = distinctInOrder(candidates)
	ranked := func(each sched.Resources) []string {
		return r.view.Plan.ChooseNodes(res.Windows[0], each, candidates, len(candidates))
	}

	chosen := candidates
	if !res.Each.IsZero() || tasks > 0 || o.count > 0 {
		if chosen = ranked(res.Each); len(chosen) == 0 {
			return nil, fmt.Errorf("none of those nodes has %s", res.Each)
		}
	}
	switch {
	case tasks > 0 && res.Each.IsZero():
		chosen, err = r.coverCores(chosen, tasks)
	case tasks > 0:
		chosen, res.Each, err = r.packTasks(res.Each, tasks, chosen, ranked)
	case int(o.count) > len(chosen):
		err = fmt.Errorf("-t asks for %s, and only %d match", units.Count(int64(o.count), "node"), len(chosen))
	case o.count > 0:
		chosen = chosen[:o.count]
	case len(chosen) < len(candidates):
		notes = append(notes, fmt.Sprintf("left out for want of %s: %s", res.Each, units.Count(len(candidates)-len(chosen), "node")))
	}
	isChosen := map[string]bool{}
	for _, name := range chosen {
		isChosen[name] = true
	}
	res.Nodes = slices.DeleteFunc(nodeNames(r.view, nil), func(name string) bool { return !isChosen[name] })
	return notes, err
}

// coverCores takes whole nodes, in order, until they have so many cores.
func (r *request) coverCores(nodes []string, cores int64) ([]string, error) {
	var sum int64
	for i, name := range nodes {
		if sum += r.view.Node(name).Capacity.Cores; sum >= cores {
			return nodes[:i+1], nil
		}
	}
	return nil, fmt.Errorf("%s were asked for, and the nodes that match have %d", units.Count(cores, "core"), sum)
}

// packTasks puts tasks on the fewest nodes that can each take the same number,
// since a reservation holds the same on all of its nodes.
func (r *request) packTasks(task sched.Resources, tasks int64, nodes []string, ranked func(sched.Resources) []string) ([]string, sched.Resources, error) {
	for hosts := int64(1); hosts <= min(tasks, int64(len(nodes))); hosts++ {
		if tasks%hosts != 0 || tasks/hosts > int64(sched.MaxJobSize/max(task.Memory, task.Swap, task.Disk, 1)) {
			continue
		}
		each := sched.Resources{}.Plus(task, tasks/hosts)
		if fitting := ranked(each); int64(len(fitting)) >= hosts {
			return fitting[:hosts], each, nil
		}
	}
	return nil, task, errors.Join(fmt.Errorf("%s of %s cannot be spread evenly over the %s that match", units.Count(tasks, "task"), task, units.Count(len(nodes), "node")),
		hint("A reservation holds the same on each of its nodes."))
}
