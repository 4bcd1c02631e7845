package server

import (
	"net"
	"net/netip"
	"sync"
)

// sshPort is a TCP port that can be closed and opened again.
type sshPort struct {
	mu       sync.Mutex
	address  string
	listener net.Listener // nil while closed
	retired  bool
}

// open returns the new listener, or nil if there was nothing to do.
func (p *sshPort) open() (net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil || p.retired {
		return nil, nil
	}
	listener, err := net.Listen("tcp", p.address)
	p.listener = listener
	return listener, err
}

func (p *sshPort) close() (wasOpen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		return false
	}
	_ = p.listener.Close()
	p.listener = nil
	return true
}

// shut closes the port for good.
func (p *sshPort) shut() {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	p.close()
}

func (p *sshPort) addr() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr().String()
}

// remoteAddr is the peer's address in the form that from= is matched against.
func remoteAddr(conn net.Conn) netip.Addr {
	return conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
}
