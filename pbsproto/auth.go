package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// Auth is a way of proving who the client is.
type Auth int

const (
	// AuthAuto tries the others, except AuthVouched, until one works.
	AuthAuto Auth = iota
	// AuthPrivilegedPort connects from a port below 1024, which gives a manager's rights.
	AuthPrivilegedPort
	// AuthNone suits a server built with privileged ports disabled, which trusts everyone.
	AuthNone
	// AuthTrqauthd has the local trqauthd vouch for the connection (Torque 4 and later).
	AuthTrqauthd
	// AuthUnixSocket uses the unix socket of a 2.5 server on this host.
	AuthUnixSocket
	// AuthMunge sends a credential made by the munge command.
	AuthMunge
	// AuthVouched vouches for Config.User from a privileged port, as trqauthd
	// would, and has only that user's rights.
	AuthVouched
)

func (a Auth) String() string {
	switch a {
	case AuthPrivilegedPort:
		return "privileged port"
	case AuthNone:
		return "no credential"
	case AuthTrqauthd:
		return "trqauthd"
	case AuthUnixSocket:
		return "unix socket"
	case AuthMunge:
		return "munge"
	case AuthVouched:
		return "vouched from a privileged port"
	}
	return "automatic"
}

// declined wraps the reason why one way of authenticating is not available.
type declined struct{ error }

func (d declined) Unwrap() error { return d.error }

// currentUser asks getent when it must, because a static program cannot see
// users who are kept in LDAP or NIS.
var currentUser = sync.OnceValue(func() string {
	uid := strconv.Itoa(os.Getuid())
	if u, err := user.LookupId(uid); err == nil {
		return u.Username
	}
	entry, _ := exec.Command("getent", "passwd", uid).Output()
	if name, _, ok := strings.Cut(string(entry), ":"); ok {
		return name
	}
	return uid
})

// open returns a connection that has been authenticated in the given way.
func (d *dialer) open(ctx context.Context, method Auth) (*conn, error) {
	var socket net.Conn
	var err error
	if method == AuthPrivilegedPort {
		socket, err = d.dialPrivileged(ctx)
	} else {
		socket, err = d.Dial(ctx, &net.Dialer{}, "tcp4", d.address)
	}
	if err != nil {
		return nil, err
	}
	c := newConn(socket, Info{Address: d.address, Auth: method, User: d.User}, d.protocol)
	switch method {
	case AuthTrqauthd:
		err = d.askTrqauthd(ctx, c)
	case AuthUnixSocket:
		err = d.moveToUnixSocket(ctx, c)
	case AuthMunge:
		err = sendMunge(ctx, c)
	case AuthVouched:
		err = d.vouch(ctx, c)
	}
	if err != nil {
		_ = c.socket.Close()
		if ctx.Err() != nil || errors.Is(err, CodeBusy) {
			return nil, err
		}
		return nil, declined{err}
	}
	return c, nil
}

func (d *dialer) dialPrivileged(ctx context.Context) (net.Conn, error) {
	const lowest, count = 512, 512
	first := rand.IntN(count)
	for i := range count {
		nd := net.Dialer{LocalAddr: &net.TCPAddr{Port: lowest + (first+i)%count}, Control: reuseAddress}
		socket, err := d.Dial(ctx, &nd, "tcp4", d.address)
		call, _ := errors.AsType[*os.SyscallError](err)
		switch {
		case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, syscall.EADDRNOTAVAIL):
		case call != nil && call.Syscall == "bind":
			return nil, declined{errors.New("needs root or CAP_NET_BIND_SERVICE")}
		default:
			return socket, err
		}
	}
	return nil, declined{errors.New("every privileged port is in use")}
}

// reuseAddress keeps connections in TIME_WAIT from using up the few privileged ports.
func reuseAddress(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
}

func sourcePort(c *conn) int64 {
	_, port, _ := net.SplitHostPort(c.socket.LocalAddr().String())
	n, _ := strconv.ParseInt(port, 10, 64)
	return n
}

func (d *dialer) vouch(ctx context.Context, c *conn) error {
	voucher, err := d.open(ctx, AuthPrivilegedPort)
	if err != nil {
		return err
	}
	defer voucher.close()
	q := request{kind: wire.AuthenUser, body: dis.AppendInt(nil, sourcePort(c))}
	// The server may not have accepted the first connection yet.
	for attempt := 0; ; attempt++ {
		_, err = voucher.exchange(ctx, q)
		if !errors.Is(err, CodeConnectionAbsent) || !backOff(ctx, attempt) {
			return err
		}
	}
}

func (d *dialer) askTrqauthd(ctx context.Context, c *conn) error {
	socket, err := d.Dial(ctx, &net.Dialer{}, "unix", filepath.Join(d.SocketDir, "trqauthd-unix"))
	if err != nil {
		return err
	}
	defer socket.Close()
	defer interruptWhenDone(ctx, socket)()
	host, port, _ := strings.Cut(d.address, ":")
	_, err = fmt.Fprintf(socket, "1|%d|%s|%s|1|%d|%s|%d|%d|",
		len(host), host, port, len(d.User), d.User, os.Getpid(), sourcePort(c))
	if err != nil {
		return err
	}
	var code, length uint16
	if _, err := fmt.Fscanf(socket, "%d|%d|", &code, &length); err != nil {
		return fmt.Errorf("reading its answer: %w", err)
	}
	text := make([]byte, int(length)+len("|"))
	n, _ := io.ReadFull(socket, text)
	if code != 0 {
		return &Error{Code: Code(code), Text: strings.TrimSuffix(string(text[:n]), "|")}
	}
	return nil
}

// moveToUnixSocket swaps c's TCP connection for the server's own socket. The
// TCP connection shows whether that server is the one on this host.
func (d *dialer) moveToUnixSocket(ctx context.Context, c *conn) error {
	if d.Auth == AuthAuto && d.protocol != 1 {
		return errors.New("only Torque 2.5 has one")
	}
	local, _ := c.socket.LocalAddr().(*net.TCPAddr)
	remote, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	if local == nil || remote == nil || !remote.IP.IsLoopback() && !remote.IP.Equal(local.IP) {
		return errors.New("the server is on another host")
	}
	socket, err := d.Dial(ctx, &net.Dialer{}, "unix", filepath.Join(d.SocketDir, ".torque-unix"))
	if err != nil {
		return err
	}
	_ = c.socket.Close()
	*c = *newConn(socket, c.Info, c.protocol)
	return sendCredentials(socket)
}

func sendMunge(ctx context.Context, c *conn) error {
	credential, err := exec.CommandContext(ctx, "munge", "-n").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return err
	}
	body := dis.AppendString(dis.AppendInt(nil, sourcePort(c)), string(credential))
	_, err = c.exchange(ctx, request{kind: wire.AltAuthenUser, body: body})
	return err
}
