package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
)

// A reservationRow is what Maui calls a reservation: a running job, a promise, or one
// occurrence of a reservation that an administrator made.
type reservationRow struct {
	ID    string `json:"id"`
	Type  string `json:"type"`            // Job or User
	State string `json:"state,omitempty"` // of a job
	sched.Window
	Partition   string             `json:"partition"`
	Nodes       sched.Placement    `json:"nodes"`
	Total       sched.Resources    `json:"total"`
	Owner       *sched.Owner       `json:"owner,omitempty"`
	Reservation *reservationAccess `json:"reservation,omitempty"`
}

type reservationAccess struct {
	Name     string          `json:"name"`
	Standing bool            `json:"standing"`
	Each     sched.Resources `json:"each,omitzero"` // zero for whole nodes
	ACL      sched.ACL       `json:"acl"`
	Creator  string          `json:"creator,omitempty"`
}

func (b *reservationRow) length() sched.Duration { return report.Until(b.Start, b.End) }

func (b *reservationRow) hosts() []string {
	return mapped(b.Nodes, func(s sched.Slot) string { return s.Node })
}

// standingShown is how many occurrences of a standing reservation are listed, as in Maui.
const standingShown = 2

// reservationRows lists running jobs, then promises, then reservations.
func (r *request) reservationRows() []*reservationRow {
	list := []*reservationRow{}
	job := func(j *sched.Job, w sched.Window, p sched.Placement) {
		owner := r.rows.Owner(j)
		list = append(list, &reservationRow{ID: shortID(j), Type: "Job", State: report.JobState(j), Window: w, Partition: r.rows.PartitionOf(p), Nodes: p, Total: p.Total(), Owner: &owner})
	}
	for _, j := range r.view.Snapshot.Jobs {
		if j.State != sched.Waiting {
			job(j, sched.Window{Start: j.Started, End: j.End()}, j.Placement)
		}
	}
	for _, promise := range r.view.Plan.Promises {
		if j := r.view.Job(promise.Job); j != nil {
			job(j, sched.Window{Start: promise.Start, End: j.Request.Duration().After(promise.Start)}, promise.Placement)
		}
	}
	for _, res := range r.view.Plan.Reservations {
		list = append(list, r.occurrences(res)...)
	}
	return list
}

func (r *request) occurrences(res *sched.Reservation) []*reservationRow {
	nodes := sched.Placement{}
	var partitions []string
	for _, name := range res.Nodes {
		slot := sched.Slot{Node: name, Held: res.Each}
		if n := r.view.Node(name); n != nil {
			if partitions = append(partitions, n.PartitionName()); res.Each.IsZero() {
				slot.Held = n.Capacity
			}
		}
		nodes = append(nodes, slot)
	}
	if partitions = distinct(partitions); len(partitions) != 1 {
		partitions = []string{report.AllPartitions}
	}
	var list []*reservationRow
	for i, w := range res.Windows[:min(len(res.Windows), standingShown)] {
		id := res.Name
		if res.Standing {
			id = fmt.Sprintf("%s.%d.0", res.Name, i)
		}
		list = append(list, &reservationRow{ID: id, Type: "User", Window: w, Partition: partitions[0], Nodes: nodes, Total: nodes.Total(),
			Reservation: &reservationAccess{res.Name, res.Standing, res.Each, res.ACL, res.Creator}})
	}
	return list
}

// selectReservations keeps those with one of the names, which may leave off the
// number that follows the dot. No names mean all.
func (r *request) selectReservations(names []string) ([]*reservationRow, error) {
	all := r.reservationRows()
	if len(names) == 0 {
		return all, nil
	}
	var chosen []*reservationRow
	var errs []error
	for _, name := range distinctInOrder(slices.Clone(names)) {
		before := len(chosen)
		for _, b := range all {
			if b.ID == name || strings.HasPrefix(b.ID, name+".") || b.Owner != nil && b.ID == sched.ShortID(name) {
				chosen = append(chosen, b)
			}
		}
		if len(chosen) == before {
			errs = append(errs, notFound("reservation", name, reservationNames(r.view, nil)))
		}
	}
	return distinctInOrder(chosen), errors.Join(errs...)
}

// reservation finds one by its name, by that name without its number if only
// one has it, or by the id of an occurrence.
func (r *request) reservation(name string) (*sched.Reservation, error) {
	var found []*sched.Reservation
	for _, res := range r.view.Plan.Reservations {
		switch {
		case res.Name == name:
			return res, nil
		case strings.HasPrefix(res.Name, name+"."), res.Standing && strings.HasPrefix(name, res.Name+"."):
			found = append(found, res)
		}
	}
	switch len(found) {
	case 0:
		return nil, notFound("reservation", name, reservationNames(r.view, nil))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%s could be any of %s", name, some(mapped(found, func(res *sched.Reservation) string { return res.Name })))
}

// admitted says in plain words whom an access list admits.
func admitted(acl sched.ACL) string {
	var who []string
	for i, names := range aclLists(acl) {
		if len(names) > 0 {
			who = append(who, string(sched.Kinds[i])+" "+strings.Join(names, ", "))
		}
	}
	text := strings.Join(who, "; ")
	switch {
	case acl.MaxWalltime > 0 && text == "":
		text = "any job of at most " + acl.MaxWalltime.String()
	case acl.MaxWalltime > 0:
		text += "; jobs of at most " + acl.MaxWalltime.String()
	case text == "":
		return "nobody"
	}
	if acl.ByName {
		text += "; only if they ask for it by name"
	}
	return text
}

// aclLists returns an access list's names in the order of [sched.Kinds].
func aclLists(acl sched.ACL) [][]string {
	return [][]string{acl.Users, acl.Groups, acl.Accounts, acl.Queues, acl.QOS}
}

// eachNode says what a reservation holds of each of its nodes.
func eachNode(each sched.Resources) string {
	if each.IsZero() {
		return "whole nodes"
	}
	return each.String() + " on each node"
}
