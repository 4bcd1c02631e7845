package planner

import (
	"encoding/json"
	"hash/fnv"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner/fit"
)

// jobCache remembers what has been worked out about jobs under one node index.
type jobCache struct {
	policy     *sched.Policy
	scorer     *fairshare.Scorer
	index      *fit.NodeIndex
	classifier *fit.Classifier
	jobs       map[*sched.Job]*job
	owners     []*owner // by ID
}

// job is what the planner knows of a job from one cycle to the next.
type job struct {
	fit.JobInfo
	owner  *owner
	points fixedPoints

	// Later cycles write these two, so questions must not read them.
	lastBooking *fit.Booking
	fingerprint uint64
}

// owner is what goes into the priority of all jobs with the same credentials.
type owner struct {
	id                          int
	priorities                  [5]float64 // in the order of sched.Kinds
	sharers                     fairshare.Sharers
	waitWeight, expansionWeight float64      // that its QOS adds
	queueStopped                sched.Reason // zero if its queue is not
}

func newJobCache(policy *sched.Policy, scorer *fairshare.Scorer, index *fit.NodeIndex, numbered fit.Numbering) *jobCache {
	return &jobCache{policy: policy, scorer: scorer, index: index, classifier: fit.NewClassifier(index, numbered), jobs: map[*sched.Job]*job{}}
}

func (c *jobCache) lookUp(from *sched.Job) *job {
	j := c.jobs[from]
	if j == nil {
		j = &job{JobInfo: c.classifier.Classify(from)}
		if j.Owner.ID == len(c.owners) {
			c.owners = append(c.owners, c.newOwner(j.Owner))
		}
		j.owner = c.owners[j.Owner.ID]
		j.points = fixedPointsOf(j, &c.policy.Priority, c.index.Total())
		c.jobs[from] = j
	}
	return j
}

func (c *jobCache) newOwner(from *fit.Owner) *owner {
	o := &owner{id: from.ID, sharers: c.scorer.SharersOf(from.Owner)}
	for i, kind := range sched.Kinds {
		if from.Name(kind) == "" {
			continue
		}
		rule := c.policy.RuleFor(sched.Credential{Kind: kind, Name: from.Name(kind)})
		if rule.Priority != nil {
			o.priorities[i] = float64(*rule.Priority)
		} else if kind == sched.QueueKind && from.TorqueQueue != nil {
			o.priorities[i] = float64(from.TorqueQueue.Priority)
		}
		if kind == sched.QOS {
			o.waitWeight, o.expansionWeight = rule.WaitWeight, rule.ExpansionWeight
		}
	}
	if from.TorqueQueue != nil && from.TorqueQueue.Stopped {
		o.queueStopped = sched.Reason{Cause: sched.QueueStopped, Text: "queue " + from.Queue + " is stopped"}
	}
	return o
}

// outgrown reports whether so much of the cache is for jobs long gone that it should be started afresh.
func (c *jobCache) outgrown(jobs int) bool { return c.classifier.Size() > 4*jobs+spareCacheEntries }

// forgetAllBut drops the jobs that have gone, once they are the majority.
func (c *jobCache) forgetAllBut(current []*sched.Job) {
	if len(c.jobs) < 2*len(current)+1000 {
		return
	}
	kept := make(map[*sched.Job]*job, 2*len(current))
	for _, from := range current {
		if j := c.jobs[from]; j != nil {
			kept[from] = j
		}
	}
	c.jobs = kept
}

// requestFingerprint changes when the job's request is altered. Stored promises hold it.
func (j *job) requestFingerprint() uint64 {
	if j.fingerprint == 0 {
		hash := fnv.New64a()
		// A Request always encodes, and a hash takes any write.
		_ = json.NewEncoder(hash).Encode(&j.Job.Request)
		j.fingerprint = hash.Sum64()
	}
	return j.fingerprint
}

// bookingAt returns a booking of the job. A promise seldom moves to other nodes, so
// what was worked out for its placement in the last cycle is used again.
func (j *job) bookingAt(start sched.Time, placement sched.Placement) *fit.Booking {
	b := fit.Booking{Placement: placement}
	if last := j.lastBooking; last != nil && len(placement) == len(last.Placement) && &placement[0] == &last.Placement[0] {
		b = *last
	}
	b.Start = start
	return &b
}

// grown returns list with an entry at index, adding zero values as needed.
func grown[E comparable](list []E, index int) []E {
	if index < len(list) {
		return list
	}
	return append(list, make([]E, index+1-len(list))...)
}
