package torque

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// Driver changes things in Torque. Any goroutine may use it.
type Driver struct {
	config    pbsproto.Config
	shared    *driverState
	now       func() time.Time
	hungAfter time.Duration

	placeholders Placeholders
	tending      chan struct{}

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
		config: config, shared: r.shared, now: r.options.Now, hungAfter: defaultHungAfter,
		placeholders: r.options.Placeholders, tending: make(chan struct{}, maxTending),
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

// Start begins the starts that were planned from c, and returns at once. Each
// has one Result, and the channel, which need not be read, closes after the last.
// Until its Result, a job is shown as running. ctx must last as long as the starts.
func (d *Driver) Start(ctx context.Context, c *Cluster, starts []sched.Start) <-chan rm.Result {
	results := make(chan rm.Result, len(starts))
	var batch sync.WaitGroup
	// All are admitted before any is sent, so that each knows what had been sent when it was planned.
	var attempts []*attempt
	ids := make([]string, len(starts))
	for i, start := range starts {
		ids[i] = start.Job.ID
		a := &attempt{plannedWith: ids, driver: d, cluster: c, start: start, job: c.Job(start.Job.ID)}
		if err := a.admit(); err != nil {
			results <- a.result(rm.NotTried, err)
			continue
		}
		d.enterLanes(a)
		attempts = append(attempts, a)
	}
	for _, a := range attempts {
		batch.Go(func() { results <- d.carryOut(ctx, a) })
	}
	d.wg.Go(func() {
		batch.Wait()
		close(results)
	})
	return results
}

// CallOffNodes drops the starts that are waiting their turn on these nodes. Each is NotTried.
func (d *Driver) CallOffNodes(nodes []string) { d.shared.update(func() { d.shared.callOff(nodes) }) }

// CallOffJob drops the start of a job, unless it has been sent already. It is then NotTried.
func (d *Driver) CallOffJob(id string) {
	d.shared.update(func() {
		if d.shared.pending[id] != nil {
			d.shared.withdrawn[id] = true
		}
	})
}

// admit enters the start in the shared state, unless it can be seen at once to be wrong.
func (a *attempt) admit() (err error) {
	if a.job == nil || a.job.State != sched.Waiting || a.job.Finished || len(a.start.Placement) == 0 {
		return errors.New("the job is not waiting")
	}
	a.shareOut()
	for _, slot := range a.start.Placement {
		if a.cluster.Node(slot.Node) == nil {
			return fmt.Errorf("there is no node %s", slot.Node)
		}
		a.nodes = append(a.nodes, slot.Node)
	}
	shared := a.driver.shared
	shared.update(func() {
		if shared.pending[a.job.ID] != nil {
			err = errors.New("the job is being started already")
			return
		}
		shared.pending[a.job.ID] = a.start.Placement
		shared.order++
		a.order, a.sentBefore = shared.order, shared.arrays[a.job.Array].sent
	})
	return err
}

// carryOut takes one start from its lanes to its result.
func (d *Driver) carryOut(ctx context.Context, a *attempt) rm.Result {
	var result rm.Result
	if err := d.awaitTurn(a); err != nil {
		result = a.result(rm.NotTried, err)
	} else {
		result = d.withConnection(ctx, a)
	}
	d.shared.update(func() {
		d.shared.callOff(result.Blame)
		switch l, watched := d.shared.launched[a.job.ID]; {
		case result.Outcome == rm.Unknown:
			d.shared.callOff(a.nodes) // nobody knows which GPUs it has
			if l.unanswered = true; watched {
				d.shared.launched[a.job.ID] = l
			}
		case result.Outcome != rm.Started && l.result.Order == a.order:
			delete(d.shared.launched, a.job.ID)
		}
		delete(d.shared.pending, a.job.ID)
		delete(d.shared.withdrawn, a.job.ID)
		d.shared.dirty.jobs = append(d.shared.dirty.jobs, a.job.ID)
		if result.Outcome != rm.Started && a.client != nil {
			d.shared.dirty.nodes = append(d.shared.dirty.nodes, a.nodes...)
		}
	})
	d.mu.Lock()
	for _, name := range a.lanes() {
		if d.last[name] == a.place {
			delete(d.last, name)
		}
	}
	d.mu.Unlock()
	a.place.started = result.Outcome == rm.Started
	close(a.place.answered)
	a.place.end()
	return result
}

// withConnection runs the attempt once the limits maxOpen and maxActive allow it.
func (d *Driver) withConnection(ctx context.Context, a *attempt) rm.Result {
	d.open <- struct{}{}
	defer func() { <-d.open }()
	d.active <- struct{}{}
	a.stepAside = sync.OnceFunc(func() { <-d.active })
	defer a.stepAside()
	var giveBack func()
	a.client, giveBack = d.borrow()
	defer giveBack()
	return a.run(ctx)
}

// lockModes waits until no other start can disturb this one's GPU mode. Unlock may be called twice.
func (d *Driver) lockModes(to pbsproto.Destination) (unlock func()) {
	switch {
	case !to.HasGPUs():
		return func() {}
	case to.Mode != "" || to.ResetErrors:
		d.modes.Lock()
		return sync.OnceFunc(d.modes.Unlock)
	}
	d.modes.RLock()
	return sync.OnceFunc(d.modes.RUnlock)
}
