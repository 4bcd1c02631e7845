package command

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/report"
	"lanai/sched/units"
)

// priority is a job's priority with the terms that add up to it.
type priority struct {
	Total      float64     `json:"total"`
	Components []component `json:"components"`
}

type component struct {
	Name    string   `json:"name"`
	Weight  float64  `json:"weight"`
	Points  float64  `json:"points"`
	Factors []factor `json:"factors"`
}

type factor struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
	Points float64 `json:"points"`
}

func (r *request) priority(j *sched.Job) *priority {
	terms := r.view.Plan.Priority(j)
	return &priority{terms.Total, mapped(terms.Components, func(c planner.Component) component {
		return component{c.Name, c.Weight, c.Points, mapped(c.Factors, func(f planner.Factor) factor {
			return factor{f.Name, f.Value, f.Weight, f.Points}
		})}
	})}
}

func (pr *priority) termsText(p *printer) {
	for _, c := range pr.Components {
		var terms []string
		for _, f := range c.Factors {
			if f.Points != 0 {
				terms = append(terms, f.Name+" "+decimal(f.Value, 2)+" x "+decimal(f.Weight, -1))
			}
		}
		if c.Points != 0 {
			p.row(units.Columns{12, -11, 0}, decimal(c.Points, 1), c.Name, strings.Join(terms, ", "))
		}
	}
}

type priorityTable struct {
	heading
	Partition string        `json:"partition"`
	Jobs      []jobPriority `json:"jobs"`
}

type jobPriority struct {
	ID       string         `json:"id"`
	User     string         `json:"user"`
	Override sched.Override `json:"override,omitzero"`
	*priority
}

func diagnosePriority(r *request, o diagnoseOptions) (result, error) {
	jobs, err := r.selectJobs(o.names)
	if len(o.names) == 0 {
		for w := range r.rows.Queue() {
			if (o.verbose || report.InLine(w)) && r.rows.MayRunIn(w.Job, o.partition) {
				jobs = append(jobs, w.Job)
			}
		}
	} else if len(jobs) == 0 {
		return nil, err
	}
	t := &priorityTable{Partition: report.AllPartitions, Jobs: mapped(jobs, func(j *sched.Job) jobPriority {
		return jobPriority{shortID(j), j.User, j.Override, r.priority(j)}
	})}
	if o.partition != "" {
		t.Partition = o.partition
	}
	slices.SortStableFunc(t.Jobs, func(a, b jobPriority) int { return cmp.Compare(b.Total, a.Total) })
	return t, err
}

func (c *component) factor(name string) *factor {
	if i := slices.IndexFunc(c.Factors, func(f factor) bool { return f.Name == name }); i >= 0 {
		return &c.Factors[i]
	}
	return nil
}

// columns lists the components and factors that count for some job, each with
// the size of its points summed over all jobs.
func (t *priorityTable) columns() []*component {
	var columns []*component
	for _, j := range t.Jobs {
		for _, c := range j.Components {
			i := slices.IndexFunc(columns, func(col *component) bool { return col.Name == c.Name })
			if i < 0 {
				i, columns = len(columns), append(columns, &component{Name: c.Name, Weight: c.Weight})
			}
			col := columns[i]
			col.Points += math.Abs(c.Points)
			for _, f := range c.Factors {
				if known := col.factor(f.Name); known != nil {
					known.Points += math.Abs(f.Points)
				} else if f.Points != 0 {
					col.Factors = append(col.Factors, factor{Name: f.Name, Weight: f.Weight, Points: math.Abs(f.Points)})
				}
			}
		}
	}
	return slices.DeleteFunc(columns, func(col *component) bool { return col.Points == 0 })
}

// cell writes lead(a:b:c), as Maui lays a component out.
func (col *component) cell(lead string, each func(factor) string) string {
	if len(col.Factors) == 0 {
		return lead
	}
	return lead + "(" + strings.Join(mapped(col.Factors, func(f factor) string {
		text := each(f)
		return strings.Repeat(" ", max(max(len(f.Name), 7)-len(text), 0)) + text
	}), ":") + ")"
}

func (t *priorityTable) text(p *printer) {
	p.line("diagnosing job priority information (partition: %s)", t.Partition)
	p.blank()
	columns := t.columns()
	titles, weights, shares := []string{"Job", "PRIORITY*>"}, []string{"Weights", "-------- "}, []string{"Percent Contribution", "-------- "}
	var spread float64
	for _, col := range columns {
		spread += col.Points
	}
	for _, col := range columns {
		titles = append(titles, col.cell(col.Name, func(f factor) string { return f.Name })+">")
		weights = append(weights, col.cell(decimal(col.Weight, -1), func(f factor) string { return decimal(f.Weight, -1) }))
		shares = append(shares, col.cell(decimal(units.Percent(col.Points, spread), 1), func(f factor) string { return decimal(units.Percent(f.Points, spread), 1) }))
	}
	gap := make([]string, len(titles))
	rows := [][]string{weights, gap}
	for _, j := range t.Jobs {
		row := []string{j.ID, marked(decimal(j.Total, 0), "*", j.Override.Rank != 0 || j.Override.Boost != 0)}
		for _, col := range columns {
			var own component
			if i := slices.IndexFunc(j.Components, func(c component) bool { return c.Name == col.Name }); i >= 0 {
				own = j.Components[i]
			}
			row = append(row, col.cell(decimal(own.Points, 1), func(f factor) string {
				return decimal(cmp.Or(own.factor(f.Name), &factor{}).Points, 1)
			}))
		}
		rows = append(rows, row)
	}
	p.table(titles, append(rows, gap, shares))
	p.blank()
	p.line("Each component shows its points, and in brackets those of its factors.")
	p.line("* indicates system prio set on job")
}
