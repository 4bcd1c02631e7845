package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

// reservation is a reservation that is in force or to come.
type reservation struct {
	*sched.Reservation
	closed     []sched.Window // when it is shut to the jobs that it does not admit
	longestGap sched.Duration // the longest that it leaves its nodes free
}

// Reservations returns those in force or to come, the standing ones included.
func (x *NodeIndex) Reservations() []*sched.Reservation { return x.laidOut }

func (x *NodeIndex) layOutReservations(s *sched.Snapshot) {
	x.valid = sched.Window{Start: s.Now, End: sched.Never}
	for _, r := range s.Reservations {
		x.addReservation(reservation{r, r.Windows, sched.Endless}, s.Now)
	}
	for _, standing := range x.policy.Standing {
		r := reservation{Reservation: layOut(standing, s.Nodes, s.Now, x.policy.Zone), longestGap: sched.Endless}
		if r.closed = closedFrom(r.Windows, horizon(s.Now)); r.Each.IsZero() {
			r.longestGap = longestGap(standing)
		}
		x.addReservation(r, s.Now)
		x.valid.End = min(x.valid.End, sched.Day.After(s.Now))
	}
}

func (x *NodeIndex) addReservation(r reservation, now sched.Time) {
	current := slices.IndexFunc(r.Windows, func(w sched.Window) bool { return w.End > now })
	if current < 0 {
		return
	}
	x.valid.End = min(x.valid.End, r.Windows[current].End)
	for _, name := range r.Nodes {
		if id, known := x.byName[name]; known {
			// A node may be listed twice.
			if list := &x.nodes[id].reservations; len(*list) == 0 || (*list)[len(*list)-1] != len(x.reservations) {
				*list = append(*list, len(x.reservations))
			}
		}
	}
	x.reservations, x.laidOut = append(x.reservations, r), append(x.laidOut, r.Reservation)
}

// closedFrom returns the windows with all time from the horizon on added.
func closedFrom(windows []sched.Window, horizon sched.Time) []sched.Window {
	unseen := sched.Window{Start: horizon, End: sched.Never}
	seen := slices.IndexFunc(windows, func(w sched.Window) bool { return w.End >= horizon })
	if seen < 0 {
		return append(slices.Clip(windows), unseen)
	}
	unseen.Start = min(horizon, windows[seen].Start)
	return append(windows[:seen:seen], unseen)
}

// answersTo also accepts the numbers that Maui puts after a reservation's name,
// as in course.0 or debug.0.0, with or without.
func (r reservation) answersTo(name string) bool {
	return r.Name == name || strings.TrimSuffix(r.Name, ".0") == name ||
		r.Name == strings.TrimSuffix(name, ".0") || r.Name == strings.TrimSuffix(name, ".0.0")
}

// tooSmallFor says why a request can never run inside the reservation, or returns "".
func (r reservation) tooSmallFor(request *sched.Request) string {
	var longest sched.Duration
	for _, w := range r.Windows {
		longest = max(longest, sched.Duration(w.End-w.Start))
	}
	if request.Duration() > longest {
		return fmt.Sprintf("reservation %s lasts %s, and its walltime is %s", r.Name, longest, request.Duration())
	}
	total, all := request.Total(), sched.Resources{}.Plus(r.Each, int64(len(r.Nodes)))
	exceeds := func(asked, held sched.Resources) bool {
		return held.Cores > 0 && asked.Cores > held.Cores || held.GPUs > 0 && asked.GPUs > held.GPUs || held.Memory > 0 && asked.Memory > held.Memory
	}
	if exceeds(total, all) || slices.ContainsFunc(request.Parts, func(p sched.Part) bool { return exceeds(p.Task, r.Each) }) {
		return fmt.Sprintf("reservation %s holds only %s on each of %s", r.Name, r.Each, units.Count(len(r.Nodes), "node"))
	}
	return ""
}

// reservationAccess says how each reservation treats some jobs. Its lists run beside NodeIndex.reservations.
type reservationAccess struct {
	id     int
	admits []bool
	barred []bool // it recurs too often for these jobs ever to run on its nodes
	inside []int  // if any, they must run in one of these; the one that begins first is listed first
}

func (a *reservationAccess) confined() bool { return len(a.inside) > 0 }

// insideOn returns the reservation that confined jobs run in on a node, or -1.
func (a *reservationAccess) insideOn(n *node) int {
	for _, i := range a.inside {
		if slices.Contains(n.reservations, i) {
			return i
		}
	}
	return -1
}

func (a *reservationAccess) appendInside(key []byte) []byte {
	key = appendNumbers(key, int64(len(a.inside)))
	for _, i := range a.inside {
		key = appendNumbers(key, int64(i))
	}
	return key
}

func (c *Classifier) reservationAccessOf(j *JobInfo) *reservationAccess {
	request, all, key := &j.Job.Request, c.index.reservations, c.key[:0]
	var access reservationAccess
	for i := range all {
		r := &all[i]
		named := request.Reservation != "" && r.answersTo(request.Reservation)
		admitted := r.ACL.Admits(j.Owner.Owner, j.Length) && (named || !r.ACL.ByName)
		anyWillDo := request.AnyReservation && request.Reservation == ""
		if admitted && (named && !access.confined() || anyWillDo && r.tooSmallFor(request) == "") {
			access.inside = append(access.inside, i)
		}
		// A change of the clocks can lengthen a gap by an hour.
		key = appendFlag(appendFlag(key, admitted), !admitted && j.Length > r.longestGap+sched.Hour)
	}
	slices.SortStableFunc(access.inside, func(a, b int) int { return cmp.Compare(all[a].Windows[0].Start, all[b].Windows[0].Start) })
	c.key = access.appendInside(key)
	if known := c.accesses[string(c.key)]; known != nil {
		return known
	}
	access.id = len(c.accesses)
	for i := range all {
		access.admits, access.barred = append(access.admits, c.key[2*i] == 1), append(access.barred, c.key[2*i+1] == 1)
	}
	c.accesses[string(c.key)] = new(access)
	return c.accesses[string(c.key)]
}

// admittedOn reports whether one of a node's reservations admits the job at some time in a window.
func (x *NodeIndex) admittedOn(j *JobInfo, n *node, during sched.Window) bool {
	return slices.ContainsFunc(n.reservations, func(i int) bool {
		return j.reservations.admits[i] && firstOverlap(x.reservations[i].Windows, during) >= 0
	})
}

// ReservationAgainst returns the first reservation on a node that is shut to a job
// at some time in a window, and from when. It returns nil if there is none.
func (x *NodeIndex) ReservationAgainst(j *JobInfo, nodeName string, during sched.Window) (first *sched.Reservation, from sched.Time) {
	from = sched.Never
	for _, i := range x.nodes[x.byName[nodeName]].reservations {
		r := &x.reservations[i]
		if w := firstOverlap(r.closed, during); !j.reservations.admits[i] && w >= 0 && r.closed[w].Start < from {
			first, from = r.Reservation, r.closed[w].Start
		}
	}
	return first, from
}

// firstOverlap returns the first of some windows, which are in order, that overlaps another, or -1.
func firstOverlap(windows []sched.Window, during sched.Window) int {
	for i := 0; i < len(windows) && windows[i].Start < during.End; i++ {
		if windows[i].End > during.Start {
			return i
		}
	}
	return -1
}
