package daemon

import (
	"slices"
	"time"

	"lanai/sched"
)

// leastJump is the smallest step of the clock that is corrected for.
const leastJump = 30 * time.Second

// clock tells the time, and notices when it has been set.
type clock struct {
	now    func() time.Time
	steady func() time.Duration // since the start; setting the time does not move it
	origin time.Time            // now less steady, when last compared
}

func newClock(now func() time.Time) clock {
	start := now()
	return clock{now: now, steady: func() time.Duration { return now().Sub(start) }, origin: start.Round(0)}
}

func (c *clock) time() sched.Time { return sched.Time(c.now().Unix()) }

// jump returns how far the clock has been set since the last call.
func (c *clock) jump() sched.Duration {
	last := c.origin
	c.origin = c.now().Round(0).Add(-c.steady())
	if moved := c.origin.Sub(last); moved.Abs() >= leastJump {
		return sched.Duration(moved.Round(time.Second) / time.Second)
	}
	return 0
}

// noticeClockJump keeps time that never passed from being charged, from counting
// against a walltime, and from breaking a promise.
func (d *Daemon) noticeClockJump() bool {
	jump := d.clock.jump()
	if jump == 0 {
		return false
	}
	d.log.Warn("the clock was set; usage, walltimes and promises are corrected for it", "by", jump)
	d.audit(d.unsaved, self, "clock", "", "set by "+jump.String())
	d.meter.shift(d.clock.time(), jump)
	d.progress.Seen = jump.After(d.progress.Seen)
	d.progress.LogRead = min(d.progress.LogRead, d.clock.time())
	d.progress.Since = min(d.progress.Since, d.clock.time())
	promises := slices.Clone(d.promises)
	for i := range promises {
		promises[i].Start = jump.After(promises[i].Start)
	}
	d.keepPromises(promises)
	d.agenda.read(0)
	return true
}
