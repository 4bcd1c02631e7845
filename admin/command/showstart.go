package command

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showstartSpec = &spec{
	name:     "showstart",
	operands: "JOB|REQUEST...",
	summary:  "Say when a job, or a request not yet submitted, will start",
	details: `A promise is a latest start that lanai keeps. An estimate supposes that every job
runs for its full walltime and that nothing of higher priority arrives.
A REQUEST is written as after qsub -l, or as CORES@DURATION. The flags say whose it would be.
Without -c it goes to the default queue, or if it could never run there to one where it could.`,
	examples:    []string{"showstart 4012", "showstart -c gpu nodes=2:ppn=8:gpus=4,walltime=4:00:00"},
	minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		owner := ownerFlags(flags)
		method := flags.StringP("estimate", "e", "", "Moab's `METHOD`: all, hist, prio or rsv; each gives the same answer")
		return func(r *request, operands []string) (result, error) {
			if !slices.Contains([]string{"", "all", "hist", "prio", "rsv"}, strings.ToLower(*method)) {
				return nil, usagef("the method is all, hist, prio or rsv, not %.80q", *method)
			}
			requests := slices.DeleteFunc(slices.Clone(operands), func(o string) bool { return !isRequest(o) })
			if len(requests) > maxDiagnosed {
				return nil, usagef("give at most %d requests at once", maxDiagnosed)
			}
			jobs, err := r.selectJobs(slices.DeleteFunc(operands, isRequest))
			list := &startList{Starts: mapped(jobs, r.startOf)}
			for _, text := range requests {
				j, fault := r.imagineRequest(*owner, text)
				if err = errors.Join(err, fault); fault == nil {
					start := r.startOf(j)
					start.ID, start.Request = "", text
					list.Starts = append(list.Starts, start)
				}
			}
			if len(list.Starts) == 0 {
				return nil, err
			}
			return list, err
		}
	},
}

type startList struct {
	heading
	Starts []start `json:"starts"`
}

type start struct {
	ID        string          `json:"id,omitempty"`
	Request   string          `json:"request,omitempty"`
	Queue     string          `json:"queue,omitempty"`
	Cores     int64           `json:"cores"`
	GPUs      int64           `json:"gpus"`
	Walltime  sched.Duration  `json:"walltime"`
	Kind      startKind       `json:"kind"`
	Start     sched.Time      `json:"start,omitempty"`
	Latest    sched.Time      `json:"promised_start,omitempty"`
	Partition string          `json:"partition,omitempty"`
	Placement sched.Placement `json:"placement,omitempty"`
	Reason    sched.Reason    `json:"reason,omitzero"`
}

type startKind string

const (
	started   startKind = "started"
	promised  startKind = "promise"
	estimated startKind = "estimate"
	unknown   startKind = "unknown"
)

func (r *request) startOf(j *sched.Job) start {
	e, total := ask(r, r.view.Plan.Estimate, j), report.Size(j)
	s := start{ID: shortID(j), Queue: j.Queue, Cores: total.Cores, GPUs: total.GPUs, Walltime: j.Request.Walltime,
		Kind: estimated, Start: max(e.Start, r.now), Partition: r.rows.PartitionOf(e.Placement), Placement: e.Placement}
	switch {
	case j.State != sched.Waiting:
		s.Kind, s.Start = started, j.Started
	case e.Start == sched.Never:
		s.Kind, s.Start, s.Partition, s.Reason = unknown, 0, "", e.Reason
	case e.Latest != 0 && r.mode() == "scheduling":
		s.Kind, s.Latest = promised, max(e.Latest, r.now)
	}
	return s
}

// text has the word "start" on only one line for each job, since scripts grep for it.
func (l *startList) text(p *printer) {
	for _, s := range l.Starts {
		subject, needs := "job "+s.ID, units.Count(s.Cores, "proc")
		if s.ID == "" {
			subject = strings.TrimSuffix("a new job in queue "+s.Queue, " in queue ")
		}
		if s.GPUs > 0 {
			needs += " and " + units.Count(s.GPUs, "GPU")
		}
		length := (&sched.Request{Walltime: s.Walltime}).Duration()
		p.line("%s requires %s for %s", subject, needs, length)
		if s.Kind == unknown {
			p.tinted(yellow, "No start can be foreseen: %s", sentence(s.Reason.Text))
			p.blank()
			continue
		}
		p.line("Earliest start in      %11s on %s", report.Until(l.Time, s.Start), p.date(s.Start))
		if s.Walltime > 0 {
			p.line("Earliest completion in %11s on %s", report.Until(l.Time, length.After(s.Start)), p.date(length.After(s.Start)))
		}
		p.line("Best Partition: %s", s.Partition)
		if len(s.Placement) > 0 {
			p.line("Nodes: %s", describePlacement(s.Placement))
		}
		switch s.Kind {
		case started:
			p.line("It has begun.")
		case promised:
			p.tinted(green, "It has a promise: whatever else arrives, it begins by %s.", p.date(s.Latest))
		default:
			p.line("This is an estimate: jobs that end early or arrive ahead of it will move it.")
		}
		p.blank()
	}
}
