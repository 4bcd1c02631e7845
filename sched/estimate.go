package sched

// Estimate is when a job should start.
type Estimate struct {
	Start     Time      // Never if it cannot be said
	Latest    Time      // its promise, or 0 if it has none
	Placement Placement // nil where the guess is from the backlog alone
	Reason    Reason    // why there is no estimate
}

// forecastEffort bounds the jobs × nodes that a forecast places one by one.
const forecastEffort = 500_000

// Estimate returns a job's promise, and when it would start if every job
// ahead of it started in turn and all ran for their full walltime. The job need
// not be in the snapshot.
func (p *Plan) Estimate(j *Job) Estimate {
	c, done := p.ask()
	defer done()
	if j.State != Waiting {
		return Estimate{Start: j.Started, Latest: j.Started, Placement: j.Placement}
	}
	e := c.entryOf(j)
	if e == nil {
		e = c.newcomer(c.suppose(j))
		return c.forecast(e)[e]
	}
	if c.answers.estimates == nil {
		c.answers.estimates = c.forecast(nil)
	}
	return c.answers.estimates[e]
}

// forecast books the waiting jobs in turn: all, or those ahead of a newcomer and then it.
func (c *cycle) forecast(newcomer *entry) map[*entry]Estimate {
	line := make([]*entry, 0, len(c.line)+1)
	for _, t := range c.line {
		if e := &c.entries[t.entry]; newcomer == nil || e.priority >= newcomer.priority {
			line = append(line, e)
		}
	}
	if newcomer != nil {
		line = append(line, newcomer)
	}
	estimates := c.forecastInTurn(line)
	if (newcomer == nil || newcomer.mayPreempt()) && !c.policy.Preemption.off() {
		c.forecastPreemptors(line, estimates)
	}
	return estimates
}

// forecastPreemptors brings forward the estimates of the jobs that need not wait their turn.
func (c *cycle) forecastPreemptors(line []*entry, estimates map[*entry]Estimate) {
	var b *book
	effort := forecastEffort
	for _, e := range line {
		if !e.mayPreempt() || e.starts || e.setAside() {
			continue
		}
		if effort -= len(c.hosts) + 100; effort < 0 {
			return
		}
		if b == nil {
			b = c.asPreemptorsSeeIt()
		}
		if e.promised {
			b.cancel(e.demand, e.booked)
		}
		if at, picks := b.earliest(e.demand, Window{max(c.now, e.job.NotBefore), (Endless / 2).After(c.now)}, soft); picks != nil {
			k := booking{at, b.placement(e.demand, picks)}
			if b.enter(e.demand, k); at < estimates[e].Start {
				estimates[e] = Estimate{Start: at, Latest: estimates[e].Latest, Placement: k.placement}
			}
		}
	}
}

// setAside reports whether something keeps the job waiting that no forecast can see the end of.
func (e *entry) setAside() bool {
	cause := e.reason.Cause
	return cause != "" && !cause.InLine() && cause != AtLimit && cause != ArraySlots && cause != NotYet ||
		e.refused.Cause != "" || e.job.Blocked.Cause != ""
}

// forecastInTurn books the jobs one after another, each for its whole walltime.
func (c *cycle) forecastInTurn(line []*entry) map[*entry]Estimate {
	for i := range c.entries {
		if e := &c.entries[i]; e.keepsLimits {
			c.redrawKeptLimits(e, -1)
			defer c.redrawKeptLimits(e, 1)
		}
	}
	estimates := make(map[*entry]Estimate, len(line))
	effort := forecastEffort
	// A promise has slack, which the job uses only if smaller ones come.
	for i := range c.entries {
		e := &c.entries[i]
		if e.booked.placement == nil {
			continue
		}
		likely := e.booked
		if !e.starts && effort > forecastEffort/2 {
			effort -= len(c.hosts) + 100
			c.cancel(e.demand, e.booked)
			if at, picks := c.earliest(e.demand, Window{c.now + 1, e.booked.start}, hard); picks != nil {
				likely = booking{at, c.placement(e.demand, picks)}
			}
			c.enter(e.demand, likely)
			defer c.enter(e.demand, e.booked)
			defer c.cancel(e.demand, likely)
		}
		estimate := c.estimateOf(likely)
		if e.promised || e.starts {
			estimate.Latest = e.booked.start
		}
		estimates[e] = estimate
	}
	backlogs := map[int]float64{} // by set: when the jobs so far have started
	for _, e := range line {
		switch {
		case e.booked.placement != nil:
		case e.setAside():
			estimates[e] = Estimate{Start: Never, Reason: e.reason}
		case effort > 0:
			effort -= len(c.hosts) + 100
			at, picks := c.earliest(e.demand, Window{max(c.now, e.job.NotBefore), Never}, hard)
			k := booking{at, c.placement(e.demand, picks)}
			if estimates[e] = c.estimateOf(k); estimates[e].Start < Never {
				c.enter(e.demand, k)
				defer c.cancel(e.demand, k)
				backlogs[e.setID] = max(backlogs[e.setID], float64(at))
			}
		default:
			// Far down the line, each job waits for the work ahead of it to drain.
			at := max(backlogs[e.setID], float64(c.now))
			backlogs[e.setID] = at + float64(e.length)*c.equivalents(e.demand)/float64(c.total.Cores)
			estimates[e] = c.estimateOf(booking{start: max(Time(at), e.job.NotBefore)})
		}
	}
	return estimates
}

func (c *cycle) estimateOf(k booking) Estimate {
	switch {
	case k.start >= Never:
		return Estimate{Start: Never, Reason: Reason{NoRoom, "reservations or faulty resources leave it no room at any time in sight"}}
	case c.indefinite(k.start):
		return Estimate{Start: Never, Reason: Reason{NoRoom, "it waits for a job that has no walltime"}}
	}
	return Estimate{Start: k.start, Placement: k.placement}
}
