package store

import (
	"slices"

	"lanai/sched"
)

// HoldKind is one of the holds that lanai keeps itself, apart from Torque's.
type HoldKind string

// The kinds of hold, as Maui names them.
const (
	UserHold   HoldKind = "user"
	SystemHold HoldKind = "system"
	BatchHold  HoldKind = "batch"
)

// Hold keeps a job from starting until it is released.
type Hold struct {
	Kind HoldKind   `json:"kind"`
	By   string     `json:"by"`
	At   sched.Time `json:"at"`
}

// Control is what lanai has decided about one job, and Torque does not know.
type Control struct {
	Submitted sched.Time     `json:"submitted"` // tells the job from a later one with the same id
	Holds     []Hold         `json:"holds,omitempty"`
	Released  sched.Time     `json:"released,omitempty"` // when its last hold was lifted
	Override  sched.Override `json:"override,omitzero"`
	Resume    bool           `json:"resume,omitempty"` // suspended by preemption, so lanai resumes it
	// Signalled is the start of the run that has been sent the signal that it asked for.
	Signalled sched.Time `json:"signalled,omitempty"`

	// Parked is since when the job has been unable to compete for nodes, or 0.
	Parked sched.Time `json:"parked,omitempty"`
	// Excused is what a job asked for when it was parked through no doing of its
	// owner's. It goes on ageing for as long as it asks for the same.
	Excused Asked `json:"excused,omitzero"`
	// Eligible is the job's eligible time, moved on by the time that it has spent parked.
	Eligible sched.Time `json:"eligible,omitempty"`
}

// Asked is a job's queue and request, as Torque words them.
type Asked struct {
	Queue     string `json:"queue"`
	Resources string `json:"resources"`
}

// IsZero reports whether there is nothing to remember.
func (c Control) IsZero() bool {
	return len(c.Holds) == 0 && c.Released == 0 && c.Override == sched.Override{} && !c.Resume && c.Parked == 0 && c.Eligible == 0 && c.Signalled == 0
}

// Has reports whether the job is under a hold of that kind.
func (c Control) Has(kind HoldKind) bool {
	return slices.ContainsFunc(c.Holds, func(h Hold) bool { return h.Kind == kind })
}
