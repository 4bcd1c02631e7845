package planner_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner"
)

// busyCluster returns a full cluster with so many jobs waiting, from 100 users.
// With gpus, nodes have 64 cores and 8 GPUs and no two jobs are alike; without,
// nodes have 16 cores and jobs take 1 to 1,024 of them.
func busyCluster(policy *sched.Policy, nodes, waiting int, gpus bool) (*sched.Snapshot, *fairshare.Ledger) {
	d := dice{rand.New(rand.NewPCG(1, 2))}
	s, ledger := &sched.Snapshot{Now: monday}, fairshare.NewLedger(policy.Fairshare)
	capacity := sched.Resources{Cores: 16, Memory: 64 * sched.GB}
	if gpus {
		capacity = sched.Resources{Cores: 64, GPUs: 8, Memory: 512 * sched.GB}
	}
	for i := range nodes {
		s.Nodes = append(s.Nodes, &sched.Node{Name: fmt.Sprint("n", i), Capacity: capacity})
	}
	submit := func(id int) {
		cores := int64(1) << d.IntN(11)
		part := sched.Part{Tasks: max(cores/16, 1), Task: sched.Resources{Cores: min(cores, 16)}}
		if gpus {
			g := oneOf[int64](d, 0, 1, 1, 1, 2, 4, 8, 8)
			part = sched.Part{Tasks: 1, Task: sched.Resources{Cores: d.upTo(8 * max(g, 1)), GPUs: g, Memory: sched.Bytes(d.upTo(60_000*max(g, 1))) * sched.MB}}
			if g == 8 {
				part.Tasks = 1 << d.IntN(5)
			}
		}
		since := s.Now - sched.Time(d.IntN(86400))
		j := &sched.Job{
			ID: fmt.Sprint(id), User: fmt.Sprint("u", d.IntN(100)), Group: "staff", Queue: "batch", Submitted: since, Eligible: since,
			Request: sched.Request{Parts: []sched.Part{part}, Walltime: sched.Duration(600 + d.IntN(86400))},
		}
		ledger.Charge(sched.Owner{User: j.User}, sched.Usage{Cost: d.Float64()}, s.Now-1, s.Now)
		s.Jobs = append(s.Jobs, j)
	}
	filler := sched.DefaultPolicy()
	filler.Priority.Smallness.Weight, filler.Backfill.Order = 0, sched.BackfillPriority
	id := 0
	for ; id < 4*nodes; id++ {
		submit(id)
	}
	// Start what fits, and top the queue up, until a cycle starts nothing.
	for p, first := planner.New(filler), true; ; p, first = planner.New(policy), false {
		plan := p.Plan(s, ledger)
		started := map[*sched.Job]sched.Placement{}
		for _, start := range plan.Starts {
			started[start.Job] = start.Placement
		}
		var jobs []*sched.Job
		for _, j := range s.Jobs {
			if placement := started[j]; placement != nil {
				running := *j
				running.State, running.Started, running.Placement = sched.Running, s.Now, placement
				jobs = append(jobs, &running)
			} else if !first {
				jobs = append(jobs, j)
			}
		}
		left := 0
		if s.Jobs = jobs; !first {
			s.Promises, left = plan.Promises, len(plan.Waiting)
		}
		if left == waiting {
			s.Now++
			return s, ledger
		}
		for ; left < waiting; left, id = left+1, id+1 {
			submit(id)
		}
	}
}

// BenchmarkPlan times one cycle on a full cluster: steady, and cold as after a
// restart or a change of nodes.
func BenchmarkPlan(b *testing.B) {
	for _, size := range []struct {
		nodes, jobs, depth int
		gpus               bool
	}{
		{1000, 4000, 1, false}, {1000, 4000, 100, false}, {1000, 4000, 1000, false},
		{500, 10_000, 100, true}, {5000, 100_000, 100, true},
	} {
		b.Run(fmt.Sprintf("nodes=%d/waiting=%d/depth=%d", size.nodes, size.jobs, size.depth), func(b *testing.B) {
			policy := sched.DefaultPolicy()
			policy.Backfill.Depth = size.depth
			s, ledger := busyCluster(policy, size.nodes, size.jobs, size.gpus)
			b.Run("steady", func(b *testing.B) {
				p := planner.New(policy)
				p.Plan(s, ledger)
				b.ReportAllocs()
				for b.Loop() {
					p.Plan(s, ledger)
				}
			})
			b.Run("cold", func(b *testing.B) {
				fresh := *s
				fresh.Promises = nil
				for b.Loop() {
					planner.New(policy).Plan(&fresh, ledger)
				}
			})
		})
	}
}
