package command

import (
	"cmp"
	"slices"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
)

// This file is the commands' only way to the scheduler's view and to its history
// of jobs. Where the server's query_other_jobs is off, what it gives an ordinary
// user holds no job but her own, so a command has nothing to hide.

// viewFor returns the latest view as a caller may have it.
func (t *Tree) viewFor(caller admin.Caller) *daemon.View {
	if caller.Role >= admin.Viewer {
		return t.daemon.View()
	}
	return t.daemon.View().SeenBy(caller.User)
}

// warnings returns the warnings of the latest view, which may be newer than the request's.
func (r *request) warnings() []string { return mapped(r.daemon.View().Warnings, r.view.Redact) }

// withPlainRows returns the request with other users' jobs in its view, cut down to Maui's plain showq row.
func (r request) withPlainRows() *request {
	r.setView(r.view.WithPlainRows())
	return &r
}

// finishedRuns returns the last run of a job that has ended, or of each such element of an array.
func (r *request) finishedRuns(id string) ([]*store.Run, error) {
	runs, err := r.daemon.Finished(r.ctx, id)
	return slices.DeleteFunc(runs, func(run *store.Run) bool { return r.view.Hides(run.Job.User) }), err
}

// endedSince returns the latest runs to have ended from since on: one user's, or with "" all that the caller may see.
func (r *request) endedSince(since sched.Time, user string, limit int) (runs []*store.Run, err error) {
	if user == "" && r.view.Private() {
		user = r.Caller.User
	}
	if r.view.Hides(user) {
		return nil, nil
	}
	waitErr := r.within(r.throttle.questions, func() { runs, err = r.daemon.EndedSince(r.ctx, since, user, limit) })
	return runs, cmp.Or(waitErr, err)
}

// idleGPUs lists the jobs that have left GPUs idle since then, the most wasteful first.
func (r *request) idleGPUs(since sched.Time) ([]store.IdleGPUs, error) {
	jobs, err := r.daemon.IdleGPUs(r.ctx, since)
	return slices.DeleteFunc(jobs, func(j store.IdleGPUs) bool { return r.view.Hides(j.User) }), err
}

// usage returns what each credential of one kind used in a period, and what the
// cluster did. The line with no name is of the jobs that have no such credential.
func (r *request) usage(kind sched.Kind, period sched.Window) ([]store.CredentialTotals, store.Totals, error) {
	lines, total, err := r.daemon.Usage(r.ctx, kind, period)
	rest, visible := total, r.view.Credentials()
	for _, line := range lines {
		rest = rest.Minus(line.Totals)
	}
	lines = slices.DeleteFunc(lines, func(line store.CredentialTotals) bool { return !visible(line.Credential) })
	// A remainder below half a unit is only a rounding error.
	if rest.CoreSeconds >= 0.5 || rest.Cost >= 0.5 || rest.Jobs >= 0.5 {
		lines = append(lines, store.CredentialTotals{Credential: sched.Credential{Kind: kind}, Totals: rest})
	}
	return lines, total, err
}

// preemptions returns the preemptions from since on, by the victim's full id.
func (r *request) preemptions(since sched.Time) (map[string][]daemon.Preempted, error) {
	byVictim, err := r.daemon.Preemptions(r.ctx, since)
	for _, list := range byVictim {
		for i := range list {
			if !r.view.Shows(list[i].By) {
				list[i].By = daemon.PrivateJob
			}
		}
	}
	return byVictim, err
}
