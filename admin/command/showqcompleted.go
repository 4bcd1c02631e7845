package command

import (
	"cmp"
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/store"
	"lanai/sched/units"
)

// showq -c looks back so far, and reads at most so many jobs from the store.
const (
	completedWithin = sched.Day
	maxCompleted    = 10_000
)

// completedJobs lists the jobs that ended lately, in the order in which they did.
func (r *request) completedJobs(f queueFilter) ([]*checkedJob, error) {
	since := r.now - sched.Time(completedWithin)
	runs, err := r.endedSince(since, f.user, maxCompleted)
	if err != nil {
		return nil, err
	}
	slices.Reverse(runs)
	runs = append(runs, r.neverRan(func(*sched.Job) bool { return true })...)
	runs = slices.DeleteFunc(runs, func(run *store.Run) bool {
		// A job that was requeued has an ended run, and is not over.
		return run.Ended < since || r.view.Job(run.Job.ID) != nil || !f.keeps(r, &run.Job, func() sched.Owner { return run.Owner })
	})
	slices.SortStableFunc(runs, func(a, b *store.Run) int { return cmp.Compare(a.Ended, b.Ended) })
	return mapped(runs, r.checkFinished), nil
}

// code returns Moab's completion code, or "" if nothing has told how the job ended.
func (f *finish) code() string {
	switch f.Outcome {
	case store.Completed:
		return whole(f.ExitStatus)
	case neverRan:
		return "CNCLD"
	}
	return ""
}

// completedText has Moab's columns. The store keeps no CPU time, so EFFIC is always a dash.
func (q *queueList) completedText(p *printer) {
	columns := units.Columns{-18, 1, 5, 4, 6, 8, 2, 9, 8, 12, 5, 11, 20, 5, 0}
	p.tinted(bold, "completed jobs------------------------")
	p.row(columns, q.shown(13, "JOBID", "S", "CCODE", "PAR", "EFFIC", "XFACTOR", "Q", "USERNAME", "GROUP", "MHOST", "PROCS", "WALLTIME", "COMPLETIONTIME", "GPUS", "NAME")...)
	p.blank()
	for _, j := range q.Completed {
		state, host := "C", "-"
		if j.Finished.Outcome != store.Completed {
			state = "V" // Moab's letter for a job that was removed, since R means running
		}
		if len(j.Placement) > 0 {
			host = j.Placement[0].Node
		}
		p.row(columns, q.shown(13, q.label(&j.Job), state, cmp.Or(j.Finished.code(), "-"), fmt.Sprintf("%.3s", word(j.Partition)), "-", decimal(j.Expansion, 1),
			qosLetters(j.QOS), word(j.User), word(j.Group), host, whole(j.Cores), j.Ran.String(), p.date(j.Finished.Time), whole(j.GPUs), j.Name)...)
	}
	p.blank()
	p.line("%s", units.Count(len(q.Completed), "completed job"))
}
