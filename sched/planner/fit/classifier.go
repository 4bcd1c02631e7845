package fit

import "lanai/sched"

// Classifier turns jobs into [JobInfo] under one node index. Like jobs share their
// owner, their eligible nodes and their request class, which it remembers. One
// goroutine at a time may use it.
type Classifier struct {
	index    *NodeIndex
	numbered Numbering

	owners        map[ownerKey]*Owner
	counters      map[sched.Credential]*counter
	accesses      map[string]*reservationAccess
	eligibilities map[string]*eligibility
	classes       map[string]*requestClass
	pools         map[string]*NodePool // by their nodes
	poolsByOffer  map[string]*NodePool // by what selects those nodes

	anyWaitingLimit   bool
	emptyUp, emptyAll *Profile // forks of the index's, made when first needed
	key               []byte   // scratch
}

// NewClassifier returns a classifier. One for jobs that are to be compared with those
// of another classifier is given their Numbering; any other is given the zero value.
func NewClassifier(index *NodeIndex, numbered Numbering) *Classifier {
	return &Classifier{
		index: index, numbered: numbered,
		owners: map[ownerKey]*Owner{}, counters: map[sched.Credential]*counter{}, accesses: map[string]*reservationAccess{},
		eligibilities: map[string]*eligibility{}, classes: map[string]*requestClass{},
		pools: map[string]*NodePool{}, poolsByOffer: map[string]*NodePool{},
	}
}

// Size returns how many things it remembers. It forgets nothing, so replace it once
// that is far more than there are jobs.
func (c *Classifier) Size() int { return len(c.classes) + len(c.owners) + len(c.counters) }

// AnyWaitingLimit reports whether some job so far is under a limit on waiting jobs.
func (c *Classifier) AnyWaitingLimit() bool { return c.anyWaitingLimit }

// Numbering holds the limit counters and node pools of some jobs. Both are known by
// number, so a job that is classified apart from those must be given the same numbers.
type Numbering struct {
	counters              map[sched.Credential]*counter
	pools                 map[string]*NodePool
	nextCounter, nextPool int
}

// NumberingOf collects the numbers that are in use among jobs.
func NumberingOf(jobs []*JobInfo) Numbering {
	n := Numbering{counters: map[sched.Credential]*counter{}, pools: map[string]*NodePool{}}
	for _, j := range jobs {
		for i := range j.Limits {
			c := j.Limits[i].counter
			n.counters[c.Credential], n.nextCounter = c, max(n.nextCounter, c.id+1)
		}
		if pool := j.Pool(); pool != nil {
			n.pools[pool.key], n.nextPool = pool, max(n.nextPool, pool.ID+1)
		}
	}
	return n
}
