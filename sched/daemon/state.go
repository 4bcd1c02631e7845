package daemon

import (
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/store"
)

// state is what the scheduler keeps across restarts, as it is in memory.
//
// It reaches the disk in two ways. A change that someone has asked for goes through
// commit, and takes effect only once it is written. What the scheduler learns by itself
// takes effect at once, and gathers in unsaved until the end of the cycle. So a full
// disk refuses changes, and does not stop scheduling.
type state struct {
	store *store.Store
	clock *clock
	log   *slog.Logger

	progress     store.Progress
	reservations []*sched.Reservation // the one-off ones, by name
	promises     []sched.Promise
	controls     controls
	// controlsVersion rises at each change of controls.
	controlsVersion int

	unsaved *store.Batch   // the pointer never changes, so other parts may keep it
	saved   store.Progress // as it is on disk

	writeError  error         // why unsaved could not be written; nil once it has been
	writeAfter  time.Duration // on the steady clock; when to try again
	writeErrors int64
}

func newState(db *store.Store, stored *store.State, clock *clock, log *slog.Logger) *state {
	return &state{
		store: db, clock: clock, log: log, progress: stored.Progress, saved: stored.Progress, unsaved: store.NewBatch(),
		reservations: stored.Reservations, promises: stored.Promises, controls: stored.Controls,
	}
}

// audit adds an entry for the audit log to a batch.
func (s *state) audit(b *store.Batch, actor, action, target, detail string) {
	b.Audit = append(b.Audit, store.Entry{Time: s.clock.time(), Actor: actor, Action: action, Target: target, Detail: detail})
}

// commit writes a batch of changes now, and then takes it into memory.
func (s *state) commit(b *store.Batch) error {
	if err := s.write(b); err != nil {
		return err
	}
	const mostLogged = 100
	for _, e := range b.Audit[:min(len(b.Audit), mostLogged)] {
		s.log.Info("change", "actor", e.Actor, "action", e.Action, "target", e.Target, "detail", e.Detail)
	}
	s.applyControls(b.Controls)
	for id := range b.Controls {
		delete(s.unsaved.Controls, id) // it is older, and must not be written over this one
	}
	s.reservations = slices.DeleteFunc(s.reservations, func(r *sched.Reservation) bool {
		_, changed := b.Reservations[r.Name]
		return changed
	})
	for _, r := range b.Reservations {
		if r != nil {
			s.reservations = append(s.reservations, r)
		}
	}
	slices.SortFunc(s.reservations, func(a, b *sched.Reservation) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (s *state) applyControls(changes map[string]store.Control) {
	if len(changes) > 0 {
		s.controls = s.controls.with(changes)
		s.controlsVersion++
	}
}

// setControlsLater changes controls at once, and saves them with the rest of the cycle.
func (s *state) setControlsLater(changes map[string]store.Control) {
	s.applyControls(changes)
	maps.Copy(s.unsaved.Controls, changes)
}

// setPromises replaces the promises, and saves them with the rest of the cycle if they differ.
func (s *state) setPromises(promises []sched.Promise) {
	if !slices.EqualFunc(s.promises, promises, func(a, b sched.Promise) bool { return reflect.DeepEqual(a, b) }) {
		s.promises = promises
		s.unsaved.Promises = &promises
	}
}

func (s *state) overrideOf(j *sched.Job) sched.Override { return s.controls.of(j).Override }

// saveIfDue is save if there is anything to save. While jobs run, the time of the last read counts as such.
func (s *state) saveIfDue(jobsRun bool) {
	beat := jobsRun && s.progress.Seen >= heartbeat.After(s.saved.Seen)
	if !s.unsaved.Empty() || beat || s.saved.Since == 0 || s.writeError != nil {
		s.save()
	}
}

// save is flush, unless a write has failed only a moment ago.
func (s *state) save() {
	if s.writeError == nil || s.clock.steady() >= s.writeAfter {
		_ = s.flush() // write has reported it
	}
}

// flush writes unsaved together with the place in the accounting log that its charges
// were read up to, so that a crash neither loses nor repeats any.
func (s *state) flush() error {
	s.unsaved.Progress = new(s.progress)
	if err := s.write(s.unsaved); err != nil {
		return err
	}
	*s.unsaved, s.saved = *store.NewBatch(), s.progress
	return nil
}

func (s *state) write(b *store.Batch) error {
	err := s.store.Commit(b)
	switch {
	case err != nil:
		if s.writeError == nil {
			s.log.Error("cannot save the state; scheduling goes on, usage is kept in memory, and changes are refused", "error", err)
		}
		s.writeErrors++
		s.writeError, s.writeAfter = err, s.clock.steady()+writeRetry
	case s.writeError != nil && b == s.unsaved:
		s.log.Info("the state is saved again, and nothing was lost")
		s.writeError = nil
	default:
		s.writeAfter = 0
	}
	return err
}
