// Package daemon runs the scheduler against a live cluster. Each cycle observes, plans,
// acts, records and publishes; loop.go has the steps.
//
// One goroutine, the loop, owns all state, and hands every wait for the server to
// another. Readers take the last published [View]. Changes are sent to the loop, and
// are on disk and in a View by the time that they return.
//
// The package reaches the cluster only through an [rm.Manager], and the disk only
// through the store. A [Daemon] is made of parts, each in a file of its own. A part is
// given what it needs, and never the Daemon.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"lanai/conf"
	"lanai/sched/daemon/backoff"
	"lanai/sched/daemon/meter"
	"lanai/sched/planner"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Options says how to run. Only Config and Connect are needed.
type Options struct {
	Config *conf.Config
	// Connect opens the resource manager. It is called once the state folder has been taken.
	Connect func(*conf.Config, rm.Options) (rm.Manager, error)
	// Load reads the configuration for a reload. The default reads Config.Path.
	Load func() (*conf.Config, error)
	// Change returns a configuration with one setting changed, for [Daemon.Configure].
	// The default knows only lanai's own keys.
	Change func(config *conf.Config, key, value string) (*conf.Config, error)
	// Reconfigured is told of each later configuration. It must not call the Daemon.
	Reconfigured func(*conf.Config)
	Monitor      bool // change nothing on the cluster
	Standby      bool // if another lanai has the state folder, wait for it
	Log          *slog.Logger
	Now          func() time.Time
}

// Daemon is a scheduler. Its exported methods may be called from any goroutine.
type Daemon struct {
	// Any goroutine may use these.
	options  Options
	log      *slog.Logger
	store    *store.Store
	manager  rm.Manager
	inbox    *inbox
	views    *publisher
	comments *commenter

	// The rest belongs to the loop.
	config   *conf.Config
	cluster  *rm.Cluster // as of the last good read
	status   Status
	stopping bool
	steps    int // how many more cycles may act although scheduling is paused

	clock    *clock
	triggers *triggers
	state    *state
	outage   outage
	meter    *meter.Meter
	backoff  *backoff.Tracker
	overlay  *overlay
	planner  *planner.Planner
	starts   *starter
	actions  *pendingActions
	forced   forcedStarts
	wanted   wantedStarts
	foreign  foreignWatch
	idleGPUs idleGPUSampler
	pruner   pruner

	dependencies dependencies
	signals      pendingSignals
}

// Open takes the state folder and connects to the resource manager, until Close.
func Open(ctx context.Context, o Options) (*Daemon, error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	if path := o.Config.Path; o.Load == nil {
		o.Load = func() (*conf.Config, error) { return conf.Load(path) }
	}
	if o.Change == nil {
		o.Change = (*conf.Config).With
	}
	db, err := openStore(ctx, &o)
	if err != nil {
		return nil, err
	}
	stored, err := db.Load(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	manager, err := o.Connect(o.Config, rm.Options{ReadOnly: o.Monitor, Now: o.Now, Log: o.Log, Memos: stored.Memos})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	manager.AvoidStrayGPUs(o.Config.AvoidStrayGPUs)
	manager.SetRequestPolicy(o.Config.RequestPolicy())
	d := &Daemon{options: o, log: o.Log, store: db, manager: manager, config: o.Config, cluster: &rm.Cluster{}, signals: pendingSignals{}}
	if err := d.assemble(ctx, stored); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.publish(d.plan())
	return d, nil
}

// assemble makes the parts, and gives them the stored state and one another.
func (d *Daemon) assemble(ctx context.Context, stored *store.State) (err error) {
	d.status = Status{Started: d.Now(), Monitor: d.options.Monitor}
	d.clock, d.inbox, d.triggers, d.backoff = newClock(d.options.Now), newInbox(), &triggers{}, backoff.New()
	d.views = &publisher{now: d.options.Now}
	d.comments = &commenter{manager: d.manager, views: d.views, log: d.log, known: map[string]comment{}}
	d.state = newState(d.store, stored, d.clock, d.log)
	d.planner, d.overlay = planner.New(d.config.Policy), newOverlay(d.config)
	d.meter, err = meter.New(ctx, meter.Inputs{
		Store: d.store, Unsaved: d.state.unsaved, Progress: &d.state.progress, Now: d.clock.time, Log: d.log,
		Override: d.state.overrideOf,
	}, d.meterTerms(), stored)
	d.starts = &starter{
		manager: d.manager, inbox: d.inbox, meter: d.meter, backoff: d.backoff, triggers: d.triggers,
		clock: d.clock, log: d.log, counters: &d.status.Counters,
		results: make(chan rm.Result, 1024), unanswered: map[string]bool{},
	}
	d.actions = &pendingActions{
		manager: d.manager, inbox: d.inbox, state: d.state, triggers: d.triggers, clock: d.clock, log: d.log,
		byJob: map[string]pendingAction{},
	}
	d.pruner = pruner{dueAt: pruneFirst, origin: min(d.clock.time(), d.state.progress.Seen)}
	return err
}

func (d *Daemon) meterTerms() meter.Terms {
	return meter.Terms{Policy: d.config.Policy, Poll: d.config.Torque.Poll, Configured: d.overlay.configured}
}

// openStore takes the state folder. A standby that had to wait for it reads the
// configuration again, so as not to bring back the settings of the day that it started.
func openStore(ctx context.Context, o *Options) (*store.Store, error) {
	if !o.Standby {
		return store.Open(o.Config.StateDir)
	}
	waited := false
	db, err := store.OpenWhenFree(ctx, o.Config.StateDir, func(held *store.LockedError) {
		if !waited {
			o.Log.Info("standing by", "because", held)
		}
		waited = true
	})
	if err != nil || !waited {
		return db, err
	}
	next, err := o.Load()
	if err == nil && next.StateDir != o.Config.StateDir {
		err = errors.New("state_dir has changed")
	}
	if err != nil {
		o.Log.Error("taking over with the configuration as it was when the standby started", "error", err)
	} else {
		o.Config = next
	}
	return db, nil
}

// Run schedules until ctx ends or Stop is called.
func (d *Daemon) Run(ctx context.Context) error {
	work, endWork := context.WithCancel(context.WithoutCancel(ctx))
	defer endWork()
	d.inbox.work = work
	ctx, cancel := context.WithCancel(ctx)
	d.inbox.workers.Go(func() { d.manager.Watch(ctx, d.inbox.logGrew.ring, d.inbox.woken.ring) })
	if !d.options.Monitor {
		d.inbox.workers.Go(func() { d.comments.run(ctx) })
	}
	d.log.Info("started", "state_dir", d.config.StateDir, "monitor", d.options.Monitor, "paused", d.state.progress.Paused)
	d.logConfigWarnings()

	d.loop(ctx)

	close(d.inbox.closed)
	cancel()
	defer time.AfterFunc(stopGrace, endWork).Stop()
	d.inbox.workers.Wait()
	err := d.state.flush()
	d.log.Info("stopped")
	return err
}

// Stop makes Run return. Jobs go on running.
func (d *Daemon) Stop(ctx context.Context, actor string) error {
	return d.change(ctx, func(b *store.Batch) error {
		d.state.audit(b, actor, "stop", "", "")
		return nil
	}, func() { d.stopping = true })
}

// Close disconnects, and then gives up the state folder. Run, if called, must have returned.
func (d *Daemon) Close() error {
	d.manager.Close()
	return d.store.Close()
}

// Now returns the scheduler's time.
func (d *Daemon) Now() time.Time { return d.options.Now() }
