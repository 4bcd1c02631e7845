package daemon

import (
	"context"

	"lanai/sched"
	"lanai/sched/store"
)

// Finished returns the last run of a job that has ended, or of each such element of an array.
func (d *Daemon) Finished(ctx context.Context, id string) ([]*store.Run, error) {
	return d.store.Finished(ctx, id)
}

// Usage reports what each credential of one kind used within w, running jobs included.
func (d *Daemon) Usage(ctx context.Context, kind sched.Kind, w sched.Window) (lines []store.CredentialTotals, total store.Totals, err error) {
	return d.store.Usage(ctx, kind, w, sched.Time(d.Now().Unix()))
}

// Audit returns the changes made from since on, oldest first. A limit above zero keeps the newest so many.
func (d *Daemon) Audit(ctx context.Context, since sched.Time, limit int) ([]store.Entry, error) {
	return d.store.Audit(ctx, since, limit)
}

// IdleGPUs lists the jobs that have left GPUs idle since then, the most wasteful first.
func (d *Daemon) IdleGPUs(ctx context.Context, since sched.Time) ([]store.IdleGPUs, error) {
	return d.store.IdleGPUs(ctx, since)
}

// LastGroup returns the group of a user's last stored run, or "".
func (d *Daemon) LastGroup(ctx context.Context, user string) (string, error) {
	run, err := d.store.LastRunOf(ctx, user)
	if run == nil {
		return "", err
	}
	return run.Job.Group, err
}

// EndedSince returns the latest runs to have ended from since on: one user's, or with "" everyone's.
func (d *Daemon) EndedSince(ctx context.Context, since sched.Time, user string, limit int) ([]*store.Run, error) {
	return d.store.EndedSince(ctx, since, user, limit)
}
