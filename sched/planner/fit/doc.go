// Package fit answers two questions: what is free when, and where a request fits.
// It knows nodes, limits and reservations, and nothing of priorities or of whose
// turn it is. It imports only the model and the timeline, has no clock and does no I/O.
//
// There are three things to know:
//
//   - A [NodeIndex] is the cluster as built. It lasts until a node, a queue or a
//     reservation changes, and is never modified.
//   - A [JobInfo] is what the policy and that index make of one job. A [Classifier]
//     works it out once, and it is never modified either.
//   - A [Profile] is the availability profile of one cycle: a timeline of free amounts
//     for each node and for each limit counter. Searches read it, and bookings change it.
//
// Every constraint is an amount on a timeline, so one search places, reserves and limits them all.
package fit
