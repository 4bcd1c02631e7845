// Package pbsproto is a client for Torque's batch protocol, in pure Go. It
// speaks to pbs_server from 2.5 to 6.1, and detects which on connecting.
//
//	c := pbsproto.New(pbsproto.Config{})
//	defer c.Close()
//	jobs, err := c.Jobs(ctx, pbsproto.JobQuery{Attrs: []string{"job_state"}})
//
// Several innocent-looking requests crash pbs_server or leak its cores. This
// package either cannot express them or refuses them with ErrUnsafe.
//
// A Client connects when it needs to, and again after a fault. It retries when
// the server says it is busy. It never repeats a change whose reply was lost:
// that gives ErrOutcomeUnknown. A server's refusal is an *Error.
package pbsproto

import (
	"context"
	"errors"
	"time"
)

const (
	maxRetries = 5
	firstPause = 50 * time.Millisecond // doubles with each retry
)

// Client is one connection to a server. It is safe for concurrent use, but
// it sends one request at a time: use several Clients to have several under way.
type Client struct {
	cfg    Config
	closed context.Context
	cancel context.CancelCauseFunc

	// inUse is a lock that a context can give up waiting for. It guards the fields below.
	inUse chan struct{}
	conn  *conn
	last  Info
}

// New returns a Client, which connects at its first request.
func New(cfg Config) *Client {
	closed, cancel := context.WithCancelCause(context.Background())
	return &Client{cfg: cfg.withDefaults(), closed: closed, cancel: cancel, inUse: make(chan struct{}, 1)}
}

// Connect connects if need be, and describes the connection. The version can
// change when the Client reconnects.
func (c *Client) Connect(ctx context.Context) (Info, error) {
	var info Info
	err := c.use(ctx, func(_ context.Context, cn *conn) (bool, error) {
		info = cn.Info
		return false, nil
	})
	return info, err
}

// ReadOnly reports whether the Client refuses changes.
func (c *Client) ReadOnly() bool { return c.cfg.ReadOnly }

// Close interrupts any request under way and disconnects.
func (c *Client) Close() error {
	c.cancel(ErrClosed)
	c.inUse <- struct{}{}
	defer func() { <-c.inUse }()
	c.disconnect()
	return nil
}

func (c *Client) disconnect() {
	if c.conn != nil {
		c.conn.close()
		c.conn = nil
	}
}

// use runs step on a live connection, within the timeout. It runs it again if the
// server is busy, or if step says that its failure is worth another try.
func (c *Client) use(ctx context.Context, step func(context.Context, *conn) (retry bool, err error)) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	defer context.AfterFunc(c.closed, func() { interrupt(ErrClosed) })()
	select {
	case c.inUse <- struct{}{}:
		defer func() { <-c.inUse }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.closed.Err() != nil {
		return ErrClosed
	}
	for attempt := 0; ; attempt++ {
		retry, err := c.try(ctx, step)
		if err == nil || !retry && !errors.Is(err, CodeBusy) || !backOff(ctx, attempt) {
			return err
		}
	}
}

func (c *Client) try(ctx context.Context, step func(context.Context, *conn) (bool, error)) (bool, error) {
	if c.conn == nil || !c.conn.usable() {
		c.disconnect()
		cn, err := connect(ctx, c.cfg, c.last)
		if err != nil {
			return false, err
		}
		c.conn, c.last = cn, cn.Info
	}
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	retry, err := step(ctx, c.conn)
	if c.conn.broken {
		c.disconnect()
	}
	return retry && ctx.Err() == nil, err
}

// backOff waits before another try, and reports false if there is to be none.
func backOff(ctx context.Context, attempt int) bool {
	if attempt >= maxRetries {
		return false
	}
	select {
	case <-time.After(firstPause << attempt):
		return true
	case <-ctx.Done():
		return false
	}
}

// read sends a request that changes nothing. If the connection breaks before
// anything was handed to the caller, it asks once more.
func (c *Client) read(ctx context.Context, build func(Version) request) (reply, error) {
	var p reply
	repeated := false
	err := c.use(ctx, func(ctx context.Context, cn *conn) (retry bool, err error) {
		p, err = cn.exchange(ctx, build(cn.Version))
		if err == nil || errors.As(err, new(*Error)) {
			return false, err
		}
		retry, repeated = !repeated && p.objects == 0, true
		return retry, err
	})
	return p, err
}

// change sends requests that change something. All of those come through here, so
// that a read-only Client sends none.
func (c *Client) change(ctx context.Context, send func(context.Context, *conn) error) error {
	if c.cfg.ReadOnly {
		return ErrReadOnly
	}
	return c.use(ctx, func(ctx context.Context, cn *conn) (bool, error) {
		err := send(ctx, cn)
		// 2.5 collides with its own source port when it calls one MOM in quick succession.
		return cn.protocol == 1 && errors.Is(err, CodeMomUnreachable), err
	})
}

// send makes a change that takes one request.
func (c *Client) send(ctx context.Context, q request) error {
	return c.change(ctx, func(ctx context.Context, cn *conn) error {
		_, err := cn.exchange(ctx, q)
		return err
	})
}
