package torque

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"lanai/sched"
)

// assembler holds what the last Cluster was made of, so that the next costs only what has
// changed.
type assembler struct {
	last            *Cluster
	live, completed []*Job
	underWay        map[string]sched.Placement // the starts that last showed as running

	placeholders map[string]*Job // those that have not finished
	nodes        map[string]*nodeEntry
	changedNodes map[string]bool
	allNodesRead bool
	avoidStrays  bool
	// newLeaks holds the nodes that have just shown a leaked allocation, and since when.
	// They are read again for a moment, since the server frees a job's cores only after it
	// shows the job as ended.
	newLeaks map[string]time.Time
}

func newAssembler() assembler {
	return assembler{
		last: &Cluster{}, nodes: map[string]*nodeEntry{}, changedNodes: map[string]bool{}, newLeaks: map[string]time.Time{},
		placeholders: map[string]*Job{},
	}
}

func (p *assembler) nodeEntry(name string) *nodeEntry {
	h := p.nodes[name]
	if h == nil {
		h = &nodeEntry{jobs: map[string]*Job{}, placeholders: map[string]*Job{}, released: map[int]time.Time{}}
		p.nodes[name] = h
	}
	return h
}

// shownJob returns an unfinished job as the last Cluster had it.
func (p *assembler) shownJob(id string) *Job {
	if i, found := findJob(p.live, orderOf(id)); found {
		return p.live[i]
	}
	return nil
}

// assemble makes a Cluster of what has been read.
func (r *Reader) assemble(s driverStateCopy, whole bool) *Cluster {
	now := r.options.Now()
	c := &Cluster{
		Time: now, Server: readServer(r.server), site: r.site, defaults: r.defaults, quirks: quirksOf(r.info.Version),
		Queues: r.assembleQueues(), Settled: r.settled(s.pending, now),
	}
	c.hidesSlotLimits = !c.quirks.showsSlotLimits && !holdsBeyondSlotLimits(r.server)
	c.Memos = r.reviewArrays(c.quirks, now, whole)
	r.assembleJobs(s.pending, now)
	c.Jobs, c.Completed = r.live, r.completed
	r.assembleNodes(c, s)
	// One that is being made waits for a moment too.
	if !r.options.Placeholders.WatchOnly && !slices.ContainsFunc(slices.Collect(maps.Values(s.attempts)), func(a placeholderAttempt) bool { return a.busy }) {
		c.unstarted = r.unstartedPlaceholders()
	}
	for _, times := range []map[string]time.Time{r.unsettled, r.newLeaks} {
		maps.DeleteFunc(times, func(_ string, since time.Time) bool { return now.Sub(since).Abs() > settleWithin })
		c.Unsettled = c.Unsettled || len(times) > 0
	}
	r.last = c
	return c
}

func (r *Reader) assembleQueues() []*sched.Queue {
	var queues []*sched.Queue
	for _, o := range r.queues {
		if !isRouting(o) {
			queues = append(queues, readQueue(o, r.server, r.site))
		}
	}
	byName := func(a, b *sched.Queue) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(queues, byName)
	for i, q := range queues {
		if at, found := slices.BinarySearchFunc(r.last.Queues, q, byName); found && reflect.DeepEqual(r.last.Queues[at], q) {
			queues[i] = r.last.Queues[at]
		}
	}
	return queues
}

// edit says what one job is now to be in a sorted list: nil for absent.
type edit struct {
	order jobOrder
	job   *Job
}

func (r *Reader) assembleJobs(pending map[string]sched.Placement, now time.Time) {
	for id := range r.underWay {
		r.changed[id] = r.changed[id] || pending[id] == nil
	}
	for id, placement := range pending {
		r.changed[id] = r.changed[id] || !reflect.DeepEqual(r.underWay[id], placement)
	}
	var live, completed []edit
	for id, changed := range r.changed {
		if !changed {
			continue
		}
		order, j, done := orderOf(id), r.jobs[id], (*Job)(nil)
		if j != nil && j.placeholder {
			r.trackPlaceholder(id, j)
			j = nil
		} else {
			r.trackPlaceholder(id, nil)
		}
		if j != nil && j.Finished {
			j, done = nil, j
		} else if placement := pending[id]; j != nil && placement != nil && j.State == sched.Waiting {
			j = j.startingOn(placement, now)
		}
		if j != nil && j.Array != "" {
			j = j.under(r.arrays[j.Array].shown)
		}
		r.occupy(r.shownJob(id), j, now)
		live = append(live, edit{order, j})
		if _, listed := findJob(r.completed, order); listed || done != nil {
			completed = append(completed, edit{order, done})
		}
	}
	r.live, r.completed = edited(r.live, live), edited(r.completed, completed)
	r.changed, r.underWay = map[string]bool{}, pending
}

// startingOn returns a waiting job as it is shown while its start is under way.
func (j *Job) startingOn(placement sched.Placement, now time.Time) *Job {
	j = j.clone()
	j.State, j.Blocked, j.Started, j.Placement = sched.Running, sched.Reason{}, sched.Time(now.Unix()), placement
	j.Starting, j.planned, j.Begun, j.FailedToStart, j.LastStarted = true, true, false, false, 0
	return j
}

// edited returns a sorted list with edits made, leaving the old one as it is.
func edited(jobs []*Job, edits []edit) []*Job {
	if len(edits) == 0 {
		return jobs
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.order.compare(b.order) })
	result := make([]*Job, 0, len(jobs)+len(edits))
	for _, e := range edits {
		at, found := findJob(jobs, e.order)
		result, jobs = append(result, jobs[:at]...), jobs[at:]
		if found {
			jobs = jobs[1:]
		}
		if e.job != nil {
			result = append(result, e.job)
		}
	}
	return slices.Clip(append(result, jobs...))
}

// occupy moves a job off the nodes that it held and onto those that it holds. Either may be nil.
func (p *assembler) occupy(old, j *Job, now time.Time) {
	if old != nil {
		for _, slot := range old.Placement {
			delete(p.nodeEntry(slot.Node).jobs, old.ID)
			p.changedNodes[slot.Node] = true
		}
		for _, g := range old.GPUs {
			if j == nil || j.State == sched.Waiting {
				p.nodeEntry(g.Node).released[g.Index] = now
			}
		}
	}
	if j != nil {
		for _, slot := range j.Placement {
			p.nodeEntry(slot.Node).jobs[j.ID] = j
			p.changedNodes[slot.Node] = true
		}
	}
}

func (r *Reader) assembleNodes(c *Cluster, s driverStateCopy) {
	v := nodeContext{
		now: c.Time, quirks: c.quirks, avoidStrays: !r.ignoreStrays.Load(), exclusive: c.Server.ExclusiveOnUse,
		job:  func(id string) *Job { return r.jobs[id] },
		live: r.live, placeholders: r.options.Placeholders, attempts: s.attempts,
		boards: r.boards.ofHost, nodes: r.nodes,
	}
	r.touchGPUBoards()
	settingsChanged := v.avoidStrays != r.avoidStrays || v.exclusive != r.last.Server.ExclusiveOnUse
	c.Nodes = make([]*Node, len(r.order))
	c.nodeIndex, c.nodeReadAt = r.last.nodeIndex, make([]time.Time, len(r.order))
	if r.allNodesRead {
		c.nodeIndex = make(map[string]int, len(r.order))
	}
	var lost map[string]int64
	r.shared.update(func() { lost = r.shared.lostCoreCounts(c.Time) })
	for i, name := range r.order {
		h := r.nodes[name]
		if h.lostCores != lost[name] {
			h.lostCores, r.changedNodes[name] = lost[name], true
		}
		wasHung := h.hung
		h.hung = s.hung[name] > 0
		if h.node == nil || r.changedNodes[name] || h.hung != wasHung || settingsChanged || len(h.node.LeakedBy) > 0 || h.node.obstructed ||
			r.allNodesRead && h.node.Report.Current() && !h.status.gpuReport(c.Time).Current() {
			r.retranslate(h, v)
		}
		if c.Nodes[i], c.nodeReadAt[i] = h.node, h.readAt; r.allNodesRead {
			c.nodeIndex[name] = i
		}
	}
	r.changedNodes, r.allNodesRead, r.avoidStrays = map[string]bool{}, false, v.avoidStrays
}

// retranslate works a node out afresh. The planner's part of it keeps its pointer if that
// is unchanged.
func (p *assembler) retranslate(h *nodeEntry, v nodeContext) {
	n, old := h.translate(v), h.node
	if len(n.LeakedBy) == 0 {
		delete(p.newLeaks, n.Name)
	} else if old != nil && !slices.Equal(n.LeakedBy, old.LeakedBy) {
		p.newLeaks[n.Name] = v.now
	}
	if old != nil && reflect.DeepEqual(old.Node, n.Node) {
		n.Node = old.Node
	}
	h.node = n
}
