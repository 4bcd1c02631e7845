package planner

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

var preempting = sched.Reason{Cause: sched.Preempting, Text: "it starts once the jobs in its way have left"}

func (j *job) mayPreempt() bool { return j.Owner.Preemptor && !j.Job.FailedToStart }

func mayBePreempted(j *fit.JobInfo) bool { return j.Owner.Preemptible && j.Job.State == sched.Running }

// awaitsVictims reports whether a preemptor's victims are already on their way out.
func (c *cycle) awaitsVictims(w *candidate) bool {
	return w.Owner.Preemptor && w.promised && w.booking.Start <= handover.After(c.now)
}

// preemption is the state of one cycle's preempt step.
type preemption struct {
	victims []*fit.JobInfo // those still to be had
	listed  bool
	effort  int
	// cleared is the profile with every victim gone. Trying a preemptor there costs no
	// more than trying any job, however many victims there are.
	cleared *fit.Profile
	noFit   fit.NoFitCache // of cleared
}

// preempt starts each preemptor, or makes room for it.
func (c *cycle) preempt() {
	if c.policy.Preemption.Off() {
		return
	}
	var p preemption
	for _, at := range c.line {
		switch w := &c.candidates[at.candidate]; {
		case !w.Owner.Preemptor || !w.competes():
		case c.awaitsVictims(w):
			w.reason = preempting
		case w.promised || !c.tryStart(w, fit.Soft):
			c.tryPreempting(w, &p)
		case p.cleared != nil:
			p.cleared.Book(w.info(), w.booking)
		}
	}
}

// tryPreempting makes room for a preemptor, unless a cheap test shows that no room can be made.
func (c *cycle) tryPreempting(w *candidate, p *preemption) {
	if !p.listed {
		p.victims, p.listed = c.possibleVictims(), true
	}
	if !w.mayPreempt() || len(p.victims) == 0 || !w.promised && c.profile.Refusal(w.info(), fit.Soft).Cause != "" {
		return
	}
	if p.effort >= preemptionEffort {
		c.wakeAt(c.now + 1)
		return
	}
	if p.cleared == nil {
		p.cleared = c.profile.Clone()
		for _, v := range p.cleared.Victims(p.victims, firmlyPromised) {
			p.cleared.Evict(v, fit.ExitGrace.After(c.now))
		}
	}
	if w.promised {
		p.cleared.Cancel(w.info(), w.booking)
		p.noFit.Forget()
	}
	// A preemptor that its limits stop must cost no effort either. It would do so in
	// every cycle, and those behind it would never have their turn.
	start := handover.After(c.now)
	if p.cleared.HasRoom(w.info(), start, &p.noFit) && (!w.limited || p.cleared.FitAt(w.info(), start, fit.Soft) != nil) {
		p.effort += len(p.victims)
		gone := c.makeRoom(w, p.victims)
		p.victims = slices.DeleteFunc(p.victims, func(j *fit.JobInfo) bool { return gone[j] })
	}
	if w.promised {
		p.cleared.Book(w.info(), w.booking)
	}
}

// firmlyPromised tells the jobs whose promises decide how victims may go, while it is not
// yet known for which preemptor. A preemptor's own promise must not decide that.
func firmlyPromised(j *fit.JobInfo) bool { return !j.Owner.Preemptor && !j.Owner.Preemptible }

// possibleVictims lists the jobs that may be preempted now, in the order in which they are
// spared: small ones first, since each frees little, then those that have run longest.
func (c *cycle) possibleVictims() (victims []*fit.JobInfo) {
	for _, j := range c.started {
		if !mayBePreempted(j) {
			continue
		}
		if safe := c.safeUntil(j); safe > c.now {
			c.wakeAt(safe)
		} else {
			victims = append(victims, j)
		}
	}
	slices.SortStableFunc(victims, func(a, b *fit.JobInfo) int {
		return cmp.Or(cmp.Compare(a.Total.GPUs, b.Total.GPUs), cmp.Compare(a.Total.Cores, b.Total.Cores), cmp.Compare(a.Job.Started, b.Job.Started))
	})
	return victims
}

func (c *cycle) safeUntil(j *fit.JobInfo) sched.Time {
	return c.policy.Preemption.MinRunTime.After(j.Job.Started)
}

// makeRoom preempts the fewest jobs that let a preemptor start, books it, and returns those jobs.
func (c *cycle) makeRoom(w *candidate, running []*fit.JobInfo) (gone map[*fit.JobInfo]bool) {
	if w.promised {
		c.profile.Cancel(w.info(), w.booking)
	}
	var b *fit.Booking
	var chosen []fit.Victim
	if c.profile.Refusal(w.info(), fit.Soft).Cause == "" {
		b, chosen = c.profile.MakeRoom(w.info(), handover.After(c.now), c.profile.Victims(running, func(*fit.JobInfo) bool { return true }))
	}
	if b != nil {
		if w.promised {
			c.countPromise(w, -1)
		}
		w.booking, w.promised, w.starved, w.atLimit, w.reason = b, true, false, false, preempting
		c.forgetFailures()
	}
	if w.promised {
		c.profile.Book(w.info(), w.booking)
	}
	gone = map[*fit.JobInfo]bool{}
	for _, v := range chosen {
		c.plan.Preemptions, gone[v.JobInfo] = append(c.plan.Preemptions, sched.Preemption{Victim: v.Job, For: w.Job, Mode: v.Mode}), true
	}
	return gone
}
