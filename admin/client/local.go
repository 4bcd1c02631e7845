package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

// ErrNotRunning means that nothing is serving the local socket.
var ErrNotRunning = errors.New("the scheduler is not running")

// Local is a client of the scheduler on this host.
type Local struct {
	Socket string
	Head   string // on a client host, whom its relay calls; it changes only what an error says
}

// Run implements [Client].
func (l Local) Run(ctx context.Context, args []string, stdio Stdio) (exitCode int, err error) {
	return run(ctx, args, stdio, l.exchange)
}

func (l Local) exchange(ctx context.Context, fail func(error), command string, console *console) (exitCode int, err error) {
	if len(command) > wire.MaxCommand {
		return 0, fmt.Errorf("the command is longer than %d MiB", wire.MaxCommand>>20)
	}
	conn, err := l.dial(ctx)
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	frames := &wire.FrameConn{Conn: conn}

	// If a send fails, the server has hung up, and its reason is waiting to be read.
	_ = wire.SendJSON(frames, wire.FrameRequest, wire.SocketRequest{Version: wire.ProtocolVersion, Command: []byte(command), Terminal: console.terminal})
	console.followSize(ctx, func(size admin.Size) { _ = wire.SendJSON(frames, wire.FrameResize, size) })

	for {
		kind, payload, err := wire.ReadFrame(conn, wire.ChunkSize)
		switch {
		case err != nil:
			return 0, errConnectionLost
		case kind == wire.FrameStdout:
			_, err = console.Out.Write(payload)
		case kind == wire.FrameStderr:
			_, _ = console.Err.Write(payload)
		case kind == wire.FrameWantInput:
			if err = console.takeKeys(); err == nil {
				go sendInput(frames, console.In, fail) // the server asks again only once it has the answer
			}
		case kind == wire.FrameExit && len(payload) == 1:
			return int(payload[0]), nil
		default:
			return 0, fmt.Errorf("what answers on %s is not lanai", l.Socket)
		}
		if err != nil {
			return 0, err
		}
	}
}

func sendInput(frames *wire.FrameConn, in io.Reader, fail func(error)) {
	chunk := make([]byte, wire.ChunkSize)
	n, err := io.ReadAtLeast(in, chunk, 1)
	if err != nil && !errors.Is(err, io.EOF) {
		fail(&streamError{"reading standard input", err})
		return
	}
	_ = frames.Send(wire.FrameInput, chunk[:n])
}

func (l Local) dial(ctx context.Context) (net.Conn, error) {
	giveUp := time.Now().Add(wire.RequestTimeout)
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", l.Socket)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
			return nil, l.nothingAnswers()
		case !errors.Is(err, syscall.EAGAIN) || time.Now().After(giveUp):
			return nil, fmt.Errorf("cannot reach the scheduler: %w", err)
		}
		time.Sleep(10 * time.Millisecond) // its backlog is full
	}
}

func (l Local) nothingAnswers() error {
	if l.Head != "" {
		return fmt.Errorf("this host's relay to the scheduler on %s is not running: nothing answers on %s. Root can start it with \"systemctl start lanai-relay\"", l.Head, l.Socket)
	}
	return fmt.Errorf("%w: nothing answers on %s. Start it with \"lanai serve\", or reach another host with --host. "+
		"On a login or compute node, root runs \"lanai init --client HEAD\"", ErrNotRunning, l.Socket)
}
