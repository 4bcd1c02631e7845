package planner

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// A preemptible job cannot be promised a start, since preemptors may take its place.
// Its promise is provisional: it holds against every other job, and is given up once
// preemptors have pushed it back by more than provisionalGrace. Otherwise a stream of
// preemptors would keep its nodes drained for ever.

// keepProvisional books the provisional promises of earlier cycles, around what the preemptors have taken since.
func (c *cycle) keepProvisional(carried []carriedPromise) {
	for _, p := range carried {
		if p.starts {
			continue
		}
		b := p.asBefore(c.now)
		if !c.profile.StillFits(p.info(), b) {
			b = c.profile.Earliest(p.info(), c.until(p.was.GiveUp), fit.Hard)
		}
		if b == nil {
			// The jobs behind it get the pool's promise, and the drained nodes, in this cycle.
			c.poolOf(p.candidate).gaveUp = true
			c.wakeAt(sched.Minute.After(c.now))
			continue
		}
		// Like any job with a promise, it is not set aside by a limit on waiting jobs.
		p.giveUp, p.reason, p.overWaitingLimit = p.was.GiveUp, sched.Reason{}, false
		c.book(p.candidate, b)
	}
}

// preemptorsAlone is the cluster as it would be if only the running preemptors were left.
type preemptorsAlone struct {
	profile *fit.Profile // nil until it is needed
	noFit   fit.NoFitCache
}

// crowdedOut reports whether a job is preemptible and could not start beside the
// running preemptors even if all other jobs ended. Nothing is kept for such a job.
func (c *cycle) crowdedOut(j *fit.JobInfo) bool {
	if !j.Owner.Preemptible {
		return false
	}
	alone := c.profileOfPreemptors()
	return alone.Refusal(j, fit.Soft).Cause != "" || !alone.HasRoomUnreserved(j.WithoutHeadroom(), &c.preemptorsAlone.noFit)
}

func (c *cycle) profileOfPreemptors() *fit.Profile {
	alone := &c.preemptorsAlone
	if alone.profile == nil {
		alone.profile = &fit.Profile{Naive: c.profile.Naive}
		running := slices.DeleteFunc(slices.Clone(c.started), func(j *fit.JobInfo) bool { return !j.Owner.Preemptor })
		alone.profile.Open(c.jobs.index, c.now, c.snapshot.Nodes, running)
	}
	return alone.profile
}
