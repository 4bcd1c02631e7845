package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// goodbyeTimeout bounds the Disconnect request, which is only a courtesy.
const goodbyeTimeout = 100 * time.Millisecond

// conn is one connection, which carries one request at a time.
type conn struct {
	Info
	socket   net.Conn
	reader   *dis.Reader
	protocol int64
	broken   bool // out of step or closed by the server: never use it again
}

func newConn(socket net.Conn, info Info, protocol int64) *conn {
	return &conn{Info: info, socket: socket, reader: dis.NewReader(socket), protocol: protocol}
}

// interruptWhenDone makes the socket's reads and writes fail once ctx ends.
// Release reports false if that happened, after which the socket is of no more use.
func interruptWhenDone(ctx context.Context, socket net.Conn) (release func() bool) {
	return context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })
}

func (c *conn) exchange(ctx context.Context, q request) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, context.Cause(ctx)
	}
	release := interruptWhenDone(ctx, c.socket)
	p, err := c.roundTrip(q)
	if !release() || c.reader.Buffered() > 0 {
		c.broken = true
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		switch refusal.Code {
		case CodeBusy, CodeBadDIS, CodeUnknownRequest, CodeBadCredential, CodeShuttingDown:
			c.broken = true // some versions hang up after these
		}
		// When a MOM cannot be reached, 6.1 refuses twice, and the second reply
		// would be taken for the answer to the next request.
		c.broken = c.broken || q.kind.Changes()
		return p, err
	}
	if err == nil {
		return p, nil
	}
	c.broken = true
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if q.kind.Changes() {
		return p, fmt.Errorf("no reply from %s: %w; %w", c.Address, err, ErrOutcomeUnknown)
	}
	return p, fmt.Errorf("no complete reply from %s: %w", c.Address, err)
}

func (c *conn) roundTrip(q request) (reply, error) {
	c.reader.Begin(maxReplyBytes)
	if _, err := c.socket.Write(q.appendTo(nil, c.protocol, c.User)); err != nil {
		return reply{}, err
	}
	p, err := readReply(c.reader, q.visit)
	if err == nil && q.expect != 0 && p.choice != q.expect {
		err = fmt.Errorf("%w: kind %d instead of %d", ErrProtocol, p.choice, q.expect)
	}
	return p, err
}

// usable reports whether the connection is open and has nothing waiting to be
// read. Servers drop idle connections, and a change sent into a dropped one
// could not be told from one whose reply was lost.
func (c *conn) usable() bool {
	if c.broken {
		return false
	}
	socket, ok := c.socket.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	quiet := false
	err = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err == nil && quiet
}

func (c *conn) close() {
	if !c.broken {
		_ = c.socket.SetDeadline(time.Now().Add(goodbyeTimeout))
		_, _ = c.socket.Write(appendHeader(nil, c.protocol, wire.Disconnect, c.User))
	}
	c.broken = true
	_ = c.socket.Close()
}
