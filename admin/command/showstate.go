package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showstateSpec = &spec{
	name:     "showstate",
	summary:  "Draw a map of the nodes and the jobs on them",
	examples: []string{"showstate"},
	define: func(*pflag.FlagSet) action {
		return func(r *request, _ []string) (result, error) {
			_, active := r.rows.Activity(sched.QueueKind)
			return &clusterState{Jobs: mapped(r.rows.Started(), r.rows.ActiveJob), Nodes: mapped(r.rows.Nodes(""), r.withQueues), active: active.Jobs}, nil
		}
	},
}

type clusterState struct {
	heading
	Jobs  []report.ActiveJob `json:"jobs"`
	Nodes []nodeWithQueues   `json:"nodes"`

	active int64 // how many jobs have started, including those that the caller may not see
}

const jobLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

func (s *clusterState) text(p *printer) {
	p.line("cluster state summary for %s", p.date(s.Time))
	p.blank()
	columns := units.Columns{3, -18, 1, 9, 8, 5, 4, 11, 20}
	p.tintedRow(bold, columns, "", "JobName", "S", "User", "Group", "Procs", "GPUs", "Remaining", "StartTime")
	p.blank()
	letters := map[string]string{}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		if letters[j.ID] = "&"; i < len(jobLetters) {
			letters[j.ID] = jobLetters[i : i+1]
		}
		p.row(columns, "("+letters[j.ID]+")", j.ID, j.State[:1], word(j.User), word(j.Group), whole(j.Cores), whole(j.GPUs), j.Remaining.String(), p.date(j.Started))
	}
	p.blank()
	busy := slices.DeleteFunc(slices.Clone(s.Nodes), func(n nodeWithQueues) bool { return len(n.Jobs) == 0 })
	p.line("usage summary:  %s  %s", units.Count(s.active, "active job"), units.Count(len(busy), "active node"))
	p.blank()

	const perRow = 16
	var rows [][]string
	for nodes := range slices.Chunk(s.Nodes, perRow) {
		rows = append(rows, []string{nodes[0].Name, nodes[len(nodes)-1].Name, strings.Join(mapped(nodes, func(n nodeWithQueues) string {
			return "[" + n.symbol(letters) + "]"
		}), "")})
	}
	p.table([]string{"From", "To", "Nodes"}, rows)
	p.blank()
	p.line("Key:  [ ]:Idle [+]:Several Jobs [&]:Unlettered Job [@]:Busy w/No Job")
	p.line("      [!]:Drained [#]:Down [*]:Down w/Job")
}

func (n nodeWithQueues) symbol(letters map[string]string) string {
	switch {
	case n.Status == "Down" && len(n.Jobs) > 0:
		return "*"
	case n.Status == "Down":
		return "#"
	case len(n.Jobs) > 1:
		return "+"
	case len(n.Jobs) == 1:
		return cmp.Or(letters[n.Jobs[0]], "&")
	case n.Status == "Drained":
		return "!"
	case n.Status == "Busy":
		return "@"
	}
	return " "
}
