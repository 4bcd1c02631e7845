package daemon

import (
	"time"

	"lanai/sched"
)

// When cycles run.
const (
	// mostByID is how many changed jobs are read one by one. With more, the whole cluster is read.
	mostByID = 200
	// The server gives no sign when a job has finished arriving or ending, so it is asked
	// again after settleFirst, and then at doubling intervals up to settleLast.
	settleFirst = 2 * time.Millisecond
	settleLast  = 10 * time.Second
	// After a cycle, the loop rests for as long as planning took, but no longer than this.
	longestRest = time.Second
	// After a whole read, wake-up calls cause no other for readRestFactor times as long
	// as it took, and for at least shortestReadRest.
	readRestFactor   = 3
	shortestReadRest = 50 * time.Millisecond
	// showStartsAfter is how soon a start that has no result yet appears in the view.
	showStartsAfter = 250 * time.Millisecond
)

// When the server is in difficulty.
const (
	// While the server cannot be read, it is tried at doubling intervals between these.
	retryFirst = 100 * time.Millisecond
	retryLast  = 5 * time.Second
	// logOutageEvery is how often one outage may be logged.
	logOutageEvery = 10 * time.Minute
	// slowRead is how long a read may take before views say that it is late.
	slowRead = 5 * time.Second
	// serverBusyPause is how long nothing is started after the server was too busy for a start.
	serverBusyPause = time.Second
	// actionTimeout is how long an action is taken to be under way although the server shows no change.
	actionTimeout = 2 * time.Minute
	// actionRetry is how long lanai waits before repeating an action of its own that failed.
	actionRetry = 10 * time.Second
	// stopGrace is how long requests that are under way get to finish when lanai stops.
	stopGrace = 3 * time.Second
)

// lookupsPerUser is how many awaited jobs one cycle looks up in the store for one user.
// Each job may name a thousand, so without it one user could hold up every cycle.
const lookupsPerUser = 1000

// How the state is saved.
const (
	// heartbeat is how old the saved time of the last read may be while jobs run.
	// Without the accounting log, a job that ends while lanai is down is charged up to it.
	heartbeat = 10 * sched.Second
	// writeRetry is how long lanai waits after a write that failed.
	writeRetry = 2 * time.Second
	// recordsPerCommit bounds the memory and the wait while a long backlog of the log is read.
	recordsPerCommit = 10_000
	// What is no longer needed is first removed after pruneFirst, and then at this interval.
	pruneFirst = time.Minute
	pruneEvery = time.Hour
)

// How comments are written. They are brought up to date in rounds, from the top of the
// queue down, and each round has a budget of writes and of time spent on explanations.
const (
	commentRound    = time.Second
	commentWrites   = 25 // for waiting jobs, and as many again for jobs that have started
	commentThinking = 20 * time.Millisecond
	commentRecheck  = 10 * time.Minute // while a job's first reason stays the same
	commentTimeout  = 10 * time.Second
)

// What is noticed.
const (
	// leastJump is the smallest step of the clock that is corrected for.
	leastJump = 30 * time.Second
	// So many starts by others within foreignSpan are more than an administrator starts by hand.
	foreignStarts = 5
	foreignSpan   = 10 * time.Minute
	// idleBelow is the use, in percent, under which a GPU counts as idle.
	idleBelow = 5
)
