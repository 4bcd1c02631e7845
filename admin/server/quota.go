package server

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A quota is what one user or host is using. Each channel holds one value for each connection.
type quota struct {
	connected chan struct{}
	served    chan struct{}
	commands  *rate.Limiter
}

// quotaSize is how much one user or host may use.
type quotaSize struct {
	connected    int
	served       int // of the connections, those that are served at once
	commandRate  int // a second
	commandBurst int
}

// quotas gives each user or host a quota of the same size.
type quotas[Holder comparable] struct {
	size quotaSize

	mu      sync.Mutex
	held    map[Holder]*quota
	sweepAt int
}

func newQuotas[Holder comparable](size quotaSize) *quotas[Holder] {
	return &quotas[Holder]{size: size, held: map[Holder]*quota{}}
}

// connect counts one more connection, unless the holder has as many as are allowed.
// If it succeeds, call [quota.disconnect] when the connection ends.
func (all *quotas[Holder]) connect(holder Holder) (q *quota, ok bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	// Quotas that are as good as new are forgotten, since a client host can name any number of users.
	if len(all.held) >= all.sweepAt {
		maps.DeleteFunc(all.held, func(_ Holder, q *quota) bool {
			return len(q.connected) == 0 && q.commands.Tokens() >= float64(q.commands.Burst())
		})
		all.sweepAt = 2*len(all.held) + 1
	}
	if q = all.held[holder]; q == nil {
		q = &quota{
			connected: make(chan struct{}, all.size.connected),
			served:    make(chan struct{}, all.size.served),
			commands:  rate.NewLimiter(rate.Limit(all.size.commandRate), all.size.commandBurst),
		}
		all.held[holder] = q
	}
	select {
	case q.connected <- struct{}{}:
		return q, true
	default:
		return q, false
	}
}

func (q *quota) disconnect() { <-q.connected }

// tooManyConnections is what a user is told when [quotas.connect] fails.
func (q *quota) tooManyConnections() error {
	return fmt.Errorf("you already have %d connections to the scheduler: let some finish", cap(q.connected))
}

// awaitTurn waits until a user's connection may be served. If it succeeds, call
// [quota.endTurn] afterwards.
func (q *quota) awaitTurn(ctx context.Context, patience time.Duration) error {
	select {
	case q.served <- struct{}{}:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("you already have %d commands or prompts running: end one", cap(q.served))
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (q *quota) endTurn() { <-q.served }
