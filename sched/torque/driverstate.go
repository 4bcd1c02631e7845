package torque

import (
	"maps"
	"slices"
	"sync"

	"lanai/sched"
	"lanai/sched/rm"
)

// driverState is what the Driver has done that the Reader must know of. They share it under
// its lock.
type driverState struct {
	mu        sync.Mutex
	latest    *Cluster
	pending   map[string]sched.Placement    // starts under way
	hung      map[string]int                // nodes with a start that has gone unanswered
	granted   map[rm.GPU]grant              // GPUs given to jobs that latest may not show as running
	launched  map[string]launch             // by job
	calledOff map[string]uint64             // by node, the order up to which its starts are not to be tried
	order     uint64                        // of the latest start
	arrays    map[string]slotEvidence       // by array
	withdrawn map[string]bool               // the jobs in pending whose start is not to be sent
	attempts  map[string]placeholderAttempt // by node
	placed    []placedJob                   // the jobs started under cgroups that latest may not show as running
	lost      map[string]*lostCores         // by node, since the server started
	unplaced  map[string]bool               // the jobs that cgroups have found no room for
	dirty     dirtySet
	serial    uint64 // rises with each grant
}

// grant records that a start has given a GPU to a job.
type grant struct {
	job    string
	serial uint64
}

type placedJob struct {
	*Job
	serial uint64
}

// dirtySet is what the Driver has changed, and the next read must therefore look at again.
type dirtySet struct {
	jobs, nodes []string
	disputed    []string // jobs whose GPUs the server gave out a second time
	bound       []string // jobs that the server will start only where they were before
	arrays      []string // those whose slotEvidence has changed
}

func newDriverState() *driverState {
	return &driverState{
		pending: map[string]sched.Placement{}, hung: map[string]int{},
		granted: map[rm.GPU]grant{}, launched: map[string]launch{}, arrays: map[string]slotEvidence{}, withdrawn: map[string]bool{},
		calledOff: map[string]uint64{}, lost: map[string]*lostCores{}, unplaced: map[string]bool{}, attempts: map[string]placeholderAttempt{},
	}
}

func (d *driverState) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// callOff drops the starts that are waiting their turn on these nodes, as they were
// planned without knowing of a failure there. The caller holds the lock.
func (d *driverState) callOff(nodes []string) {
	for _, name := range nodes {
		d.calledOff[name] = d.order
	}
}

// touch has the next read look at a job.
func (d *driverState) touch(id string) {
	d.update(func() { d.dirty.jobs = append(d.dirty.jobs, id) })
}

func (d *driverState) slotEvidence(array string) (e slotEvidence) {
	d.update(func() { e = d.arrays[array] })
	return e
}

// driverStateCopy is a copy of the shared state from the moment that a read began.
type driverStateCopy struct {
	dirtySet
	pending  map[string]sched.Placement
	hung     map[string]int
	attempts map[string]placeholderAttempt
	serial   uint64
}

// take returns a copy of the state and clears its dirty set. A start leaves pending and
// enters the dirty set in one step, so no read can miss both.
func (d *driverState) take() (s driverStateCopy) {
	d.update(func() {
		s = driverStateCopy{d.dirty, maps.Clone(d.pending), maps.Clone(d.hung), maps.Clone(d.attempts), d.serial}
		d.dirty = dirtySet{}
	})
	return s
}

// publish makes c the latest. It shows every grant up to that serial, so those can be
// forgotten.
func (d *driverState) publish(c *Cluster, serial uint64) {
	d.update(func() {
		d.latest = c
		maps.DeleteFunc(d.granted, func(_ rm.GPU, g grant) bool { return g.serial <= serial })
		maps.DeleteFunc(d.unplaced, func(id string, _ bool) bool { return c.Job(id) == nil })
		d.placed = slices.DeleteFunc(d.placed, func(j placedJob) bool { return j.serial <= serial })
	})
}

// nodeNow returns the latest picture of a node, and the jobs that are believed to be on it.
func (d *driverState) nodeNow(planned *Node) (n *Node, jobs []*Job) {
	n = planned
	d.update(func() {
		if d.latest != nil && d.latest.Node(n.Name) != nil {
			n = d.latest.Node(n.Name)
			for _, id := range n.Jobs {
				jobs = append(jobs, d.latest.Job(id))
			}
		}
		for _, j := range d.placed {
			jobs = append(slices.DeleteFunc(jobs, func(shown *Job) bool { return shown.ID == j.ID }), j.Job)
		}
	})
	return n, jobs
}

// holders returns the jobs other than except that are believed to have a GPU.
func (d *driverState) holders(g rm.GPU, except string) (ids []string) {
	d.update(func() {
		if d.latest != nil {
			if n := d.latest.Node(g.Node); n != nil && g.Index < len(n.GPUs) {
				ids = slices.Clone(n.GPUs[g.Index].Jobs)
				if id := n.GPUs[g.Index].Placeholder; id != "" {
					ids = append(ids, id)
				}
			}
		}
		if given, found := d.granted[g]; found && !slices.Contains(ids, given.job) {
			ids = append(ids, given.job)
		}
	})
	return slices.DeleteFunc(ids, func(id string) bool { return id == except })
}
