package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// Hold is a set of hold types, such as HoldUser + HoldSystem.
type Hold string

// The hold types.
const (
	HoldUser     Hold = "u"
	HoldOperator Hold = "o"
	HoldSystem   Hold = "s"
)

// Two signals that Torque adds to the usual names, such as "SIGTERM". Suspending
// frees a job's cores and GPUs, and resuming does not check that they are still free.
const (
	SignalSuspend = "suspend"
	SignalResume  = "resume"
)

// IsArray reports whether id, such as "79[].head", names a whole array.
func IsArray(id string) bool { return strings.Contains(id, "[]") }

// checkJobID keeps out "", "all" and queue names, which the server takes for many jobs.
func checkJobID(id string) error {
	if id == "" || id[0] < '0' || id[0] > '9' {
		return fmt.Errorf("%w: %q is not a job id", ErrUnsafe, id)
	}
	return nil
}

func manage(kind wire.Request, command Command, object Kind, name string, attrs ...Attr) request {
	body := dis.AppendInt(dis.AppendInt(nil, int64(command)), int64(object))
	return request{kind: kind, body: Attrs(attrs).AppendDIS(dis.AppendString(body, name))}
}

func (c *Client) sendForJob(ctx context.Context, id string, q request) error {
	if err := checkJobID(id); err != nil {
		return err
	}
	return c.send(ctx, q)
}

// ModifyJob changes a job's attributes, as qalter does.
func (c *Client) ModifyJob(ctx context.Context, id string, changes ...Attr) error {
	return c.sendForJob(ctx, id, manage(wire.ModifyJob, CommandSet, KindJob, id, changes...))
}

// DeleteJob ends a job, as qdel does. The message, if any, is mailed to its owner.
func (c *Client) DeleteJob(ctx context.Context, id, message string) error {
	q := manage(wire.DeleteJob, CommandDelete, KindJob, id)
	if message != "" {
		// The server reads commands, such as a purge, from the start of this field.
		q.extension = " " + message
	}
	return c.sendForJob(ctx, id, q)
}

// PurgeJob drops a job's record without asking its MOM, as qdel -p does.
func (c *Client) PurgeJob(ctx context.Context, id string) error {
	q := manage(wire.DeleteJob, CommandDelete, KindJob, id)
	q.extension = wire.Purge
	return c.sendForJob(ctx, id, q)
}

// HoldJob adds holds to a job. A running job goes on running.
func (c *Client) HoldJob(ctx context.Context, id string, hold Hold) error {
	return c.sendForJob(ctx, id, manage(wire.HoldJob, CommandSet, KindJob, id, Set("Hold_Types", string(hold))))
}

// ReleaseJob removes holds from a job.
func (c *Client) ReleaseJob(ctx context.Context, id string, hold Hold) error {
	return c.sendForJob(ctx, id, manage(wire.ReleaseJob, CommandSet, KindJob, id, Set("Hold_Types", string(hold))))
}

// RerunJob sends a running job back to the queue. Beware that the server also
// requeues a job that has just completed.
func (c *Client) RerunJob(ctx context.Context, id string) error {
	if err := checkJobID(id); err != nil {
		return err
	}
	return c.change(ctx, func(ctx context.Context, cn *conn) error {
		_, err := cn.exchange(ctx, request{kind: wire.RerunJob, body: dis.AppendString(nil, id)})
		if cn.protocol == 1 && errors.Is(err, CodeMomRejected) {
			// This is how 2.5 reports here that it could not connect to the MOM.
			return fmt.Errorf("%w: %w", err, CodeMomUnreachable)
		}
		return err
	})
}

// SignalJob sends a running job a signal.
func (c *Client) SignalJob(ctx context.Context, id, signal string) error {
	return c.sendForJob(ctx, id, request{kind: wire.SignalJob, body: dis.AppendString(dis.AppendString(nil, id), signal)})
}
