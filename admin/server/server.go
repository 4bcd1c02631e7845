// Package server lets callers in to a running scheduler, over SSH and a local
// socket. It identifies each by key or by uid, bounds what they can take, and
// gives the connection to admin/shell. It reads the authorized_keys files, and
// writes the host key and the socket. It knows nothing of scheduling.
//
// On a client host, a [Relay] serves the socket in the scheduler's place.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/time/rate"

	"lanai/admin"
	"lanai/admin/shell"
)

// Options say where a [Server] listens and whom it lets in.
type Options struct {
	Listen   string // the SSH address, such as ":2222"; empty for no SSH
	Socket   string // the local socket's path; empty for none
	StateDir string // holds the SSH host key
	Access   admin.Access
	Greeting string       // shown above the first prompt
	Log      *slog.Logger // nil discards
}

var errStopping = errors.New("the scheduler is stopping")

// Server serves [admin.Commands] over SSH and a local socket.
type Server struct {
	log      *slog.Logger
	greeting string
	limits   limits
	access   atomic.Pointer[admin.Access]
	commands admin.Commands
	refusals *rate.Limiter // strangers must not be able to fill the log

	ssh    *sshServer    // nil if off
	socket *socketServer // nil if off

	closed context.Context // ends when every connection must be cut
	cut    context.CancelFunc
	active sync.WaitGroup
}

// Listen opens the socket, and the SSH port if a key is listed. Callers wait
// until [Server.Serve] is called.
func Listen(opts Options) (*Server, error) {
	return listen(opts, defaultLimits)
}

func listen(opts Options, limits limits) (*Server, error) {
	s := &Server{log: opts.Log, greeting: opts.Greeting, limits: limits, refusals: rate.NewLimiter(1, 100)}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.closed, s.cut = context.WithCancel(context.Background())
	s.SetAccess(opts.Access)

	var err error
	if opts.Socket != "" {
		s.socket, err = listenSocket(s, opts.Socket)
	}
	if err == nil && opts.Listen != "" {
		s.ssh, err = listenSSH(s, opts.Listen, opts.StateDir)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// SetAccess replaces who has which role, from the next command on.
func (s *Server) SetAccess(access admin.Access) {
	s.access.Store(&access)
}

// SSHAddr is the address of the SSH port, or "" while it is closed.
func (s *Server) SSHAddr() string {
	if s.ssh == nil {
		return ""
	}
	return s.ssh.port.addr()
}

// HostKey is the SSH host key, or nil if SSH is off.
func (s *Server) HostKey() ssh.PublicKey {
	if s.ssh == nil {
		return nil
	}
	return s.ssh.hostKey.PublicKey()
}

// Serve answers callers until ctx ends or the server is closed. It gives
// running commands a moment to finish, and then closes the server.
func (s *Server) Serve(ctx context.Context, commands admin.Commands) error {
	s.commands = commands
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	if s.socket != nil {
		s.active.Go(func() { s.accept(serving, s.socket.listener, s.socket.handle) })
	}
	if s.ssh != nil {
		s.active.Go(func() { s.ssh.serve(serving) })
	}
	select {
	case <-ctx.Done():
	case <-s.closed.Done():
	}
	stop(errStopping)
	err := s.stopListening()

	finished := make(chan struct{})
	go func() {
		s.active.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(s.limits.stopGrace):
	}
	s.cut()
	return err
}

// Close gives up the socket and the port, and cuts every connection at once.
func (s *Server) Close() error {
	s.cut()
	return s.stopListening()
}

func (s *Server) stopListening() error {
	if s.ssh != nil {
		s.ssh.port.shut()
	}
	if s.socket != nil {
		return s.socket.release()
	}
	return nil
}

// accept hands each connection to handle, until the listener is closed.
func (s *Server) accept(ctx context.Context, listener net.Listener, handle func(context.Context, net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // such as running out of descriptors, which passes
			s.logRefusal("cannot accept a connection", slog.String("error", err.Error()))
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.active.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(s.closed, func() { _ = conn.Close() })()
			shell.Survive(s.log, func() { handle(ctx, conn) })
		})
	}
}

// newSession returns a session that still needs its caller and streams.
func (s *Server) newSession() *shell.Session {
	return &shell.Session{Commands: s.commands, Greeting: s.greeting, Log: s.log, Recheck: s.limits.recheck}
}

func (s *Server) logRefusal(message string, attrs ...slog.Attr) {
	if s.refusals.Allow() {
		s.log.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}
