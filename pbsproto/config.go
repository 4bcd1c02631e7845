package pbsproto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

// Torque's usual ports.
const (
	DefaultPort     = "15001"
	DefaultWakeAddr = ":15004"
)

// Config says how to reach a server. The zero value suits a head node.
type Config struct {
	// Server is "host[:port]", or several joined by commas, tried in order.
	// The default is Home's server_name file, or localhost if there is none.
	Server string
	// Home is Torque's server home. The default is what FindHome returns.
	Home string
	// ReadOnly refuses every request that could change anything, with ErrReadOnly.
	ReadOnly bool
	// Timeout bounds one request with its whole reply. The default is a minute.
	// A context with an earlier deadline wins.
	Timeout time.Duration
	// ConnectTimeout bounds connecting and authenticating to one server. The default is 10 s.
	ConnectTimeout time.Duration
	// Auth allows only one way of authenticating. The default finds one that works.
	Auth Auth
	// User is the name that requests carry. The default is the user running the
	// program; only AuthPrivilegedPort, AuthVouched and AuthNone allow another.
	User string
	// Hostname is this host's name, from which jobs are submitted. The default is the system's.
	Hostname string
	// SocketDir holds the unix sockets of trqauthd and of a 2.5 server. The default is /tmp.
	SocketDir string
	// Dial, if set, makes each connection in place of d.DialContext.
	Dial func(ctx context.Context, d *net.Dialer, network, address string) (net.Conn, error)
}

func (c Config) withDefaults() Config {
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 10*time.Second)
	c.SocketDir = cmp.Or(c.SocketDir, "/tmp")
	if c.Hostname == "" {
		c.Hostname, _ = os.Hostname()
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, d *net.Dialer, network, address string) (net.Conn, error) {
			return d.DialContext(ctx, network, address)
		}
	}
	return c
}

// Addresses returns the servers to try, in order, each as "host:port".
func (c Config) Addresses() ([]string, error) {
	list := c.Server
	if list == "" {
		text, err := os.ReadFile(filepath.Join(cmp.Or(c.Home, FindHome()), "server_name"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// Torque reads the first line only.
		list, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), "\n")
	}
	addresses := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(addresses) == 0 {
		addresses = []string{"localhost"}
	}
	for i, address := range addresses {
		host, port, _ := strings.Cut(address, ":")
		if !plainName(host) {
			return nil, fmt.Errorf("server name %q is not host or host:port", address)
		}
		addresses[i] = host + ":" + cmp.Or(port, DefaultPort)
	}
	return addresses, nil
}

// plainName reports whether s can be a host name, with none of the characters
// that mean something in a destination.
func plainName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	})
}
