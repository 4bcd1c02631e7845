// Package daemon runs the scheduler against a live Torque: observe, plan, act,
// record, publish.
//
// One goroutine, the loop, owns all state, and hands every wait for Torque to
// another. Readers take the last published [View]. Changes are sent to the loop,
// and are on disk and in a View by the time that they return.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/store"
	"lanai/sched/torque"
)

// Options says how to run. Only Config is needed.
type Options struct {
	Config *conf.Config
	// Load reads the configuration for a reload. The default reads Config.Path.
	Load func() (*conf.Config, error)
	// Reconfigured is told of each later configuration. It must not call the Daemon.
	Reconfigured func(*conf.Config)
	Monitor      bool // change nothing in Torque
	Standby      bool // if another lanai has the state folder, wait for it
	// Client holds settings of the connection. Server and Home come from Config unless set.
	Client pbsproto.Config
	Log    *slog.Logger
	Now    func() time.Time
}

// ErrOtherScheduler means that something else already schedules this Torque.
var ErrOtherScheduler = errors.New("another scheduler is running")

// Daemon is a scheduler. Its exported methods may be called from any goroutine.
type Daemon struct {
	options Options
	log     *slog.Logger
	store   *store.Store
	client  *pbsproto.Client
	reader  *torque.Reader
	driver  *torque.Driver         // nil in monitor mode
	wake    *pbsproto.WakeListener // nil if off

	published    atomic.Pointer[publication]
	readingSince atomic.Pointer[time.Time] // nil between reads
	commentsSent atomic.Int64
	requests     chan func()
	results      chan torque.Result
	logGrew      chan struct{}
	done         chan struct{} // closed when the loop has ended
	workers      sync.WaitGroup

	// The rest belongs to the loop.
	work         context.Context // outlasts the loop, so that requests to Torque can finish
	stopping     bool
	config       *conf.Config
	clock        clock
	agenda       agenda
	status       Status
	cluster      *torque.Cluster
	planner      *planner.Planner
	overlay      overlay
	meter        *meter
	trouble      trouble
	unsaved      *store.Batch
	progress     store.Progress
	saved        store.Progress
	reservations []*sched.Reservation
	promises     []sched.Promise
	controls     controls
	moves        map[string]move
	launched     map[string]bool // jobs that lanai has started; true until the result is in
	wanted       map[string]time.Time
	forced       []forcedStart
	steps        int
	chores       chores
}

// Open takes the state folder and the wake-up port, until Close.
func Open(ctx context.Context, o Options) (*Daemon, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Load == nil {
		o.Load = func() (*conf.Config, error) { return conf.Load(o.Config.Path) }
	}
	d := &Daemon{
		options: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), config: o.Config,
		requests: make(chan func()), results: make(chan torque.Result, 1024),
		logGrew: make(chan struct{}, 1), done: make(chan struct{}),
		cluster: &torque.Cluster{}, unsaved: store.NewBatch(),
		moves: map[string]move{}, launched: map[string]bool{}, trouble: newTrouble(),
	}
	if err := d.openStore(ctx); err != nil {
		return nil, err
	}
	o = d.options // a standby has read the configuration again
	d.planner, d.clock = planner.New(o.Config.Policy), newClock(o.Now)
	d.status = Status{Started: o.Now(), Monitor: o.Monitor}
	if err := cmp.Or(d.restore(ctx), d.claimWakePort()); err != nil {
		d.Close()
		return nil, err
	}

	client := o.Client
	client.Server, client.Home = cmp.Or(client.Server, o.Config.Torque.Server), cmp.Or(client.Home, o.Config.Torque.Home)
	client.ReadOnly = o.Monitor
	d.client = pbsproto.New(client)
	d.reader = torque.NewReader(d.client, torque.Options{Home: client.Home, Now: o.Now})
	d.reader.AvoidStrays(o.Config.AvoidStrayGPUs)
	if !o.Monitor {
		d.driver = torque.NewDriver(d.reader, client)
	}
	d.publish(d.plan())
	return d, nil
}

func (d *Daemon) openStore(ctx context.Context) (err error) {
	if !d.options.Standby {
		d.store, err = store.Open(d.config.StateDir)
		return err
	}
	waited := false
	d.store, err = store.OpenWhenFree(ctx, d.config.StateDir, func(held *store.LockedError) {
		if !waited {
			d.log.Info("standing by", "because", held)
		}
		waited = true
	})
	if err == nil && waited {
		d.catchUpOnConfig()
	}
	return err
}

// catchUpOnConfig keeps a standby from bringing back the settings of the day that it began to wait.
func (d *Daemon) catchUpOnConfig() {
	next, err := d.options.Load()
	if err == nil && next.StateDir != d.config.StateDir {
		err = errors.New("state_dir has changed")
	}
	if err != nil {
		d.log.Error("taking over with the configuration as it was when the standby started", "error", err)
		return
	}
	d.options.Config, d.config = next, next
}

func (d *Daemon) restore(ctx context.Context) error {
	state, err := d.store.Load(ctx)
	if err != nil {
		return err
	}
	d.progress, d.saved = state.Progress, state.Progress
	d.reservations, d.promises, d.controls = state.Reservations, state.Promises, state.Controls
	now := d.clock.time()
	if d.progress.Since == 0 {
		d.progress.Since, d.progress.Seen = now, now
	}
	if behind := sched.Duration(d.progress.Seen - now); behind > sched.Minute {
		d.log.Warn("the clock is behind the last run of lanai; running jobs are not charged until it catches up", "by", behind)
	}
	d.chores = newChores(min(now, d.progress.Seen))
	d.meter = newMeter(d, state)
	return d.meter.loadLedger(ctx)
}

// claimWakePort also finds Maui, Moab and pbs_sched, which all listen there.
func (d *Daemon) claimWakePort() (err error) {
	address := d.config.Torque.Wake
	if d.options.Monitor || address == "" {
		return nil
	}
	d.wake, err = pbsproto.ListenWake(address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: the scheduler's port %s is taken; stop Maui, Moab, pbs_sched or the other lanai, or watch beside it with --monitor",
			ErrOtherScheduler, address)
	case err != nil:
		return fmt.Errorf("torque.wake: %w", err)
	}
	return nil
}

// stopGrace is how long requests to Torque that are under way get to finish.
const stopGrace = 3 * time.Second

// Run schedules until ctx ends or Stop is called.
func (d *Daemon) Run(ctx context.Context) error {
	work, endWork := context.WithCancel(context.WithoutCancel(ctx))
	defer endWork()
	d.work = work
	ctx, cancel := context.WithCancel(ctx)
	d.workers.Go(func() { d.watchLog(ctx) })
	if d.driver != nil {
		d.workers.Go(func() { d.writeComments(ctx) })
	}
	d.log.Info("started", "state_dir", d.config.StateDir, "monitor", d.options.Monitor, "paused", d.progress.Paused)
	d.logConfigWarnings()

	d.loop(ctx)

	close(d.done)
	cancel()
	defer time.AfterFunc(stopGrace, endWork).Stop()
	d.workers.Wait()
	err := d.flush()
	d.log.Info("stopped")
	return err
}

// Close gives up the port and then the state folder. Run, if called, must have returned.
func (d *Daemon) Close() error {
	if d.client != nil {
		d.client.Close()
	}
	if d.driver != nil {
		d.driver.Close()
	}
	if d.wake != nil {
		d.wake.Close()
	}
	return d.store.Close()
}

// Now returns the scheduler's time.
func (d *Daemon) Now() time.Time { return d.options.Now() }
