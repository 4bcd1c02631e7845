package sched

import (
	"fmt"
	"slices"
	"strings"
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

// standingDays is how far ahead standing reservations are laid out. Past that
// their nodes count as reserved throughout, so no promise can run into one unseen.
const standingDays = 35

// windows lists the occurrences that have not ended by now, joined where they touch.
func (s *Standing) windows(now Time, zone *time.Location) []Window {
	end := s.End
	if end <= s.Start {
		end += Day
	}
	year, month, today := time.Unix(int64(now), 0).In(zone).Date()
	at := func(day int, clock Duration) time.Time { return time.Date(year, month, day, 0, 0, int(clock), 0, zone) }
	var list []Window
	for day := today - int(end/Day); day <= today+standingDays; day++ {
		if len(s.Days) > 0 && !slices.Contains(s.Days, at(day, 12*Hour).Weekday()) {
			continue
		}
		w := Window{Time(at(day, s.Start).Unix()), Time(at(day, end).Unix())}
		switch last := len(list) - 1; {
		case w.End <= now || w.End <= w.Start:
		case last >= 0 && w.Start <= list[last].End:
			list[last].End = w.End
		default:
			list = append(list, w)
		}
	}
	return list
}

// longestGap returns the longest time between two occurrences, clock changes aside.
func (s *Standing) longestGap() (gap Duration) {
	windows := s.windows(0, time.UTC)
	for i := 1; i < len(windows); i++ {
		gap = max(gap, Duration(windows[i].Start-windows[i-1].End))
	}
	return gap
}

// on lays the reservation out on a cluster. Nodes are chosen whatever their
// state, so that the reservation does not wander under promises made around it.
func (s *Standing) on(nodes []*Node, now Time, zone *time.Location) *Reservation {
	r := &Reservation{Name: s.Name, Windows: s.windows(now, zone), Each: s.Each, ACL: s.ACL, Standing: true}
	if len(r.Windows) == 1 && r.Windows[0].Start <= now && r.Windows[0].End > (standingDays*Day-Day).After(now) {
		r.Windows = []Window{{r.Windows[0].Start, Never}} // each occurrence runs into the next
	}
	hosts := setOf(s.Hosts)
	for _, n := range nodes {
		if s.Count > 0 && len(r.Nodes) == s.Count {
			break
		}
		if (len(hosts) == 0 || hosts[n.Name]) && n.HasAll(s.Properties) && n.Capacity.GPUs >= s.Each.GPUs &&
			(s.Partition == "" || s.Partition == n.PartitionName()) {
			r.Nodes = append(r.Nodes, n.Name)
		}
	}
	return r
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// answersTo also accepts the numbers that Maui puts after a reservation's name,
// as in course.0 or debug.0.0, with or without.
func (r *Reservation) answersTo(name string) bool {
	return r.Name == name || strings.TrimSuffix(r.Name, ".0") == name ||
		r.Name == strings.TrimSuffix(name, ".0") || r.Name == strings.TrimSuffix(name, ".0.0")
}

// tooSmallFor says why a request can never run inside the reservation, or returns "".
func (r *Reservation) tooSmallFor(request *Request) string {
	var longest Duration
	for _, w := range r.Windows {
		longest = max(longest, Duration(w.End-w.Start))
	}
	if request.Duration() > longest {
		return fmt.Sprintf("reservation %s lasts %s, and its walltime is %s", r.Name, longest, request.Duration())
	}
	total, all := request.Total(), Resources{}.Plus(r.Each, int64(len(r.Nodes)))
	exceeds := func(asked, held Resources) bool {
		return held.Cores > 0 && asked.Cores > held.Cores || held.GPUs > 0 && asked.GPUs > held.GPUs || held.Memory > 0 && asked.Memory > held.Memory
	}
	if exceeds(total, all) || slices.ContainsFunc(request.Parts, func(p Part) bool { return exceeds(p.Task, r.Each) }) {
		return fmt.Sprintf("reservation %s holds only %s on each of %s", r.Name, r.Each, plural(len(r.Nodes), "node"))
	}
	return ""
}
