package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/timeline"
)

// counter is something other than a node that jobs use up: a credential with limits,
// an array with a slot limit, or a licence.
type counter struct {
	sched.Credential
	id int
}

// The kinds of counter that are not credentials.
const (
	arrayCounter   sched.Kind = "array"
	licenceCounter sched.Kind = "cluster" // a resource of the whole cluster, counted as useJobs
	capCounter     sched.Kind = "cap"     // one of Torque's caps, named by its attribute and by whose jobs it counts
)

// counterProfile is the use of one limit counter over time.
type counterProfile struct {
	// free starts at zero and goes negative with use, so that jobs under different
	// bounds can share it.
	free timeline.Timeline
	// bookedFrom lists when bookings begin. At all other times use only falls, so a
	// busy queue's tens of thousands of steps need not be walked for each job.
	bookedFrom []sched.Time
	running    []runningUse // gathered while the profile is opened
	kept       []KeptLimit
	stays      nodeStays // only if the policy limits nodes
	owner      *Profile  // any other profile must copy it before changing it
}

// runningUse is what a started job gives back to a counter, and when.
type runningUse struct {
	until sched.Time
	taken [measures]amount
}

// KeptLimit is part of a limit that is kept for a waiting job, without any nodes.
type KeptLimit struct {
	Job   *JobInfo
	Limit *Limit // one of the job's
	Start sched.Time
}

func (c *counterProfile) reset(now sched.Time) {
	var unused [measures]int64
	c.free.Reset(now, unused[:])
	clear(c.stays)
	c.bookedFrom, c.running, c.kept = c.bookedFrom[:0], c.running[:0], c.kept[:0]
}

// enterRunning enters all started jobs in order of their ends, so that no step is inserted before another.
func (c *counterProfile) enterRunning(now sched.Time) {
	slices.SortFunc(c.running, func(a, b runningUse) int { return cmp.Compare(a.until, b.until) })
	for i := range c.running {
		c.free.Add(now, sched.Never, c.running[i].taken[:], -1)
	}
	for i := range c.running {
		c.free.Add(c.running[i].until, sched.Never, c.running[i].taken[:], 1)
	}
}

func (c *counterProfile) fits(during sched.Window, need amount) bool {
	short := func(t sched.Time) bool { return c.free.At(t)[need.Resource] < need.Quantity }
	return !short(during.Start) && !slices.ContainsFunc(c.bookedFrom, func(t sched.Time) bool { return during.Contains(t) && short(t) })
}

func (l *Limit) amounts(u *usage) (taken [measures]amount) {
	for measure := range taken {
		taken[measure] = amount{Resource: measure, Quantity: l.taken(u, measure)}
	}
	return taken
}

// counter returns the state of a limit's counter, for reading.
func (p *Profile) counter(l *Limit) *counterProfile {
	id := l.counter.id
	if id >= len(p.counters) {
		p.counters = append(p.counters, make([]*counterProfile, id+1-len(p.counters))...)
	}
	if p.counters[id] == nil {
		p.counters[id] = &counterProfile{owner: p}
		p.counters[id].reset(p.now)
	}
	return p.counters[id]
}

// ownCounter is counter for writing.
func (p *Profile) ownCounter(l *Limit) *counterProfile {
	if c := p.counter(l); c.owner != p {
		p.counters[l.counter.id] = c.copyFor(p)
	}
	return p.counters[l.counter.id]
}

func (c *counterProfile) copyFor(owner *Profile) *counterProfile {
	own := &counterProfile{bookedFrom: slices.Clone(c.bookedFrom), kept: slices.Clone(c.kept), stays: maps.Clone(c.stays), owner: owner}
	own.free.CopyFrom(&c.free)
	return own
}

// count adds a usage to a limit's counter for a time, or with times = -1 takes it off.
func (p *Profile) count(l *Limit, u *usage, during sched.Window, times int64) {
	c, taken := p.ownCounter(l), l.amounts(u)
	c.free.Add(during.Start, during.End, taken[:], -times)
	if during.Start > p.now && !slices.Contains(c.bookedFrom, during.Start) {
		c.bookedFrom = append(c.bookedFrom, during.Start)
	}
}

// countJob counts a job that has nodes against all of its limits.
func (p *Profile) countJob(j *JobInfo, f footprint, during sched.Window, times int64) {
	u := f.usageFor(sched.Duration(during.End - during.Start))
	u[useNodes] = 0
	for i := range j.Limits {
		p.count(&j.Limits[i], &u, during, times)
	}
	p.countNodes(j, f.on, during, times)
}

func (p *Profile) countNodes(j *JobInfo, on []nodeID, during sched.Window, times int64) {
	for i := 0; len(on) > 0 && i < len(j.Limits); i++ {
		for _, id := range on {
			p.ownCounter(&j.Limits[i]).countStay(id, during, times)
		}
	}
}

// Keep sets parts of limits aside for a job.
func (p *Profile) Keep(limits ...KeptLimit) {
	for _, k := range limits {
		p.count(k.Limit, &k.Job.leastUsage, k.Job.From(k.Start), 1)
		c := p.ownCounter(k.Limit)
		c.kept = append(c.kept, k)
	}
}

// Unkeep undoes Keep.
func (p *Profile) Unkeep(limits ...KeptLimit) {
	for _, k := range limits {
		p.count(k.Limit, &k.Job.leastUsage, k.Job.From(k.Start), -1)
		c := p.ownCounter(k.Limit)
		c.kept = slices.DeleteFunc(c.kept, func(other KeptLimit) bool { return other == k })
	}
}

// shortOf returns the measure in which a limit does not let a job start at a time, or -1.
// Its footprint is nil while its nodes are not known.
func (p *Profile) shortOf(j *JobInfo, l *Limit, f *footprint, start sched.Time, level Level) int {
	u, on := &j.leastUsage, j.footprint.on
	if f != nil {
		u, on = new(j.usageWith(*f)), f.on
	}
	var room [measures]amount
	c, during := p.counter(l), j.From(start)
	for _, need := range l.appendNeed(room[:0], u, level) {
		var fits bool
		switch {
		case need.Resource == useNodes:
			fits = need.Quantity <= 0 && p.withinNodeLimit(j, l, on, during, level)
		case p.Naive:
			fits = c.free.Fits(during.Start, during.End, []amount{need})
		default:
			fits = c.fits(during, need)
		}
		if !fits {
			return need.Resource
		}
	}
	return -1
}

// AtLimit reports whether one of a job's limits, at its soft level, keeps it from starting now.
func (p *Profile) AtLimit(j *JobInfo, l *Limit) bool { return p.shortOf(j, l, nil, p.now, Soft) >= 0 }

// Refusal returns why a job's limits do not let it start now on any nodes, if they do not.
func (p *Profile) Refusal(j *JobInfo, level Level) sched.Reason {
	return p.refusal(j, nil, p.now, level)
}

// refusalOn is Refusal at any time, on nodes that give the job this footprint.
func (p *Profile) refusalOn(j *JobInfo, f footprint, start sched.Time, level Level) sched.Reason {
	return p.refusal(j, &f, start, level)
}

func (p *Profile) refusal(j *JobInfo, f *footprint, start sched.Time, level Level) sched.Reason {
	for i := range j.Limits {
		if measure := p.shortOf(j, &j.Limits[i], f, start, level); measure >= 0 {
			return j.Limits[i].reason(measure)
		}
	}
	return sched.Reason{}
}

// LimitsAllow returns the first time from start on when all of a job's limits let it start, or Never.
func (p *Profile) LimitsAllow(j *JobInfo, start sched.Time, level Level) sched.Time {
	for settled := false; !settled && start < sched.Never; {
		settled = true
		for i := 0; i < len(j.Limits) && start < sched.Never; i++ {
			l := &j.Limits[i]
			measure := p.shortOf(j, l, nil, start, level)
			switch settled = settled && measure < 0; {
			case measure < 0:
			case l.exceededBy(&j.leastUsage, level) >= 0:
				return sched.Never
			case measure == useNodes:
				start = p.nextChangeOfOwnNodes(l, start)
			default:
				var room [measures]amount
				need := slices.DeleteFunc(l.appendNeed(room[:0], &j.leastUsage, level), func(a amount) bool { return a.Resource == useNodes })
				start = p.counter(l).free.Earliest(start, sched.Time(j.Length), need)
			}
		}
	}
	return start
}

// explainLimit says how much of a limit is in use, or for whom the rest is held back.
func (p *Profile) explainLimit(l *Limit, measure int, u *usage) sched.Reason {
	r, c := l.reason(measure), p.counter(l)
	used := -c.free.At(p.now)[measure]
	var keptFor []string
	for _, k := range c.kept {
		if keptFor = append(keptFor, k.Job.Job.ID); k.Start <= p.now {
			used -= k.Limit.taken(&k.Job.leastUsage, measure)
		}
	}
	switch fits := used+l.taken(u, measure) <= l.bounds[measure].Hard; {
	case fits && keptFor != nil:
		r.Text += ", and what is left is kept for job " + strings.Join(slices.Sorted(slices.Values(keptFor)), " and job ")
	case fits:
		r.Text += ", and what is left is promised to another job"
	case l.IsLicence():
		r.Text += fmt.Sprintf(": %d of %d are taken", used, l.bounds[measure].Hard)
	default:
		r.Text += ", and has " + measured(measure, used)
	}
	return r
}
