package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lanai/conf"
	"lanai/sched/planner"
	"lanai/sched/store"
)

// Reload reads the configuration again, which undoes Configure. If it is faulty
// the one in force stays. The keys returned take effect only at a restart.
func (d *Daemon) Reload(ctx context.Context, actor string) (keys []string, err error) {
	next, err := d.options.Load()
	if err == nil {
		err = d.change(ctx, func(b *store.Batch) error {
			d.state.audit(b, actor, "reload", next.Path, strings.Join(differences(d.config, next), "; "))
			return d.checkReservedAccounts(next)
		}, func() { d.adopt(next) })
	}
	if err != nil {
		d.log.Error("the configuration was not reloaded; the old one stays in force", "actor", actor, "error", err)
		return nil, err
	}
	return needRestart(d.options.Config, next), nil
}

// Configure changes one setting until the next reload. Options.Change says which keys there are.
func (d *Daemon) Configure(ctx context.Context, actor, key, value string) error {
	var next *conf.Config
	return d.change(ctx, func(b *store.Batch) (err error) {
		if next, err = d.options.Change(d.config, key, value); err != nil {
			return err
		}
		if keys := needRestart(d.config, next); len(keys) > 0 {
			return fmt.Errorf("%s cannot change while lanai runs; edit the file and restart", keys[0])
		}
		d.state.audit(b, actor, "configure", key, value)
		return d.checkReservedAccounts(next)
	}, func() { d.adopt(next) })
}

// adopt puts a configuration in force.
func (d *Daemon) adopt(next *conf.Config) {
	d.config, d.planner, d.overlay = next, planner.New(next.Policy), newOverlay(next)
	d.manager.AvoidStrayGPUs(next.AvoidStrayGPUs)
	d.manager.SetRequestPolicy(next.RequestPolicy())
	d.meter.SetTerms(d.meterTerms())
	d.regroupUsage()
	d.triggers.read(0)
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
		{"torque.placeholder_user", a.Torque.PlaceholderUser, b.Torque.PlaceholderUser},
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

// differences lists the settings that change, for the audit log.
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
	// A reservation that was stored or imported has not passed the check that setres makes.
	for _, r := range d.state.reservations {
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
	for _, warning := range d.config.UnknownHosts(d.cluster.Snapshot().Nodes) {
		d.log.Warn("configuration", "problem", warning)
	}
}
