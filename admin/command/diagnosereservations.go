package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type reservationTable struct {
	heading
	Reservations []usedReservation `json:"reservations"`
}

type usedReservation struct {
	*reservationRow
	InUse sched.Resources `json:"in_use,omitzero"` // by the running jobs that it admits
}

func diagnoseReservations(r *request, o diagnoseOptions) (result, error) {
	list, err := r.selectReservations(o.names)
	if len(list) == 0 && err != nil {
		return nil, err
	}
	return &reservationTable{Reservations: mapped(list, func(b *reservationRow) usedReservation { return usedReservation{b, r.inUse(b)} })}, err
}

func (r *request) inUse(b *reservationRow) (used sched.Resources) {
	if b.Reservation == nil || !b.Contains(r.now) {
		return used
	}
	res := &sched.Reservation{Each: b.Reservation.Each, ACL: b.Reservation.ACL}
	for _, slot := range b.Nodes {
		left := r.rows.Unused(res, slot.Node)
		used.Cores, used.GPUs = used.Cores+slot.Held.Cores-left.Cores, used.GPUs+slot.Held.GPUs-left.GPUs
	}
	return used
}

// mauiKinds are Maui's names for [sched.Kinds].
var mauiKinds = []string{"USER", "GROUP", "ACCT", "CLASS", "QOS"}

func (t *reservationTable) text(p *printer) {
	columns := units.Columns{-24, 6, 3, 11, 11, 12, 4, 4, 4}
	p.line("Diagnosing Reservations")
	p.tintedRow(bold, columns, "ResID", "Type", "Par", "StartTime", "EndTime", "Duration", "Node", "Task", "Proc")
	p.row(columns, "-----", "----", "---", "---------", "-------", "--------", "----", "----", "----")
	var running int64
	for _, b := range t.Reservations {
		p.row(columns, b.ID, b.Type, fmt.Sprintf("%.3s", word(b.Partition)), report.Until(t.Time, b.Start).String(), report.Until(t.Time, b.End).String(),
			b.length().String(), whole(len(b.Nodes)), whole(b.tasks()), whole(b.Total.Cores))
		if b.Reservation != nil {
			b.reservationText(p)
			continue
		}
		b.jobText(p)
		if b.Start <= t.Time {
			running += b.Total.Cores
		}
	}
	p.blank()
	p.line("Active Reserved Processors: %d", running)
}

// tasks counts as Maui does: a job's cores, and a reservation's nodes.
func (b *reservationRow) tasks() int64 {
	if b.Reservation != nil {
		return int64(len(b.Nodes))
	}
	return b.Total.Cores
}

func (b *reservationRow) jobText(p *printer) {
	line := "JOB==" + b.ID
	for i, kind := range sched.Kinds {
		if name := b.Owner.Name(kind); name != "" {
			line += " " + mauiKinds[i] + "==" + word(name)
		}
	}
	line += fmt.Sprintf(" DURATION==%s PROC==%d", b.length(), b.Total.Cores)
	if b.Total.GPUs > 0 {
		line += " GPU==" + whole(b.Total.GPUs)
	}
	p.line("    ACL: JOB==%s= ", b.ID)
	p.line("    CL:  %s ", line)
}

// reservationText keeps Maui's lines and their order, since the programs that
// advertise a cluster to a grid parse them.
func (b usedReservation) reservationText(p *printer) {
	res := b.Reservation
	var flags []string
	if res.Standing {
		flags = append(flags, "STANDINGRES")
	}
	if res.ACL.ByName {
		flags = append(flags, "BYNAME")
	}
	name := b.ID[:max(strings.LastIndexByte(b.ID, '.'), 0)]
	name = cmp.Or(name, b.ID)
	acl := "RES==" + name + "="
	for i, names := range aclLists(res.ACL) {
		if len(names) > 0 {
			acl += " " + mauiKinds[i] + "==" + strings.Join(names, "+:==") + "+"
		}
	}
	if res.ACL.MaxWalltime > 0 {
		acl += " DURATION<=" + res.ACL.MaxWalltime.String() + "*"
	}
	task := "PROCS: [ALL]"
	switch {
	case !res.Each.IsZero():
		task = mauiResources(res.Each)
	case len(b.Nodes) > 0 && !slices.ContainsFunc(b.Nodes, func(s sched.Slot) bool { return s.Held.Cores != b.Nodes[0].Held.Cores }):
		task = "PROCS: " + whole(b.Nodes[0].Held.Cores)
	}

	p.line("    Flags: %s", cmp.Or(strings.Join(flags, " "), none))
	p.line("    ACL: %s ", acl)
	p.line("    CL:  RES==%s ", name)
	p.line("    Task Resources: %s", task)
	p.line("    Attributes (HostList='%s')", strings.Join(b.hosts(), " "))
	if b.Total.GPUs > 0 {
		p.line("    GPUs: %d reserved, %d in use", b.Total.GPUs, b.InUse.GPUs)
	}
	if res.Creator != "" {
		p.line("    Made by: %s", res.Creator)
	}
	switch {
	case b.InUse.Cores == 0:
	case res.Standing: // Maui's odd way to say that some of it is in use
		p.line("WARNING:  reservation '%s' has %d proc(s) allocated but %d detected", b.ID, b.Total.Cores, b.Total.Cores-b.InUse.Cores)
	default:
		p.line("    Procs: %d reserved, %d in use", b.Total.Cores, b.InUse.Cores)
	}
}

type standingTable struct {
	heading
	Standing []standingRow `json:"standing"`
}

type standingRow struct {
	Name  string          `json:"name"`
	Days  []string        `json:"days,omitempty"` // none for every day
	Start sched.Duration  `json:"start"`          // from midnight
	End   sched.Duration  `json:"end"`
	Nodes []string        `json:"nodes"`
	Each  sched.Resources `json:"each,omitzero"`
	ACL   sched.ACL       `json:"acl"`
	Next  sched.Window    `json:"next,omitzero"`
}

func diagnoseStanding(r *request, o diagnoseOptions) (result, error) {
	t := &standingTable{Standing: []standingRow{}}
	known := mapped(r.view.Policy.Standing, func(s *sched.Standing) string { return s.Name })
	var errs []error
	for _, name := range o.names {
		if !slices.Contains(known, name) {
			errs = append(errs, notFound("standing reservation", name, known))
		}
	}
	for _, s := range r.view.Policy.Standing {
		if !o.named(s.Name) {
			continue
		}
		row := standingRow{Name: s.Name, Days: mapped(s.Days, func(d time.Weekday) string { return d.String()[:3] }), Start: s.Start, End: s.End, Each: s.Each, ACL: s.ACL}
		if res, err := r.reservation(s.Name); err == nil && len(res.Windows) > 0 {
			row.Nodes, row.Next = res.Nodes, res.Windows[0]
		}
		t.Standing = append(t.Standing, row)
	}
	if len(t.Standing) == 0 && len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return t, errors.Join(errs...)
}

func (t *standingTable) text(p *printer) {
	p.line("Diagnosing Standing Reservations (%d configured)", len(t.Standing))
	for _, s := range t.Standing {
		p.blank()
		p.tinted(bold, "%s", s.Name)
		p.line("    When:   %s, from %s to %s", cmp.Or(strings.Join(s.Days, " "), "every day"), s.Start, s.End)
		p.line("    Nodes:  %s (%s)", cmp.Or(units.HostRanges(s.Nodes), "none match"), eachNode(s.Each))
		p.line("    Admits: %s", admitted(s.ACL))
		switch {
		case s.Next.Contains(t.Time) && s.Next.End == sched.Never:
			p.line("    In force, with no end")
		case s.Next.Contains(t.Time):
			p.line("    In force until %s", p.date(s.Next.End))
		case s.Next.Start != 0:
			p.line("    Next:   %s", p.date(s.Next.Start))
		}
	}
}
