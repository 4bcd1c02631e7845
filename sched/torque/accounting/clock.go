package accounting

import (
	"time"

	"lanai/sched"
)

const (
	// Every time zone is a whole number of zoneStep from UTC, and at most widestZone.
	zoneStep   = 15 * sched.Minute
	widestZone = 14 * sched.Hour
	// stampLag is how long after an event its record may be stamped.
	stampLag = 5 * sched.Second
)

// Clock turns the log's stamps, which are in the server's local time and name no
// zone, into true times. It learns from the records that hold a Unix time as well.
type Clock struct {
	Offset sched.Duration `json:"offset"` // of the server's time, east of UTC
	Learnt sched.Time     `json:"learnt"` // when that held; 0 if it is not known
}

// learn takes a stamp, read as if in UTC, and the Unix time of the same event.
func (c *Clock) learn(stamp, event sched.Time) bool {
	if event <= 0 || event < stamp-sched.Time(widestZone+stampLag) || event > stamp+sched.Time(widestZone+stampLag) {
		return false
	}
	apart := sched.Duration(stamp - event)
	offset := (apart+widestZone+zoneStep/2)/zoneStep*zoneStep - widestZone
	if max(apart-offset, offset-apart) > stampLag {
		return false
	}
	c.Offset, c.Learnt = offset, event
	return true
}

// resolve returns the true time of a stamp that was read as if in UTC. The server is
// taken to be in the given zone for as long as nothing says otherwise.
func (c *Clock) resolve(stamp sched.Time, zone *time.Location) sched.Time {
	offsetAt := func(t sched.Time) sched.Duration {
		_, seconds := time.Unix(int64(t), 0).In(zone).Zone()
		return sched.Duration(seconds)
	}
	offset := c.Offset
	if c.Learnt == 0 {
		offset = offsetAt(stamp - sched.Time(sched.Day))
	}
	at := stamp - sched.Time(offset)
	if c.Learnt == 0 || offsetAt(c.Learnt) == offset {
		// Summer time may have begun or ended since. Of an hour that comes twice, this is the first.
		at = stamp - sched.Time(offsetAt(at))
	}
	// The log is in order, so a stamp from the hour before the last means that the clocks went back.
	if behind := sched.Duration(c.Learnt - at); behind > sched.Minute && behind <= sched.Hour {
		at = sched.Hour.After(at)
	}
	return at
}
