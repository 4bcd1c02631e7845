package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// reclaimFor drains other people's nodes for a job whose credential is well below its share.
//
// Promises alone cannot deliver a share to large jobs. The earliest room is nearly always
// where the credential's own last job ends, so it never gains a node, while other
// people's small jobs refill theirs.
func (c *cycle) reclaimFor(w *candidate, pool *poolState) {
	if !w.owed || pool.reclaims >= min(1+len(c.snapshot.Nodes)/nodesPerReclaim, mostReclaims) ||
		c.policy.Backfill.Order != sched.BackfillSmallest || c.policy.Backfill.Depth == 0 ||
		c.profile.Refusal(w.info(), fit.Soft).Cause != "" || c.tryStart(w, fit.Soft) {
		return
	}
	if pool.reclaims++; c.crowdedOut(w.info()) {
		return
	}
	kind := c.mostOwedKind(w.owner)
	sharesWithIt := func(other *fit.JobInfo) bool {
		theirs, its := c.jobs.owners[other.Owner.ID].sharers[kind], w.owner.sharers[kind]
		return theirs != nil && its != nil && theirs.Credential == its.Credential
	}
	// If there is room now, the job waits only for the headroom of idle GPUs, and draining would not help.
	if b := c.profile.EarliestApartFrom(w.info(), c.foreseeable(), fit.Soft, sharesWithIt); b != nil && b.Start > c.now {
		c.releaseKeptLimits(w)
		c.book(w, b)
	}
}

// mostOwedKind returns which of an owner's credentials gives it the most fairshare points, as an index into sched.Kinds.
func (c *cycle) mostOwedKind(o *owner) int {
	points := c.ranking.scores.Of(&o.sharers)
	for i, weight := range c.policy.Priority.ShareWeights() {
		points[i] = weight.Of(points[i])
	}
	return slices.Index(points[:], slices.Max(points[:]))
}
