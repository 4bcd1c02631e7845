package torque

import (
	"sync"
	"time"

	"lanai/pbsproto"
)

// Driver changes things in Torque. Any goroutine may use it.
type Driver struct {
	config    pbsproto.Config
	journal   *journal
	now       func() time.Time
	hungAfter time.Duration

	active, open chan struct{}
	// modes is held alone by a start that names a GPU mode, and shared by other GPU
	// starts: the server passes the mode through one global variable.
	modes sync.RWMutex
	wg    sync.WaitGroup

	mu      sync.Mutex
	clients map[*pbsproto.Client]bool
	idle    []*pbsproto.Client
	closed  bool
	last    map[string]*lanePlace // the latest start in each lane
	checked map[string]time.Time  // when each node was last found as the plan had it
}

// NewDriver returns a Driver whose doings the Reader will show. It opens its own connections.
func NewDriver(r *Reader, config pbsproto.Config) *Driver {
	return &Driver{
		config: config, journal: r.journal, now: r.options.Now, hungAfter: defaultHungAfter,
		active: make(chan struct{}, maxActive), open: make(chan struct{}, maxOpen),
		clients: map[*pbsproto.Client]bool{}, last: map[string]*lanePlace{}, checked: map[string]time.Time{},
	}
}

// Wait returns once every start has its result.
func (d *Driver) Wait() { d.wg.Wait() }

// Close breaks off whatever is under way, and disconnects.
func (d *Driver) Close() {
	d.mu.Lock()
	d.closed = true
	for client := range d.clients {
		client.Close()
	}
	d.mu.Unlock()
	d.Wait()
}

// borrow lends a connection that nobody else is using, and the function that returns it.
func (d *Driver) borrow() (*pbsproto.Client, func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var client *pbsproto.Client
	if n := len(d.idle); n > 0 {
		client, d.idle = d.idle[n-1], d.idle[:n-1]
	} else {
		client = pbsproto.New(d.config)
		if d.clients[client] = true; d.closed {
			client.Close()
		}
	}
	return client, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if len(d.idle) < maxActive {
			d.idle = append(d.idle, client)
			return
		}
		delete(d.clients, client)
		client.Close()
	}
}
