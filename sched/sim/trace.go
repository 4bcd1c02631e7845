// Package sim replays a workload through the scheduling core on a virtual clock.
// [Read] turns logs into a [Trace], and [Replay] runs its jobs under one policy.
package sim

import (
	"cmp"
	"fmt"
	"slices"

	"lanai/sched"
)

// Job is a job as it was submitted, and what the scheduler could not know then.
type Job struct {
	sched.Job
	Run sched.Duration // how long it runs once started

	logged *loggedRequest // nil unless it comes from an accounting log
}

// Trace is a workload and the cluster that it runs on.
type Trace struct {
	Format string
	Jobs   []*Job // in order of arrival, each ID once
	Nodes  []*sched.Node
	// Origin is the moment from which the file counts its seconds.
	Origin  sched.Time
	LeftOut []LeftOut
	Notes   []string // what had to be assumed
}

// LeftOut counts the records that are not replayed for one reason.
type LeftOut struct {
	Why   string `json:"why"`
	Count int    `json:"count"`
	First string `json:"first"` // file and line
}

// Limits on a trace. They bound memory, and keep sums of times from overflowing.
const (
	MaxJobs      = 5_000_000
	MaxNodes     = 100_000
	MaxLineBytes = 16 << 20
	MaxFileBytes = 32 << 30 // after decompression

	latest sched.Time = 1 << 33 // in the year 2242
)

// undated is the origin of a trace that gives no date: Monday 1 January 2024, UTC.
const undated sched.Time = 1704067200

// What a job belongs to when its trace does not say.
const (
	defaultUser  = "nobody"
	defaultQueue = "batch"
)

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// collector gathers what is common to all formats.
type collector struct {
	Trace
	seen map[string]place // by job ID
	cut  int              // jobs that ran past their walltime
}

func (c *collector) add(j *Job, at place) error {
	if first, repeated := c.seen[j.ID]; repeated {
		return fmt.Errorf("job %.40q is already at %s: give each job an id of its own", j.ID, first)
	}
	if len(c.Jobs) == MaxJobs {
		return fmt.Errorf("more than %d jobs: replay a shorter period", MaxJobs)
	}
	c.complete(j)
	c.seen[j.ID] = at
	c.Jobs = append(c.Jobs, j)
	return nil
}

func (c *collector) complete(j *Job) {
	j.User, j.Queue = cmp.Or(j.User, defaultUser), cmp.Or(j.Queue, defaultQueue)
	j.Override.QOS = j.QOS // it ran, so it was allowed
	if limit := j.Request.Duration(); j.Run > limit {
		j.Run = limit
		c.cut++
	}
}

func (c *collector) leaveOut(why string, at place) {
	i := slices.IndexFunc(c.LeftOut, func(l LeftOut) bool { return l.Why == why })
	if i < 0 {
		i = len(c.LeftOut)
		c.LeftOut = append(c.LeftOut, LeftOut{Why: why, First: at.String()})
	}
	c.LeftOut[i].Count++
}

func (c *collector) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

// finish moves the jobs from the file's seconds to the clock's, and puts them in order.
func (c *collector) finish() *Trace {
	c.ignoreUncounted()
	if c.cut > 0 {
		c.note("Jobs that ran past their walltime (%d) end at it.", c.cut)
	}
	for _, j := range c.Jobs {
		j.Submitted += c.Origin
		j.Eligible = max(j.Submitted, j.Eligible+c.Origin)
	}
	slices.SortStableFunc(c.Jobs, byArrival)
	return &c.Trace
}

// arrival is when a job joins the line. Until then a hold or a dependency hid it.
func (j *Job) arrival() sched.Time { return max(j.Submitted, j.Eligible) }

func byArrival(a, b *Job) int { return cmp.Compare(a.arrival(), b.arrival()) }
