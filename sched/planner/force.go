package planner

import (
	"cmp"
	"errors"

	"lanai/sched"
	"lanai/sched/planner/fit"
)

// Force says what an administrator overrules in starting a job. Nothing overrules
// what is really in use.
type Force struct {
	Hosts              []string // use only these
	IgnoreLimits       bool
	IgnoreReservations bool // and promises
}

// Place returns where a job could start now, whatever its priority, or why it cannot.
func (p *Plan) Place(from *sched.Job, f Force) (sched.Placement, error) {
	forced := asWaiting(from)
	if len(f.Hosts) > 0 {
		forced.Request.Hosts = f.Hosts
	}
	j := p.ask().suppose(forced)
	if r := cmp.Or(from.Blocked, j.Refused); r.Cause != "" && (r.Cause != sched.OverLimit || !f.IgnoreLimits) {
		return nil, errors.New(r.Text)
	}
	if f.IgnoreReservations {
		return p.profileOfStarted(from).Force(j.info(), f.IgnoreLimits, true)
	}
	return p.profileWithout(from).Force(j.info(), f.IgnoreLimits, false)
}

// profileOfStarted returns a profile of the jobs that run or start now, except one.
func (p *Plan) profileOfStarted(except *sched.Job) *fit.Profile {
	c, profile := p.cycle, &fit.Profile{}
	profile.Open(c.jobs.index, c.now, c.snapshot.Nodes, c.started)
	for i := range c.candidates {
		if w := &c.candidates[i]; w.starts && w.Job.ID != except.ID {
			profile.Book(w.info(), w.booking)
		}
	}
	return profile
}
