package daemon

import (
	"slices"
	"time"

	"lanai/sched/torque"
)

const (
	serverBusyPause = time.Second

	// So many starts by others within foreignSpan are more than an administrator's qrun.
	foreignStarts = 5
	foreignSpan   = 10 * time.Minute
)

// trouble is what has gone wrong lately. Its times are on the steady clock.
type trouble struct {
	blame
	exits           torque.LoggedExits
	serverBusyUntil time.Duration
	foreign         []time.Duration // the latest starts that lanai did not make
	retry           time.Duration   // between reads that fail
	quietUntil      time.Duration   // before which they are not logged again
	noLog           bool
	writeError      error
	writeAfter      time.Duration
}

func newTrouble() trouble { return trouble{blame: newBlame(), exits: torque.LoggedExits{}} }

// nextExpiry returns how long it is until something may be tried again.
func (t *trouble) nextExpiry(now time.Duration) (wait time.Duration, found bool) {
	consider := func(until time.Duration) {
		if until > now && (!found || until-now < wait) {
			wait, found = until-now, true
		}
	}
	consider(t.serverBusyUntil)
	t.eachExpiry(consider)
	return wait, found
}

// noticeStart looks out for a scheduler that the wake-up port did not give away.
func (d *Daemon) noticeStart(id string) {
	if _, ours := d.launched[id]; ours || d.options.Monitor {
		return
	}
	warned := d.trouble.otherScheduler(d.clock.steady())
	d.trouble.foreign = append(d.trouble.foreign, d.clock.steady())
	d.trouble.foreign = slices.Delete(d.trouble.foreign, 0, max(len(d.trouble.foreign)-foreignStarts, 0))
	if !warned && d.trouble.otherScheduler(d.clock.steady()) {
		d.log.Error("jobs are being started by something else; is another scheduler running?", "job", id)
	}
}

func (t *trouble) otherScheduler(now time.Duration) bool {
	return len(t.foreign) == foreignStarts && now-t.foreign[0] < foreignSpan
}
