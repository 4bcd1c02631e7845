package planner

import (
	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Estimate is when a job should start.
type Estimate struct {
	Start     sched.Time      // Never if it cannot be said
	Latest    sched.Time      // its promise, or 0 if it has none
	Placement sched.Placement // nil where the guess is from the backlog alone
	Reason    sched.Reason    // why there is no estimate
}

// Estimate returns a job's promise, and when it would start if every job ahead of it
// started in turn and all ran for their full walltime. The job need not be in the snapshot.
func (p *Plan) Estimate(j *sched.Job) Estimate {
	if j.State != sched.Waiting {
		return Estimate{Start: j.Started, Latest: j.Started, Placement: j.Placement}
	}
	if w := p.candidateOf(j); w != nil {
		return p.cycle.answers.estimates.get(func() map[*candidate]Estimate { return p.estimateLine(nil) })[w]
	}
	w := p.cycle.newcomer(p.ask().suppose(j))
	return p.estimateLine(w)[w]
}

// estimateLine estimates all waiting jobs, or only those ahead of a newcomer and then it.
func (p *Plan) estimateLine(newcomer *candidate) map[*candidate]Estimate {
	c := p.cycle
	line := make([]*candidate, 0, len(c.line)+1)
	for _, at := range c.line {
		if w := &c.candidates[at.candidate]; newcomer == nil || w.priority >= newcomer.priority {
			line = append(line, w)
		}
	}
	if newcomer != nil {
		line = append(line, newcomer)
	}
	e := estimator{plan: p, profile: p.profile().Fork(), effort: estimateEffort, estimates: make(map[*candidate]Estimate, len(line))}
	e.estimateBooked()
	e.estimateInTurn(line)
	if (newcomer == nil || newcomer.mayPreempt()) && !c.policy.Preemption.Off() {
		e.estimatePreemptors(line)
	}
	return e.estimates
}

// estimator books waiting jobs one after another in a copy of the profile.
type estimator struct {
	plan      *Plan
	profile   *fit.Profile
	effort    int // that is left
	estimates map[*candidate]Estimate
}

// earliest searches for a start, and counts the effort of that.
func (e *estimator) earliest(w *candidate, within sched.Window, level fit.Level) *fit.Booking {
	const effortOnAnyCluster = 100
	e.effort -= len(e.plan.cycle.snapshot.Nodes) + effortOnAnyCluster
	within.Start = max(within.Start, w.Job.NotBefore)
	return e.profile.Earliest(w.info(), within, level)
}

// estimateBooked moves each booking to its earliest start. A promise has slack, which
// the job uses only if smaller ones come.
func (e *estimator) estimateBooked() {
	c := e.plan.cycle
	for i := range c.candidates {
		e.profile.Unkeep(c.candidates[i].kept...)
	}
	for i := range c.candidates {
		w := &c.candidates[i]
		if w.booking == nil {
			continue
		}
		likely := w.booking
		if !w.starts && e.effort > estimateEffort/2 {
			e.profile.Cancel(w.info(), w.booking)
			if sooner := e.earliest(w, sched.Window{Start: c.now + 1, End: w.booking.Start}, fit.Hard); sooner != nil {
				likely = sooner
			}
			e.profile.Book(w.info(), likely)
		}
		estimate := c.estimateFrom(likely)
		if w.promised || w.starts {
			estimate.Latest = w.booking.Start
		}
		e.estimates[w] = estimate
	}
}

// estimateInTurn gives each job that has no booking the earliest start that those before it leave.
func (e *estimator) estimateInTurn(line []*candidate) {
	c := e.plan.cycle
	cluster := c.jobs.index.Total()
	backlogs := map[int32]float64{} // by node pool: when the jobs so far have started
	for _, w := range line {
		switch {
		case w.booking != nil:
		case w.waitsUnforeseeably():
			e.estimates[w] = Estimate{Start: sched.Never, Reason: w.reason}
		case e.effort > 0:
			b := e.earliest(w, c.until(sched.Never), fit.Hard)
			if e.estimates[w] = c.estimateFrom(b); e.estimates[w].Start < sched.Never {
				e.profile.Book(w.info(), b)
				backlogs[w.pool] = max(backlogs[w.pool], float64(b.Start))
			}
		default:
			// Far down the line, each job waits for the work ahead of it to drain.
			start := max(backlogs[w.pool], float64(c.now))
			backlogs[w.pool] = start + float64(w.Length)*equivalentCores(w.job, cluster)/float64(cluster.Cores)
			e.estimates[w] = c.estimateFrom(&fit.Booking{Start: max(sched.Time(start), w.Job.NotBefore)})
		}
	}
}

// estimatePreemptors brings forward the estimates of the jobs that need not wait their turn.
func (e *estimator) estimatePreemptors(line []*candidate) {
	e.profile, e.effort = nil, estimateEffort
	for _, w := range line {
		if e.effort <= 0 || !w.mayPreempt() || w.starts || w.waitsUnforeseeably() {
			continue
		}
		if e.profile == nil {
			e.profile = e.plan.profileForPreemptors()
		}
		if w.promised {
			e.profile.Cancel(w.info(), w.booking)
		}
		if b := e.earliest(w, e.plan.cycle.foreseeable(), fit.Soft); b != nil {
			if e.profile.Book(w.info(), b); b.Start < e.estimates[w].Start {
				e.estimates[w] = Estimate{Start: b.Start, Latest: e.estimates[w].Latest, Placement: b.Placement}
			}
		}
	}
}

// waitsUnforeseeably reports whether something keeps the job waiting that no estimate can see the end of.
func (w *candidate) waitsUnforeseeably() bool {
	cause := w.reason.Cause
	endsByItself := cause == "" || cause.InLine() || cause == sched.AtLimit || cause == sched.ArraySlots || cause == sched.NotYet
	return !endsByItself || w.Refused.Cause != "" || w.Job.Blocked.Cause != ""
}

func (c *cycle) estimateFrom(b *fit.Booking) Estimate {
	none := func(why string) Estimate {
		return Estimate{Start: sched.Never, Reason: sched.Reason{Cause: sched.NoRoom, Text: why}}
	}
	switch {
	case b == nil:
		return none("reservations or faulty resources leave it no room at any time in sight")
	case c.indefinite(b.Start):
		return none("it waits for a job that has no walltime")
	}
	return Estimate{Start: b.Start, Placement: b.Placement}
}
