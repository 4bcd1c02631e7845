package daemon

import (
	"maps"

	"lanai/sched"
	"lanai/sched/store"
)

// controls holds what lanai has decided about single jobs, by id: holds, ranks and the
// like. It is replaced at each change and never written to, so that views can share it.
type controls map[string]store.Control

// of returns a job's control. It ignores one that was meant for an earlier job with the
// same id.
func (c controls) of(j *sched.Job) store.Control {
	if control, ok := c[j.ID]; ok && control.Submitted == j.Submitted {
		return control
	}
	return store.Control{Submitted: j.Submitted}
}

// with returns a copy with these changes. A zero Control removes a job's.
func (c controls) with(changes map[string]store.Control) controls {
	c = maps.Clone(c)
	for id, control := range changes {
		if c[id] = control; control.IsZero() {
			delete(c, id)
		}
	}
	return c
}

// dropResume adds to a batch that a job is no longer lanai's to resume. Otherwise
// lanai would undo a later suspension by someone else.
func (c controls) dropResume(b *store.Batch, j *sched.Job) {
	if control := c.of(j); control.Resume {
		control.Resume = false
		b.Controls[j.ID] = control
	}
}
