package server

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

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
