package command

import (
	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showplanSpec = &spec{
	name:    "showplan",
	summary: "Show what lanai would start now, and what it has promised",
	details: `Beside Maui, under "lanai serve --monitor", this lists the jobs that lanai would have
started and Maui has not, and since when. In a pause it lists what resuming would start.`,
	examples: []string{"showplan"},
	define: func(*pflag.FlagSet) action {
		return func(r *request, _ []string) (result, error) {
			plan := r.view.Plan
			v := &planSummary{Mode: r.mode(), Promises: []plannedJob{}}
			v.Starts = mapped(plan.Starts, func(s sched.Start) plannedJob {
				return plannedJob{Job: r.rows.Job(s.Job), Placement: s.Placement, Backfilled: s.Backfilled, Since: unix(r.view.JobDetail(s.Job).WantedSince)}
			})
			for _, promise := range plan.Promises {
				if j := r.view.Job(promise.Job); j != nil {
					v.Promises = append(v.Promises, plannedJob{Job: r.rows.Job(j), Placement: promise.Placement, Start: promise.Start})
				}
			}
			v.Preemptions = mapped(plan.Preemptions, func(p sched.Preemption) preemption {
				return preemption{sched.ShortID(p.Victim.ID), sched.ShortID(p.For.ID), p.Mode}
			})
			return v, nil
		}
	},
}

type planSummary struct {
	heading
	Mode        string       `json:"mode"`
	Starts      []plannedJob `json:"starts"`
	Promises    []plannedJob `json:"promises"`
	Preemptions []preemption `json:"preemptions"`
}

type plannedJob struct {
	report.Job
	Placement  sched.Placement `json:"placement"`
	Backfilled bool            `json:"backfilled,omitempty"`
	Since      sched.Time      `json:"startable_since,omitempty"`
	Start      sched.Time      `json:"promised_start,omitempty"`
}

type preemption struct {
	Victim string            `json:"victim"`
	For    string            `json:"for"`
	Mode   sched.PreemptMode `json:"mode"`
}

func (v *planSummary) text(p *printer) {
	section := func(title, column string, jobs []plannedJob, cell func(plannedJob) string) {
		p.line("%s: %s", title, units.Count(len(jobs), "job"))
		if len(jobs) > 0 {
			p.table([]string{"JOB", "USER", "QUEUE", "PROC>", "GPUS>", "WCLIMIT>", column + ">", " NODES"}, mapped(jobs, func(j plannedJob) []string {
				return indentLast([]string{j.ID, word(j.User), word(j.Queue), whole(j.Cores), whole(j.GPUs), j.Limit().String(), cell(j), describePlacement(j.Placement)})
			}))
		}
		p.blank()
	}
	title := "Starting now"
	switch v.Mode {
	case "monitoring":
		title = "lanai would have started, and the other scheduler has not"
	case "paused":
		title = "Would start if scheduling resumed"
	}
	section(title, "STARTABLE FOR", v.Starts, func(j plannedJob) string {
		if j.Since == 0 {
			return "-"
		}
		return report.Until(j.Since, v.Time).String()
	})
	section("Promised a start", "STARTS BY", v.Promises, func(j plannedJob) string { return p.date(j.Start) })
	for _, each := range v.Preemptions {
		p.line("To %s: job %s, for job %s", each.Mode, each.Victim, each.For)
	}
}
