package sched

import "cmp"

// Unlimited lifts a limit that would be inherited.
const Unlimited int64 = 1 << 60

// Bound is one limit. Past Soft a job starts only where nothing else can, and
// gets no promise. The zero Bound is not set, and inherits.
type Bound struct {
	Set  bool  `json:"-"`
	Soft int64 `json:"soft"`
	Hard int64 `json:"hard"`
}

// Limit returns a Bound that is n at both levels.
func Limit(n int64) Bound { return Bound{Set: true, Soft: n, Hard: n} }

// Limits bound what a credential's jobs hold together.
type Limits struct {
	Jobs        Bound
	Cores       Bound
	GPUs        Bound
	Memory      Bound // bytes
	Nodes       Bound // each counted once, however many of its jobs are there
	CoreSeconds Bound // cores × walltime still to run
	GPUSeconds  Bound
	WaitingJobs Bound // how many of the highest are considered; the rest wait unseen
	Walltime    Bound // seconds, of any one job
}

// Or returns l with the bounds that it does not set taken from o.
func (l Limits) Or(o Limits) Limits {
	return Limits{
		Jobs: cmp.Or(l.Jobs, o.Jobs), Cores: cmp.Or(l.Cores, o.Cores), GPUs: cmp.Or(l.GPUs, o.GPUs),
		Memory: cmp.Or(l.Memory, o.Memory), Nodes: cmp.Or(l.Nodes, o.Nodes),
		CoreSeconds: cmp.Or(l.CoreSeconds, o.CoreSeconds), GPUSeconds: cmp.Or(l.GPUSeconds, o.GPUSeconds),
		WaitingJobs: cmp.Or(l.WaitingJobs, o.WaitingJobs), Walltime: cmp.Or(l.Walltime, o.Walltime),
	}
}
