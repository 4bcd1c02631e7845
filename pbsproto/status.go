package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// JobQuery says which jobs to read, and how much of each. The zero value reads
// everything about every job, which is slow on a large queue.
type JobQuery struct {
	// ID is a full job id, an array's id or a queue's name. It cannot go with Where.
	ID string
	// Where holds criteria, all of which must hold: see ChangedSince and InState.
	Where Attrs
	// Attrs names the attributes wanted; none means all. Those that came after
	// the server's version are left out. The server may send more: before 4.2.6
	// it sends all whenever there is a Where.
	Attrs []string
	// SummarizeArrays replaces an array's elements with the array's own entry.
	SummarizeArrays bool
	// ExecQueuesOnly leaves out jobs in routing queues. It cannot go with SummarizeArrays.
	ExecQueuesOnly bool
}

func (q JobQuery) check() error {
	if q.ID != "" && len(q.Where) > 0 || q.SummarizeArrays && q.ExecQueuesOnly {
		return fmt.Errorf("%w: a job query takes ID or Where, and SummarizeArrays or ExecQueuesOnly", errors.ErrUnsupported)
	}
	return nil
}

func (q JobQuery) request(v Version, visit func(Object)) request {
	names := slices.DeleteFunc(slices.Clone(q.Attrs), func(name string) bool { return !v.HasJobAttr(name) })
	if q.SummarizeArrays && IsArray(q.ID) {
		// The server then ignores the id, and sends every job.
		all := visit
		visit = func(o Object) {
			if o.Name == q.ID {
				all(o)
			}
		}
	}
	r := statusRequest(wire.StatusJob, q.ID, names, visit)
	if len(q.Where) > 0 {
		r.kind, r.body = wire.SelStat, q.Where.AppendDIS(nil)
		if len(names) > 0 && v.AtLeast(4, 2, 6) {
			r.kind, r.body = wire.SelStatAttr, wanted(names).AppendDIS(r.body)
		}
	}
	if q.SummarizeArrays {
		r.extension = wire.SummarizeArrays
	} else if q.ExecQueuesOnly {
		r.extension = wire.ExecQueueOnly
	}
	return r
}

func wanted(names []string) Attrs {
	attrs := make(Attrs, len(names))
	for i, name := range names {
		attrs[i].Name = name
	}
	return attrs
}

func statusRequest(kind wire.Request, id string, names []string, visit func(Object)) request {
	body := wanted(names).AppendDIS(dis.AppendString(nil, id))
	return request{kind: kind, body: body, expect: wire.ReplyStatus, visit: visit}
}

// EachJob calls visit for each job as it arrives, without holding the whole
// reply in memory. Visit may keep the strings but not the Attrs slice, and must
// not use the Client. After an error the jobs seen are only part of the answer.
func (c *Client) EachJob(ctx context.Context, q JobQuery, visit func(Object)) error {
	if err := q.check(); err != nil {
		return err
	}
	_, err := c.read(ctx, func(v Version) request { return q.request(v, visit) })
	return err
}

// Jobs returns the jobs that q asks for.
func (c *Client) Jobs(ctx context.Context, q JobQuery) ([]Object, error) {
	return collect(func(visit func(Object)) error { return c.EachJob(ctx, q, visit) })
}

// Job returns one job, by its full id. A job that is gone gives CodeUnknownJob.
// An array's own id gives its own entry, at the cost of reading the whole queue.
func (c *Client) Job(ctx context.Context, id string, attrs ...string) (Object, error) {
	if err := checkJobID(id); err != nil {
		return Object{}, err
	}
	jobs, err := c.Jobs(ctx, JobQuery{ID: id, Attrs: attrs, SummarizeArrays: IsArray(id)})
	return only(jobs, err, CodeUnknownJob)
}

// SelectJobs returns the ids of the jobs that meet all the criteria; with none, of every job.
func (c *Client) SelectJobs(ctx context.Context, where ...Attr) ([]string, error) {
	p, err := c.read(ctx, func(Version) request {
		return request{kind: wire.SelectJobs, body: Attrs(where).AppendDIS(nil), expect: wire.ReplySelected}
	})
	if err != nil {
		return nil, err
	}
	return p.ids, nil
}

// Server returns the named attributes of the server; with no names, all.
func (c *Client) Server(ctx context.Context, attrs ...string) (Object, error) {
	servers, err := c.status(ctx, wire.StatusServer, "", attrs)
	return only(servers, err, CodeInternal)
}

// Queues returns the named attributes of every queue; with no names, all.
func (c *Client) Queues(ctx context.Context, attrs ...string) ([]Object, error) {
	return c.status(ctx, wire.StatusQueue, "", attrs)
}

// Nodes returns every node. The server always sends all their attributes.
func (c *Client) Nodes(ctx context.Context) ([]Object, error) {
	nodes, err := c.status(ctx, wire.StatusNode, "", nil)
	if errors.Is(err, CodeNoNodes) {
		return nil, nil
	}
	return nodes, err
}

// Node returns one node. One that does not exist gives CodeUnknownNode.
func (c *Client) Node(ctx context.Context, name string) (Object, error) {
	if !plainName(name) {
		return Object{}, fmt.Errorf("%w: %q is not a node's name", ErrUnsafe, name)
	}
	nodes, err := c.status(ctx, wire.StatusNode, name, nil)
	return only(nodes, err, CodeUnknownNode)
}

// Boards returns the nodes that are a host's NUMA boards, or none if name is no such host's.
// The server leaves these hosts out of its list of nodes, but answers for one with its boards.
func (c *Client) Boards(ctx context.Context, name string) ([]string, error) {
	if !plainName(name) {
		return nil, nil
	}
	nodes, err := c.status(ctx, wire.StatusNode, name, nil)
	if errors.Is(err, CodeUnknownNode) {
		return nil, nil
	}
	var boards []string
	for i, node := range nodes {
		if node.Name == fmt.Sprintf("%s-%d", name, i) {
			boards = append(boards, node.Name)
		}
	}
	return boards, err
}

func (c *Client) status(ctx context.Context, kind wire.Request, id string, names []string) ([]Object, error) {
	return collect(func(visit func(Object)) error {
		_, err := c.read(ctx, func(Version) request { return statusRequest(kind, id, names, visit) })
		return err
	})
}

// collect keeps a reply's objects, and returns either all of them or none.
func collect(each func(visit func(Object)) error) ([]Object, error) {
	var objects []Object
	err := each(func(o Object) {
		objects = append(objects, Object{Name: o.Name, Attrs: slices.Clone(o.Attrs)})
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func only(objects []Object, err error, missing Code) (Object, error) {
	if err != nil {
		return Object{}, err
	}
	if len(objects) == 0 {
		return Object{}, &Error{Code: missing}
	}
	return objects[0], nil
}
