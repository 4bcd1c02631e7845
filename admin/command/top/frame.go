// Package top draws a cluster on a terminal, live. It never asks the scheduler
// anything: all that it shows is in a [Frame]. A frame holds only those parts of
// sched/report's rows that are drawn, under the names that top --json prints.
//
// It draws in ASCII, since an SSH client does not say what its terminal can
// show, and colour only repeats what the characters say.
package top

import (
	"lanai/sched"
	"lanai/sched/gpu"
	"lanai/sched/report"
)

// Frame is the cluster at one moment. Its texts may be users' own, uncleaned.
type Frame struct {
	Server  string  `json:"server"`
	Mode    Mode    `json:"mode"`
	Cores   Count   `json:"cores"`
	GPUs    Count   `json:"gpus"`
	Blocked int     `json:"blocked"` // of Waiting, those that are held, over a limit or cannot run
	Nodes   []Node  `json:"nodes"`
	Running []Job   `json:"running"` // the first to reach its walltime first
	Waiting []Job   `json:"waiting"` // by priority, the blocked last
	Shares  []Share `json:"shares"`  // by kind, and the heaviest first

	Reservations []Reservation `json:"reservations"` // the first to begin first, and the standing ones last

	Now     sched.Time `json:"-"`
	Clock   string     `json:"-"`
	Notices []string   `json:"-"`
}

// Mode is what the scheduler is doing.
type Mode string

// The modes.
const (
	Scheduling Mode = "scheduling"
	Monitoring Mode = "monitoring"
	Paused     Mode = "paused"
	Stale      Mode = "stale"
)

// Count is how much of something jobs hold.
type Count struct {
	Held  int64 `json:"held"`
	Total int64 `json:"total"`
}

// Node is the part of a [report.Node] that is drawn.
type Node struct {
	Name    string          `json:"name"`
	State   sched.NodeState `json:"state,omitempty"`
	Cores   Count           `json:"cores"`
	Model   string          `json:"gpu_model,omitempty"`
	GPUs    []GPUMark       `json:"gpus,omitempty"` // by index
	Trouble string          `json:"trouble,omitempty"`
}

// A GPUMark is what the map shows of one GPU.
type GPUMark string

// The marks.
const (
	Free     GPUMark = "free"
	Working  GPUMark = "held"
	Idle     GPUMark = "idle" // held by a job that does not use it
	Reserved GPUMark = "reserved"
	Sick     GPUMark = "sick"
	Barred   GPUMark = "unavailable" // sound, but no job can have it
)

// MarkOf returns the mark for a GPU.
func MarkOf(g report.GPU) GPUMark {
	switch {
	case g.Verdict.Condition == gpu.Faulty:
		return Sick
	case g.Idle:
		return Idle
	case g.State == report.GPUHeld:
		return Working
	case g.State == report.GPUReserved:
		return Reserved
	case g.State == report.GPUUnavailable:
		return Barred
	}
	return Free
}

// Job is the part of a [report.Job] that is drawn.
type Job struct {
	ID       string         `json:"id"`
	Name     string         `json:"name"`
	User     string         `json:"user"`
	Queue    string         `json:"queue"`
	Cores    int64          `json:"cores"`
	GPUs     int64          `json:"gpus"`
	Walltime sched.Duration `json:"walltime"`
	Private  bool           `json:"private,omitempty"` // another user's, of which only Maui's plain row is told

	State   sched.JobState  `json:"state,omitempty"`
	End     sched.Time      `json:"end,omitempty"`
	Where   sched.Placement `json:"placement,omitempty"`
	Reason  sched.Reason    `json:"reason,omitzero"`
	Promise sched.Time      `json:"promise,omitempty"`
	Blocked bool            `json:"blocked,omitempty"`
}

// Reservation is the current or next occurrence of a reservation.
type Reservation struct {
	Name string `json:"name"`
	sched.Window
	Nodes    string          `json:"nodes"`         // as a host list
	Each     sched.Resources `json:"each,omitzero"` // zero for whole nodes
	Standing bool            `json:"standing"`
}

// Share is the part of a [report.Share] that is drawn.
type Share struct {
	sched.Credential
	Percent   float64             `json:"percent"`
	Target    float64             `json:"target"` // 0 for none
	Verdict   report.ShareVerdict `json:"standing"`
	CoreHours float64             `json:"core_hours"`
	GPUHours  float64             `json:"gpu_hours"`
}
