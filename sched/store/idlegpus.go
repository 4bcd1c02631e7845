package store

import (
	"context"

	"lanai/sched"
)

// IdleGPUs is how much of one job's GPU time went unused, of that which was measured.
type IdleGPUs struct {
	Job         string  `json:"job"`
	User        string  `json:"user"`
	IdleSeconds float64 `json:"idle_gpu_seconds"`
	HeldSeconds float64 `json:"held_gpu_seconds"`
}

const idleSpan = sched.Time(sched.Hour)

type idleBucket struct {
	start sched.Time
	job   string
}

// AddIdle records one measurement of a job's GPUs.
func (b *Batch) AddIdle(at sched.Time, i IdleGPUs) {
	key := idleBucket{floor(at, idleSpan), i.Job}
	i.IdleSeconds += b.idle[key].IdleSeconds
	i.HeldSeconds += b.idle[key].HeldSeconds
	b.idle[key] = i
}

// IdleGPUs lists the jobs that left GPUs idle from the hour that holds since, the most wasteful first.
func (s *Store) IdleGPUs(ctx context.Context, since sched.Time) ([]IdleGPUs, error) {
	list, err := collect(ctx, s.reader, func(i *IdleGPUs) []any { return []any{&i.Job, &i.User, &i.IdleSeconds, &i.HeldSeconds} },
		`SELECT job, user, sum(idle), sum(held) FROM idle_gpus WHERE start >= ?
		GROUP BY job, user HAVING sum(idle) > 0 ORDER BY sum(idle) DESC, job`, floor(since, idleSpan))
	return list, annotate(s.path, err)
}
