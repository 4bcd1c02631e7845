// Package rm says what the scheduler needs of a resource manager: a picture of the
// cluster, a way to start and stop jobs, and a log of the runs that it did not see.
//
// It holds types and one interface, and does no I/O. sched/daemon is written against
// it, and sched/torque implements it.
package rm

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"lanai/sched"
)

// Manager is a connection to a resource manager.
//
// Read, Refresh, ReadLog, Settled and Start are for one goroutine at a time, and
// the last three work from the latest good read. Any goroutine may call the rest.
type Manager interface {
	// Read returns the cluster as it is now. A read that fails returns no part of it.
	Read(ctx context.Context) (*Cluster, error)
	// Refresh is a quicker Read for a caller that knows which jobs have changed.
	Refresh(ctx context.Context, ids []string) (*Cluster, error)
	// ReadLog calls visit with each record of the accounting log after a position, and
	// returns the position that it reached. The zero position stands for the time since.
	ReadLog(from LogPosition, since sched.Time, visit func(LogRecord)) (LogPosition, error)
	// Watch tells of changes until ctx ends. It calls logGrew when the log may have new
	// records, and changed when anything at all may have changed. Neither may block.
	Watch(ctx context.Context, logGrew, changed func())
	// AvoidStrayGPUs says whether a free GPU on which some process runs is kept from jobs.
	AvoidStrayGPUs(avoid bool)
	// SetRequestPolicy says how jobs' requests are read, from the next read on.
	SetRequestPolicy(p sched.RequestPolicy)

	// Start begins the starts and returns at once. Each has one Result, and the channel
	// closes after the last. Until its Result, reads show a job as running.
	Start(ctx context.Context, starts []sched.Start) <-chan Result
	// Settled returns what the latest read has shown of earlier starts. Call it once for
	// each read, after ReadLog, since only the log can tell how some of them ended.
	Settled() []Result
	// CallOffNodes drops the starts on these nodes that have not been sent yet.
	CallOffNodes(nodes []string)
	// CallOffJob drops the start of this job, if it has not been sent yet.
	CallOffJob(id string)

	// Check returns why the action must not be taken on a running job, or nil.
	Check(action Action, j *sched.Job) error
	// Do takes an action on a job. The owner of a cancelled job is told why.
	Do(ctx context.Context, action Action, id, why string) error
	// Signal sends a running job the signal that its Terms name.
	Signal(ctx context.Context, id, name string) error
	// SetComment stores Comment(text) with a job, for its owner to read. An empty text removes it.
	SetComment(ctx context.Context, id, text string) error
	// SetOffline drains a node, or puts it back in service.
	SetOffline(ctx context.Context, node string, offline bool) error

	// Close breaks off whatever is under way, and disconnects.
	Close()
}

// Options are what a Manager is told as it is opened.
type Options struct {
	ReadOnly bool // it is only to watch, beside another scheduler
	Now      func() time.Time
	Log      *slog.Logger
	Memos    Memos // all that earlier Clusters have asked to be kept
}

// Memos are what a Manager has learnt and could not learn again after a restart. The
// scheduler stores them for it. Their names and texts mean something only to the Manager.
type Memos map[string]string

// Action is a way of taking a job off its nodes, or of putting it back. The audit log stores these words.
type Action string

// The actions.
const (
	Cancel  Action = "cancel"
	Requeue Action = "requeue"
	Suspend Action = "suspend"
	Resume  Action = "resume"
)

var (
	// ErrOtherScheduler means that something else already schedules this cluster.
	ErrOtherScheduler = errors.New("another scheduler is running")
	// ErrGone means that the job has finished, or that the server does not know it.
	ErrGone = errors.New("the job is gone")
	// ErrRefused means that the server has turned a comment down, and would do so again.
	ErrRefused = errors.New("the server refused")
)
