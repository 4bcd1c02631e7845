// Package gpu models the GPUs of one node: what they are, their health and use, and
// how many of them Torque can safely hand out. It has no clock and does no I/O.
//
// A scheduler reads a node with ParseVarattr and ParseTorqueStatus, joins the
// two with Merge, and calls Assess on the result.
package gpu

import "time"

// Unknown stands for a count or a percentage that was not reported.
const Unknown = -1

// MaxDevices is the most GPUs that one report may hold.
const MaxDevices = 64

// MaxSockets bounds the number of a socket in a report.
const MaxSockets = 1024

// Source says where a report came from.
type Source string

// The sources of a report.
const (
	NoSource   Source = ""       // a bare gpus=N: nothing is known
	FromProbe  Source = "lanai"  // lanai gpu-report
	FromTorque Source = "torque" // a MOM built with NVIDIA support
)

// Report is what is known of a node's GPUs. The zero Report knows nothing.
type Report struct {
	Source  Source    `json:"source,omitempty"`
	Time    time.Time `json:"time,omitzero"`    // when the reading began
	Stale   bool      `json:"stale,omitempty"`  // too old to tell of use or health
	Driver  string    `json:"driver,omitempty"` // its version
	Fault   string    `json:"fault,omitempty"`  // why an installed driver does not work
	Devices []Device  `json:"gpus"`             // by rising index
}

// Device is one GPU.
type Device struct {
	// Index is the GPU's number in its source. After Merge it is the number by which a job is given it.
	Index int `json:"index"`
	Location

	Product       string `json:"product,omitempty"`
	MemoryMiB     int    `json:"memory_mib"`      // 0 if unknown; under MIG, of the instance that a job gets
	MemoryUsedMiB int    `json:"memory_used_mib"` // or Unknown; an idle GPU uses some too
	Mode          Mode   `json:"mode,omitempty"`
	MIG           bool   `json:"mig"`
	Use           int    `json:"use_percent"`    // or Unknown
	Processes     int    `json:"processes"`      // compute processes, or Unknown
	PIDs          []int  `json:"pids,omitempty"` // the first few of them
	Health        Health `json:"health,omitempty"`
	Cause         string `json:"cause,omitempty"` // of ill health

	// Skipped is set when pbs_server knows that the GPU is prohibited, and so passes over it.
	Skipped bool `json:"skipped_by_torque,omitempty"`
}

// Mode is a GPU's compute mode.
type Mode string

// The compute modes.
const (
	ModeUnknown      Mode = ""
	ModeDefault      Mode = "default"
	ExclusiveThread  Mode = "exclusive_thread"
	ExclusiveProcess Mode = "exclusive_process"
	Prohibited       Mode = "prohibited"
)

// Health says whether a GPU is fit for work.
type Health string

// The states of health.
const (
	HealthUnknown Health = ""
	Healthy       Health = "healthy"
	Sick          Health = "sick"
)

// NewDevice returns a GPU of which only the index is known.
func NewDevice(index int) Device {
	return Device{Index: index, Location: nowhere, MemoryUsedMiB: Unknown, Use: Unknown, Processes: Unknown}
}

// Device returns the GPU with this index. If the report has none, it returns
// NewDevice(index) and false.
func (r Report) Device(index int) (Device, bool) {
	for _, d := range r.Devices {
		if d.Index == index {
			return d, true
		}
	}
	return NewDevice(index), false
}

// Current reports whether r tells of the node as it is now.
func (r Report) Current() bool {
	return r.Source != NoSource && !r.Stale
}

// Broken returns the report of a node whose driver does not work.
func Broken(now time.Time, fault string) Report {
	return Report{Source: FromProbe, Time: now, Fault: fault}
}

// Hung returns the report of a node whose driver has been silent for so long.
func Hung(now time.Time, silence time.Duration) Report {
	return Broken(now, "the driver has not answered for "+silence.Round(100*time.Millisecond).String())
}
