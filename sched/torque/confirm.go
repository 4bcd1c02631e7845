package torque

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// confirm checks what the server really did, after it said that it started the job.
func (a *attempt) confirm(ctx context.Context, l launch) rm.Result {
	s, err := fetchJob(ctx, a.client, a.job.ID)
	if errors.Is(err, pbsproto.CodeUnknownJob) {
		// It has ended already, and only the log can tell how. The node may be ending every job.
		a.driver.CallOffNodes(a.nodes[:1])
		return a.result(rm.Started, nil)
	}
	if err != nil {
		return a.result(rm.Unknown, fmt.Errorf("the start could not be confirmed: %w", err))
	}
	j := s.job(a.job.asked(a.cluster.site), sched.Time(a.driver.now().Unix()))
	if r, known := l.judge(j); known && r.Err != nil {
		return r
	}
	switch {
	case j.Finished:
	case s.letter == "W":
		return a.result(rm.JobFailed, errors.New("its files could not be staged in, and Torque has put it off"))
	case !s.holdsNodes() && s.exitStatus == nil:
		return bounced(l.result)
	case !s.holdsNodes(): // it has run, and was requeued already
	default:
		// A user may raise the walltime until the very moment of the start, and so pass any limit on it.
		if a.walltime > 0 && s.walltime() > a.walltime {
			return a.result(rm.JobFailed, a.undo(ctx, j, errors.New("its walltime was raised as it was being started")))
		}
		if a.underCgroups() {
			// The server reads the request only now, and gives it any GPUs that its owner has just added.
			if int64(len(j.GPUs)) > a.start.Placement.Total().GPUs {
				return a.result(rm.JobFailed, a.undo(ctx, j, errors.New("GPUs were added to it as it was being started")))
			}
			a.noteSharedThreads(ctx, j)
		}
		if node, fault := a.misplaced(ctx, j); fault != nil {
			return a.result(rm.NodeFailed, a.undo(ctx, j, fault), node)
		}
		if node, fault := a.shortOfGPUs(j); fault != nil {
			return a.result(rm.Failed, a.undo(ctx, j, fault), node)
		}
		if node, fault := a.notAsChosen(j); fault != nil {
			return a.result(rm.Failed, a.undo(ctx, j, fault), node)
		}
		shared := a.driver.shared
		shared.update(func() {
			shared.serial++
			if a.underCgroups() {
				shared.placed = append(shared.placed, placedJob{j, shared.serial})
			}
			for _, g := range j.GPUs {
				shared.granted[g] = grant{j.ID, shared.serial}
			}
			// A read that sees this serial must also read the job.
			shared.dirty.jobs = append(shared.dirty.jobs, j.ID)
		})
	}
	return a.result(rm.Started, nil)
}

// misplaced returns what is wrong with the GPUs that a job was given, and on which node.
func (a *attempt) misplaced(ctx context.Context, j *Job) (node string, fault error) {
	shared := a.driver.shared
	for _, g := range j.GPUs {
		for _, id := range shared.holders(g, j.ID) {
			// It may have ended since. If that cannot be told, take it that it has not.
			other, err := fetchJob(ctx, a.client, id)
			if errors.Is(err, pbsproto.CodeUnknownJob) || err == nil && !other.uses(g, a.cluster.site) {
				continue
			}
			shared.update(func() { shared.dirty.disputed = append(shared.dirty.disputed, id) })
			return g.Node, fmt.Errorf("it was given %s, which job %s is using", g, id)
		}
		if n := a.cluster.Node(g.Node); n != nil && g.Index < len(n.GPUs) {
			if v := n.GPUs[g.Index].Verdict; v.Condition == gpu.Faulty {
				return g.Node, fmt.Errorf("it was given %s, which is sick: %s", g, v.Cause)
			}
		}
	}
	return "", nil
}

// shortOfGPUs returns the node, if any, on which a job got fewer GPUs than planned.
func (a *attempt) shortOfGPUs(j *Job) (node string, fault error) {
	for _, slot := range a.start.Placement {
		if slot.Held.GPUs == 0 || a.cluster.quirks.hidesGPUs {
			continue
		}
		if got := j.slotOn(slot.Node).GPUs; got < slot.Held.GPUs {
			return slot.Node, fmt.Errorf("it was given %d of the %d GPUs asked of %s", got, slot.Held.GPUs, slot.Node)
		}
	}
	return "", nil
}

// walltime returns the job's walltime, or 0 if it has none that can be read.
func (s *jobStatus) walltime() (walltime sched.Duration) {
	for _, setting := range s.spec.Resources {
		if setting.Name == "walltime" {
			walltime, _ = request.ParseDuration(setting.Value)
		}
	}
	return walltime
}

// uses reports whether the job's processes may be on that GPU.
func (s *jobStatus) uses(g rm.GPU, site *request.Site) bool {
	return s.holdsNodes() && s.letter != "E" && slices.Contains(s.job(readRequest(s.spec, "", site), sched.Never).GPUs, g)
}

// undo sends a job that has only just started back to the queue, and returns
// the fault with what became of the job. One whose owner forbade a second run
// is also held, so that it does not get one unless the owner says so. An
// interactive job cannot run again, and is deleted.
func (a *attempt) undo(ctx context.Context, j *Job, fault error) error {
	requeue := func() error { return rerun(ctx, a.client, j.ID) }
	fate, steps := "it was requeued", []func() error{requeue}
	switch {
	case j.Interactive:
		fate = "it is interactive, so it was deleted; submit it again"
		steps = []func() error{func() error {
			err := a.client.DeleteJob(ctx, j.ID, "lanai: "+rm.Comment(fault.Error())+": "+fate)
			_ = a.client.SignalJob(ctx, j.ID, "SIGKILL") // a shell ignores the deletion's SIGTERM
			return err
		}}
	case !j.Rerunnable:
		fate = "it is not rerunnable, so it was stopped and held; qrls lets it run again"
		set := func(name, value string) func() error {
			return func() error { return a.client.ModifyJob(ctx, j.ID, pbsproto.Set(name, value)) }
		}
		steps = []func() error{
			func() error { return a.client.HoldJob(ctx, j.ID, pbsproto.HoldUser) },
			set("comment", rm.Comment(fault.Error()+": "+fate)), set("Rerunable", "True"), requeue, set("Rerunable", "False"),
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("%w, and undoing that failed: %w", fault, err)
		}
	}
	return fmt.Errorf("%w: %s", fault, fate)
}
