package torque

import (
	"time"

	"lanai/sched"
)

// clockSlack allows for mtime being in whole seconds, of a clock that the server reads only now and then.
const clockSlack = 2

// serverClock estimates the server's time from the newest mtime that any job has shown.
// Asking for the jobs changed since a time then works even if the server's clock is behind
// this machine's.
type serverClock struct {
	newest, noted sched.Time
	notedAt       time.Time
}

func (c *serverClock) note(now time.Time) {
	if c.newest > c.noted {
		c.noted, c.notedAt = c.newest, now
	}
}

// safeSince returns a time that is no later than the mtime of any change made after began.
func (c *serverClock) safeSince(began time.Time) sched.Time {
	if c.noted == 0 {
		return 0
	}
	// The newest mtime may be from a time when the clock was ahead.
	return min(c.noted+min(1, sched.Time(began.Sub(c.notedAt)/time.Second)-clockSlack), sched.Time(began.Unix()-clockSlack))
}
