package planner

import (
	"maps"
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Used returns what running jobs and this plan's starts hold on a node: all of
// it, if a job has the node to itself.
func (p *Plan) Used(node string) sched.Resources { return p.profile().Used(node) }

// Holding is what one credential's running jobs count for against its limits.
type Holding struct {
	Credential sched.Credential `json:"credential"`
	Jobs       int64            `json:"jobs"`
	Nodes      int64            `json:"nodes"`
	Held       sched.Resources  `json:"held"`
}

// Holdings lists each credential that has running jobs, in order.
func (p *Plan) Holdings() []Holding {
	c, sums := p.cycle, map[sched.Credential]Holding{}
	type stay struct {
		sched.Credential
		node string
	}
	counted := map[stay]bool{}
	add := func(j *fit.JobInfo, placement sched.Placement) {
		held, inQueue := c.jobs.index.Withheld(j, placement), sched.Credential{Kind: sched.UserInQueue, Name: j.Owner.User, Within: j.Owner.Queue}
		for _, credential := range append(j.Owner.Credentials(), inQueue) {
			sum := sums[credential]
			for _, slot := range placement {
				if on := (stay{credential, slot.Node}); !counted[on] {
					counted[on] = true
					sum.Nodes++
				}
			}
			sums[credential] = Holding{credential, sum.Jobs + 1, sum.Nodes, sum.Held.Plus(held, 1)}
		}
	}
	for _, j := range c.started {
		if j.Job.State != sched.Suspended {
			add(j, j.Job.Placement)
		}
	}
	for i := range c.candidates {
		if w := &c.candidates[i]; w.starts {
			add(w.info(), w.booking.Placement)
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Holding) int { return a.Credential.Compare(b.Credential) })
}
