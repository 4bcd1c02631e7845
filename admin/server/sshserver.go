package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gliderssh "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"

	"lanai/admin"
	"lanai/admin/internal/wire"
)

const (
	// maxAuthTries leaves room for an agent that offers many keys.
	maxAuthTries = 20

	fingerprintExtension = "fingerprint"
)

// sshServer lets in the holders of listed keys.
type sshServer struct {
	*Server
	hostKey ssh.Signer
	keys    keyring
	port    sshPort
	first   net.Listener // opened by Listen, if a key was listed by then

	pending connPool // not yet logged in
	mu      sync.Mutex
	byKey   map[string]*connPool

	// Client hosts are told apart by address, since all that boot one image share a key.
	relayed      connPool
	clientHosts  *quotas[netip.Addr]
	relayedUsers *quotas[relayedUser]
}

func listenSSH(server *Server, address, stateDir string) (*sshServer, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("the SSH address must be like \":2222\" or \"10.0.0.1:2222\": %w", err)
	}
	hostKey, err := LoadHostKey(stateDir)
	if err != nil {
		return nil, fmt.Errorf("SSH host key: %w", err)
	}
	s := &sshServer{
		Server:  server,
		hostKey: hostKey,
		keys:    keyring{log: server.log, access: server.access.Load},
		port:    sshPort{address: address},
		byKey:   map[string]*connPool{},

		clientHosts:  newQuotas[netip.Addr](server.limits.perClientHost),
		relayedUsers: newQuotas[relayedUser](server.limits.perUser()),
	}
	if s.first, err = s.followKeys(); err != nil {
		return nil, err
	}
	if s.first == nil {
		s.log.Info("the SSH port stays closed until a key is listed", "file", s.access.Load().AdminKeys)
	}
	return s, nil
}

// followKeys has the port open only while some key could log in. It returns
// the listener if it has just opened one.
func (s *sshServer) followKeys() (net.Listener, error) {
	if !s.keys.anyUsable() {
		if s.port.close() {
			s.log.Info("closed the SSH port: no key is listed")
		}
		return nil, nil
	}
	listener, err := s.port.open()
	if err != nil {
		return nil, fmt.Errorf("cannot open the SSH port: %w", err)
	}
	if listener != nil {
		s.log.Info("listening for SSH", "address", listener.Addr().String(), "host_key", ssh.FingerprintSHA256(s.hostKey.PublicKey()))
	}
	return listener, nil
}

func (s *sshServer) serve(ctx context.Context) {
	ticker := time.NewTicker(s.limits.recheck)
	defer ticker.Stop()
	opened, failing := s.first, false
	for {
		if listener := opened; listener != nil {
			s.active.Go(func() { s.accept(ctx, listener, s.handle) })
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var err error
		if opened, err = s.followKeys(); err != nil && !failing {
			s.log.Error("SSH is unavailable until its port is free", "error", err.Error())
		}
		failing = err != nil
	}
}

func (s *sshServer) poolFor(fingerprint string) *connPool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[fingerprint] == nil {
		s.byKey[fingerprint] = &connPool{}
	}
	return s.byKey[fingerprint]
}

// sshConn is one TCP connection to the SSH port.
type sshConn struct {
	*sshServer
	serving    context.Context
	conn       net.Conn
	from       netip.Addr
	loginTimer *time.Timer
	pool       *connPool
	refused    []string      // keys offered in vain, and why
	sessions   chan struct{} // holds one value for each open session

	clientHost    bool // it logged in with a client host's key
	broughtCaller atomic.Bool
}

// handle serves a connection with a library server of its own, so that the
// callbacks share nothing with other callers.
func (s *sshServer) handle(ctx context.Context, conn net.Conn) {
	c := &sshConn{sshServer: s, serving: ctx, conn: conn, from: remoteAddr(conn), sessions: make(chan struct{}, s.limits.sessionsPerConn)}
	c.join(&s.pending, s.limits.pendingLogins)
	defer func() { c.pool.remove(conn) }()
	// The library's deadlines move with every byte, so a slow login needs a timer.
	c.loginTimer = time.AfterFunc(s.limits.loginTimeout, func() { _ = conn.Close() })
	defer c.loginTimer.Stop()

	library := &gliderssh.Server{
		Version:                  wire.SSHSoftware,
		HostSigners:              []gliderssh.Signer{s.hostKey},
		IdleTimeout:              s.limits.idleTimeout,
		MaxTimeout:               s.limits.maxLifetime,
		PublicKeyHandler:         c.offered, // without a handler, the library lets everyone in
		ServerConfigCallback:     c.config,
		ConnectionFailedCallback: c.loginFailed,
		ChannelHandlers:          map[string]gliderssh.ChannelHandler{"session": c.openSession, wire.RelayChannel: c.openRelayed},
	}
	library.HandleConn(conn)
}

func (c *sshConn) join(pool *connPool, capacity int) {
	if c.pool != nil {
		c.pool.remove(c.conn)
	}
	c.pool = pool
	if dropped := pool.add(c.conn, capacity); dropped != nil {
		c.logRefusal("too many SSH connections: dropped an old one", slog.String("from", dropped.RemoteAddr().String()))
	}
}

func (c *sshConn) config(gliderssh.Context) *ssh.ServerConfig {
	secure := ssh.SupportedAlgorithms() // the defaults still include SHA-1
	return &ssh.ServerConfig{
		Config:                    ssh.Config{KeyExchanges: secure.KeyExchanges, Ciphers: secure.Ciphers, MACs: secure.MACs},
		PublicKeyAuthAlgorithms:   secure.PublicKeyAuths,
		MaxAuthTries:              maxAuthTries,
		VerifiedPublicKeyCallback: c.verified,
	}
}

// offered is asked about keys that the client may not hold, so it grants nothing.
func (c *sshConn) offered(_ gliderssh.Context, key gliderssh.PublicKey) bool {
	fingerprint := ssh.FingerprintSHA256(key)
	_, err := c.keys.lookup(fingerprint, c.from)
	if err != nil {
		c.refused = append(c.refused, fmt.Sprintf("%s: %v", fingerprint, err))
	}
	return err == nil
}

// verified is called once the client has signed with key. Its result is the
// only source of a caller's identity.
func (c *sshConn) verified(_ ssh.ConnMetadata, key ssh.PublicKey, _ *ssh.Permissions, _ string) (*ssh.Permissions, error) {
	fingerprint := ssh.FingerprintSHA256(key)
	listed, err := c.keys.lookup(fingerprint, c.from)
	if err != nil {
		return nil, err
	}
	if c.clientHost = listed.isClientHost(); c.clientHost {
		// Its login is not over until it names its caller. Each command is a login, so none is logged.
		c.join(&c.relayed, c.limits.relayedConns)
	} else {
		c.loginTimer.Stop()
		c.join(c.poolFor(fingerprint), c.limits.connsPerKey)
		c.log.Info("SSH login", "key", listed.caller().Name, "role", listed.role.String(), "from", c.from.String())
	}
	return &ssh.Permissions{Extensions: map[string]string{fingerprintExtension: fingerprint}}, nil
}

func (c *sshConn) loginFailed(_ net.Conn, err error) {
	var mismatch *ssh.AlgorithmNegotiationError
	if errors.As(err, &mismatch) {
		c.refused = append(c.refused, "no secure algorithm in common for "+mismatch.What)
	}
	if len(c.refused) > 0 { // not for a port scan or a health check
		c.logRefusal("SSH login refused", slog.String("from", c.from.String()), slog.String("reason", strings.Join(c.refused, "; ")))
	}
}

func (k *listedKey) caller() admin.Caller {
	return admin.Caller{Name: strings.TrimSpace(k.comment + " " + k.fingerprint), Role: k.role, Via: admin.ViaSSH}
}
