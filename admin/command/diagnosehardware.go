package command

import (
	"fmt"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type hardwareTable struct {
	heading
	Kinds []*nodeGroup `json:"kinds"`
}

func diagnoseHardware(r *request, _ diagnoseOptions) (result, error) {
	return &hardwareTable{Kinds: groupNodes(r.rows.Nodes(""), func(n *report.Node) string {
		// Like nodes report slightly different amounts of memory.
		kind := fmt.Sprintf("%s, %dgb", units.Count(n.Capacity.Cores, "core"), (n.Capacity.Memory+sched.GB/2)/sched.GB)
		if n.Capacity.GPUs > 0 {
			kind += ", " + units.Count(n.Capacity.GPUs, "GPU")
		}
		if model := n.GPUModel(); model != "" {
			kind += " (" + model + ")"
		}
		return kind
	})}, nil
}

func (t *hardwareTable) text(p *printer) {
	p.table([]string{"Kind", "Nodes>", "Up>", "Active>", "ProcsUsed>", "GPUsUsed>", " Hosts"}, mapped(t.Kinds, func(g *nodeGroup) []string {
		return indentLast([]string{g.Name, whole(len(g.Nodes)), whole(g.Up), whole(g.Active),
			fmt.Sprintf("%d/%d", g.Dedicated.Cores, g.Working.Cores), fmt.Sprintf("%d/%d", g.Dedicated.GPUs, g.Working.GPUs), units.HostRanges(g.Nodes)})
	}))
}
