package planner

import "lanai/sched"

// NewNaive returns a planner that remembers nothing and takes no shortcuts.
func NewNaive(policy *sched.Policy) *Planner {
	p := New(policy)
	p.naive = true
	return p
}
