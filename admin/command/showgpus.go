package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/report"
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
		window := flags.StringP("window", "w", "24h", "count idle time over the last `DURATION`, at most "+units.FormatDuration(store.IdleGPURetention))
		return func(r *request, operands []string) (result, error) {
			only, err := oneOf(flags, "idle", "faults")
			if err != nil {
				return nil, err
			}
			v := &gpuList{ownOnly: r.view.Private()}
			if v.Window, err = units.ParseDuration(*window); err != nil {
				return nil, err
			}
			v.Window = min(v.Window, store.IdleGPURetention)
			nodes, err := r.selectNodes("", operands)
			if len(nodes) == 0 && err != nil {
				return nil, err
			}
			if only != "idle" {
				v.list(r, nodes, func(g report.GPU) bool { return (*user == "" || g.User == *user) && (only == "" || g.Faulty()) })
			}
			if only == "idle" || only == "" && len(operands) == 0 {
				err = errors.Join(err, v.addIdleJobs(r, *user))
			}
			return v, err
		}
	},
}

type gpuList struct {
	heading
	GPUs   []report.GPU     `json:"gpus,omitzero"`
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

// gpuHolder names the GPU's job, or says why a sound GPU without one is not free.
func gpuHolder(g *report.GPU) string {
	if g.State == report.GPUReserved || g.State == report.GPUUnavailable && !g.Faulty() {
		return "(" + string(g.State) + ")"
	}
	return cmp.Or(g.Job, "-")
}

func gpuHealth(g *report.GPU) string {
	switch {
	case g.Verdict.Condition != gpu.Usable:
		return string(g.Verdict.Condition) + ": " + g.Verdict.Cause
	case g.NodeState != sched.NodeUp:
		return "node " + string(g.NodeState)
	}
	return cmp.Or(string(g.Health), "unknown")
}

func (v *gpuList) list(r *request, nodes []*report.Node, keep func(report.GPU) bool) {
	v.GPUs = []report.GPU{}
	for _, n := range nodes {
		for _, g := range r.rows.GPUs(n) {
			switch v.Counts.Total++; g.State {
			case report.GPUHeld:
				v.Counts.Held++
			case report.GPUFree:
				v.Counts.Free++
			case report.GPUReserved:
				v.Counts.Reserved++
			case report.GPUUnavailable:
				v.Counts.Unavailable++
			}
			if keep(g) {
				v.GPUs = append(v.GPUs, g)
			}
		}
	}
}

func (v *gpuList) addIdleJobs(r *request, user string) error {
	idle, err := r.idleGPUs((-v.Window).After(r.now))
	if err != nil {
		return err
	}
	v.Idle = mapped(slices.DeleteFunc(idle, func(i store.IdleGPUs) bool { return user != "" && i.User != user }), func(i store.IdleGPUs) store.IdleGPUs {
		i.Job = sched.ShortID(i.Job)
		return i
	})
	return nil
}

func gpuTable(p *printer, gpus []report.GPU) {
	p.table([]string{"NODE", "GPU>", " MODEL", "JOB", "USER", "USE>", "MEMORY>", " HEALTH"}, mapped(gpus, func(g report.GPU) []string {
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
		return indentLast([]string{g.Node, whole(g.Index), " " + model, gpuHolder(&g), cmp.Or(g.User, "-"), use, memory, gpuHealth(&g)})
	}))
}

func (v *gpuList) text(p *printer) {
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
		p.line("No job%s was seen holding a GPU idle in the last %s.", whose, units.FormatDuration(v.Window))
		return
	}
	var wasted float64
	p.line("Jobs%s that held GPUs idle in the last %s:", whose, units.FormatDuration(v.Window))
	p.table([]string{"JOB", "USER", "IDLE GPU-HOURS>", "HELD GPU-HOURS>", "IDLE>"}, mapped(v.Idle, func(i store.IdleGPUs) []string {
		wasted += i.IdleSeconds
		return []string{i.Job, i.User, decimal(hours(i.IdleSeconds), 2), decimal(hours(i.HeldSeconds), 2), decimal(units.Percent(i.IdleSeconds, i.HeldSeconds), 0) + "%"}
	}))
	p.blank()
	p.line("%.2f GPU-hours wasted by %s", hours(wasted), units.Count(len(v.Idle), "job"))
}
