package store

import (
	"context"

	"lanai/sched"
)

// LastRunOf returns the run of a user's that ended last, or nil.
func (s *Store) LastRunOf(ctx context.Context, user string) (*Run, error) {
	runs, err := bodies[*Run](ctx, s.reader,
		"SELECT body FROM runs WHERE ended IS NOT NULL AND json_extract(CAST(body AS TEXT), '$.job.user') = ? ORDER BY ended DESC LIMIT 1", user)
	if len(runs) == 0 {
		return nil, explain(s.path, err)
	}
	return runs[0], explain(s.path, err)
}

// AuditBy returns the entries of one actor from since on, oldest first.
func (s *Store) AuditBy(ctx context.Context, actor string, since sched.Time) ([]Entry, error) {
	entries, err := collect(ctx, s.reader, func(e *Entry) []any { return []any{&e.Time, &e.Actor, &e.Action, &e.Target, &e.Detail} },
		"SELECT time, actor, action, target, detail FROM audit WHERE time >= ? AND actor = ? ORDER BY time, id", since, actor)
	return entries, explain(s.path, err)
}

// Minus returns what is left of t without o.
func (t Totals) Minus(o Totals) Totals {
	others := o.fields()
	for i, f := range t.fields() {
		*f = max(*f-*others[i], 0)
	}
	return t
}
