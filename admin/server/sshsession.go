package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	gliderssh "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/internal/wire"
	"lanai/admin/shell"
)

// sshChannel is one session on an SSH connection. It stands between the client
// and the library, and passes on only the requests that are safe there.
type sshChannel struct {
	ssh.NewChannel
	conn        *sshConn
	fingerprint string
	ownClient   bool
	ctx         context.Context
	cancel      context.CancelCauseFunc

	screen  shell.Screen
	noColor atomic.Bool
	term    string
	hasPTY  bool
}

func (c *sshConn) openSession(_ *gliderssh.Server, conn *ssh.ServerConn, request ssh.NewChannel, connCtx gliderssh.Context) {
	if c.clientHost {
		_ = request.Reject(ssh.Prohibited, "this key is a client host's, and has no role of its own")
		return
	}
	select {
	case c.sessions <- struct{}{}:
		defer func() { <-c.sessions }()
	default:
		_ = request.Reject(ssh.ResourceShortage, fmt.Sprintf("at most %d sessions on one connection", cap(c.sessions)))
		return
	}
	survived := shell.Survive(c.log, func() {
		channel := &sshChannel{
			NewChannel:  request,
			conn:        c,
			fingerprint: conn.Permissions.Extensions[fingerprintExtension],
			ownClient:   string(conn.ClientVersion()) == wire.SSHVersion,
		}
		channel.ctx, channel.cancel = context.WithCancelCause(c.serving)
		defer channel.cancel(nil)
		handlers := &gliderssh.Server{Handler: channel.serve, PtyCallback: channel.allowPTY}
		gliderssh.DefaultSessionHandler(handlers, conn, channel, connCtx)
	})
	if !survived {
		_ = c.conn.Close()
	}
}

// Accept gives the library the channel, with its requests filtered.
func (ch *sshChannel) Accept() (ssh.Channel, <-chan *ssh.Request, error) {
	channel, requests, err := ch.NewChannel.Accept()
	if err != nil {
		return nil, nil, err
	}
	passed := make(chan *ssh.Request)
	go func() {
		defer close(passed)
		for request := range requests {
			pass, ok := ch.filter(request)
			if pass {
				select {
				case passed <- request:
					continue
				case <-ch.ctx.Done():
				}
			}
			_ = request.Reply(ok, nil)
		}
	}()
	return channel, passed, nil
}

// filter says whether to pass a request on, or else how to answer it.
func (ch *sshChannel) filter(request *ssh.Request) (pass, ok bool) {
	switch request.Type {
	case "shell":
		return true, false
	case "exec":
		return ssh.Unmarshal(request.Payload, new(wire.ExecRequest)) == nil, false
	case "pty-req": // a malformed one would panic the library
		var pty wire.PTYRequest
		if pass = ssh.Unmarshal(request.Payload, &pty) == nil; pass {
			ch.screen.Resize(admin.Size{Width: int(pty.Columns), Height: int(pty.Rows)})
		}
	case "window-change": // the library would block on it
		var window wire.WindowChange
		if ok = ssh.Unmarshal(request.Payload, &window) == nil; ok {
			ch.screen.Resize(admin.Size{Width: int(window.Columns), Height: int(window.Rows)})
		}
	case "env": // the library would keep any number
		var env wire.EnvRequest
		if ok = ssh.Unmarshal(request.Payload, &env) == nil && env.Name == "NO_COLOR"; ok {
			ch.noColor.Store(env.Value != "")
		}
	case "signal":
		ch.cancel(shell.ErrInterrupted)
		ok = true
	}
	return pass, ok
}

func (ch *sshChannel) allowPTY(_ gliderssh.Context, pty gliderssh.Pty) bool {
	key, err := ch.conn.keys.lookup(ch.fingerprint, ch.conn.from)
	ch.term, ch.hasPTY = pty.Term, err == nil && !key.noPTY
	return ch.hasPTY
}

func (ch *sshChannel) identify() (admin.Caller, error) {
	key, err := ch.conn.keys.lookup(ch.fingerprint, ch.conn.from)
	if err != nil {
		return admin.Caller{}, fmt.Errorf("access withdrawn: %w", err)
	}
	return key.caller(), nil
}

// serve runs in a goroutine of the library's, which would report success
// whatever happened.
func (ch *sshChannel) serve(client gliderssh.Session) {
	exitCode := admin.ExitFailure
	shell.Survive(ch.conn.log, func() { exitCode = ch.run(client) })
	_ = client.CloseWrite()
	_ = client.Exit(exitCode)
}

func (ch *sshChannel) run(client gliderssh.Session) (exitCode int) {
	session := ch.conn.newSession()
	session.Identify, session.InputOnDemand = ch.identify, ch.ownClient
	session.Stdin, session.Stdout, session.Stderr = &sshInput{channel: client, mustAsk: ch.ownClient}, client, client.Stderr()
	if ch.hasPTY {
		session.Screen = &ch.screen
		session.Screen.Describe(ch.term, ch.noColor.Load())
		if !ch.ownClient {
			session.Stderr = session.Stdout // as on a real pty; only stdout gets CRLF
		}
	}
	args, err := wire.SplitWords(client.RawCommand())
	if err != nil {
		shell.Complain(session.Stderr, err)
		return admin.ExitUsage
	}
	if len(args) == 0 && client.RawCommand() != "" {
		return 0
	}
	return session.Serve(ch.ctx, args)
}

// sshInput is a session's standard input.
type sshInput struct {
	channel ssh.Channel
	mustAsk bool
}

func (in *sshInput) Read(p []byte) (int, error) {
	if in.mustAsk {
		in.mustAsk = false
		if _, err := in.channel.SendRequest(wire.RequestInput, false, nil); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
	n, err := in.channel.Read(p)
	if errors.Is(err, io.EOF) {
		// A lost connection reads as EOF too. Only a client that is still there can answer.
		if _, gone := in.channel.SendRequest("keepalive@openssh.com", true, nil); gone != nil {
			return n, io.ErrUnexpectedEOF
		}
	}
	return n, err
}
