package daemon

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/torque"
)

const (
	// A node or a job that fails is left alone for backoffFirst, and twice as long
	// each further time. Its failures are forgotten after forgiveAfter without one.
	backoffFirst = 15 * time.Second
	backoffLast  = 10 * time.Minute
	forgiveAfter = 30 * time.Minute
	// freeTries is how often a job may fail before it is suspected itself.
	freeTries = 3

	serverBusyPause = time.Second

	// So many starts by others within foreignSpan are more than an administrator's qrun.
	foreignStarts = 5
	foreignSpan   = 10 * time.Minute
)

// trouble is what has gone wrong lately. Its times are on the steady clock.
type trouble struct {
	nodes, jobs     map[string]failure
	serverBusyUntil time.Duration
	foreign         []time.Duration // the latest starts that lanai did not make
	retry           time.Duration   // between reads that fail
	quietUntil      time.Duration   // before which they are not logged again
	noLog           bool
	writeError      error
	writeAfter      time.Duration
}

func newTrouble() trouble { return trouble{nodes: map[string]failure{}, jobs: map[string]failure{}} }

type failure struct {
	count int
	until time.Duration
	cause string
}

// inForce returns the cause while the wait lasts, and then "".
func (f failure) inForce(now time.Duration) string {
	if now < f.until {
		return f.cause
	}
	return ""
}

// closes returns why a node takes no jobs for now, or "".
func (t *trouble) closes(node string, now time.Duration) string { return t.nodes[node].inForce(now) }

// concerns reports whether a start of the job has failed lately.
func (t *trouble) concerns(j *sched.Job) bool {
	_, failed := t.jobs[j.ID]
	return failed
}

// holdsBack returns why a waiting job may not be tried for now, if anything does.
func (t *trouble) holdsBack(j *sched.Job, now time.Duration) (why sched.Reason, ownFault bool) {
	if cause := t.jobs[j.ID].inForce(now); cause != "" {
		why = sched.Reason{Cause: sched.StartFailed, Text: cause}
	}
	return why, false
}

func backoff(count int) time.Duration {
	if count <= 0 {
		return 0
	}
	return min(backoffFirst<<min(count-1, 16), backoffLast)
}

// nextExpiry returns how long it is until something may be tried again. It also forgets old failures.
func (t *trouble) nextExpiry(now time.Duration) (wait time.Duration, found bool) {
	consider := func(until time.Duration) {
		if until > now && (!found || until-now < wait) {
			wait, found = until-now, true
		}
	}
	consider(t.serverBusyUntil)
	for _, failures := range []map[string]failure{t.nodes, t.jobs} {
		maps.DeleteFunc(failures, func(_ string, f failure) bool {
			consider(f.until)
			return now > f.until+forgiveAfter
		})
	}
	return wait, found
}

func (d *Daemon) takeResults() {
	for len(d.results) > 0 {
		d.started(<-d.results)
	}
}

// started takes in what became of a start.
func (d *Daemon) started(r torque.Result) {
	job := r.Start.Job
	d.launched[job.ID] = false
	d.agenda.refresh(job.ID)
	switch r.Outcome {
	case torque.Started:
		d.status.Counters.Starts++
		if r.Start.Backfilled {
			d.status.Counters.Backfills++
		}
		d.log.Info("job started", "job", job.ID, "user", job.User, "nodes", nodesOf(r.Start.Placement), "backfilled", r.Start.Backfilled)
		if r.Note != "" {
			d.log.Warn("job differs from its request", "job", job.ID, "how", r.Note)
		}
		return
	case torque.Stale:
		// Seldom twice for one job, unless Torque and lanai disagree for good.
		d.log.Debug("start overtaken", "job", job.ID, "why", r.Err)
		d.blameJob(r, freeTries)
		d.agenda.read(0)
		return
	case torque.NodeFailed:
		d.blameNodes(r)
		d.blameJob(r, freeTries)
		d.agenda.read(0)
	case torque.Refused:
		d.blameJob(r, 0)
	case torque.ServerBusy, torque.Unknown:
		d.trouble.serverBusyUntil = d.clock.steady() + serverBusyPause
		d.agenda.read(serverBusyPause)
	}
	d.status.Counters.FailedStarts++
	d.log.Warn("start failed", "job", job.ID, "outcome", r.Outcome, "nodes", nodesOf(r.Start.Placement), "error", r.Err)
}

// blameJob makes a job that keeps failing wait between tries. It keeps its place in line.
func (d *Daemon) blameJob(r torque.Result, free int) {
	f := d.trouble.jobs[r.Start.Job.ID]
	f.count++
	f.until = d.clock.steady() + backoff(f.count-free)
	f.cause = fmt.Sprintf("its last start failed, and will be tried again: %v", r.Err)
	d.trouble.jobs[r.Start.Job.ID] = f
}

func (d *Daemon) blameNodes(r torque.Result) {
	now := d.clock.steady()
	// A job that fails everywhere, or one bad node among many, must not close the cluster for long.
	sure := len(r.Blame) == 1 && d.trouble.jobs[r.Start.Job.ID].count < freeTries
	for _, name := range r.Blame {
		f := d.trouble.nodes[name]
		if now < f.until {
			continue // starts that were sent together fail together
		}
		wait := backoffFirst
		if sure {
			f.count++
			wait = backoff(f.count)
		}
		f.until, f.cause = now+wait, fmt.Sprintf("job %s failed to start here: %v", ShortID(r.Start.Job.ID), r.Err)
		d.trouble.nodes[name] = f
		d.log.Warn("node backed off", "node", name, "for", wait, "job", r.Start.Job.ID)
	}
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
