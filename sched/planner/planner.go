package planner

import (
	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner/fit"
)

// Planner makes plans under one policy. It remembers what it has worked out about nodes
// and jobs, which makes later plans faster and never different. One goroutine at a time may use it.
type Planner struct {
	policy *sched.Policy
	scorer *fairshare.Scorer
	jobs   *jobCache
	spare  *Plan
	naive  bool // take no shortcuts; tests compare the two
}

// New returns a planner for a policy, which must not change afterwards.
func New(policy *sched.Policy) *Planner {
	return &Planner{policy: policy, scorer: fairshare.NewScorer(policy)}
}

// Plan runs one cycle. The ledger may be nil. It, the snapshot and all that the snapshot
// points to must stay as they are while the plan is in use.
func (p *Planner) Plan(s *sched.Snapshot, ledger *fairshare.Ledger) *Plan {
	if p.jobs == nil || p.naive || !p.jobs.index.Describes(s) || p.jobs.outgrown(len(s.Jobs)) {
		p.jobs = newJobCache(p.policy, p.scorer, fit.NewNodeIndex(p.policy, s), fit.Numbering{})
	}
	p.jobs.forgetAllBut(s.Jobs)

	plan := p.spare
	if p.spare = nil; plan == nil {
		plan = &Plan{cycle: &cycle{}}
	}
	*plan = Plan{
		Now: s.Now, Next: sched.Never, Reservations: p.jobs.index.Reservations(), Ledger: ledger,
		cycle: plan.cycle, Starts: plan.Starts[:0], Waiting: plan.Waiting[:0],
	}
	plan.cycle.begin(p, s, plan)
	plan.cycle.run()
	return plan
}

// Recycle lets the next plan reuse the memory of one that is no longer needed.
// Its placements and its promises stay valid.
func (p *Planner) Recycle(plan *Plan) { p.spare = plan }
