package torque

import (
	"maps"
	"slices"
	"sync"

	"lanai/sched"
	"lanai/sched/rm"
)

// journal is what the Driver has done that the Reader must know of. They share it under
// its lock.
type journal struct {
	mu        sync.Mutex
	latest    *Cluster
	pending   map[string]sched.Placement // starts under way
	hung      map[string]int             // nodes with a start that has gone unanswered
	granted   map[rm.GPU]grant           // GPUs given to jobs that latest may not show as running
	launched  map[string]launch          // by job
	calledOff map[string]uint64          // by node, the order up to which its starts are not to be tried
	order     uint64                     // of the latest start
	arrays    map[string]slotEvidence    // by array
	withdrawn map[string]bool            // the jobs in pending whose start is not to be sent
	dirty     dirtySet
	serial    uint64 // rises with each grant
}

// grant records that a start has given a GPU to a job.
type grant struct {
	job    string
	serial uint64
}

// dirtySet is what the Driver has changed, and the next read must therefore look at again.
type dirtySet struct {
	jobs, nodes []string
	disputed    []string // jobs whose GPUs the server gave out a second time
	bound       []string // jobs that the server will start only where they were before
	arrays      []string // those whose slotEvidence has changed
}

func newJournal() *journal {
	return &journal{
		pending: map[string]sched.Placement{}, hung: map[string]int{},
		granted: map[rm.GPU]grant{}, launched: map[string]launch{}, arrays: map[string]slotEvidence{}, withdrawn: map[string]bool{},
		calledOff: map[string]uint64{},
	}
}

func (j *journal) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
}

// callOff drops the starts that are waiting their turn on these nodes, as they were
// planned without knowing of a failure there. The caller holds the lock.
func (j *journal) callOff(nodes []string) {
	for _, name := range nodes {
		j.calledOff[name] = j.order
	}
}

// touch has the next read look at a job.
func (j *journal) touch(id string) {
	j.update(func() { j.dirty.jobs = append(j.dirty.jobs, id) })
}

func (j *journal) slotEvidence(array string) (e slotEvidence) {
	j.update(func() { e = j.arrays[array] })
	return e
}

// journalState is a copy of the journal from the moment that a read began.
type journalState struct {
	dirtySet
	pending map[string]sched.Placement
	hung    map[string]int
	serial  uint64
}

// take returns the journal's state and clears its dirty set. A start leaves pending and
// enters the dirty set in one step, so no read can miss both.
func (j *journal) take() (s journalState) {
	j.update(func() {
		s = journalState{j.dirty, maps.Clone(j.pending), maps.Clone(j.hung), j.serial}
		j.dirty = dirtySet{}
	})
	return s
}

// publish makes c the latest. It shows every grant up to that serial, so those can be
// forgotten.
func (j *journal) publish(c *Cluster, serial uint64) {
	j.update(func() {
		j.latest = c
		maps.DeleteFunc(j.granted, func(_ rm.GPU, g grant) bool { return g.serial <= serial })
	})
}

// holders returns the jobs other than except that are believed to have a GPU.
func (j *journal) holders(g rm.GPU, except string) (ids []string) {
	j.update(func() {
		if j.latest != nil {
			if n := j.latest.Node(g.Node); n != nil && g.Index < len(n.GPUs) {
				ids = slices.Clone(n.GPUs[g.Index].Jobs)
			}
		}
		if given, found := j.granted[g]; found && !slices.Contains(ids, given.job) {
			ids = append(ids, given.job)
		}
	})
	return slices.DeleteFunc(ids, func(id string) bool { return id == except })
}
