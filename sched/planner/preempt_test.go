package planner_test

import (
	"math/rand/v2"
	"testing"

	"lanai/sched"
	"lanai/sched/planner"
)

// Ann's preemptors would each have a node to themselves, and her limit allows only the small
// one, which has no victims. They must not use up the cycle's effort before Bob has his turn.
func TestPreemptorsThatTheirLimitsStopDoNotShutOutTheRest(t *testing.T) {
	d, p, s := dice{rand.New(rand.NewPCG(1, 1))}, sched.DefaultPolicy(), fullCluster(21)
	p.Preemption.Mode = sched.PreemptRequeue
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "urgent"}] = &sched.Rule{Preemptor: new(true)}
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "spare"}] = &sched.Rule{Preemptible: new(true)}
	p.Rules[sched.Credential{Kind: sched.User, Name: "ann"}] = &sched.Rule{Priority: new(int64(100_000)), Limits: sched.Limits{Cores: sched.Limit(8)}}
	s.Nodes[0].Capacity.Cores = 8
	d.add(s, "cat", "batch", s.Nodes[0], task(8))
	for _, n := range s.Nodes[1:] {
		for range n.Capacity.Cores {
			d.add(s, "cat", "spare", n, task(1))
		}
	}
	for range 100 {
		d.add(s, "ann", "urgent", nil, task(1))
		s.Jobs[len(s.Jobs)-1].Request.Access = sched.Exclusive
	}
	d.add(s, "bob", "urgent", nil, task(1))
	if plan := planner.New(p).Plan(s, nil); len(plan.Preemptions) != 1 || plan.Preemptions[0].For.User != "bob" || plan.Next == s.Now+1 {
		t.Errorf("the plan preempts %v, and wants the next cycle in %d s", plan.Preemptions, plan.Next-s.Now)
	}
}
