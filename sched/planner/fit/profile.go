package fit

import (
	"math"
	"math/bits"
	"slices"

	"lanai/sched"
	"lanai/sched/timeline"
)

// Profile is an availability profile: who holds what, and when. It covers the started
// jobs and whatever has been booked since. Even a search changes its scratch memory,
// so one goroutine at a time may use it; others each take a Fork.
type Profile struct {
	// Naive turns off every shortcut, so that tests can compare the results.
	Naive bool

	index    *NodeIndex
	now      sched.Time
	read     []*sched.Node // the nodes as last read; the index's may be older
	started  []*JobInfo
	nodes    []nodeProfile
	idle     []Idle // a compact copy of what each node has free now, for scanning many
	counters []*counterProfile
	headroom softHeadroom

	anyPrivate bool // some job minds whose jobs it shares its nodes with

	scratch
}

// Idle is cores and GPUs that are free now.
type Idle struct{ Cores, GPUs int64 }

// nodeProfile is one node's part of a Profile.
type nodeProfile struct {
	free        timeline.Timeline
	allocations []allocation
	private     int64        // how many of the allocations mind whose jobs they share with
	restricted  []restricted // worked out from the rest when needed
	borrowed    bool         // free and allocations belong to the profile that this was forked from
}

// allocation is a job's stay on one node.
type allocation struct {
	sched.Window
	job     *JobInfo
	amounts []amount
}

// Open fills the profile with the started jobs alone, reusing its memory. The nodes
// are those of a snapshot that the index describes.
func (p *Profile) Open(index *NodeIndex, now sched.Time, nodes []*sched.Node, started []*JobInfo) {
	if p.index != index {
		p.reserveMemory(index, started)
	}
	p.index, p.now, p.read, p.started, p.anyPrivate = index, now, nodes, started, false
	p.headroom = softHeadroom{room: p.headroom.room[:0]}
	for id, read := range nodes {
		p.openNode(nodeID(id), read)
	}
	for _, c := range p.counters {
		if c != nil {
			c.reset(now)
		}
	}
	for _, j := range started {
		p.enterStarted(j)
	}
	for id := range p.nodes {
		p.nodeChanged(nodeID(id))
	}
	for _, c := range p.counters {
		if c != nil {
			c.enterRunning(now)
		}
	}
	for i := 0; index.anyNodeLimit && i < len(started); i++ {
		if j := started[i]; j.Job.State != sched.Suspended {
			p.countNodes(j, j.footprint.on, p.stay(j), 1)
		}
	}
}

// reserveMemory makes room for the started jobs in a few large allocations, with a step to spare on each node.
func (p *Profile) reserveMemory(x *NodeIndex, started []*JobInfo) {
	counts, all := make([]int, len(x.nodes)), 0
	for _, j := range started {
		for _, held := range j.held {
			counts[held.node]++
			all++
		}
	}
	slab, allocations := timeline.NewSlab(all+2*len(counts), x.width()), make([]allocation, all)
	p.nodes, p.idle, p.counters, p.scratch = make([]nodeProfile, len(counts)), make([]Idle, len(counts)), nil, newScratch(x)
	for id, n := range counts {
		p.nodes[id] = nodeProfile{free: slab.Take(n + 2), allocations: allocations[:0:n]}
		allocations = allocations[n:]
	}
}

func (p *Profile) openNode(id nodeID, read *sched.Node) {
	np, n := &p.nodes[id], &p.index.nodes[id]
	np.free.Reset(p.now, n.capacity)
	np.allocations, np.private = np.allocations[:0], 0
	if read.State != sched.NodeUp {
		np.free.Add(p.now, sched.Never, n.closure(), -1)
	} else if !read.Unusable.IsZero() {
		np.free.Add(p.now, sched.Never, n.appendSpare(p.index.appendAmounts(nil, read.Unusable), read.Unusable, math.MinInt64), -1)
	}
	if read.Until != 0 {
		np.free.Add(read.Until, sched.Never, n.closure(), -1)
	}
}

func (p *Profile) enterStarted(j *JobInfo) {
	held, during, suspended := j.held, p.stay(j), j.Job.State == sched.Suspended
	u := j.footprint.usageFor(sched.Duration(during.End - p.now))
	if u[useNodes] = 0; suspended {
		_, held = p.index.splitSuspended(held)
		during.End, u = sched.Endless.After(p.now), usage{useJobs: 1}
	}
	for _, h := range held {
		p.addAllocation(j, h, during)
	}
	for i := range j.Limits {
		if l := &j.Limits[i]; !suspended || l.heldWhileSuspended() {
			c := p.ownCounter(l)
			c.running = append(c.running, runningUse{during.End, l.amounts(&u)})
		}
	}
}

// AddRunning enters a running job in a profile that was opened without it.
func (p *Profile) AddRunning(j *JobInfo) {
	during := p.stay(j)
	p.allocate(j, j.held, during)
	p.countJob(j, j.footprint, during, 1)
}

// ExitGrace is how long a job that should have ended is given to go.
const ExitGrace = sched.Minute

// stuckAfter is how far past its walltime a job is no longer expected to go at any moment.
const stuckAfter = sched.Hour

// stay returns for how long a started job is expected to hold its resources.
func (p *Profile) stay(j *JobInfo) sched.Window {
	end, soon := j.Job.End(), ExitGrace.After(p.now)
	switch overrun := sched.Duration(p.now - end); {
	case overrun >= stuckAfter:
		// If it were always just about to end, the other nodes of a job that is promised its
		// place would stay idle for good. So each time that it is still there, it gets as long again.
		end = (stuckAfter << bits.Len64(uint64(overrun/stuckAfter))).After(end)
	case overrun >= 0:
		end = soon
	case j.Job.State == sched.Exiting && j.Owner.Preemptible:
		// Only a preempted job is counted on to exit quickly. Others can take long over it.
		end = min(end, soon)
	}
	return sched.Window{Start: p.now, End: end}
}

// Fork returns a profile that can be changed freely, and that copies only what it
// changes. So p must stay as it is while the fork is in use. Any number of goroutines
// may fork one profile at once.
func (p *Profile) Fork() *Profile {
	fork := &Profile{
		Naive: p.Naive, index: p.index, now: p.now, read: p.read, started: p.started, anyPrivate: p.anyPrivate, headroom: p.headroom,
		nodes: slices.Clone(p.nodes), idle: slices.Clone(p.idle), counters: slices.Clone(p.counters), scratch: newScratch(p.index),
	}
	fork.headroom.room = slices.Clone(p.headroom.room)
	for id := range fork.nodes {
		fork.nodes[id].restricted, fork.nodes[id].borrowed = nil, true
	}
	return fork
}

// Clone is Fork for a profile that will itself go on changing.
func (p *Profile) Clone() *Profile {
	clone := p.Fork()
	for id := range clone.nodes {
		clone.ownNode(nodeID(id))
	}
	for id, c := range clone.counters {
		if c != nil {
			clone.counters[id] = c.copyFor(clone)
		}
	}
	return clone
}

// ownNode returns a node's part of the profile, for writing.
func (p *Profile) ownNode(id nodeID) *nodeProfile {
	np := &p.nodes[id]
	if np.borrowed {
		shared := np.free
		np.free, np.allocations, np.borrowed = timeline.Timeline{}, slices.Clone(np.allocations), false
		np.free.CopyFrom(&shared)
	}
	return np
}

// nodeChanged brings what is derived from a node's timeline up to date.
func (p *Profile) nodeChanged(id nodeID) {
	np := &p.nodes[id]
	free := np.free.At(p.now)
	p.idle[id], np.restricted = Idle{free[dimCores], free[dimGPUs]}, np.restricted[:0]
}

// allocate puts a job on its nodes for a time.
func (p *Profile) allocate(j *JobInfo, held []nodeAmounts, during sched.Window) {
	for _, h := range held {
		p.addAllocation(j, h, during)
		p.nodeChanged(h.node)
	}
}

func (p *Profile) addAllocation(j *JobInfo, h nodeAmounts, during sched.Window) {
	np := p.ownNode(h.node)
	np.free.Add(during.Start, during.End, h.amounts, -1)
	np.allocations = append(np.allocations, allocation{during, j, h.amounts})
	if j.mindsUsersOn(&p.index.nodes[h.node]) {
		np.private++
		p.anyPrivate = true
	}
}

// release takes a job off these nodes, whatever its time there.
func (p *Profile) release(j *JobInfo, held []nodeAmounts) {
	for _, h := range held {
		np := p.ownNode(h.node)
		for i := len(np.allocations) - 1; i >= 0; i-- {
			if a := np.allocations[i]; a.job == j {
				np.free.Add(a.Start, a.End, a.amounts, 1)
				np.allocations = slices.Delete(np.allocations, i, i+1)
				np.private -= oneIf(j.mindsUsersOn(&p.index.nodes[h.node]))
			}
		}
		p.nodeChanged(h.node)
	}
}

// IdleInAll returns what is free now on all nodes that have a core to go with it.
func (p *Profile) IdleInAll() (all Idle) {
	for _, free := range p.idle {
		if free.Cores > 0 {
			all = Idle{all.Cores + free.Cores, all.GPUs + max(free.GPUs, 0)}
		}
	}
	return all
}
