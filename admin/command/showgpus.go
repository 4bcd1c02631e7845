package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
	"lanai/sched/store"
	"lanai/sched/units"
)

var showgpusSpec = &spec{
	name:     "showgpus",
	operands: "[NODE...]",
	summary:  "List every GPU with its job, use and health, and the jobs that waste GPUs",
	details: `Model, use and health come from "lanai gpu-report" or from a MOM built with NVIDIA
support. A dash means that the node does not report the figure, or that its report is stale.`,
	examples:    []string{"showgpus", "showgpus --idle --window 7d"},
	maxOperands: many,
	complete:    nodeNames,
	define: func(flags *pflag.FlagSet) action {
		flags.BoolP("idle", "i", false, "only the jobs that have held GPUs idle")
		flags.BoolP("faults", "f", false, "only the GPUs that can get no job")
		user := flags.StringP("user", "u", "", "only the GPUs and jobs of `USER`")
		window := flags.StringP("window", "w", "24h", "count idle time over the last `DURATION`, at most "+conf.FormatDuration(store.IdleGPURetention))
		return func(r *request, operands []string) (result, error) {
			only, err := oneOf(flags, "idle", "faults")
			if err != nil {
				return nil, err
			}
			v := &gpuView{ownOnly: r.view.Private()}
			if v.Window, err = conf.ParseDuration(*window); err != nil {
				return nil, err
			}
			v.Window = min(v.Window, store.IdleGPURetention)
			nodes, err := r.selectNodes("", operands)
			if len(nodes) == 0 && err != nil {
				return nil, err
			}
			if only != "idle" {
				v.list(r, nodes, func(g gpuRow) bool { return (*user == "" || g.User == *user) && (only == "" || g.faulty()) })
			}
			if only == "idle" || only == "" && len(operands) == 0 {
				err = errors.Join(err, v.waste(r, *user))
			}
			return v, err
		}
	},
}

type gpuView struct {
	heading
	GPUs   []gpuRow         `json:"gpus,omitzero"`
	Counts gpuCounts        `json:"counts,omitzero"`
	Window sched.Duration   `json:"idle_window"`
	Idle   []store.IdleGPUs `json:"idle_jobs,omitzero"`

	ownOnly bool // Idle has only the caller's jobs
}

type gpuCounts struct {
	Total       int `json:"total"`
	Held        int `json:"held"`
	Free        int `json:"free"`
	Reserved    int `json:"reserved"`
	Unavailable int `json:"unavailable"`
}

type gpuRow struct {
	Node string `json:"node"`
	gpu.Device
	State     daemon.GPUState `json:"state"`
	Verdict   gpu.Verdict     `json:"verdict"`
	NodeState sched.NodeState `json:"node_state,omitempty"`
	Job       string          `json:"job,omitempty"`
	User      string          `json:"user,omitempty"`
}

func (r *request) gpuRows(n *nodeUse) []gpuRow { return mapped(r.view.GPUUses(n.NodeUse), r.gpuRow) }

func (r *request) gpuRow(g daemon.GPUUse) gpuRow {
	row := gpuRow{Node: g.Node, Device: g.Device, State: g.State, Verdict: g.Verdict, Job: daemon.ShortID(g.Job)}
	if n := r.view.Node(g.Node); n != nil {
		row.NodeState = n.State
	}
	if j := r.view.Job(g.Job); j != nil {
		row.User = j.User
	}
	return row
}

func (g gpuRow) faulty() bool {
	return g.Verdict.Condition != gpu.Usable || g.NodeState != sched.NodeUp
}

// holder names the GPU's job, or says why a sound GPU without one is not free.
func (g gpuRow) holder() string {
	if g.State == daemon.GPUReserved || g.State == daemon.GPUUnavailable && !g.faulty() {
		return "(" + string(g.State) + ")"
	}
	return cmp.Or(g.Job, "-")
}

func (g gpuRow) health() string {
	switch {
	case g.Verdict.Condition != gpu.Usable:
		return string(g.Verdict.Condition) + ": " + g.Verdict.Cause
	case g.NodeState != sched.NodeUp:
		return "node " + string(g.NodeState)
	}
	return cmp.Or(string(g.Health), "unknown")
}

func (v *gpuView) list(r *request, nodes []*nodeUse, keep func(gpuRow) bool) {
	v.GPUs = []gpuRow{}
	for _, n := range nodes {
		for _, g := range r.gpuRows(n) {
			switch v.Counts.Total++; g.State {
			case daemon.GPUHeld:
				v.Counts.Held++
			case daemon.GPUFree:
				v.Counts.Free++
			case daemon.GPUReserved:
				v.Counts.Reserved++
			case daemon.GPUUnavailable:
				v.Counts.Unavailable++
			}
			if keep(g) {
				v.GPUs = append(v.GPUs, g)
			}
		}
	}
}

func (v *gpuView) waste(r *request, user string) error {
	idle, err := r.idleGPUs((-v.Window).After(r.now))
	if err != nil {
		return err
	}
	v.Idle = mapped(slices.DeleteFunc(idle, func(i store.IdleGPUs) bool { return user != "" && i.User != user }), func(i store.IdleGPUs) store.IdleGPUs {
		i.Job = daemon.ShortID(i.Job)
		return i
	})
	return nil
}

func gpuTable(p *page, gpus []gpuRow) {
	p.table([]string{"NODE", "GPU>", " MODEL", "JOB", "USER", "USE>", "MEMORY>", " HEALTH"}, mapped(gpus, func(g gpuRow) []string {
		model, use, memory := append(g.ModelNames(), "-")[0], "-", "-"
		if g.Use != gpu.Unknown {
			use = whole(g.Use) + "%"
		}
		if g.MemoryMiB > 0 {
			memory = fmt.Sprintf("%.0fG", float64(g.MemoryMiB)/1024)
			if g.MemoryUsedMiB != gpu.Unknown {
				memory = fmt.Sprintf("%.1f/%s", float64(g.MemoryUsedMiB)/1024, memory)
			}
		}
		return indentLast([]string{g.Node, whole(g.Index), " " + model, g.holder(), cmp.Or(g.User, "-"), use, memory, g.health()})
	}))
}

func (v *gpuView) text(p *page) {
	if len(v.GPUs) > 0 {
		gpuTable(p, v.GPUs)
		p.blank()
	}
	if v.GPUs != nil {
		var reserved string
		if v.Counts.Reserved > 0 {
			reserved = whole(v.Counts.Reserved) + " reserved, "
		}
		p.line("%s: %d held by jobs, %d free, %s%d unavailable", units.Count(v.Counts.Total, "GPU"), v.Counts.Held, v.Counts.Free, reserved, v.Counts.Unavailable)
	}
	if v.Idle == nil {
		return
	}
	if v.GPUs != nil {
		p.blank()
	}
	var whose string
	if v.ownOnly {
		whose = " of yours"
	}
	if len(v.Idle) == 0 {
		p.line("No job%s was seen holding a GPU idle in the last %s.", whose, conf.FormatDuration(v.Window))
		return
	}
	var wasted float64
	p.line("Jobs%s that held GPUs idle in the last %s:", whose, conf.FormatDuration(v.Window))
	p.table([]string{"JOB", "USER", "IDLE GPU-HOURS>", "HELD GPU-HOURS>", "IDLE>"}, mapped(v.Idle, func(i store.IdleGPUs) []string {
		wasted += i.IdleSeconds
		return []string{i.Job, i.User, decimal(hours(i.IdleSeconds), 2), decimal(hours(i.HeldSeconds), 2), decimal(percent(i.IdleSeconds, i.HeldSeconds), 0) + "%"}
	}))
	p.blank()
	p.line("%.2f GPU-hours wasted by %s", hours(wasted), units.Count(len(v.Idle), "job"))
}
