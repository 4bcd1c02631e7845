package sched

import (
	"fmt"

	"lanai/sched/timeline"
)

// Time is in seconds since the Unix epoch.
type Time = timeline.Time

// Duration is in seconds.
type Duration int64

// Common durations.
const (
	Second Duration = 1
	Minute          = 60 * Second
	Hour            = 60 * Minute
	Day             = 24 * Hour
	// Endless is how long a job with no walltime is taken to run. It is finite
	// so that a job can still be planned behind one.
	Endless = 3650 * Day
)

// Never is later than any other time.
const Never = timeline.Never

// After returns the time d after t.
func (d Duration) After(t Time) Time { return t + Time(d) }

// String writes d as Maui does: HH:MM:SS, with days in front where there are any.
func (d Duration) String() string {
	switch {
	case d < 0:
		return "-" + (-max(d, -Endless)).String()
	case d >= Endless/2:
		return "INFINITY"
	case d >= Day:
		return fmt.Sprintf("%d:%02d:%02d:%02d", d/Day, d%Day/Hour, d%Hour/Minute, d%Minute)
	case d >= Hour:
		return fmt.Sprintf("%d:%02d:%02d", d/Hour, d%Hour/Minute, d%Minute)
	}
	return fmt.Sprintf("00:%02d:%02d", d/Minute, d%Minute)
}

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
