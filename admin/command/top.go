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
	"lanai/sched/daemon"
	"lanai/sched/gpu"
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

func (s *topStill) text(p *page) { p.lines("", top.Still(s.Frame, s.size, false)) }

// topFrames returns a source of frames that lists the cluster only once for each cycle.
func (r request) topFrames(last *top.Frame) func() *top.Frame {
	var drawn <-chan struct{} // each published view has a channel of its own
	return func() *top.Frame {
		latest := r.daemon.Changed()
		if r.look(); latest != drawn {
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
	nodes := r.nodeUses("")
	l := loadOf(nodes)
	f := top.Frame{
		Server: r.view.Server, Cores: top.Count{Held: l.Cores.Active, Total: l.Cores.Total}, GPUs: top.Count{Held: l.GPUs.Active, Total: l.GPUs.Total},
		Nodes: mapped(nodes, r.topNode), Running: mapped(r.active(), r.topJob), Waiting: []top.Job{}, Shares: r.topShares(),
		Reservations: r.topReservations(),
	}
	var blocked []top.Job
	for w := range r.waiting() {
		row := r.topJob(w.Job)
		if !row.Private {
			row.Reason, row.Promise = w.Reason, w.Promise
		}
		if row.Blocked = !inLine(w); row.Blocked {
			blocked = append(blocked, row)
		} else {
			f.Waiting = append(f.Waiting, row)
		}
	}
	f.Waiting, f.Blocked = append(f.Waiting, blocked...), len(blocked)
	return r.stampFrame(f)
}

func (r *request) topJob(j *sched.Job) top.Job {
	held := size(j)
	row := top.Job{ID: shortID(j), Name: j.Name, User: j.User, Queue: j.Queue, Cores: held.Cores, GPUs: held.GPUs, Walltime: j.Request.Duration()}
	if row.Private = r.view.Hides(j.User); j.State != sched.Waiting {
		row.State, row.End, row.Where = j.State, j.End(), j.Placement
	}
	return row
}

func (r *request) topNode(n *nodeUse) top.Node {
	node := top.Node{Name: n.Name, State: n.State, Cores: top.Count{Held: n.Held.Cores, Total: n.Capacity.Cores}}
	if len(n.GPUModels) > 0 {
		node.Model = n.GPUModels[0]
	}
	node.GPUs = mapped(r.view.GPUUses(n.NodeUse), func(g daemon.GPUUse) top.GPU {
		switch {
		case g.Verdict.Condition == gpu.Faulty:
			return top.Sick
		case g.Idle():
			return top.Idle
		case g.State == daemon.GPUHeld:
			return top.Working
		case g.State == daemon.GPUReserved:
			return top.Reserved
		case g.State == daemon.GPUUnavailable:
			return top.Barred
		}
		return top.Free
	})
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
	rows, _ := r.shares()
	rows = slices.DeleteFunc(rows, func(s shareRow) bool { return !slices.Contains(kinds, s.Kind) })
	slices.SortStableFunc(rows, func(a, b shareRow) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(b.Percent, a.Percent))
	})
	return mapped(rows, func(s shareRow) top.Share {
		return top.Share{Credential: s.Credential, Percent: s.Percent, Target: s.Target.Percent, Standing: s.standing(),
			CoreHours: hours(s.Used.CoreSeconds), GPUHours: hours(s.Used.GPUSeconds)}
	})
}
