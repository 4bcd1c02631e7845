package report

import (
	"cmp"
	"iter"
	"slices"

	"lanai/sched"
)

// Ready is the cause given to a job that the plan starts, and that Torque still shows as waiting.
const Ready sched.Cause = "ready"

// Queue yields every waiting job, those that could start now first and then by
// priority. The plan does not record the priority of the former.
func (r *Reader) Queue() iter.Seq[sched.Wait] {
	return func(yield func(sched.Wait) bool) {
		reason := sched.Reason{Cause: Ready, Text: "it is starting"}
		switch {
		case r.view.Monitor:
			reason.Text = "lanai would start it now, but is only monitoring"
		case r.view.Paused:
			reason.Text = "it could start now, but scheduling is paused"
		}
		for _, s := range r.view.Plan.Starts {
			if !yield(sched.Wait{Job: s.Job, Reason: reason}) {
				return
			}
		}
		for _, w := range r.view.Plan.Waiting {
			if !yield(w) {
				return
			}
		}
	}
}

// WaitsOf returns the priority, reason and promise of each of these jobs. They are
// empty for a job that is not waiting.
func (r *Reader) WaitsOf(jobs []*sched.Job) map[*sched.Job]sched.Wait {
	waits := make(map[*sched.Job]sched.Wait, len(jobs))
	for _, j := range jobs {
		waits[j] = sched.Wait{Job: j}
	}
	for w := range r.Queue() {
		if _, wanted := waits[w.Job]; wanted {
			waits[w.Job] = w
		}
	}
	return waits
}

// InLine reports whether a job is idle, in Maui's sense, and not blocked.
func InLine(w sched.Wait) bool { return w.Reason.Cause.InLine() || w.Reason.Cause == Ready }

// Started lists the jobs that have started, those with the least time left first.
func (r *Reader) Started() []*sched.Job {
	// Sorting copies of the times spares a cache miss at each comparison.
	type ending struct {
		at    sched.Time
		index int
	}
	var endings []ending
	for i, j := range r.view.Snapshot.Jobs {
		if j.State != sched.Waiting {
			endings = append(endings, ending{j.End(), i})
		}
	}
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Or(cmp.Compare(a.at, b.at), a.index-b.index) })
	jobs := make([]*sched.Job, len(endings))
	for i, e := range endings {
		jobs[i] = r.view.Snapshot.Jobs[e.index]
	}
	return jobs
}
