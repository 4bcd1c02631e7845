package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/store"
	"lanai/sched/units"
)

var showstatsSpec = &spec{
	name:     "showstats",
	operands: "[NAME...]",
	summary:  "Total the core-hours, GPU-hours and waits of a period",
	details: `The period is all of the kept history unless --from or --to bounds it, to the quarter
of an hour. A bare date as --to includes that day. A TIME is
` + timeForms + `.
With no year, --from is the latest such date and --to the first after that.
Hours include running jobs. Jobs, waits and accuracy are of those that finished in the period.
The row [NONE] is of the jobs that have no account or QOS. TOTAL adds up the rows shown.`,
	examples:    []string{"showstats -u --from -7d", "showstats -a --from 2027-01-01 --to 2027-03-31 --csv"},
	maxOperands: many,
	define: func(flags *pflag.FlagSet) action {
		for i, kind := range sched.Kinds {
			flags.BoolP(string(kind), "ugacq"[i:i+1], false, "one line for each "+strings.Replace(string(kind), "qos", "QOS", 1))
		}
		flags.BoolP("nodes", "n", false, "one line for each node, as it is now")
		summary := flags.BoolP("summary", "S", false, "with -n, one line for each kind of node")
		flags.BoolP("scheduler", "s", false, "the whole cluster; the default")
		verbose := flags.BoolP("verbose", "v", false, "add the hours asked for, and the scheduler's own counts")
		from := flags.String("from", "", "begin at `TIME`")
		to := flags.String("to", "", "end at `TIME`")
		csv := flags.Bool("csv", false, "print CSV")
		return func(r *request, operands []string) (result, error) {
			kind, err := oneOf(flags, "user", "group", "account", "queue", "qos", "nodes", "scheduler")
			switch {
			case err != nil:
				return nil, err
			case *csv && r.json:
				return nil, usagef("--csv and --json cannot be used together")
			case kind == "nodes" && (*csv || *from+*to != ""):
				return nil, usagef("-n shows the present, so it takes no --from, --to or --csv")
			case kind == "nodes" && *summary:
				return diagnoseHardware(r, diagnoseOptions{})
			case kind == "nodes":
				return diagnoseNodes(r, diagnoseOptions{names: operands, verbose: *verbose})
			case kind == "scheduler":
				kind = ""
			}
			if kind == "" && len(operands) > 0 {
				return nil, usagef("say what %.80q is with -u, -g, -a, -c or -q", operands[0])
			}
			s := &statistics{Kind: sched.Kind(kind), verbose: *verbose, csv: *csv}
			if s.Period, err = r.period(*from, *to); err != nil {
				return nil, err
			}
			return r.statistics(s, operands)
		}
	},
}

type statistics struct {
	heading
	Period sched.Window `json:"period"`
	Kind   sched.Kind   `json:"kind,omitempty"`
	Rows   []statsRow   `json:"rows,omitzero"`
	Total  statsRow     `json:"total"`

	Started      sched.Time  `json:"scheduler_started"`
	Cycles       int64       `json:"cycles"`
	Starts       int64       `json:"starts"`
	Backfills    int64       `json:"backfills"`
	Preemptions  int64       `json:"preemptions"`
	Load         report.Load `json:"load"`
	Idle         int         `json:"idle_jobs"`
	Blocked      int         `json:"blocked_jobs"`
	BacklogHours float64     `json:"backlog_core_hours"`

	verbose, csv bool
}

type statsRow struct {
	Name           string  `json:"name"` // empty for the jobs that have no such credential
	ActiveJobs     int64   `json:"active_jobs"`
	ActiveCores    int64   `json:"active_cores"`
	ActiveGPUs     int64   `json:"active_gpus"`
	Jobs           int64   `json:"finished_jobs"`
	CoreHours      float64 `json:"core_hours"`
	GPUHours       float64 `json:"gpu_hours"`
	CostHours      float64 `json:"cost_hours"`
	CostPercent    float64 `json:"cost_percent"`
	WaitHours      float64 `json:"mean_wait_hours"`
	Expansion      float64 `json:"mean_expansion"`
	AskedCoreHours float64 `json:"asked_core_hours"`
	AskedGPUHours  float64 `json:"asked_gpu_hours"`
	Accuracy       float64 `json:"walltime_accuracy_percent"`
}

func newStatsRow(name string, t, all store.Totals) *statsRow {
	return &statsRow{
		Name: name, Jobs: int64(t.Jobs), CoreHours: hours(t.CoreSeconds), GPUHours: hours(t.GPUSeconds), CostHours: hours(t.Cost),
		CostPercent: units.Percent(t.Cost, all.Cost), WaitHours: hours(units.Ratio(t.Waited, t.Jobs)), Expansion: units.Ratio(t.Expansion, t.Jobs),
		AskedCoreHours: hours(t.AskedCoreSeconds), AskedGPUHours: hours(t.AskedGPUSeconds), Accuracy: units.Percent(t.JobCoreSeconds, t.AskedCoreSeconds),
	}
}

func (row *statsRow) addActive(a report.Activity) {
	row.ActiveJobs, row.ActiveCores, row.ActiveGPUs = row.ActiveJobs+a.Jobs, row.ActiveCores+a.Cores, row.ActiveGPUs+a.GPUs
}

func (r *request) statistics(s *statistics, names []string) (result, error) {
	lines, total, err := r.usage(cmp.Or(s.Kind, sched.QueueKind), s.Period)
	if err != nil {
		return nil, err
	}
	c := r.view.Counters
	s.Started, s.Cycles, s.Starts, s.Backfills, s.Preemptions = unix(r.view.Started), c.Cycles, c.Starts, c.Backfills, c.Preemptions
	s.Total, s.Load = *newStatsRow("TOTAL", total, total), r.rows.Load("")
	for w := range r.withPlainRows().rows.Queue() {
		if row := r.rows.Job(w.Job); report.InLine(w) {
			s.Idle, s.BacklogHours = s.Idle+1, s.BacklogHours+hours(row.Asked().CoreSeconds)
		} else {
			s.Blocked++
		}
	}
	active, allActive := r.rows.Activity(cmp.Or(s.Kind, sched.QueueKind))
	if s.Kind == "" {
		s.Total.addActive(allActive)
		return s, nil
	}

	wanted := func(name string) bool { return len(names) == 0 || slices.Contains(names, cmp.Or(name, none)) }
	rows := map[string]*statsRow{}
	var sum store.Totals
	for _, line := range lines {
		if name := line.Credential.Name; wanted(name) {
			rows[name], sum = newStatsRow(name, line.Totals, total), sum.Plus(line.Totals)
		}
	}
	s.Total = *newStatsRow("TOTAL", sum, total)
	for name, a := range active {
		if wanted(name) && s.Period.Contains(r.now) {
			rows[name] = cmp.Or(rows[name], &statsRow{Name: name})
			rows[name].addActive(a)
			s.Total.addActive(a)
		}
	}
	s.Rows = []statsRow{}
	for _, row := range rows {
		s.Rows = append(s.Rows, *row)
	}
	slices.SortFunc(s.Rows, func(a, b statsRow) int {
		return cmp.Or(cmp.Compare(b.CostHours, a.CostHours), cmp.Compare(a.Name, b.Name))
	})
	var errs []error
	visible := r.view.Credentials()
	for _, name := range distinctInOrder(names) {
		switch {
		case rows[name] != nil, name == none && rows[""] != nil:
		case !visible(sched.Credential{Kind: s.Kind, Name: name}):
			errs = append(errs, fmt.Errorf("%s %.80q is not yours, and the server's query_other_jobs is off", s.Kind, name))
		default:
			errs = append(errs, fmt.Errorf("%s %.80q used nothing in this period", s.Kind, name))
		}
	}
	if err = errors.Join(errs...); len(s.Rows) == 0 && err != nil {
		return nil, err
	}
	return s, err
}

func (row statsRow) cells() []string {
	return []string{cmp.Or(row.Name, none), whole(row.ActiveJobs), whole(row.ActiveCores), whole(row.ActiveGPUs), whole(row.Jobs),
		decimal(row.CoreHours, 2), decimal(row.GPUHours, 2), decimal(row.CostHours, 2), decimal(row.CostPercent, 2),
		decimal(row.WaitHours, 2), decimal(row.Expansion, 2), decimal(row.Accuracy, 2), decimal(row.AskedCoreHours, 2), decimal(row.AskedGPUHours, 2)}
}

func (s *statistics) text(p *printer) {
	if s.csv {
		s.csvText(p)
		return
	}
	from := "the beginning of the record"
	if s.Period.Start != 0 {
		from = p.stamp(s.Period.Start)
	}
	p.line("statistics from %s to %s", from, p.stamp(min(s.Period.End, s.Time)))
	p.blank()
	if s.Kind == "" {
		s.clusterText(p)
		return
	}
	titles := []string{string(s.Kind), "Running>", "Procs>", "GPUs>", "Finished>", "CoreHours>", "GPUHours>", "Cost>", "%>", "AvgQH>", "AvgXF>", "WCAcc>"}
	if s.verbose {
		titles = append(titles, "CoreHReq>", "GPUHReq>")
	}
	p.table(titles, mapped(append(slices.Clip(s.Rows), s.Total), func(row statsRow) []string {
		row.Name = word(row.Name)
		return row.cells()[:len(titles)]
	}))
}

func (s *statistics) csvText(p *printer) {
	p.csv(string(cmp.Or(s.Kind, "name")), "active_jobs", "active_cores", "active_gpus", "finished_jobs", "core_hours", "gpu_hours",
		"cost_hours", "cost_percent", "mean_wait_hours", "mean_expansion", "walltime_accuracy_percent", "asked_core_hours", "asked_gpu_hours")
	for _, row := range s.Rows {
		p.csv(row.cells()...)
	}
	if s.Kind == "" {
		p.csv(s.Total.cells()...)
	}
}

func (s *statistics) clusterText(p *printer) {
	line := func(label, value, note string) { p.row(units.Columns{-30, 14, 0}, label+":", value, " "+note) }
	share := func(label string, u report.Use) {
		line(label, fmt.Sprintf("%d/%d", u.Active, u.Total), fmt.Sprintf("(%.2f%%)", u.Percent()))
	}
	t := s.Total
	share("Eligible/Idle Jobs", report.Use{Active: int64(s.Idle), Total: int64(s.Idle + s.Blocked)})
	line("Active Jobs", whole(t.ActiveJobs), "")
	line("Completed Jobs", whole(t.Jobs), "")
	line("Avg QTime (Hours)", decimal(t.WaitHours, 2), "")
	line("Avg XFactor", decimal(t.Expansion, 2), "")
	line("Avg WallClock Accuracy", decimal(t.Accuracy, 2)+"%", "")
	p.blank()
	line("Dedicated ProcHours", decimal(t.CoreHours, 2), "")
	line("Dedicated GPUHours", decimal(t.GPUHours, 2), "")
	line("Cost (ProcHours)", decimal(t.CostHours, 2), "")
	p.blank()
	share("Current Active/Total Procs", s.Load.Cores)
	share("Current Active/Total GPUs", s.Load.GPUs)
	share("Current Active/Total Nodes", s.Load.Nodes)
	line("Est Backlog (Hours)", decimal(units.Ratio(s.BacklogHours, float64(s.Load.Cores.Total)), 2), "")
	if s.verbose {
		p.blank()
		p.line("lanai active for %s, in which it ran %s and made %s (%d backfilled) and %s",
			report.Until(s.Started, s.Time), units.Count(s.Cycles, "cycle"), units.Count(s.Starts, "start"), s.Backfills, units.Count(s.Preemptions, "preemption"))
	}
}
