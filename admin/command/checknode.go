package command

import (
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
)

var checknodeSpec = &spec{
	name:        "checknode",
	operands:    "NODE...",
	summary:     "Describe a node: its resources, GPUs, jobs and reservations",
	details:     "A NODE may also be a range such as n[001-016], a regular expression or ALL.",
	examples:    []string{"checknode gpu03"},
	minOperands: 1, maxOperands: many,
	complete: nodeNames,
	define: func(flags *pflag.FlagSet) action {
		verbose := flags.BoolP("verbose", "v", false, "add Torque's own state, and the source of the GPU report")
		return func(r *request, operands []string) (result, error) {
			nodes, err := r.selectNodes("", operands)
			if len(nodes) == 0 {
				return nil, err
			}
			reservations := reservationsByNode(r.reservationRows())
			return &checkedNodes{verbose: *verbose, Nodes: mapped(nodes, func(n *report.Node) checkedNode {
				d := r.view.NodeDetail(n.Name)
				return checkedNode{r.withQueues(n), d.TorqueState, d.Note, string(d.Report.Source), unix(d.Report.Time), d.Report.Driver, r.rows.GPUs(n), reservations[n.Name]}
			})}, err
		}
	},
}

type checkedNodes struct {
	heading
	Nodes []checkedNode `json:"nodes"`

	verbose bool
}

type checkedNode struct {
	nodeWithQueues
	TorqueState  string       `json:"torque_state"`
	Note         string       `json:"note,omitempty"`
	GPUSource    string       `json:"gpu_report_source,omitempty"`
	GPUReported  sched.Time   `json:"gpu_report_time,omitempty"`
	GPUDriver    string       `json:"gpu_driver,omitempty"`
	GPUDevices   []report.GPU `json:"gpu_devices,omitempty"`
	Reservations []onNode     `json:"reservations,omitempty"`
}

func (c *checkedNodes) text(p *printer) {
	for i := range c.Nodes {
		c.Nodes[i].text(p, c.Time, c.verbose)
	}
}

func (n *checkedNode) text(p *printer, now sched.Time, verbose bool) {
	p.blank()
	p.tinted(bold, "checking node %s", n.Name)
	p.blank()
	p.line("State: %9s", n.Status)
	p.line("Configured Resources: %s", mauiResources(n.Capacity))
	p.line("Dedicated  Resources: %s", mauiResources(n.Dedicated))
	p.line("Available  Resources: %s", mauiResources(n.Free))
	if n.ReservedGPUs > 0 {
		p.line("Reserved   Resources: %s", mauiResources(sched.Resources{GPUs: n.ReservedGPUs}))
	}
	p.line("Load:       %.3f", n.Load)
	p.line("Partition:  %s", n.PartitionName())
	p.line("Features:   %s", bracketed(features(n.Node.Node)))
	p.line("Classes:    %s", bracketed(n.Queues))
	if n.Access != "" && n.Access != sched.Shared {
		p.line("NodeAccess: %s", n.Access)
	}
	if n.MaxJobs > 0 {
		p.line("MaxJobs:    %d", n.MaxJobs)
	}
	if n.Note != "" {
		p.line("Note:       %s", n.Note)
	}
	if verbose {
		p.line("In Torque:  %s", n.TorqueState)
		if n.GPUSource != "" {
			p.line("GPU report: from %s, %s old, driver %s", n.GPUSource, max(report.Until(n.GPUReported, now), 0), word(n.GPUDriver))
		}
	}
	if len(n.GPUDevices) > 0 {
		p.blank()
		gpuTable(p, n.GPUDevices)
	}
	p.blank()
	p.line("Reservations:")
	for _, b := range n.Reservations {
		held := sched.Resources{Cores: b.Held.Cores, GPUs: b.Held.GPUs}
		p.line("  %s '%s'(x%d)  %s -> %s (%s)  %s", b.Type, b.ID, b.Held.Cores, report.Until(now, b.Start), report.Until(now, b.End), report.Until(b.Start, b.End), held)
	}
	if len(n.Reservations) == 0 {
		p.line("  %s", none)
	}
	if len(n.Jobs) > 0 {
		p.line("JobList:  %s", strings.Join(n.Jobs, ","))
	}
	if trouble := n.Trouble(); trouble != "" {
		p.tinted(yellow, "ALERT:  node %s", trouble)
	}
	p.blank()
}
