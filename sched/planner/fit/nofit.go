package fit

import (
	"slices"

	"lanai/sched"
)

// NoFitCache remembers the smallest jobs for which one kind of search has found no
// room. As long as resources are only taken, that rules out every job at least as
// large, so one search settles thousands. Call Forget whenever something is given back.
type NoFitCache struct {
	byEligibility [][]noFit
	byUser        map[userKey]*[]noFit // in its place, where users are kept apart
}

type userKey struct {
	eligibility int
	user        string
}

// noFit is the size of a job of one part.
type noFit struct {
	need         []amount
	tasks        int64
	length       sched.Duration
	hardHeadroom bool
	softHeadroom bool
}

// rulesOut reports whether a job of size o needs all that one of size f does.
func (f *noFit) rulesOut(o *noFit) bool {
	if o.tasks < f.tasks || o.length < f.length || f.hardHeadroom && !o.hardHeadroom || f.softHeadroom && !o.softHeadroom {
		return false
	}
	// Both lists are in order of resource, apart from named ones. If those differ in order, nothing is ruled out.
	rest := o.need
	for _, a := range f.need {
		for len(rest) > 0 && rest[0].Resource != a.Resource {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0].Quantity < a.Quantity {
			return false
		}
	}
	return true
}

// sizeOf returns a job's size, and whether it can be compared with others.
func (p *Profile) sizeOf(j *JobInfo) (size noFit, comparable bool) {
	first := &j.class.parts[0]
	size = noFit{need: first.need, tasks: first.Tasks, length: j.Length, hardHeadroom: j.class.leavesHeadroom, softHeadroom: p.mustLeaveSoftHeadroom(j)}
	return size, len(j.class.parts) == 1 && first.Whole.Unit == "" && !p.Naive
}

// failuresLike returns the list of the failures that a job can be compared with.
func (c *NoFitCache) failuresLike(p *Profile, j *JobInfo) *[]noFit {
	if !p.anyPrivate && !p.index.anySameUser && j.access != sched.SameUser && j.access != sched.DistinctUsers {
		for len(c.byEligibility) <= j.class.id {
			c.byEligibility = append(c.byEligibility, nil)
		}
		return &c.byEligibility[j.class.id]
	}
	key := userKey{j.class.id, j.Job.User}
	if c.byUser == nil {
		c.byUser = map[userKey]*[]noFit{}
	}
	if c.byUser[key] == nil {
		c.byUser[key] = new([]noFit)
	}
	return c.byUser[key]
}

// RulesOut reports whether a job is no smaller than one that has failed.
func (c *NoFitCache) RulesOut(p *Profile, j *JobInfo) bool {
	size, comparable := p.sizeOf(j)
	if !comparable {
		return false
	}
	known := *c.failuresLike(p, j)
	for i := range known {
		if known[i].rulesOut(&size) {
			// Moving it up keeps the useful ones near the front.
			known[i], known[i/2] = known[i/2], known[i]
			return true
		}
	}
	return false
}

// add records that there was no room for so many of a job's tasks.
func (c *NoFitCache) add(p *Profile, j *JobInfo, tasks int64) {
	size, comparable := p.sizeOf(j)
	if !comparable {
		return
	}
	size.tasks = tasks
	known := c.failuresLike(p, j)
	*known = slices.DeleteFunc(*known, func(o noFit) bool { return size.rulesOut(&o) })
	// Sizes that do not compare would make the list as long as the queue. Once it is longer than
	// the list of nodes it costs more than the search that it saves, so the last entry gives way.
	const keptOnAnyCluster = 32
	*known = append((*known)[:min(len(*known), len(j.class.usable)+keptOnAnyCluster)], size)
}

// Forget empties the cache.
func (c *NoFitCache) Forget() {
	c.byUser = nil
	for i := range c.byEligibility {
		c.byEligibility[i] = c.byEligibility[i][:0]
	}
}
