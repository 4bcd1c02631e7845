// Package planner decides whose turn it is. A snapshot of the cluster and the site's
// policy go in, and a [Plan] comes out: which jobs to start, promise, preempt and
// resume, and why each of the others waits. Live scheduling, monitor mode and replay all call it.
//
// [Planner.Plan] runs one cycle, whose steps are in cycle.go. The plan then answers
// questions, such as [Plan.Explain] and [Plan.Estimate], each on a copy of its own.
//
// The package imports the model, fit and fairshare, and nothing else of lanai's. It has no
// clock, does no I/O and never depends on map order, so the same input gives the same plan.
package planner
