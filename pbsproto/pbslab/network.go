package pbslab

import (
	"context"
	"net"
	"strings"

	"lanai/pbsproto"
)

// Config returns the settings with which the test process reaches the cluster's
// server, as a manager, and its files.
func (l *Lab) Config() pbsproto.Config {
	return pbsproto.Config{Home: l.Path(l.Home), Hostname: "head", SocketDir: l.Path("/tmp"), Dial: l.dial}
}

// NameBoards gives each NUMA board's name an address, as a site must. Without
// one, Torque 6 cannot reach the jobs that it finds running when it restarts.
func (l *Lab) NameBoards() {
	l.t.Helper()
	if l.Boards {
		l.Run("sh", "-c", `echo "$0" >>/etc/hosts`, "127.0.0.1 "+strings.Join(l.Nodes, " "))
	}
}

// Client returns a manager's client, which is closed with the test.
func (l *Lab) Client() *pbsproto.Client {
	c := pbsproto.New(l.Config())
	l.t.Cleanup(func() { _ = c.Close() })
	return c
}

// DialContext connects to a TCP port in the cluster, where every host is the loopback address.
func (l *Lab) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return l.dial(ctx, &net.Dialer{}, network, address)
}

func (l *Lab) dial(ctx context.Context, d *net.Dialer, network, address string) (conn net.Conn, err error) {
	if _, port, err := net.SplitHostPort(address); err == nil {
		address = "127.0.0.1:" + port
	}
	err = l.inNetwork(func() error {
		conn, err = d.DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen listens on a TCP address in the cluster, such as pbsproto.DefaultWakeAddr, until the test ends.
func (l *Lab) Listen(address string) net.Listener {
	l.t.Helper()
	var listener net.Listener
	l.must(l.inNetwork(func() (err error) {
		listener, err = net.Listen("tcp4", address)
		return err
	}))
	l.t.Cleanup(func() { _ = listener.Close() })
	return listener
}
