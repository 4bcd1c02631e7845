package store

import (
	"context"
	"slices"
	"strings"

	"lanai/sched"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Unfinished Outcome = ""          // it has not ended
	Completed  Outcome = "completed" // ExitStatus is known
	Requeued   Outcome = "requeued"
	Vanished   Outcome = "vanished" // it left Torque unseen, so Ended is when it was last seen
)

// Run is the latest run of one job.
type Run struct {
	Job        sched.Job   `json:"job"` // with Started, Paused and Placement
	Owner      sched.Owner `json:"owner"`
	Outcome    Outcome     `json:"outcome,omitempty"`
	Ended      sched.Time  `json:"ended,omitempty"`
	ExitStatus int         `json:"exit_status"`
	Used       sched.Usage `json:"used"` // by all of the job's runs, up to Charged

	// Charged is the time up to which the job has been paid for. It never goes
	// back, which is why no second is charged twice. An open run owes Rate for
	// each second since.
	Charged sched.Time  `json:"charged"`
	Rate    sched.Usage `json:"rate"`
	Counted bool        `json:"counted,omitempty"` // it is among the finished jobs in Totals

	// StartCount is the server's number for this run; 0 if it has not shown one.
	StartCount int64 `json:"start_count,omitempty"`
	// Walltime is what the run began with. Job has the one in force, which may be longer.
	Walltime sched.Duration `json:"walltime,omitempty"`
	// FromCheckpoint marks a run that went on from a checkpoint. The server shows an earlier start for it.
	FromCheckpoint bool `json:"restart,omitempty"`
	// Gone is when the server was first seen without this run, if nothing had told of its end,
	// or when lanai learnt of its requeue as that was logged.
	Gone sched.Time `json:"gone,omitempty"`
	// Unconfirmed marks a run that only the accounting log speaks of.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Hints are what the log has said of the job since the server last showed this run going on.
	Hints []Hint `json:"hints,omitempty"`
}

// Hint is a start or an end of a run, according to the accounting log.
type Hint struct {
	At         sched.Time `json:"at"`
	Outcome    Outcome    `json:"outcome,omitempty"` // Unfinished for a start
	Job        *sched.Job `json:"job,omitempty"`     // nil for a requeue, and for a restart from a checkpoint
	ExitStatus int        `json:"exit_status,omitempty"`
	Irregular  bool       `json:"irregular,omitempty"` // a user's text has visibly had a hand in it

	// Earliest is the oldest that a true record could be when this one was read.
	Earliest sched.Time `json:"earliest"`
	Live     bool       `json:"live,omitempty"` // it was read as it was written, and not while catching up
}

// Launch is a start that lanai has sent, and whose run the server has yet to show.
type Launch struct {
	Job sched.Job  `json:"job"` // as it was planned, with its Placement
	At  sched.Time `json:"at"`
}

// Run returns the latest run of the job with exactly that id, or nil. It is for the
// goroutine that writes, and so does not wait behind other callers' long queries.
func (s *Store) Run(ctx context.Context, job string) (*Run, error) {
	runs, err := jsonRows[*Run](ctx, s.writer, "SELECT body FROM runs WHERE job = ?", job)
	if len(runs) == 0 {
		return nil, annotate(s.path, err)
	}
	return runs[0], annotate(s.path, err)
}

// Finished returns the ended runs of a job or of an array's elements, in order
// of ending. The id may be full or short: 12, 12.head, 12[3], 12[].
func (s *Store) Finished(ctx context.Context, id string) ([]*Run, error) {
	short, server, _ := strings.Cut(id, ".")
	short = strings.TrimSuffix(short, "[]")
	// In ASCII, / follows the dot and \ follows the bracket.
	runs, err := jsonRows[*Run](ctx, s.reader, `SELECT body FROM runs WHERE +ended IS NOT NULL AND
		(job = ?1 OR job > ?1 || '.' AND job < ?1 || '/' OR job > ?1 || '[' AND job < ?1 || '\') ORDER BY +ended, job`, short)
	runs = slices.DeleteFunc(runs, func(r *Run) bool {
		_, own, _ := strings.Cut(r.Job.ID, ".")
		return server != "" && !strings.HasPrefix(own+".", server+".")
	})
	return runs, annotate(s.path, err)
}

// LastRunOf returns the run of a user's that ended last, or nil.
func (s *Store) LastRunOf(ctx context.Context, user string) (*Run, error) {
	runs, err := jsonRows[*Run](ctx, s.reader,
		"SELECT body FROM runs WHERE ended IS NOT NULL AND json_extract(CAST(body AS TEXT), '$.job.user') = ? ORDER BY ended DESC LIMIT 1", user)
	if len(runs) == 0 {
		return nil, annotate(s.path, err)
	}
	return runs[0], annotate(s.path, err)
}
