package pbsproto

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// RunJob starts a job, and returns once its first MOM has taken it.
//
// The server checks that the cores and GPUs are free, but not holds, limits or
// whether d is what the job asked for. Success does not prove that the job runs:
// a failing prologue sends it back to the queue. The server keeps a GPU mode in
// one global variable, so start GPU jobs one at a time, even with several Clients.
func (c *Client) RunJob(ctx context.Context, id string, d Destination) error {
	return c.run(ctx, wire.RunJob, id, d)
}

// AsyrunJob is RunJob without the wait for the MOM. If that fails, the job is
// simply found queued again.
func (c *Client) AsyrunJob(ctx context.Context, id string, d Destination) error {
	return c.run(ctx, wire.AsyrunJob, id, d)
}

// RunJobAgain starts a job for which RunJob gave CodeBoundToHost. A checkpoint or
// staged files tie it to the hosts of its last run, the first of which is firstHost.
// A job that is not so tied would get a single core there.
func (c *Client) RunJobAgain(ctx context.Context, id, firstHost string) error {
	if err := checkStart(id, On(Host{Name: firstHost, Cores: 1})); err != nil {
		return err
	}
	return c.send(ctx, runRequest(wire.RunJob, id, firstHost))
}

// SetNeedNodes replaces a waiting job's Resource_List.neednodes, from which the
// server takes the GPU mode. It needs a manager's rights.
func (c *Client) SetNeedNodes(ctx context.Context, id string, d Destination) error {
	if err := d.Check(); err != nil {
		return err
	}
	return c.ModifyJob(ctx, id, SetResource("neednodes", strings.ReplaceAll(d.String(), "|", "+")))
}

func checkStart(id string, d Destination) error {
	if IsArray(id) {
		return fmt.Errorf("%w: %s is an array, and starting it would leak cores", ErrUnsafe, id)
	}
	return cmp.Or(checkJobID(id), d.Check())
}

func (c *Client) run(ctx context.Context, kind wire.Request, id string, d Destination) error {
	if err := checkStart(id, d); err != nil {
		return err
	}
	return c.change(ctx, func(ctx context.Context, cn *conn) error {
		if cn.protocol == 1 && d.HasGPUs() {
			if err := ensureNeedsGPUs(ctx, cn, id, d); err != nil {
				return err
			}
		}
		_, err := cn.exchange(ctx, runRequest(kind, id, d.String()))
		return err
	})
}

func runRequest(kind wire.Request, id, destination string) request {
	return request{kind: kind, body: dis.AppendInt(dis.AppendString(dis.AppendString(nil, id), destination), 0)}
}

// ensureNeedsGPUs guards a 2.5 server, which crashes when it is told to give
// GPUs to a job whose neednodes mentions none.
func ensureNeedsGPUs(ctx context.Context, cn *conn, id string, d Destination) error {
	var needs string
	_, err := cn.exchange(ctx, statusRequest(wire.StatusJob, id, []string{"Resource_List"}, func(o Object) {
		needs = o.Resource("Resource_List", "neednodes")
	}))
	if err != nil || strings.Contains(needs, ":gpus=") {
		return err
	}
	_, err = cn.exchange(ctx, manage(wire.ModifyJob, CommandSet, KindJob, id, SetResource("neednodes", d.String())))
	return err
}
