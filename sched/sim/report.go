package sim

import (
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

// Variant is a configuration to try.
type Variant struct {
	Name   string
	Config *conf.Config
}

// Run is a trace replayed under one variant.
type Run struct {
	Config string `json:"config"`
	*Result
	Refusals []Refusal `json:"refusals"` // the commonest first
	Warnings []string  `json:"warnings"`
}

// Refusal counts the jobs that cannot run for one reason.
type Refusal struct {
	Why   string `json:"why"`
	Jobs  int    `json:"jobs"`
	First string `json:"first_job"`
}

// Replay runs a trace under the variant's policy and node settings.
func (v Variant) Replay(ctx context.Context, trace *Trace, options Options) (*Run, error) {
	nodes, hosts := make([]*sched.Node, len(trace.Nodes)), make([]string, len(trace.Nodes))
	for i, n := range trace.Nodes {
		configured := *n
		v.Config.ApplyNode(&configured)
		nodes[i], hosts[i] = &configured, n.Name
	}
	result, err := Replay(ctx, trace.Jobs, nodes, v.Config.Policy, options)
	if err != nil {
		return nil, err
	}
	warnings := append(append([]string{}, v.Config.Warnings...), v.Config.UnknownHosts(hosts)...)
	return &Run{Config: v.Name, Result: result, Refusals: refusals(result.Outcomes), Warnings: warnings}, nil
}

func refusals(outcomes []Outcome) []Refusal {
	list, index := []Refusal{}, map[string]int{}
	for i := range outcomes {
		o := &outcomes[i]
		if o.Fate != CannotRun {
			continue
		}
		if _, known := index[o.Reason]; !known {
			index[o.Reason] = len(list)
			list = append(list, Refusal{Why: o.Reason, First: o.Job.ID})
		}
		list[index[o.Reason]].Jobs++
	}
	slices.SortStableFunc(list, func(a, b Refusal) int { return cmp.Compare(b.Jobs, a.Jobs) })
	return list
}

// Report sets the runs of one trace side by side.
type Report struct {
	Format   string          `json:"format"`
	Jobs     int             `json:"jobs"`
	Nodes    int             `json:"nodes"`
	Capacity sched.Resources `json:"capacity"`
	LeftOut  []LeftOut       `json:"left_out"`
	Notes    []string        `json:"notes"`
	Runs     []*Run          `json:"runs"`

	origin sched.Time
}

// NewReport describes a trace and its runs.
func NewReport(trace *Trace, runs []*Run) *Report {
	return &Report{
		Format: trace.Format, Jobs: len(trace.Jobs), Nodes: len(trace.Nodes), Capacity: Capacity(trace.Nodes),
		LeftOut: append([]LeftOut{}, trace.LeftOut...), Notes: append([]string{}, trace.Notes...),
		Runs: runs, origin: trace.Origin,
	}
}

// WriteSchedule writes a CSV with a row for each job of each run, in the trace's own seconds.
func (r *Report) WriteSchedule(w io.Writer) error {
	out := csv.NewWriter(w)
	// A csv.Writer keeps its first error for Error.
	_ = out.Write([]string{"job", "start", "submit", "end", "wait", "walltime", "cores", "gpus", "user", "hosts", "fate", "reason", "config"})
	for _, run := range r.Runs {
		for i := range run.Outcomes {
			_ = out.Write(r.scheduleRow(&run.Outcomes[i], run.Config))
		}
	}
	out.Flush()
	return out.Error()
}

func (r *Report) scheduleRow(o *Outcome, config string) []string {
	var start, end, wait string
	if o.Started() {
		start, wait = digits(o.Start-r.origin), digits(o.Wait())
	}
	if o.End != 0 {
		end = digits(o.End - r.origin)
	}
	hosts := make([]string, len(o.Placement))
	for i, slot := range o.Placement {
		hosts[i] = slot.Node
	}
	j, total := o.Job, o.Job.Request.Total()
	return []string{
		textCell(j.ID), start, digits(j.Submitted - r.origin), end, wait, digits(j.Request.Walltime),
		digits(total.Cores), digits(total.GPUs), textCell(j.User), textCell(strings.Join(hosts, "+")),
		string(o.Fate), textCell(o.Reason), textCell(config),
	}
}

func digits[N ~int | ~int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// textCell keeps a spreadsheet from taking a user's text for a formula.
func textCell(text string) string {
	if text = units.Printable(text); text != "" && strings.ContainsRune("=+-@", rune(text[0])) {
		return "'" + text
	}
	return text
}
