package torque

import "time"

// How the cluster is read.
const (
	// defaultFullEvery is how often everything is read afresh, in case a change left no trace.
	defaultFullEvery = 15 * time.Minute
	// usageEvery is how often running jobs are read for their resources_used, which does not move mtime.
	usageEvery = time.Minute
	// settleWithin is how long a job that is arriving or ending makes the cluster Unsettled.
	settleWithin = 3 * time.Second
	// mostByID is how many jobs or nodes are worth asking for one by one.
	mostByID = 64
	// maxCachedRequests is how many parsed resource requests are kept, since most jobs repeat one.
	maxCachedRequests = 4096
	// slotsRecountedAfter is how long a refusal for a slot limit is heeded, where the server may count the slots afresh.
	slotsRecountedAfter = 10 * time.Minute
	// While the accounting log cannot be watched, it is tried at doubling intervals between these.
	logRetryFirst = 100 * time.Millisecond
	logRetryLast  = 5 * time.Second
)

// How jobs are started.
const (
	// maxActive starts are under way at once. Each takes one of the server's threads.
	maxActive = 6
	// maxOpen also counts the starts that are waiting for a slow MOM.
	maxOpen = 16
	// slowAfter is how long a start may keep those on other nodes waiting.
	slowAfter = time.Second
	// A MOM answers a start within about five seconds, however long its prologue
	// goes on. One that has not after defaultHungAfter is not merely slow.
	defaultHungAfter = 30 * time.Second
	// longestInLane is how long a plan is good for. A start that has waited longer is planned again.
	longestInLane = time.Minute
	// nodeFreshFor is how long a reading of a node is good enough to start a job on.
	nodeFreshFor = time.Second
	// refusalCountsFor is how long a refusal to place whole cores is taken to show that one is lost.
	refusalCountsFor = 6 * time.Hour
)

// How placeholder jobs are kept on sick GPUs.
const (
	// placeholderLife is the walltime of one. It is then replaced.
	placeholderLife = 365 * 24 * time.Hour
	// While placeholders fail on a node, they are tried at doubling intervals between these.
	placeholderRetryFirst = 10 * time.Second
	placeholderRetryLast  = 10 * time.Minute
	// placeholderEndsWithin allows for a 2.5 MOM, which can take 45 s to notice that a job has ended.
	placeholderEndsWithin = 2 * time.Minute
	placeholderAskAgain   = 3 * time.Second
	// maxTending nodes have their placeholders changed at once.
	maxTending = 4
)
