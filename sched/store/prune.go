package store

import (
	"context"
	"database/sql"

	"lanai/sched"
)

// How long history is kept.
const (
	RunRetention     = 90 * sched.Day
	IdleGPURetention = 30 * sched.Day
	UsageRetention   = 2 * 366 * sched.Day
	AuditRetention   = 2 * 366 * sched.Day
)

// Prune removes the history that is past its retention. SQLite reuses the space.
func (s *Store) Prune(now sched.Time) error {
	before := func(d sched.Duration) sched.Time { return now - sched.Time(d) }
	return annotate(s.path, transact(context.Background(), s.writer, func(tx *sql.Tx) error {
		w := newWriter(tx)
		w.exec("DELETE FROM runs WHERE ended < ?", before(RunRetention))
		w.exec("DELETE FROM idle_gpus WHERE start < ?", before(IdleGPURetention))
		w.exec("DELETE FROM audit WHERE time < ?", before(AuditRetention))
		w.exec("DELETE FROM imported WHERE until < ?", before(UsageRetention))
		for _, span := range spans {
			w.exec("DELETE FROM usage WHERE span = ? AND start < ?", span, floor(before(UsageRetention), coarseSpan))
		}
		// Users can make up accounts, so owners without usage must go too. Finding them is
		// slow, so it is done only when the statement before has removed a day of usage.
		w.exec("DELETE FROM owners WHERE changes() > 0 AND id NOT IN (SELECT owner FROM usage WHERE span = ?)", coarseSpan)
		return w.err
	}))
}
