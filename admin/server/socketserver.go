package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"lanai/admin"
	"lanai/admin/internal/wire"
	"lanai/admin/shell"
)

// maxRequest is a command of wire.MaxCommand bytes in base64, with room for the rest.
const maxRequest = wire.MaxCommand/3*4 + wire.ChunkSize

var errCallerLeft = errors.New("the caller left")

// socketServer lets in every local user, as the uid that the kernel reports.
type socketServer struct {
	*Server
	listener net.Listener
	release  func() error
	ownUID   uint32
	peerUID  func(net.Conn) (uint32, error)
	logins   loginCache

	mu       sync.Mutex
	users    map[uint32]*socketUser
	ordinary chan struct{} // holds one value for each ordinary user's connection
}

// socketUser is what one uid is using. Each channel holds one value for each connection.
type socketUser struct {
	connected chan struct{}
	served    chan struct{}
	commands  *rate.Limiter
}

func listenSocket(server *Server, path string) (*socketServer, error) {
	listener, release, err := openSocket(path)
	if err != nil {
		return nil, fmt.Errorf("socket %s: %w", path, err)
	}
	return &socketServer{
		Server:   server,
		listener: listener,
		release:  sync.OnceValue(release),
		ownUID:   uint32(os.Geteuid()),
		peerUID:  peerUID,
		logins:   loginCache{log: server.log, lookup: admin.LoginOf, known: map[uint32]*login{}},
		users:    map[uint32]*socketUser{},
		ordinary: make(chan struct{}, server.limits.ordinaryConns),
	}, nil
}

func (s *socketServer) alwaysAdmin(uid uint32) bool {
	return uid == 0 || uid == s.ownUID
}

func (s *socketServer) caller(uid uint32) admin.Caller {
	name := s.logins.name(uid)
	caller := admin.Caller{Name: name, User: name, Role: s.access.Load().RoleOf(name), Via: admin.ViaSocket}
	if name == "" {
		caller.Name = fmt.Sprintf("uid %d", uid)
	}
	if s.alwaysAdmin(uid) {
		caller.Role = admin.Admin
	}
	return caller
}

func (s *socketServer) user(uid uint32) *socketUser {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[uid] == nil {
		s.users[uid] = &socketUser{
			connected: make(chan struct{}, s.limits.connsPerUID),
			served:    make(chan struct{}, s.limits.servedPerUID),
			commands:  rate.NewLimiter(rate.Limit(s.limits.commandRate), s.limits.commandBurst),
		}
	}
	return s.users[uid]
}

func (s *socketServer) handle(ctx context.Context, conn net.Conn) {
	uid, err := s.peerUID(conn)
	if err != nil {
		s.logRefusal("cannot tell who is on the socket", slog.String("error", err.Error()))
		return
	}
	frames := &wire.FrameConn{Conn: conn, WriteTimeout: s.limits.idleTimeout}
	exitCode, err := s.admit(ctx, frames, uid)
	if err != nil {
		s.logRefusal("refused a caller on the socket", slog.Int("uid", int(uid)), slog.String("reason", err.Error()))
		shell.Complain(frames.Writer(wire.FrameStderr), err)
	}
	_ = frames.Send(wire.FrameExit, []byte{byte(exitCode)})
}

// admit serves a connection within its user's limits. Those of ordinary users
// are counted apart, so that they cannot keep out anyone listed by name.
func (s *socketServer) admit(ctx context.Context, frames *wire.FrameConn, uid uint32) (exitCode int, err error) {
	if s.alwaysAdmin(uid) {
		return s.serve(ctx, frames, uid, nil)
	}
	user := s.user(uid)
	select {
	case user.connected <- struct{}{}:
		defer func() { <-user.connected }()
	default:
		return admin.ExitFailure, fmt.Errorf("you already have %d connections to the scheduler: let some finish", cap(user.connected))
	}
	if s.access.Load().RoleByName(s.logins.name(uid)) > admin.User {
		return s.serve(ctx, frames, uid, nil)
	}
	select {
	case s.ordinary <- struct{}{}:
		defer func() { <-s.ordinary }()
	default:
		return admin.ExitFailure, errors.New("the scheduler has too many callers: try again shortly")
	}
	select {
	case user.served <- struct{}{}:
		defer func() { <-user.served }()
	case <-time.After(s.limits.requestTimeout):
		return admin.ExitFailure, fmt.Errorf("you already have %d commands or prompts running: end one", cap(user.served))
	case <-ctx.Done():
		return admin.ExitFailure, context.Cause(ctx)
	}
	return s.serve(ctx, frames, uid, user.commands.Wait)
}

func (s *socketServer) serve(ctx context.Context, frames *wire.FrameConn, uid uint32, pace func(context.Context) error) (exitCode int, err error) {
	request, err := s.readRequest(frames.Conn)
	if errors.Is(err, io.EOF) {
		return admin.ExitFailure, nil // only looking whether anyone listens
	} else if err != nil {
		return admin.ExitFailure, fmt.Errorf("bad request: %w", err)
	}
	args, err := wire.SplitWords(string(request.Command))
	if err != nil {
		return admin.ExitUsage, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	input := &socketInput{ctx: ctx, frames: frames, chunks: make(chan []byte, 1)}
	session := s.newSession()
	session.Identify = func() (admin.Caller, error) { return s.caller(uid), nil }
	session.Pace, session.InputOnDemand = pace, true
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

func (s *socketServer) readRequest(conn net.Conn) (request wire.SocketRequest, err error) {
	if err := conn.SetReadDeadline(time.Now().Add(s.limits.requestTimeout)); err != nil {
		return request, err
	}
	kind, payload, err := wire.ReadFrame(conn, maxRequest)
	switch {
	case err != nil:
		return request, err
	case kind != wire.FrameRequest || json.Unmarshal(payload, &request) != nil:
		return request, errors.New("this socket serves only the lanai command")
	case request.Version != wire.ProtocolVersion:
		return request, errors.New("the running scheduler is another version of lanai: restart it")
	}
	return request, conn.SetReadDeadline(time.Time{})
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
