package planner

import (
	"cmp"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// candidate is a waiting job in one cycle.
type candidate struct {
	*job
	priority float64
	reason   sched.Reason

	booking *fit.Booking    // nil unless it starts, or nodes are kept for it
	kept    []fit.KeptLimit // the limits that are kept for it without any nodes
	giveUp  sched.Time      // for a provisional promise, how far it may be pushed back; else 0

	starts           bool
	promised         bool // its booking outlives the cycle
	starved          bool // its promise is one outside the depth; see starvation.go
	atLimit          bool // it has such a promise, and is at a limit now
	overWaitingLimit bool // a limit on waiting jobs sets it aside
	owed             bool // its credentials are well below their shares

	// These repeat what job holds. Several steps pass over the whole line, and following
	// that pointer would miss the processor's cache at each of 100,000 jobs.
	limited bool // it is under some limit
	ranked  bool // an administrator has put it first
	pool    int32
	ownerID int32
	source  *sched.Job
	wants   fit.Idle
}

func newCandidate(j *job, obstacle sched.Reason) candidate {
	w := candidate{
		job: j, reason: obstacle, limited: len(j.Limits) > 0, ranked: j.Job.Override.Rank > 0,
		ownerID: int32(j.owner.id), source: j.Job, wants: fit.Idle{Cores: j.Total.Cores, GPUs: j.Total.GPUs},
	}
	if pool := j.Pool(); pool != nil {
		w.pool = int32(pool.ID)
	}
	return w
}

// info is the address by which a profile knows the job.
func (j *job) info() *fit.JobInfo { return &j.JobInfo }

// competes reports whether the job has neither started nor been set aside.
func (w *candidate) competes() bool { return w.reason.Cause == "" && !w.starts }

// unplaced reports whether the job competes and has no booking yet.
func (w *candidate) unplaced() bool { return w.competes() && w.booking == nil }

// position is a candidate's place in an order. It holds the keys, so that sorting follows no pointers.
type position struct {
	key       float64
	since     sched.Time
	candidate int32
}

// inOrder puts the higher key first, then the older job, then the one earlier in the snapshot.
func inOrder(a, b position) int {
	switch {
	case a.key > b.key:
		return -1
	case a.key < b.key:
		return 1
	case a.since != b.since:
		return cmp.Compare(a.since, b.since)
	}
	return int(a.candidate - b.candidate)
}

// cancelIn takes all that is kept for the job out of a profile.
func (w *candidate) cancelIn(profile *fit.Profile) {
	if profile.Unkeep(w.kept...); w.booking != nil {
		profile.Cancel(w.info(), w.booking)
	}
}
