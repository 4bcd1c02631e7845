package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

// socketServer lets in every local user, as the uid that the kernel reports.
type socketServer struct {
	*Server
	listener net.Listener
	release  func() error
	ownUID   uint32
	peerUID  func(net.Conn) (uint32, error)
	logins   loginCache
	head     Head // nil unless this is a client host's relay

	users    *quotas[uint32]
	ordinary chan struct{} // holds one value for each ordinary user's connection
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
		users:    newQuotas[uint32](server.limits.perUser()),
		ordinary: make(chan struct{}, server.limits.ordinaryConns),
	}, nil
}

func (s *socketServer) alwaysAdmin(uid uint32) bool {
	return uid == 0 || uid == s.ownUID
}

func (s *socketServer) caller(uid uint32) admin.Caller {
	name := s.logins.name(uid)
	caller := admin.Caller{Name: callerName(uid, name), User: name, Role: s.access.Load().RoleOf(name), Via: admin.ViaSocket}
	if s.alwaysAdmin(uid) {
		caller.Role = admin.Admin
	}
	return caller
}

func callerName(uid uint32, login string) string {
	return cmp.Or(login, fmt.Sprintf("uid %d", uid))
}

func (s *socketServer) handle(ctx context.Context, conn net.Conn) {
	uid, err := s.peerUID(conn)
	if err != nil {
		s.logRefusal("cannot tell who is on the socket", slog.String("error", err.Error()))
		return
	}
	frames := &wire.FrameConn{Conn: conn, WriteTimeout: s.limits.idleTimeout}
	exitCode, err := s.admit(ctx, frames, uid)
	if !errors.Is(err, errHeadLost) {
		s.finish(frames, exitCode, err, slog.Int("uid", int(uid)))
	}
}

// admit serves a connection within its user's limits. Those of ordinary users
// are counted apart, so that they cannot keep out anyone listed by name.
func (s *socketServer) admit(ctx context.Context, frames *wire.FrameConn, uid uint32) (exitCode int, err error) {
	if s.alwaysAdmin(uid) {
		return s.serve(ctx, frames, uid, nil)
	}
	user, ok := s.users.connect(uid)
	if !ok {
		return admin.ExitFailure, user.tooManyConnections()
	}
	defer user.disconnect()
	if s.access.Load().RoleByName(s.logins.name(uid)) > admin.User {
		return s.serve(ctx, frames, uid, nil)
	}
	select {
	case s.ordinary <- struct{}{}:
		defer func() { <-s.ordinary }()
	default:
		return admin.ExitFailure, errors.New("the scheduler has too many callers: try again shortly")
	}
	if err := user.awaitTurn(ctx, s.limits.requestTimeout); err != nil {
		return admin.ExitFailure, err
	}
	defer user.endTurn()
	return s.serve(ctx, frames, uid, user.commands.Wait)
}

func (s *socketServer) serve(ctx context.Context, frames *wire.FrameConn, uid uint32, pace pacer) (exitCode int, err error) {
	if s.head != nil {
		return s.passOn(ctx, frames, uid, pace)
	}
	return s.serveFrames(ctx, frames, func() (admin.Caller, error) { return s.caller(uid), nil }, pace)
}
