package torque

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// act does something to one job, and has the next read look at it.
func (d *Driver) act(id string, do func(*pbsproto.Client) error) error {
	defer d.shared.touch(id)
	return d.quietly(do)
}

// quietly makes a request on a borrowed connection, and does not have the job read again.
func (d *Driver) quietly(do func(*pbsproto.Client) error) error {
	client, giveBack := d.borrow()
	defer giveBack()
	err := do(client)
	if errors.Is(err, pbsproto.CodeUnknownJob) {
		return rm.ErrGone
	}
	return err
}

// actIf is act, but first reads the job and asks allowed. The server accepts some requests
// in states where they do harm.
func (d *Driver) actIf(ctx context.Context, id string, allowed func(*jobStatus) error, do func(*pbsproto.Client) error) error {
	return d.act(id, func(client *pbsproto.Client) error {
		s, err := fetchJob(ctx, client, id)
		switch {
		case err != nil:
			return err
		case s.letter == "C":
			return rm.ErrGone
		}
		if err := allowed(&s); err != nil {
			return err
		}
		return do(client)
	})
}

func (s *jobStatus) mustBe(state sched.JobState) error {
	if s.state() != state {
		return fmt.Errorf("the job is not %s: Torque has it in state %s", state, s.letter)
	}
	return nil
}

// Requeue sends a running or suspended job back to the queue.
func (d *Driver) Requeue(ctx context.Context, id string) error {
	allowed := func(s *jobStatus) error {
		switch {
		case !s.rerunnable || s.interactive:
			return errors.New("the job is not rerunnable")
		case s.state() == sched.Suspended:
			return nil
		}
		return s.mustBe(sched.Running)
	}
	return d.actIf(ctx, id, allowed, func(client *pbsproto.Client) error {
		d.shared.update(func() { delete(d.shared.launched, id) })
		return rerun(ctx, client, id)
	})
}

// rerun tries again when 2.5 has collided with its own source port, which it reports as the MOM's refusal.
func rerun(ctx context.Context, client *pbsproto.Client, id string) error {
	for tries := 1; ; tries++ {
		err := client.RerunJob(ctx, id)
		if tries == 3 || !errors.Is(err, pbsproto.CodeMomRejected) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second):
		}
		if s, err := fetchJob(ctx, client, id); err != nil || !s.holdsNodes() || s.state() == sched.Exiting {
			return err // it has left its nodes, and a finished job must not be rerun
		}
	}
}

// Cancel deletes a job. The message, if any, is mailed to its owner.
func (d *Driver) Cancel(ctx context.Context, id, message string) error {
	// The server reads a message that begins like one of qdel's options as that option.
	if message != "" {
		message = "lanai: " + rm.Comment(message)
	}
	return d.actIf(ctx, id, func(*jobStatus) error { return nil }, func(client *pbsproto.Client) error {
		return client.DeleteJob(ctx, id, message)
	})
}

// CanSuspend returns nil if suspending the job is safe, and otherwise why it is not.
func CanSuspend(j *sched.Job) error {
	if j.Placement.Total().GPUs > 0 {
		return errors.New("a suspended job stays on its GPUs, while Torque counts them as free and would give them to the next job")
	}
	return nil
}

// Suspend stops a running job's processes. See CanSuspend.
func (d *Driver) Suspend(ctx context.Context, id string) error {
	return d.actIf(ctx, id, func(s *jobStatus) error { return s.mustBe(sched.Running) }, func(client *pbsproto.Client) error {
		return client.SignalJob(ctx, id, pbsproto.SignalSuspend)
	})
}

// Resume lets a suspended job go on, unless its cores or GPUs are taken. The server does not check that.
func (d *Driver) Resume(ctx context.Context, id string) error {
	var s *jobStatus
	allowed := func(found *jobStatus) error {
		s = found
		return s.mustBe(sched.Suspended)
	}
	return d.actIf(ctx, id, allowed, func(client *pbsproto.Client) error {
		for _, g := range request.ParseGPUs(s.execGPUs) {
			if others := d.shared.holders(g, id); len(others) > 0 {
				return fmt.Errorf("job %s is using its GPU %s", others[0], g)
			}
		}
		for _, slot := range request.Held(&sched.Request{}, s.execHost, nil) {
			o, err := client.Node(ctx, slot.Node)
			if err != nil {
				return err
			}
			if n := readNodeStatus(o); n.freeCores()+n.coresByJob[id] < slot.Held.Cores {
				return fmt.Errorf("other jobs are using its cores on %s", slot.Node)
			}
		}
		return client.SignalJob(ctx, id, pbsproto.SignalResume)
	})
}

// Signal sends a signal to a running job's processes.
func (d *Driver) Signal(ctx context.Context, id, name string) error {
	return d.actIf(ctx, id, func(s *jobStatus) error { return s.mustBe(sched.Running) }, func(client *pbsproto.Client) error {
		return client.SignalJob(ctx, id, name)
	})
}

// SetComment sets the comment that qstat shows, or with "" removes it. The text
// is stored as rm.Comment(text).
func (d *Driver) SetComment(ctx context.Context, id, text string) error {
	return d.quietly(func(client *pbsproto.Client) error {
		err := client.ModifyJob(ctx, id, pbsproto.Set("comment", rm.Comment(text)))
		if errors.Is(err, pbsproto.CodeBadState) {
			return rm.ErrGone // it is exiting or complete
		}
		if _, refused := errors.AsType[*pbsproto.Error](err); refused {
			return fmt.Errorf("%w: %w", rm.ErrRefused, err)
		}
		return err
	})
}
