package server

import (
	"time"

	"lanai/admin/internal/wire"
)

// maxKeysFile is the size of the largest authorized_keys file that is read.
const maxKeysFile = 4 << 20

// maxLogin is the length of the longest login that a client host may name.
const maxLogin = 256

// limits bound what callers can take. docs/security.md lists them.
type limits struct {
	recheck   time.Duration // how often keys files are polled, and open sessions' access
	stopGrace time.Duration // for commands to finish when the server stops

	loginTimeout    time.Duration
	idleTimeout     time.Duration
	maxLifetime     time.Duration
	pendingLogins   int
	connsPerKey     int
	sessionsPerConn int

	requestTimeout time.Duration // to be served on the socket and send a request
	connsPerUID    int
	ordinaryConns  int // in all, of the users whom Access does not list by name
	servedPerUID   int // connections of one ordinary user that are served at once
	commandRate    int // a second, for one ordinary user
	commandBurst   int

	relayedConns  int // of all client hosts
	perClientHost quotaSize
}

func (l limits) perUser() quotaSize {
	return quotaSize{connected: l.connsPerUID, served: l.servedPerUID, commandRate: l.commandRate, commandBurst: l.commandBurst}
}

var defaultLimits = limits{
	recheck:   time.Second,
	stopGrace: 2 * time.Second,

	loginTimeout:    wire.LoginTimeout,
	idleTimeout:     2 * time.Hour,
	maxLifetime:     7 * 24 * time.Hour,
	pendingLogins:   256,
	connsPerKey:     64,
	sessionsPerConn: 16,

	requestTimeout: wire.RequestTimeout,
	connsPerUID:    128,
	ordinaryConns:  1024,
	servedPerUID:   16,
	commandRate:    100,
	commandBurst:   1000,

	relayedConns:  2048,
	perClientHost: quotaSize{connected: 512, commandRate: 500, commandBurst: 5000},
}
