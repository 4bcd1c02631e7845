package command

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/admin/command/top"
	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var topSpec = &spec{
	name:    "top",
	summary: "Watch the nodes, GPUs, reservations, queue and shares, live",
	details: `Keys: a for all, or n, f, w, r and s for the whole list of nodes, faults, waiting
jobs, running jobs or shares; arrows, PgUp, PgDn, Home and End to move; q to quit.
Where the nodes do not fit, one character stands for one node or for several.
In the overview, "46 +3" is job 46 and three more like it.
Without a terminal, it prints one frame. Over SSH, ask for a terminal with ssh -t.`,
	examples: []string{"top", "top --lines 50"},
	define: func(flags *pflag.FlagSet) action {
		lines := flags.IntP("lines", "n", 0, "print one frame of at most `N` lines, even on a terminal")
		return func(r *request, _ []string) (result, error) {
			still, t := &topStill{Frame: r.topFrame()}, r.Terminal
			if t != nil {
				still.size = t.Size
			}
			if flags.Changed("lines") {
				if *lines < 1 {
					return nil, usagef("--lines must be at least 1")
				}
				still.size.Height = *lines
			}
			switch {
			case t == nil || r.json || t.Term == "dumb":
				return still, nil
			case *lines > 0:
				_, err := fmt.Fprintln(r.Stdout, top.Still(still.Frame, still.size, !t.NoColor))
				return nil, err
			}
			return nil, top.Watch(r.ctx, t, r.Stdout, time.Second, r.topFrames(still.Frame))
		}
	},
}

type topStill struct {
	heading
	*top.Frame
	size admin.Size
}

func (s *topStill) text(p *printer) { p.lines("", top.Still(s.Frame, s.size, false)) }

// topFrames returns a function that gives the current frame. It builds a new one
// only when the scheduler has published a new view.
func (r request) topFrames(last *top.Frame) func() *top.Frame {
	var drawn <-chan struct{} // each published view has a channel of its own
	return func() *top.Frame {
		latest := r.daemon.Changed()
		if r.refreshView(); latest != drawn {
			last, drawn = r.topFrame(), latest
		}
		return r.stampFrame(*last)
	}
}

// stampFrame fills in what can change between cycles.
func (r *request) stampFrame(f top.Frame) *top.Frame {
	f.Now, f.Clock, f.Notices = r.now, r.clock().Format(time.TimeOnly), r.warnings()
	switch {
	case r.view.Stale:
		f.Mode = top.Stale
	case r.view.Monitor:
		f.Mode = top.Monitoring
	case r.view.Paused:
		f.Mode = top.Paused
	default:
		f.Mode = top.Scheduling
	}
	return &f
}

func (r *request) topFrame() *top.Frame {
	r = r.withPlainRows()
	nodes := r.rows.Nodes("")
	l := report.LoadOf(nodes)
	f := top.Frame{
		Server: r.view.Server, Cores: top.Count{Held: l.Cores.Active, Total: l.Cores.Total}, GPUs: top.Count{Held: l.GPUs.Active, Total: l.GPUs.Total},
		Nodes: mapped(nodes, r.topNode), Running: mapped(r.rows.Started(), r.topJob), Shares: r.topShares(),
		Waiting:      make([]top.Job, 0, len(r.view.Plan.Starts)+len(r.view.Plan.Waiting)),
		Reservations: r.topReservations(),
	}
	var blocked []top.Job
	for w := range r.rows.Queue() {
		row := r.topJob(w.Job)
		if !row.Private {
			row.Reason, row.Promise = w.Reason, w.Promise
		}
		if row.Blocked = !report.InLine(w); row.Blocked {
			blocked = append(blocked, row)
		} else {
			f.Waiting = append(f.Waiting, row)
		}
	}
	f.Waiting, f.Blocked = append(f.Waiting, blocked...), len(blocked)
	return r.stampFrame(f)
}

func (r *request) topJob(j *sched.Job) top.Job {
	row := r.rows.BriefJob(j)
	shown := top.Job{ID: row.ID, Name: row.Name, User: row.User, Queue: row.Queue, Cores: row.Cores, GPUs: row.GPUs, Walltime: row.Limit(), Private: row.Private}
	if j.State != sched.Waiting {
		shown.State, shown.End, shown.Where = j.State, j.End(), j.Placement
	}
	return shown
}

func (r *request) topNode(n *report.Node) top.Node {
	node := top.Node{
		Name: n.Name, State: n.State, Cores: top.Count{Held: n.Held.Cores, Total: n.Capacity.Cores},
		Model: n.GPUModel(), GPUs: mapped(r.rows.GPUs(n), top.MarkOf),
	}
	if node.Trouble = n.Message; n.State != sched.NodeUp {
		node.Trouble = string(n.State)
		if n.Message != "" {
			node.Trouble += ": " + n.Message
		}
	}
	return node
}

// topReservations lists the next occurrence of each reservation. The standing
// ones come last, since they are there every day.
func (r *request) topReservations() []top.Reservation {
	list := []top.Reservation{}
	for _, res := range r.view.Plan.Reservations {
		if i := slices.IndexFunc(res.Windows, func(w sched.Window) bool { return w.End > r.now }); i >= 0 && len(res.Nodes) > 0 {
			list = append(list, top.Reservation{Name: res.Name, Window: res.Windows[i], Nodes: units.HostRanges(res.Nodes), Each: res.Each, Standing: res.Standing})
		}
	}
	slices.SortStableFunc(list, func(a, b top.Reservation) int {
		switch {
		case a.Standing == b.Standing:
			return cmp.Compare(a.Start, b.Start)
		case a.Standing:
			return 1
		}
		return -1
	})
	return list
}

func (r *request) topShares() []top.Share {
	kinds := []sched.Kind{sched.User, sched.Group, sched.Account}
	if within := r.view.Policy.Fairshare.UsersWithin; within == sched.Group || within == sched.Account {
		kinds = distinctInOrder([]sched.Kind{within, "user in " + within, sched.Group, sched.Account})
	}
	rows, _ := r.rows.Shares()
	rows = slices.DeleteFunc(rows, func(s report.Share) bool { return !slices.Contains(kinds, s.Kind) })
	slices.SortStableFunc(rows, func(a, b report.Share) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(b.Percent, a.Percent))
	})
	return mapped(rows, func(s report.Share) top.Share {
		return top.Share{Credential: s.Credential, Percent: s.Percent, Target: s.Target.Percent, Verdict: s.Verdict(),
			CoreHours: hours(s.Used.CoreSeconds), GPUHours: hours(s.Used.GPUSeconds)}
	})
}
