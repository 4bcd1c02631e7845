package command

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/report"
)

type nodeTable struct {
	heading
	Nodes []nodeWithQueues `json:"nodes"`

	verbose      bool
	reservations map[string]int // how many each node has, apart from its jobs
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
	t := &nodeTable{verbose: o.verbose, reservations: map[string]int{}}
	if slices.Equal(o.names, []string{report.GlobalName}) && r.view.Node(report.GlobalName) == nil {
		t.Nodes = []nodeWithQueues{{r.rows.GlobalNode(), []string{}}}
		return t, nil
	}
	nodes, err := r.selectNodes(o.partition, o.names)
	if len(nodes) == 0 && err != nil {
		return nil, err
	}
	t.Nodes = mapped(nodes, r.withQueues)
	for _, res := range r.view.Plan.Reservations {
		for _, name := range res.Nodes {
			t.reservations[name]++
		}
	}
	return t, err
}

// text has Maui's fifteen columns, which parsers count, and with -v lanai's own after
// them. Speed, Opsys, Arch and Network only keep their places.
func (t *nodeTable) text(p *printer) {
	titles := []string{"Name", "State>", "Procs>", "Memory>", "Disk>", "Swap>", "Speed>", "Opsys>", "Arch>", "Par>", "Load>", "Res>", " Classes", "Network", "Features"}
	own := []string{"GPUs>", "Jobs>", " Resources"}
	mauiColumns := len(titles)
	if t.verbose {
		titles = append(titles, own...)
	}
	pair := func(free, all int64) string { return whole(free) + ":" + whole(all) }
	sizes := func(free, all sched.Bytes) string { return pair(megabytes(free), megabytes(all)) }
	rows := [][]string{make([]string, len(titles))} // Maui leaves a line empty under the titles
	row := func(name, state string, free, all sched.Resources, jobs string, rest ...string) {
		cells := make([]string, mauiColumns)
		copy(cells, append([]string{name, state, pair(free.Cores, all.Cores), sizes(free.Memory, all.Memory), sizes(free.Disk, all.Disk), sizes(free.Swap, all.Swap)}, rest...))
		named := mapped(all.Named, func(n sched.Named) string { return n.Name + "_" + pair(free.Count(n.Name), n.Count) })
		rows = append(rows, append(cells, pair(free.GPUs, all.GPUs), jobs, " "+bracketed(named))[:len(titles)])
	}
	var free, all sched.Resources
	var active, idle, down int
	for _, n := range t.Nodes {
		classes := mapped(n.Queues, func(queue string) string { return queue + "_" + pair(n.Free.Cores, n.Capacity.Cores) })
		row(n.Name, n.Status, n.Free, n.Capacity, whole(len(n.Jobs)), "1.00", none, none, n.PartitionName(), decimal(n.Load, 2),
			fmt.Sprintf("%03d", len(n.Jobs)+t.reservations[n.Name]), " "+bracketed(classes), "[DEFAULT]", bracketed(features(n.Node.Node)))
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
	row("-----", "---", free, all, "")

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
