package command

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showresSpec = &spec{
	name:     "showres",
	operands: "[RESERVATION|JOB...]",
	summary:  "List reservations, running jobs and promised starts",
	details: `Type User is a reservation. Type Job is a running job (R) or a promised start (I).
A standing reservation shows its next two occurrences.`,
	examples:    []string{"showres -v course", "showres -n"},
	maxOperands: many,
	complete:    reservationNames,
	define: func(flags *pflag.FlagSet) action {
		list := &reservationList{}
		flags.BoolVarP(&list.byNode, "nodes", "n", false, "one line for each node of each")
		flags.BoolVarP(&list.verbose, "verbose", "v", false, "add GPUs, hosts and who is admitted")
		partition := flags.StringP("partition", "p", "", "only those with a node in `PARTITION`")
		const same = "accepted as in Maui, where it changes nothing"
		flags.BoolP("relative", "r", false, same)
		flags.BoolP("summary", "s", false, same)
		flags.BoolP("grep", "g", false, same)
		return func(r *request, operands []string) (result, error) {
			partition, err := r.partition(*partition)
			if err != nil {
				return nil, err
			}
			if list.Reservations, err = r.selectReservations(operands); len(list.Reservations) == 0 && err != nil {
				return nil, err
			}
			list.Reservations = slices.DeleteFunc(list.Reservations, func(b *reservationRow) bool {
				return partition != "" && !slices.ContainsFunc(b.Nodes, func(s sched.Slot) bool { return r.rows.PartitionOf(sched.Placement{s}) == partition })
			})
			list.nodeOrder = nodeNames(r.view, nil)
			return list, err
		}
	},
}

type reservationList struct {
	heading
	Reservations []*reservationRow `json:"reservations"`

	byNode, verbose bool
	nodeOrder       []string
}

func (l *reservationList) text(p *printer) {
	if l.byNode {
		l.nodesText(p)
		return
	}
	columns := units.Columns{-18, 5, 1, 11, 11, 11, 9, 20}
	p.line("Reservations")
	p.blank()
	p.tintedRow(bold, append(columns[:7:7], -20), "ReservationID", "Type", "S", "Start", "End", "Duration", "N/P   ", " StartTime")
	p.blank()
	for _, b := range l.Reservations {
		p.row(columns, b.ID, b.Type, cmp.Or(b.State, "-")[:1], report.Until(l.Time, b.Start).String(), report.Until(l.Time, b.End).String(), b.length().String(),
			fmt.Sprintf("%d/%-4d", len(b.Nodes), b.Total.Cores), p.date(b.Start))
		if !l.verbose {
			continue
		}
		p.line("    Holds %s on %s", sched.Resources{Cores: b.Total.Cores, GPUs: b.Total.GPUs}, units.HostRanges(b.hosts()))
		if b.Reservation != nil {
			p.line("    Admits %s", admitted(b.Reservation.ACL))
		}
	}
	p.blank()
	p.line("%s located", units.Count(len(l.Reservations), "reservation"))
}

// onNode is a reservation's part of one node.
type onNode struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	State string `json:"state,omitempty"`
	sched.Window
	Held sched.Resources `json:"held"`
}

func reservationsByNode(list []*reservationRow) map[string][]onNode {
	byNode := map[string][]onNode{}
	for _, b := range list {
		for _, slot := range b.Nodes {
			byNode[slot.Node] = append(byNode[slot.Node], onNode{b.ID, b.Type, b.State, b.Window, slot.Held})
		}
	}
	return byNode
}

func (l *reservationList) nodesText(p *printer) {
	columns, shown := units.Columns{20, 10, 18, 10, 4, 11, 11, 20, 5}, 8
	if l.verbose {
		shown++
	}
	p.line("reservations on %s", p.date(l.Time))
	p.blank()
	p.tintedRow(bold, columns, []string{"NodeName", "Type", "ReservationID", "JobState", "Task", "Start", "Duration", "StartTime", "GPUs"}[:shown]...)
	p.blank()
	byNode, rows := reservationsByNode(l.Reservations), 0
	for _, node := range l.nodeOrder {
		for _, b := range byNode[node] {
			tasks, start := b.Held.Cores, report.Until(l.Time, b.Start)
			if b.Type == "User" {
				tasks = 1
			}
			if start == 0 {
				start = -1 // parsers take the minus sign to mean that it has begun
			}
			p.row(columns, []string{node, b.Type, b.ID, cmp.Or(b.State, "N/A"), whole(tasks), start.String(), report.Until(b.Start, b.End).String(), p.date(b.Start), whole(b.Held.GPUs)}[:shown]...)
			rows++
		}
	}
	p.line("%s reserved", units.Count(rows, "node"))
}
