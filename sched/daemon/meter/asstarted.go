package meter

import (
	"reflect"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
)

// The server lets a user alter a running job. What the job holds, pays and counts
// against limits stays what it started with: the start that lanai sent, or for a job
// that something else started, what the server first showed.

// launch is a start that lanai has sent, and whose run the server has yet to show.
type launch struct {
	*store.Launch
	started startedCopy
}

// startedCopy remembers the copy that stands in for an altered job. The planner saves work
// on a job whose pointer stays the same.
type startedCopy struct{ read, held *sched.Job }

func (v *startedCopy) of(read *sched.Job, hold func() *sched.Job) *sched.Job {
	if v.read != read {
		v.read, v.held = read, hold()
	}
	return v.held
}

// Launched takes note of a start that lanai is about to send.
func (m *Meter) Launched(start sched.Start) {
	l := &store.Launch{Job: *start.Job, At: m.in.Now()}
	l.Job.Placement = start.Placement
	m.launches[l.Job.ID], m.in.Unsaved.Launches[l.Job.ID] = &launch{Launch: l}, l
}

// ForgetLaunch drops the start of a job, once it has failed or its run has been seen.
func (m *Meter) ForgetLaunch(id string) {
	if m.launches[id] != nil {
		delete(m.launches, id)
		m.in.Unsaved.Launches[id] = nil
	}
}

// forgetLaunches drops the starts that have come to nothing.
func (m *Meter) forgetLaunches(outdated map[string]bool) {
	for id, l := range m.launches {
		j := m.cluster.Job(id)
		if !outdated[id] && (j == nil || j.Finished || j.State == sched.Waiting && m.in.Now() > launchLife.After(l.At)) {
			m.ForgetLaunch(id)
		}
	}
}

// launchOf returns the start that put the job on its nodes, or nil if lanai sent none.
func (m *Meter) launchOf(j *sched.Job) *launch {
	l := m.launches[j.ID]
	if l == nil || l.Job.Submitted != j.Submitted || len(j.Placement) == 0 || len(l.Job.Placement) == 0 ||
		l.Job.Placement[0].Node != j.Placement[0].Node {
		return nil
	}
	return l
}

// AsStarted returns a started job as the planner is to see it. The pointer stays the same
// for as long as the job does.
func (m *Meter) AsStarted(j *sched.Job) *sched.Job {
	r := m.open[j.ID]
	if r == nil || r.priced != j {
		if l := m.launchOf(j); l != nil {
			return l.started.of(j, func() *sched.Job { return m.firstShown(j) })
		}
		if r == nil || !r.FromCheckpoint && (r.Unconfirmed || !sameTime(j.Started, r.Job.Started)) {
			return j
		}
	}
	return r.started.of(j, func() *sched.Job { return asInRun(j, r.Run) })
}

// firstShown returns what a run that the server has not shown before was started with.
func (m *Meter) firstShown(j *sched.Job) *sched.Job {
	if l := m.launchOf(j); l != nil {
		run := store.Run{Job: l.Job, Walltime: l.Job.Request.Walltime, FromCheckpoint: j.Started+skew < l.At}
		run.Job.Started = l.At
		return asInRun(j, &run)
	}
	return j
}

// asInRun returns the job with the request and credentials of its run. That is j itself if
// nothing was altered.
func asInRun(j *sched.Job, r *store.Run) *sched.Job {
	held := *j
	held.Group, held.Account, held.Queue, held.QOS, held.Request = r.Job.Group, r.Job.Account, r.Job.Queue, r.Job.QOS, r.Job.Request
	if r.FromCheckpoint {
		held.Started = r.Job.Started
	}
	// Only an operator can raise the walltime of a running job, so a longer one counts.
	if j.Request.Walltime > 0 {
		held.Request.Walltime = max(j.Request.Walltime, r.Walltime)
	}
	held.Placement = withSharesOf(r.Job.Placement, j.Placement)
	if reflect.DeepEqual(&held, j) {
		return j
	}
	return &held
}

// withSharesOf returns the placement that the server shows, with the memory and disk
// of the one at the start. Cores and GPUs are the server's to give, and no user can alter them.
func withSharesOf(atStart, shown sched.Placement) sched.Placement {
	before := make(map[string]sched.Resources, len(atStart))
	for _, slot := range atStart {
		before[slot.Node] = slot.Held
	}
	placement := slices.Clone(shown)
	for i := range placement {
		if was, known := before[placement[i].Node]; known {
			held := &placement[i].Held
			held.Memory, held.Swap, held.Disk = was.Memory, was.Swap, was.Disk
		}
	}
	return placement
}
