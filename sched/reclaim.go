package sched

import "slices"

// owedPoints is the fairshare term above which a credential wins back nodes. Only
// shares or targets that the site has set weigh this much.
const owedPoints = float64(Day / Minute)

// reclaimFor drains nodes for a job whose credential is below its share.
//
// Promises alone cannot deliver a share to large jobs. The earliest room is
// nearly always where the credential's own last job ends, so it never gains a
// node, while other people's small jobs refill theirs.
func (c *cycle) reclaimFor(e *entry, set *setState) {
	const mostReclaims, nodesPerReclaim = 8, 16
	if !e.owed || set.reclaims >= min(1+len(c.hosts)/nodesPerReclaim, mostReclaims) ||
		c.policy.Backfill.Order != BackfillSmallest || c.policy.Backfill.Depth == 0 ||
		c.refusal(e.demand, c.now, soft).Cause != "" || c.tryStart(e, soft) {
		return
	}
	if set.reclaims++; c.crowdedOut(e) {
		return
	}
	points := c.shareValues(e.owner)
	for i, w := range c.policy.Priority.shareWeights() {
		points[i] = w.of(points[i])
	}
	kind := slices.Index(points[:], slices.Max(points[:]))
	c.avoided = append(c.avoided, make([]bool, len(c.hosts))...)
	for host := range c.ledgers {
		c.avoided[host] = slices.ContainsFunc(c.ledgers[host].tenants, func(t tenant) bool {
			return t.Start == c.now && t.owner.sharers[kind] == e.owner.sharers[kind]
		})
	}
	at, picks := c.earliest(e.demand, Window{c.now, (Endless / 2).After(c.now)}, soft)
	c.avoided = c.avoided[:0]
	if picks != nil {
		c.releaseKeptLimits(e)
		e.booked = booking{at, c.placement(e.demand, picks)}
		c.enter(e.demand, e.booked)
	}
}
