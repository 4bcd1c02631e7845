package fit

import (
	"slices"
	"time"

	"lanai/sched"
)

// standingDays is how far ahead standing reservations are laid out. Past that
// their nodes count as reserved throughout, so no promise can run into one unseen.
const standingDays = 35

// horizon returns the time up to which the occurrences are surely complete.
func horizon(now sched.Time) sched.Time { return ((standingDays - 1) * sched.Day).After(now) }

// layOut turns a standing reservation into one with nodes and times. Nodes are chosen
// whatever their state, so that it does not wander under the promises made around it.
func layOut(s *sched.Standing, nodes []*sched.Node, now sched.Time, zone *time.Location) *sched.Reservation {
	r := &sched.Reservation{Name: s.Name, Windows: occurrences(s, now, zone), Each: s.Each, ACL: s.ACL, Standing: true}
	if len(r.Windows) == 1 && r.Windows[0].Start <= now && r.Windows[0].End > horizon(now) {
		r.Windows[0].End = sched.Never // each occurrence runs into the next
	}
	hosts := setOf(s.Hosts)
	for _, n := range nodes {
		if s.Count > 0 && len(r.Nodes) == s.Count {
			break
		}
		if (len(hosts) == 0 || hosts[n.Name] || hosts[n.Host]) && n.HasAll(s.Properties) && n.Capacity.GPUs >= s.Each.GPUs &&
			(s.Partition == "" || s.Partition == n.PartitionName()) {
			r.Nodes = append(r.Nodes, n.Name)
		}
	}
	return r
}

// occurrences lists those that have not ended by now, joined where they touch.
func occurrences(s *sched.Standing, now sched.Time, zone *time.Location) []sched.Window {
	end := s.End
	if end <= s.Start {
		end += sched.Day
	}
	year, month, today := time.Unix(int64(now), 0).In(zone).Date()
	at := func(day int, clock sched.Duration) time.Time {
		return time.Date(year, month, day, 0, 0, int(clock), 0, zone)
	}
	var list []sched.Window
	for day := today - int(end/sched.Day); day <= today+standingDays; day++ {
		if len(s.Days) > 0 && !slices.Contains(s.Days, at(day, 12*sched.Hour).Weekday()) {
			continue
		}
		w := sched.Window{Start: sched.Time(at(day, s.Start).Unix()), End: sched.Time(at(day, end).Unix())}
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
func longestGap(s *sched.Standing) (gap sched.Duration) {
	windows := occurrences(s, 0, time.UTC)
	for i := 1; i < len(windows); i++ {
		gap = max(gap, sched.Duration(windows[i].Start-windows[i-1].End))
	}
	return gap
}
