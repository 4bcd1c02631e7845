package sched

import (
	"lanai/sched/timeline"
	"lanai/sched/units"
)

// Time is in seconds since the Unix epoch.
type Time = units.Time

// Duration is in seconds.
type Duration = units.Duration

// Common durations.
const (
	Second = units.Second
	Minute = units.Minute
	Hour   = units.Hour
	Day    = units.Day
	// Endless is how long a job with no walltime is taken to run. It is finite
	// so that a job can still be planned behind one.
	Endless = units.Endless
)

// Never is later than any other time.
const Never = timeline.Never

// Window is the time from Start up to, but not including, End.
type Window struct {
	Start Time `json:"start"`
	End   Time `json:"end"`
}

// Overlaps reports whether the two windows share a second.
func (w Window) Overlaps(o Window) bool { return w.Start < o.End && o.Start < w.End }

// Endless reports whether the window stands for one that has no end.
func (w Window) Endless() bool { return Duration(w.End-w.Start) >= Endless/2 }

// Contains reports whether t falls in the window.
func (w Window) Contains(t Time) bool { return w.Start <= t && t < w.End }
