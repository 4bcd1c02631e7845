package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Gap is what a node has free from now, and for how long.
type Gap = fit.Gap

// Gaps returns what jobs with the owner, queue and properties of like could start
// on now. A node appears once for each step down in what it has free.
func (p *Plan) Gaps(like *sched.Job) []Gap {
	j := p.ask().suppose(asWaiting(like))
	if j.mayPreempt() {
		return p.profileForPreemptors().Gaps(j.info())
	}
	return p.profile().Fork().Gaps(j.info())
}

// ChooseNodes returns up to count of the candidates for a new reservation of each
// on every node (zero for whole nodes). Nodes that are up and have that free of
// jobs, promises and reservations throughout the window come first.
func (p *Plan) ChooseNodes(w sched.Window, each sched.Resources, candidates []string, count int) []string {
	names := p.profile().Fork().ChooseNodes(w, each, candidates)
	return names[:min(max(count, 0), len(names))]
}
