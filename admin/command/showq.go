package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

var showqSpec = &spec{
	name:    "showq",
	summary: "List the running, idle and blocked jobs",
	details: `Running jobs are in order of time left, and waiting ones by priority. An idle job
waits only for its turn; a blocked one is held, over a limit or cannot run.
Without -v the rows are exactly Maui's, for the programs that read them.
In -i, * marks a job with a promised start. In -r, - marks a preemptible job.
-c, -n, -s and -w are Moab's. -c lists at most the last 10,000 jobs.`,
	examples: []string{"showq -v -u alice", "showq -b", "showq --xml -w class=gpu"},
	moab:     true,
	define: func(flags *pflag.FlagSet) action {
		var f queueFilter
		flags.BoolP("running", "r", false, "only running jobs, in more detail")
		flags.BoolP("idle", "i", false, "only idle jobs, with their priority")
		flags.BoolP("blocked", "b", false, "only blocked jobs, with the reason")
		flags.BoolP("completed", "c", false, "only the jobs that ended in the last day, with their completion code")
		summary := flags.BoolP("summary", "s", false, "only count the jobs")
		names := flags.BoolP("names", "n", false, "give each job's name in place of its id")
		verbose := flags.BoolP("verbose", "v", false, "add GPUs, and the queue, name or reason")
		flags.StringVarP(&f.user, "user", "u", "", "only the jobs of `USER`")
		flags.StringVarP(&f.partition, "partition", "p", "", "only the jobs and nodes of `PARTITION`")
		flags.StringVar(&f.queue, "queue", "", "only the jobs in `QUEUE`")
		flags.BoolVar(&f.gpus, "gpus", false, "only the jobs that use GPUs")
		where := flags.StringSliceP("where", "w", nil, "only the jobs with `NAME=VALUE`: user, group, acct, class, qos or partition")
		return func(r *request, _ []string) (_ result, err error) {
			if f.section, err = oneOf(flags, "running", "idle", "blocked", "completed"); err != nil {
				return nil, err
			}
			if err := f.where(*where); err != nil {
				return nil, err
			}
			if f.partition, err = r.partition(f.partition); err != nil {
				return nil, err
			}
			// Any filter but the user's name would tell more of a job than its plain row does.
			if f == (queueFilter{user: f.user}) && r.view.Hides(f.user) {
				r = r.withPlainRows()
			}
			q, err := r.listQueue(f)
			if err != nil {
				return nil, err
			}
			q.verbose, q.summary, q.names = *verbose, *summary, *names
			return q, nil
		}
	},
}

type queueList struct {
	heading
	Active    []report.ActiveJob  `json:"active,omitzero"`
	Idle      []report.WaitingJob `json:"idle,omitzero"`
	Blocked   []report.WaitingJob `json:"blocked,omitzero"`
	Completed []*checkedJob       `json:"completed,omitzero"`
	Load      report.Load         `json:"load"`

	section                 string
	verbose, summary, names bool
	configuredNodes         int
}

func (r *request) listQueue(f queueFilter) (q *queueList, err error) {
	q = &queueList{Load: r.rows.Load(f.partition), section: f.section}
	for _, n := range r.view.Snapshot.Nodes {
		if f.partition == "" || n.PartitionName() == f.partition {
			q.configuredNodes++
		}
	}
	if f.section == "completed" {
		q.Completed, err = r.completedJobs(f)
		return q, err
	}
	keep := func(j *sched.Job) bool { return f.keeps(r, j, func() sched.Owner { return r.rows.Owner(j) }) }
	wants := func(section string) bool { return f.section == "" || f.section == section }
	if wants("running") {
		q.Active = mapped(slices.DeleteFunc(r.rows.Started(), func(j *sched.Job) bool { return !keep(j) }), r.rows.ActiveJob)
	}
	if f.section == "running" {
		return q, nil
	}
	idle := make([]sched.Wait, 0, len(r.view.Plan.Waiting))
	var blocked []sched.Wait
	for w := range r.rows.Queue() {
		switch {
		case !keep(w.Job):
		case report.InLine(w):
			if w.Reason.Cause == report.Ready && (r.json || r.xml || f.section == "idle") {
				w.Priority = r.view.Plan.Priority(w.Job).Total
			}
			idle = append(idle, w)
		default:
			blocked = append(blocked, w)
		}
	}
	if wants("idle") {
		q.Idle = mapped(idle, r.rows.WaitingJob)
	}
	if wants("blocked") {
		q.Blocked = mapped(blocked, r.rows.WaitingJob)
	}
	return q, nil
}

func (q *queueList) text(p *printer) {
	if q.summary {
		q.summaryText(p)
		return
	}
	switch q.section {
	case "completed":
		q.completedText(p)
	case "running":
		q.runningText(p)
	case "idle":
		q.idleText(p)
	case "blocked":
		q.blockedText(p)
	default:
		q.overviewText(p)
	}
}

// summaryText counts the sections that were asked for, in Moab's words.
func (q *queueList) summaryText(p *printer) {
	var counts []string
	add := func(wanted bool, what string, count int) {
		if wanted {
			counts = append(counts, what+" jobs: "+whole(count))
		}
	}
	add(q.Active != nil, "active", len(q.Active))
	add(q.Idle != nil, "eligible", len(q.Idle))
	add(q.Blocked != nil, "blocked", len(q.Blocked))
	add(q.Completed != nil, "completed", len(q.Completed))
	p.line("%s", strings.Join(counts, "  "))
	p.blank()
	p.line("Total jobs:  %d", len(q.Active)+len(q.Idle)+len(q.Blocked)+len(q.Completed))
}

// label returns what stands first in a job's row. A private row has no name.
func (q *queueList) label(j *report.Job) string {
	if q.names && j.Name != "" {
		return word(j.Name)
	}
	return j.ID
}

// shown returns all of a row's cells with -v, and otherwise only as many as Maui has.
func (q *queueList) shown(maui int, cells ...string) []string {
	if q.verbose {
		return cells
	}
	return cells[:maui]
}

func (q *queueList) overviewText(p *printer) {
	columns := units.Columns{-18, 8, 10, 5, 11, 20, 5, -10, -16, 0}
	section := func(title, limit, since, last string) {
		p.tinted(bold, "%s", title)
		p.row(columns, q.shown(6, "JOBNAME", "USERNAME", "STATE", "PROC", limit, since, "GPUS", "QUEUE", "NAME", last)...)
		p.blank()
	}
	row := func(j *report.Job, limit sched.Duration, since sched.Time, last string) {
		cells := q.shown(6, q.label(j), word(j.User), j.State, whole(j.Cores), limit.String(), p.date(since), whole(j.GPUs), j.Queue, j.Name, last)
		if j.Private {
			cells = cells[:6]
		}
		p.row(columns, cells...)
	}
	waiting := func(title string, jobs []report.WaitingJob) {
		section(title, "WCLIMIT", "QUEUETIME", "REASON")
		for i := range jobs {
			row(&jobs[i].Job, jobs[i].Limit(), jobs[i].Submitted, jobs[i].Reason.Text)
		}
		p.blank()
	}

	section("ACTIVE JOBS--------------------", "REMAINING", "STARTTIME", "HOST")
	for i := range q.Active {
		row(&q.Active[i].Job, q.Active[i].Remaining, q.Active[i].Started, q.Active[i].Host)
	}
	p.blank()
	// Parsers want three spaces after "of", which Maui gives only for two digits.
	summary := func(lead, what string, u report.Use) {
		p.line("%-21s %4d of   %-20s (%.2f%%)", lead, u.Active, whole(u.Total)+" "+what+" Active", u.Percent())
	}
	summary(fmt.Sprintf("%6d Active %s", len(q.Active), units.Plural(len(q.Active), "Job")), "Processors", q.Load.Cores)
	summary("", "Nodes", q.Load.Nodes)
	if q.Load.GPUs.Total > 0 {
		summary("", "GPUs", q.Load.GPUs)
	}
	p.blank()

	waiting("IDLE JOBS----------------------", q.Idle)
	p.line("%s", units.Count(len(q.Idle), "Idle Job"))
	p.blank()
	waiting("BLOCKED JOBS----------------", q.Blocked)
	p.line("Total Jobs: %d   Active Jobs: %d   Idle Jobs: %d   Blocked Jobs: %d",
		len(q.Active)+len(q.Idle)+len(q.Blocked), len(q.Active), len(q.Idle), len(q.Blocked))
}

// qosLetters gives the two letters that Maui shows of a QOS.
func qosLetters(qos string) string {
	if qos == "" {
		return "DE"
	}
	return fmt.Sprintf("%.2s", word(qos))
}

func (q *queueList) runningText(p *printer) {
	columns := units.Columns{19, 1, 3, 6, 8, 2, 9, 8, 8, 5, 11, 20, 5, 0}
	p.tintedRow(bold, columns, q.shown(12, "JobName ", "S", "Par", "Effic", "XFactor", "Q", "User", "Group", "MHost", "Procs", "Remaining", "StartTime", "GPUs", "Name")...)
	p.blank()
	for i := range q.Active {
		j := &q.Active[i]
		p.row(columns, q.shown(12, marked(q.label(&j.Job), "-", j.Preemptible), j.State[:1], fmt.Sprintf("%.3s", word(j.Partition)),
			decimal(j.Efficiency, 2), decimal(j.Expansion, 1), qosLetters(j.QOS), word(j.User), word(j.Group), word(j.Host),
			whole(j.Cores), j.Remaining.String(), p.date(j.Started), whole(j.GPUs), j.Name)...)
	}
	p.blank()
	var gpus string
	if g := q.Load.GPUs; g.Total > 0 {
		gpus = fmt.Sprintf("   %d of %d GPUs Active (%.2f%%)", g.Active, g.Total, g.Percent())
	}
	p.line("%3d Jobs   %5d of %5d Processors Active (%.2f%%)%s", len(q.Active), q.Load.Cores.Active, q.Load.Cores.Total, q.Load.Cores.Percent(), gpus)
}

func (q *queueList) idleText(p *printer) {
	columns := units.Columns{19, 10, 8, 2, 9, 8, 6, 11, 9, 20, 5, 0}
	p.tintedRow(bold, columns, q.shown(10, "JobName ", "Priority", "XFactor", "Q", "User", "Group", "Procs", "WCLimit", "Class", "SystemQueueTime", "GPUs", "Reason")...)
	p.blank()
	var backlog sched.Usage
	for i := range q.Idle {
		j := &q.Idle[i]
		p.row(columns, q.shown(10, marked(q.label(&j.Job), "*", j.Promise != 0), decimal(j.Priority, 0), decimal(j.Expansion, 1), qosLetters(j.QOS),
			word(j.User), word(j.Group), whole(j.Cores), j.Limit().String(), word(j.Queue), p.date(j.Submitted), whole(j.GPUs), j.Reason.Text)...)
		backlog = backlog.Plus(j.Asked())
	}
	p.blank()
	var gpus string
	if q.Load.GPUs.Total > 0 {
		gpus = fmt.Sprintf("  %.2f GPUHours", hours(backlog.GPUSeconds))
	}
	coreHours := hours(backlog.CoreSeconds)
	p.line("Jobs: %d  Total Backlog:  %.2f ProcHours  (%.2f Hours)%s", len(q.Idle), coreHours, units.Ratio(coreHours, float64(q.Load.Cores.Total)), gpus)
}

func (q *queueList) blockedText(p *printer) {
	row := func(t tint, id, user, cores, gpus, reason string) {
		if q.verbose {
			p.tintedRow(t, units.Columns{18, 9, 5, 5, 0}, id, user, cores, gpus, reason)
		} else {
			p.tintedRow(t, units.Columns{18, 9, 0}, id, user, reason)
		}
	}
	row(bold, "JobName", "User", "Procs", "GPUs", strings.Repeat(" ", 14)+"Reason")
	p.blank()
	for i := range q.Blocked {
		j := &q.Blocked[i]
		row(plain, q.label(&j.Job), word(j.User), whole(j.Cores), whole(j.GPUs), j.Reason.Text)
	}
}
