package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"golang.org/x/time/rate"

	"lanai/admin"
	"lanai/admin/internal/wire"
	"lanai/admin/shell"
)

// maxRequest is a command of wire.MaxCommand bytes in base64, with room for the rest.
const maxRequest = wire.MaxCommand/3*4 + wire.ChunkSize

var errCallerLeft = errors.New("the caller left")

// These are the Identify and Pace of a [shell.Session].
type (
	identifier func() (admin.Caller, error)
	pacer      func(context.Context) error
)

// serveFrames serves a caller who speaks in frames: on the socket, or through a client host's relay.
func (s *Server) serveFrames(ctx context.Context, frames *wire.FrameConn, identify identifier, pace pacer) (exitCode int, err error) {
	request, err := s.readRequest(frames.Conn)
	if err != nil {
		return admin.ExitFailure, badRequest(err)
	}
	args, err := wire.SplitWords(string(request.Command))
	if err != nil {
		return admin.ExitUsage, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	input := &socketInput{ctx: ctx, frames: frames, chunks: make(chan []byte, 1)}
	session := s.newSession()
	session.Identify, session.Pace, session.InputOnDemand = identify, pace, true
	session.Stdin, session.Stdout, session.Stderr = input, frames.Writer(wire.FrameStdout), frames.Writer(wire.FrameStderr)
	if terminal := request.Terminal; terminal != nil {
		session.Screen = &shell.Screen{}
		session.Screen.Describe(terminal.Term, terminal.NoColor)
		session.Screen.Resize(terminal.Size)
	}
	go func() {
		input.receive(session.Screen)
		cancel(errCallerLeft)
	}()
	return session.Serve(ctx, args), nil
}

// finish sends the last frame, after the reason if the caller was refused.
func (s *Server) finish(frames *wire.FrameConn, exitCode int, refusal error, who slog.Attr) {
	if refusal != nil {
		s.logRefusal("refused a caller", who, slog.String("reason", refusal.Error()))
		shell.Complain(frames.Writer(wire.FrameStderr), refusal)
	}
	_ = frames.Send(wire.FrameExit, []byte{byte(exitCode)})
}

// badRequest is nil for a caller who was only looking whether anyone listens.
func badRequest(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("bad request: %w", err)
}

func (s *Server) readFirstFrame(conn net.Conn) (wire.FrameKind, []byte, error) {
	if err := conn.SetReadDeadline(time.Now().Add(s.limits.requestTimeout)); err != nil {
		return 0, nil, err
	}
	kind, payload, err := wire.ReadFrame(conn, maxRequest)
	if err != nil {
		return 0, nil, err
	}
	return kind, payload, conn.SetReadDeadline(time.Time{})
}

func (s *Server) readRequest(conn net.Conn) (request wire.SocketRequest, err error) {
	kind, payload, err := s.readFirstFrame(conn)
	switch {
	case err != nil:
		return request, err
	case kind != wire.FrameRequest || json.Unmarshal(payload, &request) != nil:
		return request, errors.New("this socket serves only the lanai command")
	case request.Version != wire.ProtocolVersion:
		return request, errors.New("the running scheduler is another version of lanai: restart it")
	}
	return request, nil
}

// socketInput is the client's standard input, fetched a chunk at a time. As
// nothing comes unasked, the connection is always being read, and a caller
// who leaves is noticed at once.
type socketInput struct {
	ctx    context.Context
	frames *wire.FrameConn
	chunks chan []byte
	unread []byte
	ended  bool
}

// receive returns when the client leaves or breaks the protocol.
func (in *socketInput) receive(screen *shell.Screen) {
	resizes := rate.NewLimiter(50, 50) // each one has top redrawn
	for {
		kind, payload, err := wire.ReadFrame(in.frames.Conn, wire.ChunkSize)
		var size admin.Size
		switch {
		case err != nil:
			return
		case kind == wire.FrameInput && len(in.chunks) == 0:
			in.chunks <- payload
		case kind == wire.FrameResize && screen != nil && json.Unmarshal(payload, &size) == nil && resizes.Wait(in.ctx) == nil:
			screen.Resize(size)
		default:
			return
		}
	}
}

func (in *socketInput) Read(p []byte) (int, error) {
	if len(in.unread) == 0 && !in.ended {
		if err := in.frames.Send(wire.FrameWantInput, nil); err != nil {
			return 0, err
		}
		select {
		case in.unread = <-in.chunks:
			in.ended = len(in.unread) == 0
		case <-in.ctx.Done():
			return 0, context.Cause(in.ctx)
		}
	}
	if in.ended {
		return 0, io.EOF
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}
