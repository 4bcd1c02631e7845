package sim

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/planner"
)

// Options adjust a replay. The zero value runs every job to its end.
type Options struct {
	// For stops the replay this long after the first job arrives.
	For sched.Duration
	// Progress is called now and then with the number of jobs that are over.
	Progress func(done int)
}

// patience is how long the last jobs may wait on an empty cluster before they
// count as unable to run. Standing reservations would keep the clock going for ever.
const patience = 60 * sched.Day

// Replay runs jobs on nodes under a policy. It plans whenever a job arrives or
// ends and whenever the last plan asked for it; starting a job takes no time.
// It changes none of its arguments, so replays may share them.
func Replay(ctx context.Context, jobs []*Job, nodes []*sched.Node, policy *sched.Policy, options Options) (*Result, error) {
	r := newReplay(jobs, nodes, policy)
	stop := sched.Never
	if options.For > 0 && len(jobs) > 0 {
		stop = options.For.After(r.now)
	}
	for cycle := 0; ; cycle++ {
		if cycle%64 == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if options.Progress != nil {
				options.Progress(r.arrived - len(r.present))
			}
		}
		next := r.nextEvent()
		if next >= stop {
			r.closeAt(stop)
			return r.result(), nil
		}
		r.advance(next)
		for len(r.ending) > 0 && r.ending[0].end <= r.now {
			r.end(r.ending[0], Finished)
		}
		if err := r.admit(); err != nil {
			return nil, err
		}
		r.plan()
	}
}

type replay struct {
	policy   *sched.Policy
	planner  *planner.Planner
	snapshot sched.Snapshot // its Jobs are those of present, index for index
	meter    *meter

	now, began sched.Time
	wake       sched.Time // when the last plan wants another
	lastChange sched.Time // when a job last arrived or ended

	outcomes  []Outcome // in order of arrival
	arrived   int
	present   []*entry // waiting, running and suspended, in order of arrival
	byID      map[string]*entry
	ending    endHeap // the running jobs
	suspended []*entry

	// Copies of what the last plan decided, which outlive its memory.
	starts      []sched.Start
	resumes     []*sched.Job
	preemptions []sched.Preemption
	hopeless    []sched.Wait
}

// entry is a job that has arrived and is not over.
type entry struct {
	*Outcome
	order  int
	shown  *sched.Job     // as the planner sees it now
	left   sched.Duration // still to run, as of its last start or suspension
	end    sched.Time     // while it runs
	paused sched.Time     // while it is suspended: up to when shown.Paused counts
	heap   int            // its index in ending
	due    sched.Time     // the earliest promise that it holds, or 0
	tab    tab
}

func newReplay(jobs []*Job, nodes []*sched.Node, policy *sched.Policy) *replay {
	r := &replay{
		policy: policy, planner: planner.New(policy), meter: newMeter(policy, nodes),
		wake: sched.Never, outcomes: make([]Outcome, len(jobs)), byID: map[string]*entry{},
	}
	r.snapshot = sched.Snapshot{Nodes: nodes}
	queues := map[string]bool{}
	for i, j := range slices.SortedStableFunc(slices.Values(jobs), byArrival) {
		r.outcomes[i] = Outcome{Job: j, Fate: Unstarted}
		if !queues[j.Queue] {
			queues[j.Queue] = true
			r.snapshot.Queues = append(r.snapshot.Queues, &sched.Queue{Name: j.Queue})
		}
	}
	if len(jobs) > 0 {
		r.began = r.outcomes[0].Job.arrival()
		r.now = r.began
	}
	return r
}

func (r *replay) nextEvent() sched.Time {
	next := sched.Never
	if r.arrived < len(r.outcomes) {
		next = r.outcomes[r.arrived].Job.arrival()
	}
	if len(r.ending) > 0 {
		next = min(next, r.ending[0].end)
	}
	if next == sched.Never && r.wake > patience.After(r.lastChange) {
		return sched.Never
	}
	return min(next, r.wake)
}

func (r *replay) waiting() int { return len(r.present) - len(r.ending) }

func (r *replay) advance(to sched.Time) {
	if r.waiting() > 0 {
		r.meter.contended += sched.Duration(to - r.now)
	}
	r.now = to
}

func (r *replay) admit() error {
	for ; r.arrived < len(r.outcomes) && r.outcomes[r.arrived].Job.arrival() <= r.now; r.arrived++ {
		o := &r.outcomes[r.arrived]
		if r.byID[o.Job.ID] != nil {
			return fmt.Errorf("two jobs have the id %q", o.Job.ID)
		}
		e := &entry{Outcome: o, order: r.arrived, shown: &o.Job.Job}
		r.byID[o.Job.ID] = e
		r.present = append(r.present, e)
		r.snapshot.Jobs = append(r.snapshot.Jobs, e.shown)
		r.lastChange = r.now
	}
	return nil
}

func (r *replay) plan() {
	r.wake = sched.Never
	if r.waiting() == 0 {
		r.snapshot.Promises = nil
		return
	}
	for _, e := range r.suspended {
		j := *e.shown
		j.Paused += sched.Duration(r.now - e.paused)
		e.paused = r.now
		r.show(e, &j)
	}
	r.meter.settleAll(r.now)
	r.snapshot.Now = r.now
	r.take(r.planner.Plan(&r.snapshot, r.meter.ledger))

	for _, p := range r.snapshot.Promises {
		if e := r.byID[p.Job]; e != nil && p.GiveUp == 0 && (e.due == 0 || p.Start < e.due) {
			e.due, e.Promised = p.Start, true
		}
	}
	for _, w := range r.hopeless {
		e := r.byID[w.Job.ID]
		e.Fate, e.Reason = CannotRun, w.Reason.Text
		r.remove(e)
	}
	for _, p := range r.preemptions {
		r.preempt(r.byID[p.Victim.ID], p.Mode)
		r.wake = r.now + 1
	}
	for _, j := range r.resumes {
		r.resume(r.byID[j.ID])
	}
	for _, s := range r.starts {
		r.start(r.byID[s.Job.ID], s)
	}
}

// take copies what is needed from a plan and hands it back, so that the snapshot may change.
func (r *replay) take(plan *planner.Plan) {
	r.starts = append(r.starts[:0], plan.Starts...)
	r.resumes = append(r.resumes[:0], plan.Resumes...)
	r.preemptions = append(r.preemptions[:0], plan.Preemptions...)
	r.hopeless = r.hopeless[:0]
	idle := len(r.ending) == 0
	for i := range plan.Waiting {
		switch w := &plan.Waiting[i]; {
		case w.Reason.Cause.Never() && w.Job.State == sched.Waiting:
			r.hopeless = append(r.hopeless, *w)
		case idle:
			r.byID[w.Job.ID].Reason = w.Reason.Text // its last word, should it never start
		}
	}
	promises := plan.Carried()
	r.wake = max(plan.Next, r.now+1)
	r.planner.Recycle(plan)
	r.snapshot.Promises = promises
}

func (r *replay) start(e *entry, s sched.Start) {
	if e.due != 0 && r.now > e.due {
		e.Late = true
	}
	e.due = 0
	e.Fate, e.Reason = Unfinished, ""
	e.Start, e.Placement, e.Backfilled = r.now, s.Placement, s.Backfilled
	e.left = max(e.Job.Run, sched.Second)
	j := *e.shown
	j.State, j.Started, j.Placement = sched.Running, r.now, s.Placement
	r.run(e, &j)
}

func (r *replay) resume(e *entry) {
	r.release(e)
	j := *e.shown
	j.State, j.Resume = sched.Running, false
	r.run(e, &j)
}

func (r *replay) run(e *entry, j *sched.Job) {
	r.show(e, j)
	e.end = e.left.After(r.now)
	heap.Push(&r.ending, e)
	e.tab = r.meter.open(j, r.now)
}

func (r *replay) preempt(e *entry, mode sched.PreemptMode) {
	e.Preempted++
	switch mode {
	case sched.PreemptCancel:
		r.end(e, Cancelled)
	case sched.PreemptSuspend:
		r.release(e)
		j := *e.shown
		j.State, j.Resume = sched.Suspended, true
		e.left, e.paused = sched.Duration(e.end-r.now), r.now
		e.tab = r.meter.open(&j, r.now)
		r.suspended = append(r.suspended, e)
		r.show(e, &j)
	default: // requeued: it begins again from nothing
		r.release(e)
		j := e.Job.Job
		j.LastStarted = e.Start
		e.Fate, e.Start, e.Placement = Unstarted, 0, nil
		r.show(e, &j)
	}
}

// release stops the clock and the charges of a running or suspended job.
func (r *replay) release(e *entry) {
	r.meter.close(e.tab, r.now)
	if e.shown.State == sched.Suspended {
		r.suspended = slices.DeleteFunc(r.suspended, func(s *entry) bool { return s == e })
	} else {
		heap.Remove(&r.ending, e.heap)
	}
}

func (r *replay) end(e *entry, fate Fate) {
	r.release(e)
	e.Fate, e.End = fate, r.now
	r.remove(e)
	r.lastChange = r.now
}

// closeAt ends the replay: at stop, or with Never because nothing more will happen.
func (r *replay) closeAt(stop sched.Time) {
	stuck := r.nextEvent() == sched.Never
	if !stuck {
		r.advance(stop)
		r.lastChange = stop
	}
	r.meter.settleAll(r.now)
	for _, e := range r.present {
		e.Late = e.Late || e.due != 0 && (stuck || e.due < r.now)
		if stuck && e.Fate == Unstarted {
			e.Fate = CannotRun
		} else {
			e.Reason = ""
		}
	}
}

func (r *replay) index(e *entry) int {
	i, _ := slices.BinarySearchFunc(r.present, e.order, func(p *entry, order int) int { return cmp.Compare(p.order, order) })
	return i
}

func (r *replay) show(e *entry, j *sched.Job) {
	e.shown = j
	r.snapshot.Jobs[r.index(e)] = j
}

func (r *replay) remove(e *entry) {
	i := r.index(e)
	r.present = slices.Delete(r.present, i, i+1)
	r.snapshot.Jobs = slices.Delete(r.snapshot.Jobs, i, i+1)
	delete(r.byID, e.Job.ID)
}

// endHeap orders running jobs by their end.
type endHeap []*entry

func (h endHeap) Len() int           { return len(h) }
func (h endHeap) Less(i, j int) bool { return h[i].end < h[j].end }

func (h endHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heap, h[j].heap = i, j
}

func (h *endHeap) Push(x any) {
	e := x.(*entry)
	e.heap = len(*h)
	*h = append(*h, e)
}

func (h *endHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
