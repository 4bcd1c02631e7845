// Package torque is lanai's resource manager for Torque. What differs between
// Torque's versions, and what is unsafe to ask of them, is known only here.
//
// A [Reader] keeps a picture of the cluster up to date, and a [Driver] starts and
// stops jobs. [Connector] joins the two with the accounting log and the wake-up
// port into an [rm.Manager]. The package talks to pbs_server through pbsproto and
// reads files under Torque's home. It makes no decision about which job runs where.
package torque

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"lanai/conf"
	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/accounting"
)

// manager implements rm.Manager.
type manager struct {
	*Driver
	options rm.Options
	client  *pbsproto.Client // the reader's
	reader  *Reader
	wake    *pbsproto.WakeListener // nil if it is off
	log     accounting.Log
	exits   loggedExits
	tended  chan struct{} // has a value when some placeholder has changed

	latest atomic.Pointer[Cluster] // nil before the first good read
}

// Connector returns a function that opens the Torque which a configuration names.
// The client's Server and Home come from that configuration unless they are set.
func Connector(client pbsproto.Config) func(*conf.Config, rm.Options) (rm.Manager, error) {
	return func(config *conf.Config, o rm.Options) (rm.Manager, error) {
		client, t := client, config.Torque
		t.Home = cmp.Or(t.Home, pbsproto.FindHome())
		client.Server, client.Home, client.ReadOnly = cmp.Or(client.Server, t.Server), cmp.Or(client.Home, t.Home), o.ReadOnly
		m := &manager{options: o, exits: loggedExits{}, log: accounting.Log{Dir: cmp.Or(t.Accounting, accounting.Dir(t.Home)), Now: o.Now}}
		if !o.ReadOnly && t.Wake != "" {
			if err := m.claimWakePort(t.Wake); err != nil {
				return nil, err
			}
		}
		m.client = pbsproto.New(client)
		m.tended = make(chan struct{}, 1)
		placeholders := Placeholders{User: t.PlaceholderUser, WatchOnly: o.ReadOnly}
		m.reader = NewReader(m.client, Options{Home: client.Home, Now: o.Now, Memos: o.Memos, Placeholders: placeholders})
		m.Driver = NewDriver(m.reader, client)
		return m, nil
	}
}

// claimWakePort also finds Maui, Moab and pbs_sched, which all listen there.
func (m *manager) claimWakePort(address string) (err error) {
	m.wake, err = pbsproto.ListenWake(address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: the scheduler's port %s is taken; stop Maui, Moab, pbs_sched or the other lanai, or watch beside it with --monitor",
			rm.ErrOtherScheduler, address)
	case err != nil:
		return fmt.Errorf("torque.wake: %w", err)
	}
	return nil
}

func (m *manager) Close() {
	m.client.Close()
	m.Driver.Close()
	if m.wake != nil {
		m.wake.Close()
	}
}

func (m *manager) Read(ctx context.Context) (*rm.Cluster, error) {
	c, err := m.reader.Read(ctx)
	return m.adopt(ctx, c, err)
}

func (m *manager) Refresh(ctx context.Context, ids []string) (*rm.Cluster, error) {
	c, err := m.reader.Refresh(ctx, ids)
	return m.adopt(ctx, c, err)
}

// adopt makes a good read the latest, and tends the placeholders by it.
func (m *manager) adopt(ctx context.Context, c *Cluster, err error) (*rm.Cluster, error) {
	if err != nil {
		return nil, err
	}
	if first := m.latest.Swap(c) == nil; first && m.wake != nil && !c.Server.Scheduling {
		m.options.Log.Warn("pbs_server sends no wake-up calls", "mend", `qmgr -c "set server scheduling = true"`)
	}
	m.TendPlaceholders(ctx, c, m.notePlaceholder)
	return c.ToRM(), nil
}

func (m *manager) notePlaceholder(node, what string, err error) {
	if err != nil {
		m.options.Log.Warn("a placeholder job for sick GPUs failed", "node", node, "task", what, "error", err)
	} else {
		m.options.Log.Info("placeholder jobs changed", "node", node, "task", what)
	}
	select {
	case m.tended <- struct{}{}:
	default:
	}
}

func (m *manager) AvoidStrayGPUs(avoid bool) { m.reader.AvoidStrays(avoid) }

func (m *manager) SetRequestPolicy(p sched.RequestPolicy) { m.reader.SetRequestPolicy(p) }

func (m *manager) Watch(ctx context.Context, logGrew, changed func()) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watchers.Go(func() { m.watchLog(ctx, logGrew) })
	var woken <-chan pbsproto.Wake
	if m.wake != nil {
		woken = m.wake.C
	}
	for {
		select {
		case <-m.tended:
			changed()
		case <-woken:
			changed()
		case <-ctx.Done():
			return
		}
	}
}

func (m *manager) Start(ctx context.Context, starts []sched.Start) <-chan rm.Result {
	for _, s := range starts {
		m.exits.expect(s.Job.ID)
	}
	return m.Driver.Start(ctx, m.latest.Load(), starts)
}

func (m *manager) Settled() []rm.Result {
	results := m.exits.settled(m.latest.Load())
	for _, r := range results {
		m.CallOffNodes(r.Blame)
	}
	return results
}

func (m *manager) Check(action rm.Action, j *sched.Job) error {
	switch {
	case action == rm.Suspend:
		return CanSuspend(j)
	case action == rm.Requeue && !j.Rerunnable:
		if read := m.latest.Load().Job(j.ID); read != nil && read.NoRequeue != "" {
			return errors.New(read.NoRequeue)
		}
		return errors.New("it was submitted as not rerunnable")
	}
	return nil
}

func (m *manager) Do(ctx context.Context, action rm.Action, id, why string) error {
	switch action {
	case rm.Cancel:
		return m.Cancel(ctx, id, why)
	case rm.Requeue:
		return m.Requeue(ctx, id)
	case rm.Suspend:
		return m.Suspend(ctx, id)
	case rm.Resume:
		return m.Resume(ctx, id)
	}
	return fmt.Errorf("there is no action named %q", action)
}
