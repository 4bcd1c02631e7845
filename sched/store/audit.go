package store

import (
	"context"
	"slices"

	"lanai/sched"
)

// Self is the actor, in the audit log, of what the scheduler decides on its own.
const Self = "lanai"

// Entry is one line of the audit log.
type Entry struct {
	Time   sched.Time `json:"time"`
	Actor  string     `json:"actor"`
	Action string     `json:"action"`
	Target string     `json:"target,omitempty"`
	Detail string     `json:"detail,omitempty"`
}

// Audit returns the entries from since on, oldest first. A limit above zero keeps the newest so many.
func (s *Store) Audit(ctx context.Context, since sched.Time, limit int) ([]Entry, error) {
	if limit <= 0 {
		limit = -1
	}
	entries, err := collect(ctx, s.reader, func(e *Entry) []any { return []any{&e.Time, &e.Actor, &e.Action, &e.Target, &e.Detail} },
		"SELECT time, actor, action, target, detail FROM audit WHERE time >= ? ORDER BY id DESC LIMIT ?", since, limit)
	slices.Reverse(entries)
	return entries, annotate(s.path, err)
}

// AuditBy returns the entries of one actor from since on, oldest first.
func (s *Store) AuditBy(ctx context.Context, actor string, since sched.Time) ([]Entry, error) {
	entries, err := collect(ctx, s.reader, func(e *Entry) []any { return []any{&e.Time, &e.Actor, &e.Action, &e.Target, &e.Detail} },
		"SELECT time, actor, action, target, detail FROM audit WHERE time >= ? AND actor = ? ORDER BY time, id", since, actor)
	return entries, annotate(s.path, err)
}
