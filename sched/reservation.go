package sched

import (
	"slices"
	"time"
)

// ACL says which jobs may use a reservation. Any one matching name admits a
// job; an empty ACL admits nobody.
type ACL struct {
	Users    []string `json:"users,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Accounts []string `json:"accounts,omitempty"`
	Queues   []string `json:"queues,omitempty"`
	QOS      []string `json:"qos,omitempty"`
	// MaxWalltime, if set, is required as well. With no names, it admits any job that short.
	MaxWalltime Duration `json:"max_walltime,omitempty"`
	ByName      bool     `json:"by_name,omitempty"` // only jobs that ask for the reservation
}

// Admits reports whether a job of that owner and walltime is on the list.
func (a *ACL) Admits(o Owner, walltime Duration) bool {
	if a.MaxWalltime > 0 && walltime > a.MaxWalltime {
		return false
	}
	named := false
	for i, list := range [][]string{a.Users, a.Groups, a.Accounts, a.Queues, a.QOS} {
		name := o.Name(Kinds[i])
		if name != "" && (slices.Contains(list, name) || slices.Contains(list, Everyone)) {
			return true
		}
		named = named || len(list) > 0
	}
	return !named && a.MaxWalltime > 0
}

// Reservation keeps resources for the jobs that its ACL admits. Those jobs
// prefer it, and may run elsewhere too.
type Reservation struct {
	Name    string    `json:"name"`
	Windows []Window  `json:"windows"` // in order; one, unless it is standing
	Nodes   []string  `json:"nodes"`
	Each    Resources `json:"each,omitzero"` // held on each node; zero for all of it
	ACL     ACL       `json:"acl,omitzero"`
	Creator string    `json:"creator,omitempty"`
	// Standing reservations recur, and Windows lists only the coming weeks.
	Standing bool `json:"standing,omitempty"`
}

// Standing is a reservation that recurs by the local clock.
type Standing struct {
	Name string
	Days []time.Weekday // on which it begins; none for every day
	// Start and End count from midnight, by the clock on the wall. An End at or
	// before Start is on the next day, and one past 24 hours on a later day.
	Start, End Duration

	Hosts      []string // none for all
	Properties []string // only nodes with all of these
	Partition  string   // only nodes in this
	Count      int      // only the first so many; 0 for all
	Each       Resources
	ACL        ACL
}
