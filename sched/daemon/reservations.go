package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/store"
)

func reservationEnd(r *sched.Reservation) (end sched.Time) {
	for _, w := range r.Windows {
		end = max(end, w.End)
	}
	return end
}

// AddReservation makes a one-off reservation. As in Maui, a name without a dot
// gets a number, as in class.0, and no name stands for SYSTEM.
func (d *Daemon) AddReservation(ctx context.Context, actor string, r sched.Reservation) (*sched.Reservation, error) {
	r.Name, r.Creator, r.Standing = cmp.Or(r.Name, "SYSTEM"), actor, false
	err := d.change(ctx, func(b *store.Batch) error {
		if err := d.checkReservation(&r); err != nil {
			return err
		}
		if stem := r.Name; !strings.Contains(stem, ".") {
			r.Name = stem + ".0"
			for number := 1; d.reservation(r.Name) != nil || d.isStanding(r.Name); number++ {
				r.Name = stem + "." + strconv.Itoa(number)
			}
		}
		if d.reservation(r.Name) != nil || d.isStanding(r.Name) {
			return fmt.Errorf("there is already a reservation named %s", r.Name)
		}
		b.Reservations[r.Name] = &r
		d.state.audit(b, actor, "reserve", r.Name, d.describe(&r))
		return nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return &r, nil
}

func (d *Daemon) checkReservation(r *sched.Reservation) error {
	switch {
	case !conf.ValidName(r.Name):
		return fmt.Errorf("%q cannot be the name of a reservation", r.Name)
	case len(r.Windows) != 1 || r.Windows[0].End <= r.Windows[0].Start:
		return errors.New("a reservation needs a start, and an end after it")
	case reservationEnd(r) <= d.clock.time():
		return errors.New("that time has passed")
	case len(r.Nodes) == 0:
		return errors.New("a reservation needs at least one node")
	}
	for _, name := range r.Nodes {
		if d.cluster.Node(name) == nil {
			return fmt.Errorf("there is no node named %q", name)
		}
	}
	return d.config.CheckAccess(r.ACL)
}

// checkReservedAccounts refuses a configuration that takes the members from an
// account that holds a one-off reservation.
func (d *Daemon) checkReservedAccounts(next *conf.Config) error {
	for _, r := range d.state.reservations {
		if err := next.CheckAccess(r.ACL); err != nil && reservationEnd(r) > d.clock.time() && d.config.CheckAccess(r.ACL) == nil {
			return fmt.Errorf("reservation %s admits an account that would have no members: %w", r.Name, err)
		}
	}
	return nil
}

func (d *Daemon) describe(r *sched.Reservation) string {
	nodes := someOf(r.Nodes)
	if !r.Each.IsZero() {
		nodes = r.Each.String() + " on " + nodes
	}
	at := func(t sched.Time) string { return stamp(t).In(d.config.Policy.Zone).Format(time.DateTime) }
	if w := r.Windows[0]; sched.Duration(w.End-w.Start) < sched.Endless/2 {
		return fmt.Sprintf("%s from %s to %s", nodes, at(w.Start), at(w.End))
	}
	return fmt.Sprintf("%s from %s on", nodes, at(r.Windows[0].Start))
}

// ReleaseReservation removes a one-off reservation.
func (d *Daemon) ReleaseReservation(ctx context.Context, actor, name string) error {
	return d.change(ctx, func(b *store.Batch) error {
		r := d.reservation(name)
		switch {
		case r == nil && d.isStanding(name):
			return fmt.Errorf("%s is a standing reservation; take it out of the configuration and reload", name)
		case r == nil:
			return fmt.Errorf("there is no reservation named %q", name)
		}
		b.Reservations[name] = nil
		d.state.audit(b, actor, "release reservation", name, d.describe(r))
		return nil
	}, nil)
}

// reservation returns the one of that name unless it has ended.
func (d *Daemon) reservation(name string) *sched.Reservation {
	i, found := slices.BinarySearchFunc(d.state.reservations, name, func(r *sched.Reservation, name string) int { return strings.Compare(r.Name, name) })
	if !found || reservationEnd(d.state.reservations[i]) <= d.clock.time() {
		return nil
	}
	return d.state.reservations[i]
}

func (d *Daemon) isStanding(name string) bool {
	return slices.ContainsFunc(d.config.Policy.Standing, func(s *sched.Standing) bool { return s.Name == name })
}
