package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1

var errSocketInUse = errors.New("another lanai is serving it")

// openSocket listens at path, for every user. The lock is held until release,
// so two servers that start together cannot both replace a stale socket.
func openSocket(path string) (listener net.Listener, release func() error, err error) {
	if len(path) > maxSocketPath {
		return nil, nil, fmt.Errorf("the path is longer than the %d bytes that Linux allows", maxSocketPath)
	}
	if err := makeSocketDir(filepath.Dir(path)); err != nil {
		return nil, nil, err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, nil, err
	}
	if listener, err = listenLocked(path, lock); err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return listener, func() error { return errors.Join(listener.Close(), lock.Close()) }, nil
}

func makeSocketDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755) // whatever the umask
}

func listenLocked(path string, lock *os.File) (net.Listener, error) {
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errSocketInUse
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	if err := removeStaleSocket(path); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file that is not a socket is in the way")
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	case err != nil:
		return fmt.Errorf("cannot tell whether it is in use: %w", err)
	}
	return errors.Join(errors.New("another program is serving it"), conn.Close())
}

// peerUID asks the kernel who is at the other end.
func peerUID(conn net.Conn) (uint32, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	return peer.Uid, nil
}
