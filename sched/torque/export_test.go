package torque

import (
	"time"

	"lanai/sched"
	"lanai/sched/torque/accounting"
)

// SetHungAfter changes how long a MOM may leave a start unanswered.
func (d *Driver) SetHungAfter(wait time.Duration) { d.hungAfter = wait }

// Forget makes the next read a full one.
func (r *Reader) Forget() { r.needFull = true }

// LoggedRun returns the run that a record of the accounting log tells of, or nil.
func (c *Cluster) LoggedRun(r accounting.Record) *sched.Job { return c.logRecord(r, r.Time).Run }
