package server

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

// A Head is the scheduler, as a client host reaches it.
type Head interface {
	// Open returns a connection on which the scheduler serves one user of this
	// host, as its own socket would. The connection closes when ctx ends.
	Open(ctx context.Context, user wire.RelayedUser) (io.ReadWriter, error)
}

// errHeadLost has the relay hang up without an exit code, as the head did. The
// client then restores its terminal, and says that the result is not known.
var errHeadLost = errors.New("the connection to the head was lost")

// A Relay serves the socket of a client host. It learns from the kernel who each
// caller is, and passes the connection on to the head in that user's name. Callers
// are held to the same limits as on the head's socket.
type Relay struct{ server *Server }

// ListenRelay opens the socket. Callers wait until [Relay.Serve] is called.
func ListenRelay(socket string, head Head, log *slog.Logger) (*Relay, error) {
	server, err := Listen(Options{Socket: socket, Log: log})
	if err != nil {
		return nil, err
	}
	server.socket.head = head
	return &Relay{server}, nil
}

// Serve passes callers on until ctx ends.
func (r *Relay) Serve(ctx context.Context) error { return r.server.Serve(ctx, nil) }

// passOn joins a caller to the head. Whatever the caller sends travels inside the
// connection, apart from the name under which it was opened.
func (s *socketServer) passOn(ctx context.Context, frames *wire.FrameConn, uid uint32, pace pacer) (exitCode int, err error) {
	kind, request, err := s.readFirstFrame(frames.Conn)
	if err != nil {
		return admin.ExitFailure, badRequest(err)
	}
	if pace != nil {
		if err := pace(ctx); err != nil {
			return admin.ExitFailure, err
		}
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	head, err := s.head.Open(ctx, wire.RelayedUser{UID: uid, Login: s.logins.name(uid)})
	if err != nil {
		return admin.ExitFailure, err
	}
	go func() {
		// If the head stops listening, its reason is still to be read.
		if wire.WriteFrame(head, kind, request) == nil {
			_, _ = io.Copy(head, frames.Conn)
		}
		_, _ = io.Copy(io.Discard, frames.Conn)
		hangUp()
	}()
	for {
		kind, payload, err := wire.ReadFrame(head, wire.ChunkSize)
		switch {
		case err != nil:
			return 0, errHeadLost
		case kind == wire.FrameExit && len(payload) == 1:
			return int(payload[0]), nil
		case frames.Send(kind, payload) != nil:
			return admin.ExitFailure, nil // the caller has left
		}
	}
}
