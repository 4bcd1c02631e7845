package daemon

import (
	"maps"
	"slices"
	"time"
)

const (
	// mostByID is how many jobs are worth reading one by one.
	mostByID = 200
	// Torque gives no sign when a job has finished arriving or ending, so it is
	// asked again after settleFirst, and then at doubling intervals.
	settleFirst = 2 * time.Millisecond
	settleLast  = 10 * time.Second
	longestRest = time.Second
)

// agenda says when the next cycle is due, and how much of Torque it must read.
type agenda struct {
	readAt    time.Time // the whole cluster
	refreshAt time.Time // only the changed jobs; zero if not due
	changed   map[string]bool
	watched   []string // jobs that are about to change

	// These need a read that begins after they came.
	waiters []chan<- error
	forced  []forcedStart

	// These keep a flood of events from taking a whole core here or in pbs_server.
	noCycleBefore, noReadBefore time.Time

	settle time.Duration
	paused bool // as of the last cycle
}

func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// read asks for a read of the whole cluster within so long.
func (a *agenda) read(within time.Duration) { a.readAt = sooner(a.readAt, time.Now().Add(within)) }

// readSoon is read for hints that may come at any rate.
func (a *agenda) readSoon() { a.read(time.Until(a.noReadBefore)) }

// replan asks for a cycle within so long.
func (a *agenda) replan(within time.Duration) {
	a.refreshAt = sooner(a.refreshAt, time.Now().Add(within))
}

// refresh asks for a cycle at once, with a fresh read of one job.
func (a *agenda) refresh(id string) {
	if a.changed == nil {
		a.changed = map[string]bool{}
	}
	a.changed[id] = true
	a.settle = 0
	a.replan(0)
}

// lookAgain asks for a cycle a little later than last time, with a fresh read of these jobs.
func (a *agenda) lookAgain(ids []string) {
	a.watched = ids
	a.settle = min(max(2*a.settle, settleFirst), settleLast)
	a.replan(a.settle)
}

func (a *agenda) rest(worked time.Duration) {
	a.noCycleBefore = time.Now().Add(min(worked, longestRest))
}

func (a *agenda) untilDue() time.Duration {
	return max(time.Until(sooner(a.readAt, a.refreshAt)), time.Until(a.noCycleBefore))
}

// take says what this cycle must read, and strikes it off.
func (a *agenda) take(whole bool) (_ bool, ids []string) {
	if whole = whole || len(a.changed)+len(a.watched) > mostByID || !a.readAt.After(time.Now()); whole {
		a.readAt = time.Time{}
	} else {
		ids = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(a.watched, maps.Keys(a.changed)))))
	}
	a.refreshAt, a.changed, a.watched = time.Time{}, nil, nil
	return whole, ids
}

func (a *agenda) takeCallers() (waiters []chan<- error, forced []forcedStart) {
	waiters, forced, a.waiters, a.forced = a.waiters, a.forced, nil, nil
	return waiters, forced
}
