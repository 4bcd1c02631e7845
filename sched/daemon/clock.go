package daemon

import (
	"time"

	"lanai/sched"
)

// clock tells the time, and notices when it has been set. Waits and timeouts go by
// its steady reading, which only ever moves forward.
type clock struct {
	now    func() time.Time
	steady func() time.Duration // since the start; setting the time does not move it
	origin time.Time            // now less steady, when last compared
}

func newClock(now func() time.Time) *clock {
	start := now()
	return &clock{now: now, steady: func() time.Duration { return now().Sub(start) }, origin: start.Round(0)}
}

func (c *clock) time() sched.Time { return sched.Time(c.now().Unix()) }

// jump returns how far the clock has been set since the last call, or 0 for a small step.
func (c *clock) jump() sched.Duration {
	before, now, after := c.steady(), c.now(), c.steady()
	if after-before >= time.Second {
		return 0 // the process stalled between the readings, so they cannot be compared
	}
	last := c.origin
	c.origin = now.Round(0).Add(-after)
	if moved := c.origin.Sub(last); moved.Abs() >= leastJump {
		return sched.Duration(moved.Round(time.Second) / time.Second)
	}
	return 0
}

func stamp(t sched.Time) time.Time { return time.Unix(int64(t), 0) }

func seconds(d sched.Duration) time.Duration {
	return time.Duration(min(d, sched.Endless)) * time.Second
}
