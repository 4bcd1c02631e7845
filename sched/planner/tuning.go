package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// These are the planner's constants that no setting changes. docs/policy.md describes
// their effects, and docs/simulate.md how to measure a change to them.

// Priority.
const (
	// topPriority is the most that a job can earn. An administrator's rank counts from there.
	topPriority = 1e9
	// A job's smallness is how many times a core-year must be halved to reach its size.
	coreYear = float64(365 * sched.Day)
)

// Backfill takes small jobs first. By itself that would leave middling jobs to queue for
// a promise one by one, so those that are overdue climb its order fast.
const (
	backfillSmallness = 360 // points for each halving of size
	overdue           = 36 * sched.Hour
	overdueClimb      = 4 // points a minute
)

// Promises.
const (
	// A promise this far off does not use up its node pool's depth. Otherwise one job behind
	// a long reservation would leave all others unprotected until then.
	distant     = 7 * sched.Day
	mostDistant = 8 // for each node pool
	// starving is how long a job waits before more is kept for it than the limits that it is at.
	starving = sched.Day
	// mostAtLimits is how many jobs of a node pool may have a promise while they wait at a limit.
	// As many again may if they have been overtaken there by a job that is overtakenBy younger.
	mostAtLimits = 8
	overtakenBy  = 12 * sched.Hour
	// sizeLeadLasts is how long a starving job may need to catch up with the smallest ones, under the default weights.
	sizeLeadLasts = 4 * sched.Day
	// provisionalGrace is how far preemptors may push back a provisional promise before it is given up.
	provisionalGrace = 2 * sched.Hour
)

// Winning back nodes for a credential that is below its share.
const (
	// owedPoints is the fairshare term from which that is done. It equals a day of
	// waiting, which only shares or targets that the site has set can outweigh.
	owedPoints = float64(sched.Day / sched.Minute)
	// One job of a node pool may do so, and one more for each nodesPerReclaim nodes, up to mostReclaims.
	nodesPerReclaim = 16
	mostReclaims    = 8
)

// Lending the headroom of idle GPUs to jobs without GPUs.
const (
	longestBorrower = 12 * sched.Hour
	// A job must first have waited for its walltime divided by this, which is an hour at most.
	borrowerPatience = 12
)

// handover is how long after a preemption its preemptor is booked. It starts sooner,
// as soon as Torque shows the victims gone.
const handover = 2 * fit.ExitGrace

// Bounds on work and memory.
const (
	// preemptionEffort bounds preemptors × possible victims in one cycle, counting the
	// preemptors that would fit if all victims went. The rest have their turn a second later.
	preemptionEffort = 50_000
	// passedOverEffort bounds the jobs × nodes that are placed to find a job that is passed over.
	passedOverEffort = 200_000
	// estimateEffort bounds the jobs × nodes that an estimate places one by one.
	estimateEffort = 500_000
	// The job cache may hold this many entries for jobs that have gone, beyond its allowance for each job.
	spareCacheEntries = 20_000
)
