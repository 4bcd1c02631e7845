package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"lanai/admin/internal/wire"
)

const dialTimeout = 15 * time.Second

var errKeysRefused = errors.New("no key was accepted")

// dial returns a connection that closes when ctx ends.
func dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

// wasDropped reports whether an error is the other side's hanging up. The SSH library
// then closes the connection, and may report that in place of the cause.
func wasDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, net.ErrClosed)
}

// logIn logs in to lanai's SSH port.
func logIn(conn net.Conn, address string, signers []ssh.Signer, checkHost ssh.HostKeyCallback) (*ssh.Client, error) {
	var hostErr error
	var offered bool
	link, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User:          "admin",
		ClientVersion: wire.SSHVersion,
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			err := checkHost(host, remote, key)
			if err != nil {
				hostErr = err
			}
			return err
		},
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			offered = true
			return signers, nil
		})},
	})
	switch {
	case err == nil:
	case hostErr != nil:
		return nil, hostErr
	case offered && !wasDropped(err) && !errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errKeysRefused
	default:
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	// A system's sshd would hand the command to a shell.
	if string(link.ServerVersion()) != wire.SSHVersion {
		return nil, fmt.Errorf("%s is not lanai's SSH port: it runs %q", address, link.ServerVersion())
	}
	return ssh.NewClient(link, channels, requests), nil
}
