package store

import (
	"context"
	"database/sql"

	"lanai/sched"
	"lanai/sched/rm"
)

// State is what a scheduler needs in order to carry on where the last one stopped.
type State struct {
	Progress     Progress
	Reservations []*sched.Reservation // by name
	Controls     map[string]Control
	Promises     []sched.Promise
	OpenRuns     []*Run
	Launches     []*Launch
	Memos        rm.Memos // nil if there are none
}

// Load reads the state.
func (s *Store) Load(ctx context.Context) (*State, error) {
	state := &State{Controls: map[string]Control{}}
	err := transact(ctx, s.reader, func(tx *sql.Tx) (err error) {
		if state.Progress, err = singleRow[Progress](ctx, tx, "progress"); err != nil {
			return err
		}
		if state.Promises, err = singleRow[[]sched.Promise](ctx, tx, "promises"); err != nil {
			return err
		}
		if state.Reservations, err = jsonRows[*sched.Reservation](ctx, tx, "SELECT body FROM reservations ORDER BY name"); err != nil {
			return err
		}
		if state.OpenRuns, err = openRuns(ctx, tx); err != nil {
			return err
		}
		if state.Launches, err = jsonRows[*Launch](ctx, tx, "SELECT body FROM launches"); err != nil {
			return err
		}
		if state.Memos, err = memos(ctx, tx); err != nil {
			return err
		}
		type row struct {
			job     string
			control Control
		}
		rows, err := collect(ctx, tx, func(r *row) []any { return []any{&r.job, asJSON[Control]{&r.control}} }, "SELECT job, body FROM controls")
		for _, r := range rows {
			state.Controls[r.job] = r.control
		}
		return err
	})
	return state, annotate(s.path, err)
}

// singleRow reads a table of one row. An empty table gives the zero value.
func singleRow[T any](ctx context.Context, q querier, table string) (value T, err error) {
	rows, err := jsonRows[T](ctx, q, "SELECT body FROM "+table)
	if len(rows) > 0 {
		value = rows[0]
	}
	return value, err
}

func openRuns(ctx context.Context, q querier) ([]*Run, error) {
	return jsonRows[*Run](ctx, q, "SELECT body FROM runs WHERE ended IS NULL")
}

func memos(ctx context.Context, q querier) (rm.Memos, error) {
	type row struct{ name, text string }
	rows, err := collect(ctx, q, func(r *row) []any { return []any{&r.name, &r.text} }, "SELECT name, body FROM memos")
	if len(rows) == 0 {
		return nil, err
	}
	all := rm.Memos{}
	for _, r := range rows {
		all[r.name] = r.text
	}
	return all, err
}

// Progress is how far the scheduler has come.
type Progress struct {
	// Since is when lanai's own record of usage begins; 0 before the first cycle.
	Since sched.Time `json:"since"`
	Seen  sched.Time `json:"seen"` // the last good read of Torque
	rm.LogPosition
	// LogRead is when the log was last read to its end. No true record after that place is older.
	LogRead sched.Time `json:"log_read,omitempty"`

	Paused bool `json:"paused,omitempty"`
}
