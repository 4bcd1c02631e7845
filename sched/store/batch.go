package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
)

// Batch is a set of changes that reach the disk together or not at all. One
// that could not be committed can be added to and committed later.
type Batch struct {
	Progress     *Progress
	Promises     *[]sched.Promise              // replaces all
	Reservations map[string]*sched.Reservation // nil removes one
	Controls     map[string]Control            // by job; a zero Control removes it
	Runs         map[string]*Run               // by job
	Launches     map[string]*Launch            // by job; nil removes one
	Memos        rm.Memos                      // an empty text removes one
	Audit        []Entry

	usage map[usageBucket]Totals
	idle  map[idleBucket]IdleGPUs
}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	return &Batch{
		Reservations: map[string]*sched.Reservation{}, Controls: map[string]Control{}, Runs: map[string]*Run{},
		Launches: map[string]*Launch{}, Memos: rm.Memos{}, usage: map[usageBucket]Totals{}, idle: map[idleBucket]IdleGPUs{},
	}
}

// Empty reports whether there is nothing to write.
func (b *Batch) Empty() bool {
	return b.Progress == nil && b.Promises == nil &&
		len(b.Reservations)+len(b.Controls)+len(b.Runs)+len(b.Launches)+len(b.Memos)+len(b.Audit)+len(b.usage)+len(b.idle) == 0
}

// Commit writes the batch. When it returns nil, the changes survive a power cut.
func (s *Store) Commit(b *Batch) error {
	return annotate(s.path, transact(context.Background(), s.writer, func(tx *sql.Tx) error {
		w := newWriter(tx)
		w.putState(b)
		w.putHistory(b)
		return w.err
	}))
}

// writer runs the statements of one transaction, and does nothing more once one has
// failed.
type writer struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

func newWriter(tx *sql.Tx) *writer { return &writer{tx: tx, prepared: map[string]*sql.Stmt{}} }

func (w *writer) exec(query string, args ...any) {
	if w.err == nil && w.prepared[query] == nil {
		w.prepared[query], w.err = w.tx.Prepare(query)
	}
	if w.err == nil {
		_, w.err = w.prepared[query].Exec(args...)
	}
}

// putState writes the part of a batch that Load reads back, apart from the runs.
func (w *writer) putState(b *Batch) {
	if b.Progress != nil {
		w.exec("REPLACE INTO progress VALUES (1, ?)", asJSON[Progress]{b.Progress})
	}
	if b.Promises != nil {
		w.exec("REPLACE INTO promises VALUES (1, ?)", asJSON[[]sched.Promise]{b.Promises})
	}
	for name, r := range b.Reservations {
		if r == nil {
			w.exec("DELETE FROM reservations WHERE name = ?", name)
		} else {
			w.exec("REPLACE INTO reservations VALUES (?, ?)", name, asJSON[sched.Reservation]{r})
		}
	}
	for job, l := range b.Launches {
		if l == nil {
			w.exec("DELETE FROM launches WHERE job = ?", job)
		} else {
			w.exec("REPLACE INTO launches VALUES (?, ?)", job, asJSON[Launch]{l})
		}
	}
	for name, text := range b.Memos {
		if text == "" {
			w.exec("DELETE FROM memos WHERE name = ?", name)
		} else {
			w.exec("REPLACE INTO memos VALUES (?, ?)", name, text)
		}
	}
	for job, c := range b.Controls {
		if c.IsZero() {
			w.exec("DELETE FROM controls WHERE job = ?", job)
		} else {
			w.exec("REPLACE INTO controls VALUES (?, ?)", job, asJSON[Control]{&c})
		}
	}
}

var addUsage = fmt.Sprintf(`INSERT INTO usage VALUES (?, ?, ?%s) ON CONFLICT DO UPDATE SET %s`,
	strings.Repeat(", ?", len(totalColumns)), eachTotal("@ = @ + excluded.@"))

// eachTotal lists the pattern once for each column of Totals, which stands in for @.
func eachTotal(pattern string) string {
	var list []string
	for _, column := range totalColumns {
		list = append(list, strings.ReplaceAll(pattern, "@", column))
	}
	return strings.Join(list, ", ")
}

func (w *writer) ownerID(o sched.Owner) (id int64) {
	w.exec("INSERT OR IGNORE INTO owners (body) VALUES (?)", asJSON[sched.Owner]{&o})
	if w.err == nil {
		w.err = w.tx.QueryRow("SELECT id FROM owners WHERE body = ?", asJSON[sched.Owner]{&o}).Scan(&id)
	}
	return id
}

// putHistory writes the runs, the usage and the audit entries of a batch.
func (w *writer) putHistory(b *Batch) {
	for job, r := range b.Runs {
		ended := sql.NullInt64{Int64: int64(r.Ended), Valid: r.Outcome != Unfinished}
		w.exec("REPLACE INTO runs VALUES (?, ?, ?)", job, ended, asJSON[Run]{r})
	}
	ids := map[sched.Owner]int64{}
	for at, totals := range b.usage {
		if ids[at.owner] == 0 {
			ids[at.owner] = w.ownerID(at.owner)
		}
		args := []any{int64(at.span), int64(at.start), ids[at.owner]}
		for _, figure := range totals.fields() {
			args = append(args, *figure)
		}
		w.exec(addUsage, args...)
	}
	for at, i := range b.idle {
		w.exec(`INSERT INTO idle_gpus VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET idle = idle + excluded.idle, held = held + excluded.held`,
			at.start, i.Job, i.User, i.IdleSeconds, i.HeldSeconds)
	}
	for _, e := range b.Audit {
		w.exec("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", e.Time, e.Actor, e.Action, e.Target, e.Detail)
	}
}
