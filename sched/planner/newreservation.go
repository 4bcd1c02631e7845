package planner

import (
	"lanai/sched"
)

// ChooseNodes returns up to count of the candidates for a new reservation of each
// on every node (zero for whole nodes). Nodes that are up and have that free of
// jobs, promises and reservations throughout the window come first.
func (p *Plan) ChooseNodes(w sched.Window, each sched.Resources, candidates []string, count int) []string {
	names := p.profile().Fork().ChooseNodes(w, each, candidates)
	return names[:min(max(count, 0), len(names))]
}

// InTheWay returns the running jobs that a new reservation would not admit, and
// that leave it less than it asks for when it begins.
func (p *Plan) InTheWay(r *sched.Reservation) []*sched.Job { return p.profile().InTheWay(r) }
