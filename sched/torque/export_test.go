package torque

import "time"

// SetHungAfter changes how long a MOM may leave a start unanswered.
func (d *Driver) SetHungAfter(wait time.Duration) { d.hungAfter = wait }

// Forget makes the next read a full one.
func (r *Reader) Forget() { r.needFull = true }
