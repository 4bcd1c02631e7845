// Package top draws the live view of a cluster. It knows nothing of the
// scheduler: all that it shows is in a [Frame].
//
// It draws in ASCII, since an SSH client does not say what its terminal can
// show, and colour only repeats what the characters say.
package top

import "lanai/sched"

// Frame is the cluster at one moment. Its texts may be users' own, uncleaned.
type Frame struct {
	Server  string  `json:"server"`
	Mode    Mode    `json:"mode"`
	Cores   Count   `json:"cores"`
	GPUs    Count   `json:"gpus"`
	Blocked int     `json:"blocked"` // of Waiting, those that wait for more than their turn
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

// Node is one host of the map.
type Node struct {
	Name    string          `json:"name"`
	State   sched.NodeState `json:"state,omitempty"`
	Cores   Count           `json:"cores"`
	Model   string          `json:"gpu_model,omitempty"`
	GPUs    []GPU           `json:"gpus,omitempty"` // by index
	Trouble string          `json:"trouble,omitempty"`
}

// GPU is the state of one GPU.
type GPU string

// The states of a GPU.
const (
	Free     GPU = "free"
	Working  GPU = "held"
	Idle     GPU = "idle" // held by a job that does not use it
	Reserved GPU = "reserved"
	Sick     GPU = "sick"
	Barred   GPU = "unavailable" // sound, but no job can have it
)

// Job is a row of the queue.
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

// Share is where a user, group or account stands in fairshare.
type Share struct {
	sched.Credential
	Percent   float64 `json:"percent"`
	Target    float64 `json:"target"`   // 0 for none
	Standing  string  `json:"standing"` // over, under, ok or -
	CoreHours float64 `json:"core_hours"`
	GPUHours  float64 `json:"gpu_hours"`
}
