// Package backoff works out whether a job or a node is to blame when a start fails. The
// one to blame must wait before it is tried again, and all others carry on.
//
// One failure cannot tell a bad job from a bad node, so the evidence is kept on both
// sides. jobs.go makes a job wait, with the jobs that are likely to fail as it did.
// nodes.go keeps one user's jobs off a node, and closes it to all only on the evidence
// of two users or for a fault that no job can cause.
//
// A Tracker is for one goroutine. It does no I/O and has no clock: each time that it is
// given is the time since the scheduler started, so setting the date changes nothing.
package backoff

import (
	"time"

	"lanai/sched/rm"
)

// Tracker holds the evidence of failed starts, and the verdicts drawn from it.
type Tracker struct {
	// jobs holds the last failure of each job, by id. Removing one forgives the job,
	// and its family too if it was their last to fail.
	jobs     map[string]jobFailure
	families map[family]*familyFailure
	nodes    map[string]*suspectNode
	// ranWell holds the latest good start of each family, and under a family with no name, of each user.
	ranWell map[family]goodStart
	// failedOn holds, by user, the first few nodes on which her jobs have failed since one last ran.
	failedOn map[string][]string
	forgetAt time.Duration

	// These are as of the last Review.
	cluster      *rm.Cluster
	failingUsers map[string]bool   // those who have a family with failures
	shutOut      map[string]string // the users who are kept off every node, and why
}

// New returns a Tracker that knows of no failure.
func New() *Tracker {
	return &Tracker{
		jobs: map[string]jobFailure{}, families: map[family]*familyFailure{}, nodes: map[string]*suspectNode{},
		ranWell: map[family]goodStart{}, failedOn: map[string][]string{}, cluster: &rm.Cluster{},
	}
}

// Note takes in what became of a start.
func (b *Tracker) Note(r rm.Result, now time.Duration) {
	switch r.Outcome {
	case rm.Running:
		b.ran(r, now)
	case rm.Stale:
		b.refused(r, now)
	case rm.NodeFailed:
		b.nodeFailed(r, now)
	case rm.JobFailed, rm.Failed:
		b.failed(r, now)
	default: // the other outcomes say nothing of the job or of its nodes
	}
}

// Forgive lets a job be tried again at once.
func (b *Tracker) Forgive(id string) { delete(b.jobs, id) }

// Failures returns why the last start failed, for each job that is remembered, by id.
func (b *Tracker) Failures() map[string]string {
	causes := make(map[string]string, len(b.jobs))
	for id, f := range b.jobs {
		causes[id] = f.cause
	}
	return causes
}

// NextExpiry returns how long it is until a job or a node may be tried again, if any is waiting.
func (b *Tracker) NextExpiry(now time.Duration) (wait time.Duration, found bool) {
	consider := func(until time.Duration) {
		if until > now && (!found || until-now < wait) {
			wait, found = until-now, true
		}
	}
	for _, f := range b.jobs {
		consider(f.until)
	}
	for _, f := range b.families {
		consider(f.until)
		if f.atFault() {
			consider(f.until + tryElsewhere)
		}
	}
	for _, s := range b.nodes {
		consider(s.proven.until)
		for _, strike := range s.strikes {
			consider(strike.until)
		}
	}
	return wait, found
}

// Wait returns the length of the wait after so many failures in a row.
func Wait(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(firstWait<<min(failures-1, 16), longestWait)
}

// penalty is a wait that doubles each time that it is imposed.
type penalty struct {
	count int
	until time.Duration
	cause string
}

// inForce returns the cause while the wait lasts, and then "".
func (p *penalty) inForce(now time.Duration) string {
	if now < p.until {
		return p.cause
	}
	return ""
}

// impose starts the next wait, unless one is in force: starts that were sent together fail together.
func (p *penalty) impose(now time.Duration, cause string) {
	if now >= p.until {
		p.count++
		p.until = now + Wait(p.count)
	}
	p.cause = cause
}
