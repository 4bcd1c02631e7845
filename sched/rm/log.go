package rm

import "lanai/sched"

// LogRecord is one entry of the accounting log. Users can forge entries, so it is
// only a hint. docs/security.md says how far it is believed.
type LogRecord struct {
	Job   string
	Event LogEvent
	At    sched.Time
	// Run is the job as it ran, for RunStarted and RunEnded. Its placement has been cut
	// down to what the nodes have.
	Run        *sched.Job
	ExitStatus int // for RunEnded
	// Irregular is set if a user's text has visibly added to the record, or made it up.
	Irregular bool
}

// LogEvent is what a record says has happened to its job.
type LogEvent int

// The events. OtherEvent says only that the job is worth reading again.
const (
	OtherEvent LogEvent = iota
	RunStarted
	RunRestarted // from a checkpoint, on the same nodes
	RunRequeued
	RunEnded
)

// LogPosition marks the end of what has been read of the accounting log. It is
// saved, so its JSON names are part of the stored format.
type LogPosition struct {
	LogFile   string `json:"log_file,omitempty"`
	LogOffset int64  `json:"log_offset,omitempty"`
	// The file before it is followed too, as the server returns to it if its clock is set back.
	PriorLogFile   string `json:"prior_log_file,omitempty"`
	PriorLogOffset int64  `json:"prior_log_offset,omitempty"`
	// LogZone is how far east of UTC the log's stamps were at LogZoneAt, which is 0 if that is not known.
	LogZone   sched.Duration `json:"log_zone,omitempty"`
	LogZoneAt sched.Time     `json:"log_zone_at,omitempty"`
}
