package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/conf/maui"
	"lanai/sched/planner"
	"lanai/sched/store"
)

// Pause stops the starting and preempting of jobs until Unpause, across restarts too.
func (d *Daemon) Pause(ctx context.Context, actor string) error {
	return d.setPaused(ctx, actor, "pause", true, 0)
}

// Unpause undoes Pause.
func (d *Daemon) Unpause(ctx context.Context, actor string) error {
	return d.setPaused(ctx, actor, "unpause", false, 0)
}

// Step schedules for so many cycles, and then pauses. It returns after the first.
func (d *Daemon) Step(ctx context.Context, actor string, cycles int) error {
	if cycles < 1 {
		return errors.New("the number of cycles must be at least 1")
	}
	if err := d.setPaused(ctx, actor, "step "+strconv.Itoa(cycles), true, cycles); err != nil {
		return err
	}
	return d.Refresh(ctx)
}

func (d *Daemon) setPaused(ctx context.Context, actor, action string, paused bool, steps int) error {
	return d.change(ctx, func(b *store.Batch) error {
		// Only the cycle's own batch may move the place in the accounting log.
		b.Progress = new(d.saved)
		b.Progress.Paused = paused
		d.audit(b, actor, action, "", "")
		return nil
	}, func() { d.progress.Paused, d.saved.Paused, d.steps = paused, paused, steps })
}

// Stop makes Run return. Jobs go on running.
func (d *Daemon) Stop(ctx context.Context, actor string) error {
	return d.change(ctx, func(b *store.Batch) error {
		d.audit(b, actor, "stop", "", "")
		return nil
	}, func() { d.stopping = true })
}

// Reload reads the configuration again, which undoes Configure. If it is faulty
// the one in force stays. The keys returned take effect only at a restart.
func (d *Daemon) Reload(ctx context.Context, actor string) (keys []string, err error) {
	next, err := d.options.Load()
	if err == nil {
		err = d.change(ctx, func(b *store.Batch) error {
			d.audit(b, actor, "reload", next.Path, strings.Join(differences(d.config, next), "; "))
			return d.checkReservedAccounts(next)
		}, func() { d.adopt(next) })
	}
	if err != nil {
		d.log.Error("the configuration was not reloaded; the old one stays in force", "actor", actor, "error", err)
		return nil, err
	}
	return needRestart(d.options.Config, next), nil
}

// Configure changes one setting until the next reload. The key is ours or Maui's.
func (d *Daemon) Configure(ctx context.Context, actor, key, value string) error {
	var next *conf.Config
	return d.change(ctx, func(b *store.Batch) (err error) {
		if next, err = maui.Change(d.config, key, value); err != nil {
			return err
		}
		if keys := needRestart(d.config, next); len(keys) > 0 {
			return fmt.Errorf("%s cannot change while lanai runs; edit the file and restart", keys[0])
		}
		d.audit(b, actor, "configure", key, value)
		return d.checkReservedAccounts(next)
	}, func() { d.adopt(next) })
}

func (d *Daemon) adopt(next *conf.Config) {
	old, now := d.config.Policy.Fairshare, next.Policy.Fairshare
	d.meter.reload = d.meter.reload || old.Window != now.Window || old.Windows != now.Windows || old.Decay != now.Decay
	d.config, d.planner, d.overlay = next, planner.New(next.Policy), overlay{}
	d.reader.AvoidStrays(next.AvoidStrayGPUs)
	d.meter.reprice()
	d.reloadLedger()
	d.agenda.read(0)
	d.logConfigWarnings()
	d.logUnknownHosts()
	if d.options.Reconfigured != nil {
		d.options.Reconfigured(next)
	}
}

// needRestart lists the differences that a running scheduler cannot take up.
func needRestart(a, b *conf.Config) (keys []string) {
	for _, setting := range []struct{ key, a, b string }{
		{"state_dir", a.StateDir, b.StateDir},
		{"torque.server", a.Torque.Server, b.Torque.Server},
		{"torque.home", a.Torque.Home, b.Torque.Home},
		{"torque.wake", a.Torque.Wake, b.Torque.Wake},
		{"torque.accounting", a.Torque.Accounting, b.Torque.Accounting},
		{"admin.listen", a.Admin.Listen, b.Admin.Listen},
		{"admin.socket", a.Admin.Socket, b.Admin.Socket},
		{"metrics.listen", a.Metrics.Listen, b.Metrics.Listen},
	} {
		if setting.a != setting.b {
			keys = append(keys, setting.key)
		}
	}
	return keys
}

func differences(from, to *conf.Config) (list []string) {
	old := map[string]string{}
	for _, s := range from.Settings() {
		old[s.Key] = s.Value
	}
	for _, s := range to.Settings() {
		if old[s.Key] != s.Value {
			list = append(list, s.Key+" = "+s.Value)
		}
		delete(old, s.Key)
	}
	for key := range old {
		list = append(list, key+" unset")
	}
	slices.Sort(list)
	return list
}

func (d *Daemon) logConfigWarnings() {
	for _, warning := range d.config.Warnings {
		d.log.Warn("configuration", "problem", warning)
	}
	// One that was stored or imported cannot be refused, as setres would refuse it.
	for _, r := range d.reservations {
		if err := d.config.CheckAccess(r.ACL); err != nil {
			d.log.Warn("configuration", "reservation", r.Name, "problem", err)
		}
	}
	if keys := needRestart(d.options.Config, d.config); len(keys) > 0 {
		d.log.Warn("these settings take effect only at a restart", "keys", keys)
	}
}

func (d *Daemon) logUnknownHosts() {
	if d.status.LastRead.IsZero() {
		return
	}
	var names []string
	for _, n := range d.cluster.Nodes {
		names = append(names, n.Name)
	}
	for _, warning := range d.config.UnknownHosts(names) {
		d.log.Warn("configuration", "problem", warning)
	}
}
