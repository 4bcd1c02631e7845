package command

import (
	"slices"

	"lanai/sched"
	"lanai/sched/report"
)

type nodeTable struct {
	heading
	Nodes []nodeWithQueues `json:"nodes"`

	verbose bool
}

// nodeWithQueues adds the queues whose jobs may run on a node.
type nodeWithQueues struct {
	*report.Node
	Queues []string `json:"queues"`
}

func (r *request) withQueues(n *report.Node) nodeWithQueues {
	return nodeWithQueues{n, r.queuesOf(n.Node)}
}

func diagnoseNodes(r *request, o diagnoseOptions) (result, error) {
	nodes, err := r.selectNodes(o.partition, o.names)
	if len(nodes) == 0 && err != nil {
		return nil, err
	}
	return &nodeTable{Nodes: mapped(nodes, r.withQueues), verbose: o.verbose}, err
}

func (t *nodeTable) text(p *printer) {
	titles := []string{"Name", "State>", "Procs>", "Memory>", "GPUs>", "Load>", "Jobs>", " Par", "Classes", "Features"}
	if t.verbose {
		titles = append(titles, "Disk>", "Swap>", " Resources")
	}
	pair := func(free, all int64) string { return whole(free) + ":" + whole(all) }
	var rows [][]string
	row := func(name, state string, free, all sched.Resources, rest ...string) {
		named := mapped(all.Named, func(n sched.Named) string { return n.Name + "_" + pair(free.Count(n.Name), n.Count) })
		rows = append(rows, slices.Concat(
			[]string{name, state, pair(free.Cores, all.Cores), pair(megabytes(free.Memory), megabytes(all.Memory)), pair(free.GPUs, all.GPUs)}, rest,
			[]string{pair(megabytes(free.Disk), megabytes(all.Disk)), pair(megabytes(free.Swap), megabytes(all.Swap)), " " + bracketed(named)},
		)[:len(titles)])
	}
	var free, all sched.Resources
	var active, idle, down int
	for _, n := range t.Nodes {
		row(n.Name, n.Status, n.Free, n.Capacity, decimal(n.Load, 2), whole(len(n.Jobs)), " "+n.PartitionName(), bracketed(n.Queues), bracketed(features(n.Node.Node)))
		free, all = free.Plus(n.Free, 1), all.Plus(n.Capacity, 1)
		switch {
		case !n.Up():
			down++
		case n.Status == "Idle":
			idle++
		default:
			active++
		}
	}
	row("-----", "---", free, all, "", "", "", "", "")

	p.line("diagnosing node table (free:configured; memory in MB)")
	p.table(titles, rows)
	p.blank()
	for _, n := range t.Nodes {
		if trouble := n.Trouble(); trouble != "" {
			p.tinted(yellow, "WARNING:  node '%s' %s", n.Name, trouble)
		}
	}
	p.line("Total Nodes: %d  (Active: %d  Idle: %d  Down: %d)", len(t.Nodes), active, idle, down)
}

// nodeGroup sums up some nodes.
type nodeGroup struct {
	Name       string          `json:"name"`
	Nodes      []string        `json:"nodes"`
	Up         int64           `json:"nodes_up"`
	Active     int64           `json:"nodes_active"`
	Configured sched.Resources `json:"configured"`
	Working    sched.Resources `json:"up"`
	Dedicated  sched.Resources `json:"dedicated"`
}

// groupNodes sums nodes by a key, in order of each key's first node.
func groupNodes(nodes []*report.Node, key func(*report.Node) string) []*nodeGroup {
	groups, byName := []*nodeGroup{}, map[string]*nodeGroup{}
	for _, n := range nodes {
		name := key(n)
		g := byName[name]
		if g == nil {
			g = &nodeGroup{Name: name}
			groups, byName[name] = append(groups, g), g
		}
		g.Nodes, g.Configured = append(g.Nodes, n.Name), g.Configured.Plus(n.Capacity, 1)
		if n.Up() {
			g.Up++
			g.Working, g.Dedicated = g.Working.Plus(n.Capacity, 1), g.Dedicated.Plus(n.Dedicated, 1)
			if len(n.Jobs) > 0 {
				g.Active++
			}
		}
	}
	return groups
}
