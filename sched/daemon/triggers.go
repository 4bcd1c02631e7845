package daemon

import (
	"maps"
	"slices"
	"time"
)

// triggers says when the next cycle is due, and how much of the cluster it must read.
type triggers struct {
	readAt   time.Time       // when the whole cluster is to be read
	replanAt time.Time       // when a cycle that reads only some jobs is due; zero if none is
	changed  map[string]bool // the jobs that are known to have changed since they were read
	watched  []string        // the jobs that are about to change
	waiters  []chan<- error  // the callers who wait for the next cycle

	// These keep a flood of events from taking a whole core, here or in the server.
	noCycleBefore, noReadBefore time.Time

	settle time.Duration // the last wait of lookAgain
}

// sooner returns the earlier of two times, of which a zero one stands for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// read asks for a read of the whole cluster within so long.
func (t *triggers) read(within time.Duration) { t.readAt = sooner(t.readAt, time.Now().Add(within)) }

// readSoon is read for wake-up calls, which may come at any rate.
func (t *triggers) readSoon() { t.read(time.Until(t.noReadBefore)) }

// didRead sets the time of the next whole read, after one that took so long.
func (t *triggers) didRead(took, poll time.Duration) {
	t.read(poll)
	t.noReadBefore = time.Now().Add(max(readRestFactor*took, shortestReadRest))
}

// replan asks for a cycle within so long.
func (t *triggers) replan(within time.Duration) {
	t.replanAt = sooner(t.replanAt, time.Now().Add(within))
}

// refresh asks for a cycle at once, with a fresh read of one job.
func (t *triggers) refresh(id string) {
	if t.changed == nil {
		t.changed = map[string]bool{}
	}
	t.changed[id] = true
	t.settle = 0
	t.replan(0)
}

// lookAgain asks for a cycle after twice as long as last time, with a fresh read of these jobs.
func (t *triggers) lookAgain(ids []string) {
	t.watched = ids
	t.settle = min(max(2*t.settle, settleFirst), settleLast)
	t.replan(t.settle)
}

// rest puts off the next cycle, after one that spent so long on planning.
func (t *triggers) rest(worked time.Duration) {
	t.noCycleBefore = time.Now().Add(min(worked, longestRest))
}

func (t *triggers) untilDue() time.Duration {
	return max(time.Until(sooner(t.readAt, t.replanAt)), time.Until(t.noCycleBefore))
}

// take returns what this cycle must read, either the whole cluster or some jobs, and
// clears the triggers that it satisfies.
func (t *triggers) take(needWhole bool) (whole bool, ids []string) {
	if whole = needWhole || len(t.changed)+len(t.watched) > mostByID || !t.readAt.After(time.Now()); whole {
		t.readAt = time.Time{}
	} else {
		ids = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(t.watched, maps.Keys(t.changed)))))
	}
	t.replanAt, t.changed, t.watched = time.Time{}, nil, nil
	return whole, ids
}

func (t *triggers) takeWaiters() (waiters []chan<- error) {
	waiters, t.waiters = t.waiters, nil
	return waiters
}
