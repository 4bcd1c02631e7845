package command

import (
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type partitionTable struct {
	heading
	Partitions []*nodeGroup `json:"partitions"`
}

func diagnosePartitions(r *request, o diagnoseOptions) (result, error) {
	for _, name := range o.names {
		if _, err := r.partition(name); err != nil {
			return nil, err
		}
	}
	nodes := r.rows.Nodes("")
	groups := append(groupNodes(nodes, func(*report.Node) string { return report.AllPartitions }), groupNodes(nodes, (*report.Node).PartitionName)...)
	return &partitionTable{Partitions: slices.DeleteFunc(groups, func(g *nodeGroup) bool { return !o.named(g.Name) })}, nil
}

func (t *partitionTable) text(p *printer) {
	columns := units.Columns{-12, 10, 10, 7, 10, 7}
	p.line("Displaying Partition Status")
	p.blank()
	p.tintedRow(bold, columns, "Partition", "Configured", "Up", "U/C", "Dedicated", "D/U")
	p.blank()
	section := func(title string, figures func(*nodeGroup) (all, up, dedicated int64)) {
		p.line("%s%s", title, strings.Repeat("-", 61-len(title)))
		for _, g := range t.Partitions {
			all, up, dedicated := figures(g)
			p.row(columns, g.Name, whole(all), whole(up), decimal(units.Percent(up, all), 2)+"%", whole(dedicated), decimal(units.Percent(dedicated, up), 2)+"%")
		}
	}
	resource := func(title string, of func(sched.Resources) int64) {
		section(title, func(g *nodeGroup) (_, _, _ int64) { return of(g.Configured), of(g.Working), of(g.Dedicated) })
	}
	section("NODE", func(g *nodeGroup) (_, _, _ int64) { return int64(len(g.Nodes)), g.Up, g.Active })
	resource("PROC", func(r sched.Resources) int64 { return r.Cores })
	resource("GPU", func(r sched.Resources) int64 { return r.GPUs })
	resource("MEM", func(r sched.Resources) int64 { return megabytes(r.Memory) })
}
