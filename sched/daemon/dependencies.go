package daemon

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// dependencies enforces the dependencies between jobs that the server only stores.
type dependencies struct {
	unmet map[string]sched.Reason // by the id of the job that waits
	// departed remembers what is stored of the awaited jobs that the server no longer lists.
	departed map[string]progress
	lookups  map[string]int // how often this cycle has asked the store, by the user whose job waits
}

// progress is how far an awaited job has come.
type progress struct {
	user                              string // empty if nothing is known of the job
	started, ended, succeeded, failed bool
	// A stored run without an exit status may yet get one, so it is looked up again after staleAt.
	staleAt time.Duration
}

// reviewDependencies works out which jobs must wait. One that need wait no longer ages from now.
func (d *Daemon) reviewDependencies(ctx context.Context) {
	before, released := d.dependencies, map[string]store.Control{}
	d.dependencies = dependencies{unmet: map[string]sched.Reason{}, departed: map[string]progress{}, lookups: map[string]int{}}
	isArray := arrayFinder(d.cluster)
	for _, j := range d.cluster.Jobs {
		if len(j.Depends) == 0 || j.State != sched.Waiting {
			continue
		}
		var reason sched.Reason
		for _, dependency := range j.Depends {
			id := dependency.Job + j.ID[len(sched.ShortID(j.ID)):]
			if isArray(dependency.Job) {
				reason = sched.Reason{Cause: sched.Unsupported, Text: "depend: " + dependency.Job + " is a whole array, for which only qsub -W depend= can wait"}
				break
			}
			p, known := d.progressOf(ctx, id, j.User, before.departed)
			if !known {
				reason = cmp.Or(reason, sched.Reason{Cause: sched.Dependency, Text: "lanai has yet to look up the jobs that it waits for"})
				d.triggers.replan(time.Second)
				break
			}
			unmet := p.unmet(dependency, j.User)
			if reason = cmp.Or(reason, unmet); unmet.Cause.Never() {
				reason = unmet
				break
			}
		}
		if reason.Cause != "" {
			d.dependencies.unmet[j.ID] = reason
		} else if before.unmet[j.ID].Cause != "" {
			control := d.state.controls.of(j.Job)
			control.Released = d.clock.time()
			released[j.ID] = control
		}
	}
	d.state.setControlsLater(released)
}

// arrayFinder returns a test of whether a job's number is that of an array with unfinished elements.
func arrayFinder(cluster *rm.Cluster) func(number string) bool {
	arrays := sync.OnceValue(func() map[string]bool {
		numbers := map[string]bool{}
		for _, j := range cluster.Jobs {
			if number, _, isElement := strings.Cut(j.Array, "["); isElement {
				numbers[number] = true
			}
		}
		return numbers
	})
	return func(number string) bool { return arrays()[number] }
}

// progressOf asks the cluster about a job, and the stored runs if the server has forgotten it.
// Once the user who asks has had her lookups for this cycle, only what is remembered is known.
func (d *Daemon) progressOf(ctx context.Context, id, asker string, remembered map[string]progress) (p progress, known bool) {
	if j := d.cluster.Job(id); j != nil {
		succeeded := j.Finished && j.Started != 0 && j.ExitStatus != nil && *j.ExitStatus == 0
		started := j.Started != 0 && !j.Starting
		return progress{user: j.User, started: started, ended: j.Finished, succeeded: succeeded, failed: j.Finished && !succeeded}, true
	}
	if p, known = d.dependencies.departed[id]; known {
		return p, true
	}
	p, known = remembered[id]
	due := !known || !p.succeeded && !p.failed && d.clock.steady() >= p.staleAt
	if due && d.dependencies.lookups[asker] < lookupsPerUser {
		d.dependencies.lookups[asker]++
		p, known = d.storedProgress(ctx, id), true
	}
	if known {
		d.dependencies.departed[id] = p
	}
	return p, known
}

func (d *Daemon) storedProgress(ctx context.Context, id string) progress {
	run := d.state.unsaved.Runs[id]
	if run == nil {
		var err error
		if run, err = d.store.Run(ctx, id); err != nil {
			d.log.Error("cannot look up a job that another waits for", "job", id, "error", err)
		}
	}
	p := progress{ended: true, staleAt: d.clock.steady() + actionRetry}
	if run == nil {
		return p
	}
	p.user, p.started = run.Job.User, true
	p.succeeded = run.Outcome == store.Completed && run.ExitStatus == 0
	p.failed = run.Outcome == store.Requeued || run.Outcome == store.Completed && !p.succeeded
	if run.Outcome == store.Unfinished { // the log is about to say how it ended
		p.ended, p.staleAt = false, 0
	}
	return p
}

// unmet returns why a job of that user's must wait, or no reason if the dependency is met.
func (p progress) unmet(dependency rm.Dependency, user string) sched.Reason {
	never := func(why string) sched.Reason {
		return sched.Reason{Cause: sched.Unsupported, Text: fmt.Sprintf("depend: it waits until job %s %s, but %s", dependency.Job, dependency.On, why)}
	}
	switch on := dependency.On; {
	case p.user != "" && p.user != user:
		return never("that is another user's job") // whose fate may be private
	case on == rm.HasStarted && p.started, on == rm.HasEnded && p.ended, on == rm.HasSucceeded && p.succeeded, on == rm.HasFailed && p.failed:
		return sched.Reason{}
	case !p.ended:
		return sched.Reason{Cause: sched.Dependency, Text: fmt.Sprintf("it waits until job %s %s", dependency.Job, on)}
	case p.succeeded:
		return never("that job has succeeded")
	case p.failed:
		return never("that job has failed or was deleted")
	}
	return never("that job is gone, with no record of its end")
}
