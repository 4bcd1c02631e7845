// Package sched is lanai's model of a cluster: jobs, nodes, resources, reservations,
// the site's policy, and the decisions and reasons that come of them. It holds data and
// what follows from one value alone. It decides nothing, has no clock and does no I/O.
//
// A [Snapshot] and a [Policy] are what package planner plans from. Once handed over,
// a job, a node or a policy must not change: pass a new value instead, because the
// planner remembers its work by pointer.
package sched
