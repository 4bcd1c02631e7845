package fit

import (
	"fmt"
	"slices"

	"lanai/sched"
)

// Limit is the bounds that some jobs have on a counter. Jobs under different bounds
// may share one, as when a QOS changes a user's limits.
type Limit struct {
	// Waiting bounds how many of the counter's waiting jobs are considered. That depends
	// on their order, so the planner enforces it, and tells the rest WaitingText.
	Waiting     sched.Bound
	WaitingText string

	counter  *counter
	bounds   [measures]sched.Bound
	texts    [measures]string // what a job that meets each bound is told
	walltime sched.Bound
	licences int64 // for a licence counter, how many the job takes
}

// CounterID tells which limits count together. It counts up from 0.
func (l *Limit) CounterID() int { return l.counter.id }

// IsLicence reports whether it stands for a resource of the whole cluster, which jobs wait for as they do for nodes.
func (l *Limit) IsLicence() bool { return l.counter.Kind == licenceCounter }

func (l Limit) countsNodes() bool {
	return l.bounds[useNodes].Set && Soft.of(l.bounds[useNodes]) < sched.Unlimited
}

// heldWhileSuspended is true of licences and array slots. Other limits count only jobs that run.
func (l Limit) heldWhileSuspended() bool { return l.IsLicence() || l.counter.Kind == arrayCounter }

// Level is which side of a bound counts.
type Level bool

// The levels.
const (
	Soft Level = false
	Hard Level = true
)

func (level Level) of(b sched.Bound) int64 {
	if level == Hard {
		return b.Hard
	}
	return min(b.Soft, b.Hard)
}

// taken returns how much of one measure a job with that usage takes from the counter.
func (l *Limit) taken(u *usage, measure int) int64 {
	if l.licences > 0 {
		return l.licences
	}
	return u[measure]
}

// appendNeed adds what must be free on the counter's timeline for a job to stay within
// the limit. That timeline starts at zero and goes negative with use, so a need above
// zero is one that can never be met.
func (l *Limit) appendNeed(need []amount, u *usage, level Level) []amount {
	for measure := range l.bounds {
		// A job with no GPUs, say, may start although other jobs are over the limit on GPUs.
		if taken := l.taken(u, measure); l.bounds[measure].Set && taken > 0 {
			need = append(need, amount{Resource: measure, Quantity: taken - level.of(l.bounds[measure])})
		}
	}
	return need
}

// exceededBy returns a measure in which a job with that usage is over the limit all by itself, or -1.
func (l *Limit) exceededBy(u *usage, level Level) int {
	var room [measures]amount
	for _, need := range l.appendNeed(room[:0], u, level) {
		if need.Quantity > 0 {
			return need.Resource
		}
	}
	return -1
}

func (l *Limit) reason(measure int) sched.Reason {
	switch l.counter.Kind {
	case arrayCounter:
		return sched.Reason{Cause: sched.ArraySlots, Text: l.texts[measure]}
	case licenceCounter:
		return sched.Reason{Cause: sched.NoRoom, Text: l.texts[measure]}
	}
	return sched.Reason{Cause: sched.AtLimit, Text: l.texts[measure]}
}

// overLimit says why a job could not run even if nothing else did.
func (j *JobInfo) overLimit() sched.Reason {
	for i := range j.Limits {
		l := &j.Limits[i]
		if l.walltime.Set && int64(j.Length) > l.walltime.Hard {
			return sched.Reason{Cause: sched.OverLimit, Text: fmt.Sprintf("a job of %s may run for at most %s, and this one asks for %s",
				l.counter.Credential, sched.Duration(l.walltime.Hard), j.Length)}
		}
		measure := l.exceededBy(&j.leastUsage, Hard)
		if measure < 0 {
			continue
		}
		if l.IsLicence() {
			return sched.Reason{Cause: sched.Impossible, Text: fmt.Sprintf("it asks for %d %s, and the cluster has %d", l.licences, l.counter.Name, l.bounds[useJobs].Hard)}
		}
		how := "asks for"
		if j.sharedFootprint(j.class.least.nodes).usageFor(j.Length)[measure] < j.leastUsage[measure] {
			how = "would have whole nodes to itself, with"
		}
		return sched.Reason{Cause: sched.OverLimit, Text: fmt.Sprintf("%s, and this job alone %s %s", l.texts[measure], how, measured(measure, j.leastUsage[measure]))}
	}
	return sched.Reason{}
}

func (j *JobInfo) hasSoftLimit() bool {
	for i := range j.Limits {
		if slices.ContainsFunc(j.Limits[i].bounds[:], func(b sched.Bound) bool { return b.Soft < b.Hard }) {
			return true
		}
	}
	return false
}
