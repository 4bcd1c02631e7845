package sched

import "cmp"

// JobState is where a job stands.
type JobState string

// The states of a job that has not finished.
const (
	Waiting   JobState = ""
	Running   JobState = "running"
	Exiting   JobState = "exiting"   // ending or being preempted; its resources are free soon
	Suspended JobState = "suspended" // it has given up its cores and keeps the rest
)

// Job is a waiting or running job. An array's elements are jobs; the array is not.
type Job struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	User    string   `json:"user"`
	Group   string   `json:"group"`
	Account string   `json:"account,omitempty"`
	Queue   string   `json:"queue"`
	QOS     string   `json:"qos,omitempty"` // as asked for; see Policy.OwnerOf
	State   JobState `json:"state,omitempty"`
	Request Request  `json:"request"`

	Submitted Time `json:"submitted"`
	Eligible  Time `json:"eligible"`             // since when nothing has held it
	NotBefore Time `json:"not_before,omitempty"` // qsub -a
	// LastStarted is when a job that was requeued last began to run, or 0.
	LastStarted Time `json:"last_started,omitempty"`
	// Parked is since when the job has been one that can never run, or 0. Its age
	// stands still from then.
	Parked Time `json:"parked,omitempty"`
	// FailedToStart is set once a start has failed through the job's own fault. It
	// may still use free nodes, but no job is preempted for it.
	FailedToStart bool `json:"failed_to_start,omitempty"`
	// Blocked is set when something that the planner cannot see keeps the job from
	// starting: a hold, a dependency, or a request that cannot be honoured.
	Blocked    Reason   `json:"blocked,omitzero"`
	Override   Override `json:"override,omitzero"`
	Rerunnable bool     `json:"rerunnable"`
	Array      string   `json:"array,omitempty"`      // the array that it belongs to
	ArraySlots int64    `json:"slot_limit,omitempty"` // how many of that array may run at once; 0 for all

	// The rest describes a job that has started.
	Started   Time      `json:"started,omitempty"`
	Paused    Duration  `json:"paused,omitempty"` // time spent suspended
	Placement Placement `json:"placement,omitempty"`
	// Resume marks a job that was suspended by preemption, and goes on when it can.
	Resume bool `json:"resume,omitempty"`
}

// End returns when a started job reaches its walltime.
func (j *Job) End() Time { return (j.Request.Duration() + j.Paused).After(j.Started) }

// ageKeptByRequeue is the most of its age that a job takes with it through a run.
// Without a bound, a job that is requeued again and again would be the oldest for
// ever, and would always have its turn before the rest.
const ageKeptByRequeue = Day

// Age returns for how long a waiting job has been able to compete for a start.
func (j *Job) Age(now Time) Duration {
	if j.Eligible == 0 && j.Submitted != 0 {
		return 0
	}
	return Duration(max(cmp.Or(j.Parked, now)-max(j.Eligible, j.LastStarted-Time(ageKeptByRequeue)), 0))
}

// AskedOwner returns the credentials that the job names, before the policy adds its defaults.
func (j *Job) AskedOwner() Owner { return Owner{j.User, j.Group, j.Account, j.Queue, j.AskedQOS()} }

// Override is what an administrator has decided for one job.
type Override struct {
	// Rank, from 1 to 1000, puts the job ahead of all that have a lower one or none.
	Rank  int64  `json:"rank,omitempty"`
	Boost int64  `json:"boost,omitempty"` // added to its priority
	QOS   string `json:"qos,omitempty"`   // granted whatever the access lists say
	// Chosen is a QOS that the job's owner picked after submitting it. Access lists apply.
	Chosen string `json:"chosen_qos,omitempty"`
}

// AskedQOS returns the QOS that the job's owner wants, or "".
func (j *Job) AskedQOS() string { return cmp.Or(j.Override.Chosen, j.QOS) }
