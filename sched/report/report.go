// Package report turns a [daemon.View] into the rows that people see: one each
// for a job, a node, a GPU and a share. The commands, top and the metrics all
// read these rows, so that they agree. The rows' JSON names are what the commands
// print, so scripts depend on them.
//
// It only reads the view, does no I/O and prints nothing. A row tells no more
// than the view does, so the rows of a private view are private too.
package report

import (
	"lanai/sched"
	"lanai/sched/daemon"
)

// A Reader makes the rows of one view, as they are at one moment. It remembers
// what it has worked out, so it is not for concurrent use.
type Reader struct {
	view   *daemon.View
	now    sched.Time
	owners *daemon.OwnerCache
}

// New returns a reader of view at the time now.
func New(view *daemon.View, now sched.Time) *Reader {
	return &Reader{view, now, daemon.NewOwnerCache(view.Policy)}
}
