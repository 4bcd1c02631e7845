package server

import (
	"net"
	"net/netip"
	"slices"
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

// connPool caps a set of connections without ever refusing a new one, so that
// filling it locks nobody out. Room is made at the cost of whoever holds most.
type connPool struct {
	mu    sync.Mutex
	conns []net.Conn // oldest first
}

// add reports the connection that it closed to make room, if any.
func (p *connPool) add(conn net.Conn, capacity int) (dropped net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns) >= capacity {
		held := map[netip.Addr]int{}
		for _, c := range p.conns {
			held[remoteAddr(c)]++
		}
		// MaxFunc gives the first of equals, which is the oldest.
		dropped = slices.MaxFunc(p.conns, func(a, b net.Conn) int { return held[remoteAddr(a)] - held[remoteAddr(b)] })
		p.conns = slices.DeleteFunc(p.conns, func(c net.Conn) bool { return c == dropped })
		_ = dropped.Close()
	}
	p.conns = append(p.conns, conn)
	return dropped
}

func (p *connPool) remove(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(c net.Conn) bool { return c == conn })
}
