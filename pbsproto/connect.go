package pbsproto

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lanai/pbsproto/internal/wire"
)

// Info describes a connection.
type Info struct {
	Address string // "host:port"
	Name    string // what the server calls itself
	Version Version
	Auth    Auth
	User    string
}

// connect tries each server in turn. It begins with the way of authenticating that
// the last connection used, if there was one, since the server refused those before it.
func connect(ctx context.Context, cfg Config, last Info) (*conn, error) {
	addresses, err := cfg.Addresses()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	var failures error
	for _, address := range addresses {
		d := dialer{Config: cfg, address: address, protocol: 2}
		c, err := d.connect(ctx, last)
		if err == nil {
			return c, nil
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, failures
}

// dialer makes connections to one server.
type dialer struct {
	Config
	address  string
	protocol int64
}

func (d *dialer) connect(ctx context.Context, last Info) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.ConnectTimeout)
	defer cancel()
	if d.User == "" {
		d.User = currentUser()
	}
	// AuthNone goes before the local helpers: its refusal tells which protocol
	// the server speaks, and that this server is one that needs their help.
	methods := []Auth{AuthPrivilegedPort, AuthNone, AuthTrqauthd, AuthUnixSocket, AuthMunge}
	if d.Auth != AuthAuto {
		methods = []Auth{d.Auth}
	} else if last.Address == d.address && last.Auth != AuthPrivilegedPort {
		methods = append([]Auth{last.Auth}, methods...)
	}
	var reasons []string
	for _, method := range methods {
		c, err := d.attempt(ctx, method)
		if err == nil {
			return c, nil
		}
		if !errors.As(err, new(declined)) && !errors.Is(err, CodeBadCredential) {
			return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, d.address, err)
		}
		reasons = append(reasons, fmt.Sprintf("%v: %v", method, err))
	}
	return nil, fmt.Errorf("%w at %s as %s (%s)", ErrAuth, d.address, d.User, strings.Join(reasons, "; "))
}

// attempt authenticates in one way and learns the version. Protocol 2 must go
// first: 2.5 answers it with a refusal, whereas 6.1 meets protocol 1 with silence.
func (d *dialer) attempt(ctx context.Context, method Auth) (*conn, error) {
	c, err := d.greet(ctx, method)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.protocol == 1 && d.protocol != 1 {
		d.protocol = 1
		return d.greet(ctx, method)
	}
	return c, err
}

func (d *dialer) greet(ctx context.Context, method Auth) (*conn, error) {
	c, err := d.open(ctx, method)
	if err != nil {
		return nil, err
	}
	_, err = c.exchange(ctx, statusRequest(wire.StatusServer, "", []string{"pbs_version"}, func(o Object) {
		c.Name, c.Version = o.Name, ParseVersion(o.Get("pbs_version"))
	}))
	if err == nil && c.Version.Inferred {
		c.Version, err = c.inferVersion(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}
