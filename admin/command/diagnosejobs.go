package command

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

type jobTable struct {
	heading
	Jobs []jobLine `json:"jobs"`

	verbose bool
}

type jobLine struct {
	report.Job
	Partition string         `json:"partition"`
	Nodes     int64          `json:"nodes"`
	Memory    sched.Bytes    `json:"memory"`
	Features  []string       `json:"features,omitempty"`
	Queued    sched.Duration `json:"queued_for"`
	Active    bool           `json:"active"`
	Promised  bool           `json:"promised"`
	Overrun   sched.Duration `json:"past_walltime,omitempty"`
	Reason    sched.Reason   `json:"reason,omitzero"`
}

// jobsOrAll is selectJobs, for which no names mean every job.
func (r *request) jobsOrAll(names []string) ([]*sched.Job, error) {
	if len(names) == 0 {
		return r.view.Snapshot.Jobs, nil
	}
	return r.selectJobs(names)
}

func diagnoseJobs(r *request, o diagnoseOptions) (result, error) {
	jobs, err := r.jobsOrAll(o.names)
	if len(jobs) == 0 && err != nil {
		return nil, err
	}
	waits := r.rows.WaitsOf(jobs)
	return &jobTable{verbose: o.verbose, Jobs: mapped(jobs, func(j *sched.Job) jobLine {
		line := jobLine{
			Job: r.rows.Job(j), Partition: cmp.Or(j.Request.Partition, report.AllPartitions), Nodes: j.Request.Hostcount(),
			Memory: report.Size(j).Memory, Features: jobFeatures(j), Queued: r.rows.QueuedFor(j),
			Active: j.State != sched.Waiting, Promised: waits[j].Promise != 0, Reason: waits[j].Reason,
		}
		if line.Active {
			line.Partition, line.Nodes = r.rows.PartitionOf(j.Placement), int64(len(j.Placement))
		}
		if j.State == sched.Running {
			line.Overrun = max(-report.Until(r.now, j.End()), 0)
		}
		return line
	})}, err
}

func (t *jobTable) text(p *printer) {
	titles := []string{"Name", "State>", "Par>", "Proc>", "GPU>", "QOS>", "WCLimit>", "R>", "Nodes>", "User>", "Group>", "Account>", "QueuedTime>", "Mem>", "Class>", " Features"}
	if t.verbose {
		titles = append(titles, "JobName")
	}
	active := 0
	p.table(titles, mapped(t.Jobs, func(j jobLine) []string {
		reserved := "0"
		if j.Active || j.Promised {
			reserved = "1"
		}
		if j.Active {
			active++
		}
		return []string{j.ID, j.State, word(j.Partition), whole(j.Cores), whole(j.GPUs), cmp.Or(j.QOS, "DEFAULT"), j.Limit().String(), reserved, whole(j.Nodes),
			word(j.User), word(j.Group), word(cmp.Or(j.Account, "-")), j.Queued.String(), j.Memory.String(), word(j.Queue), " " + bracketed(j.Features), j.Name}[:len(titles)]
	}))
	p.blank()
	// Monitoring checks raise an alarm for a WARNING line. A job that cannot run is
	// only its user's problem, so it gets INFO.
	const killDelay = 5 * sched.Minute
	for _, j := range t.Jobs {
		switch {
		case j.Overrun > killDelay:
			p.tinted(yellow, "WARNING:  job '%s' is %s past its walltime", j.ID, j.Overrun)
		case j.Reason.Cause.Never():
			p.line("INFO:  job '%s' cannot run as it is: %s", j.ID, j.Reason.Text)
		}
	}
	p.line("Total Jobs: %d  Active Jobs: %d", len(t.Jobs), active)
}

type blockedList struct {
	heading
	Jobs []report.WaitingJob `json:"jobs"`
}

func diagnoseBlocked(r *request, o diagnoseOptions) (result, error) {
	jobs, err := r.jobsOrAll(o.names)
	if len(jobs) == 0 && err != nil {
		return nil, err
	}
	waits := r.rows.WaitsOf(jobs)
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *sched.Job) bool { return j.State != sched.Waiting || report.InLine(waits[j]) })
	return &blockedList{Jobs: mapped(jobs, func(j *sched.Job) report.WaitingJob { return r.rows.WaitingJob(waits[j]) })}, err
}

func (b *blockedList) text(p *printer) {
	p.line("Diagnosing blocked jobs (%s)", units.Count(len(b.Jobs), "job"))
	p.blank()
	for i := range b.Jobs {
		p.row(units.Columns{0, -20, 0}, "job", b.Jobs[i].ID, b.Jobs[i].Reason.Text)
	}
}
