package sim

import (
	"lanai/sched"
)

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
