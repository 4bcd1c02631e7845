package sim

import (
	"cmp"
	"context"
	"slices"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/torque/request"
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
	// BlockedWords counts, by word, the jobs of an accounting log whose request would be blocked.
	BlockedWords []request.WordCount `json:"blocked_words"`
	Warnings     []string            `json:"warnings"`
}

// Refusal counts the jobs that cannot run for one reason.
type Refusal struct {
	Why   string `json:"why"`
	Jobs  int    `json:"jobs"`
	First string `json:"first_job"`
}

// Replay runs a trace under the variant's policy and node settings.
func (v Variant) Replay(ctx context.Context, trace *Trace, options Options) (*Run, error) {
	nodes := make([]*sched.Node, len(trace.Nodes))
	for i, n := range trace.Nodes {
		configured := *n
		v.Config.ApplyNode(&configured)
		nodes[i] = &configured
	}
	jobs, blocked := reread(trace, v.Config.RequestPolicy())
	result, err := Replay(ctx, jobs, nodes, v.Config.Policy, options)
	if err != nil {
		return nil, err
	}
	warnings := append(append([]string{}, v.Config.Warnings...), v.Config.UnknownHosts(nodes)...)
	return &Run{Config: v.Name, Result: result, Refusals: refusals(result.Outcomes), BlockedWords: blocked.Words(), Warnings: warnings}, nil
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
