package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Gap is what a node has free from now, and for how long.
type Gap = fit.Gap

// Gaps returns what could be started on now by jobs that have the same owner, queue and
// properties as the given one. A node appears once for each step down in what it has free.
func (p *Plan) Gaps(like *sched.Job) []Gap {
	j := p.ask().suppose(asWaiting(like))
	if j.mayPreempt() {
		return p.profileForPreemptors().Gaps(j.info())
	}
	return p.profile().Fork().Gaps(j.info())
}
