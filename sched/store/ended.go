package store

import (
	"context"

	"lanai/sched"
)

// EndedSince returns the runs that ended from since on, the latest first, and at most
// limit of them. They are one user's, or with "" everyone's.
func (s *Store) EndedSince(ctx context.Context, since sched.Time, user string, limit int) ([]*Run, error) {
	runs, err := jsonRows[*Run](ctx, s.reader, `SELECT body FROM runs WHERE ended >= ?1 AND
		(?2 = '' OR json_extract(CAST(body AS TEXT), '$.job.user') = ?2) ORDER BY ended DESC, job DESC LIMIT ?3`, since, user, limit)
	return runs, annotate(s.path, err)
}
