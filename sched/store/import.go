package store

import (
	"context"
	"database/sql"
	"fmt"

	"lanai/sched"
)

// Import adds another scheduler's history. A figure replaces the one for the
// same credential and start, and a reservation the one of the same name, so
// importing twice counts nothing twice. Nor does time that lanai has watched
// itself, as in monitor mode: a figure counts only for the part of its window
// before lanai's own record begins.
func (s *Store) Import(actor string, now sched.Time, figures []Figure, reservations []*sched.Reservation) error {
	b := NewBatch()
	for _, r := range reservations {
		b.Reservations[r.Name] = r
	}
	b.Audit = []Entry{{Time: now, Actor: actor, Action: "import",
		Detail: fmt.Sprintf("usage figures: %d, reservations: %d", len(figures), len(reservations))}}
	return annotate(s.path, transact(context.Background(), s.writer, func(tx *sql.Tx) error {
		w := newWriter(tx)
		for _, f := range figures {
			w.exec("REPLACE INTO imported VALUES (?, ?, ?, ?)", f.Window.Start, asJSON[sched.Credential]{&f.Credential},
				max(min(f.Window.End, now), f.Window.Start+1), asJSON[sched.Usage]{&f.Usage})
		}
		w.putState(b)
		w.putHistory(b)
		return w.err
	}))
}

// imported returns the figures of another scheduler that overlap w, cut off where lanai's
// own record begins.
func imported(ctx context.Context, q querier, w sched.Window) ([]Figure, error) {
	progress, err := singleRow[Progress](ctx, q, "progress")
	if err != nil {
		return nil, err
	}
	since := progress.Since
	if since == 0 {
		since = farFuture
	}
	figures, err := collect(ctx, q, func(f *Figure) []any {
		return []any{&f.Window.Start, &f.Window.End, asJSON[sched.Credential]{&f.Credential}, asJSON[sched.Usage]{&f.Usage}}
	}, "SELECT start, until, credential, usage FROM imported WHERE until > ? AND start < ?", w.Start, min(w.End, since))
	for i, f := range figures {
		kept := sched.Window{Start: f.Window.Start, End: min(f.Window.End, since)}
		figures[i] = Figure{f.Credential, kept, f.within(kept)}
	}
	return figures, err
}

// within returns the part of the figure that falls in w, taking its use as even.
func (f Figure) within(w sched.Window) sched.Usage {
	shared := max(min(f.Window.End, w.End)-max(f.Window.Start, w.Start), 0)
	return f.Usage.Times(float64(shared) / float64(f.Window.End-f.Window.Start))
}

// Figure is one credential's usage in one window of another scheduler's history.
type Figure struct {
	Credential sched.Credential // the zero Credential is the cluster's total
	Window     sched.Window     // for the window in progress, End is when the figure was written
	Usage      sched.Usage
}
