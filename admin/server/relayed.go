package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"

	gliderssh "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/internal/wire"
	"lanai/admin/shell"
	"lanai/sched/units"
)

// This file is the head's side of a client host's relay.

// relayedUser is the holder of a quota: a login, or else all of one host's callers that have none.
type relayedUser struct {
	login string
	host  netip.Addr
}

// openRelayed serves the one caller whom a connection from a client host may bring.
func (c *sshConn) openRelayed(_ *gliderssh.Server, conn *ssh.ServerConn, request ssh.NewChannel, _ gliderssh.Context) {
	var user wire.RelayedUser
	switch {
	case !c.clientHost:
		_ = request.Reject(ssh.Prohibited, "this key is listed with a role, and not as a client host's")
		return
	case ssh.Unmarshal(request.ExtraData(), &user) != nil || len(user.Login) > maxLogin || units.Printable(user.Login) != user.Login:
		_ = request.Reject(ssh.Prohibited, "that is not a login")
		return
	case c.broughtCaller.Swap(true):
		_ = request.Reject(ssh.Prohibited, "a connection brings one caller")
		return
	}
	c.loginTimer.Stop()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	fingerprint := conn.Permissions.Extensions[fingerprintExtension]
	caller := c.vouchedFor(user)
	identify := func() (admin.Caller, error) {
		if key, err := c.keys.lookup(fingerprint, c.from); err != nil || !key.isClientHost() {
			return admin.Caller{}, errors.New("this host is no longer admitted")
		}
		return caller, nil
	}
	withDeadlines(channel, func(conn net.Conn) {
		shell.Survive(c.log, func() {
			frames := &wire.FrameConn{Conn: conn, WriteTimeout: c.limits.idleTimeout}
			exitCode, err := c.admitRelayed(frames, caller, identify)
			c.finish(frames, exitCode, err, slog.String("caller", caller.Name))
		})
	})
}

// vouchedFor says who a client host's user is here. The role is never more than
// that of a user, whatever the login, and root owns no jobs.
func (c *sshConn) vouchedFor(user wire.RelayedUser) admin.Caller {
	caller := admin.Caller{Name: fmt.Sprintf("%s@%s", callerName(user.UID, user.Login), c.from), Role: admin.User, Via: admin.ViaRelay}
	if user.UID != 0 && user.Login != "root" {
		caller.User = user.Login
	}
	return caller
}

// admitRelayed serves a caller within the limits of the host and of the user. A
// user has one quota for all client hosts, so jobs on many nodes do not multiply it.
func (c *sshConn) admitRelayed(frames *wire.FrameConn, caller admin.Caller, identify identifier) (exitCode int, err error) {
	holder := relayedUser{login: caller.User}
	if caller.User == "" {
		holder.host = c.from
	}
	user, ok := c.relayedUsers.connect(holder)
	if !ok {
		return admin.ExitFailure, user.tooManyConnections()
	}
	defer user.disconnect()
	host, ok := c.clientHosts.connect(c.from)
	if !ok {
		return admin.ExitFailure, errors.New("the scheduler has too many callers from this host: try again shortly")
	}
	defer host.disconnect()
	if err := user.awaitTurn(c.serving, c.limits.requestTimeout); err != nil {
		return admin.ExitFailure, err
	}
	defer user.endTurn()
	return c.serveFrames(c.serving, frames, identify, func(ctx context.Context) error {
		if err := user.commands.Wait(ctx); err != nil {
			return err
		}
		return host.commands.Wait(ctx)
	})
}

// withDeadlines lends a channel to use as a connection, which unlike a channel can
// time out. It closes the channel once all that use wrote has been sent.
func withDeadlines(channel ssh.Channel, use func(net.Conn)) {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(channel, far)
		_ = far.Close()
		_ = channel.Close()
	}()
	defer near.Close()
	use(near)
}
