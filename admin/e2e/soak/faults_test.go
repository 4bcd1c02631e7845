package soak

import (
	"math/rand/v2"
	"slices"
)

// fault is something wrong with a node.
type fault string

const (
	healthy         fault = ""
	slowPrologue    fault = "slow-prologue"
	failingPrologue fault = "failing-prologue" // jobs go back to the queue
	blackHole       fault = "black-hole"       // jobs end at once
	offline         fault = "offline"
	deadMOM         fault = "dead-mom"
)

// prologueSteps is how long a slow prologue takes.
const prologueSteps = 2

// flakyNodes gives nodes faults, and mends them after a while.
type flakyNodes struct {
	cluster cluster
	site    *site
	rng     *rand.Rand
	journal *journal
	without []string

	faults    map[string]fault
	stepsLeft map[string]int
}

func (f *flakyNodes) act() {
	const meanStepsBetween = 100
	for i, n := range f.site.nodes {
		if f.faults[n.name] != healthy {
			if f.stepsLeft[n.name]--; f.stepsLeft[n.name] == 0 {
				f.set(n.name, healthy)
			}
			continue
		}
		if f.rng.IntN(meanStepsBetween) != 0 {
			continue
		}
		// Every other node is only ever slow, so nothing excuses leaving it idle.
		next := slowPrologue
		if i%2 == 1 || len(f.site.nodes) == 1 {
			next = pick(f.rng, f.cluster.faults())
		}
		if !slices.Contains(f.without, string(next)) {
			f.set(n.name, next)
			f.stepsLeft[n.name] = 5 + f.rng.IntN(20)
		}
	}
}

func (f *flakyNodes) set(node string, next fault) {
	f.journal.note("node %s has the fault %q", node, next)
	f.cluster.setFault(node, next)
	f.faults[node] = next
}
