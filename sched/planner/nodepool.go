package planner

// poolState is what one node pool has given out in a cycle.
type poolState struct {
	// These count its promises. Only the first kind uses up the policy's depth.
	promised              int // to jobs at the head of the line
	distant               int // for a start more than a week ahead
	starvedAtLimits       int // to starving jobs that wait at a limit
	passedOver            int // to other starving jobs
	passedOverPreemptible int // the same, but provisional

	firstWaiting *job // the highest job that does not start
	closed       bool // the jobs from here on can only backfill
	gaveUp       bool // a provisional promise was given up in this cycle
	indefinite   bool // a job is booked behind one that has no walltime
	reclaims     int  // how many jobs have looked for nodes to win back
}

func (c *cycle) poolOf(w *candidate) *poolState {
	c.pools = grown(c.pools, int(w.pool))
	return &c.pools[w.pool]
}
