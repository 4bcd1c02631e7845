package report

import (
	"lanai/sched"
	"lanai/sched/units"
)

// Job is what every list tells of a job.
type Job struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	sched.Owner
	State     string         `json:"state"`
	Cores     int64          `json:"cores"`
	GPUs      int64          `json:"gpus"`
	Walltime  sched.Duration `json:"walltime"` // 0 for none
	Submitted sched.Time     `json:"submitted"`
	Expansion float64        `json:"expansion"`
	// Private marks another user's job, of which only Maui's plain row is told.
	Private bool `json:"private,omitempty"`
}

// Job returns the row of any job.
func (r *Reader) Job(j *sched.Job) Job {
	row := r.BriefJob(j)
	row.Owner = r.Owner(j)
	if !row.Private {
		row.Expansion = r.expansion(j)
	}
	return row
}

// BriefJob is [Reader.Job] without the expansion, and with only the user and the
// queue of the owner. It asks the policy nothing, so it suits a list that is made
// again after every cycle.
func (r *Reader) BriefJob(j *sched.Job) Job {
	total := Size(j)
	return Job{
		ID: sched.ShortID(j.ID), Name: j.Name, Owner: sched.Owner{User: j.User, Queue: j.Queue}, State: JobState(j),
		Cores: total.Cores, GPUs: total.GPUs, Walltime: j.Request.Walltime, Submitted: j.Submitted, Private: r.view.Hides(j.User),
	}
}

// Limit returns the job's walltime, or sched.Endless if it has none.
func (j *Job) Limit() sched.Duration { return (&sched.Request{Walltime: j.Walltime}).Duration() }

// Asked returns what the job would use in its walltime; nothing if it has none.
func (j *Job) Asked() sched.Usage {
	return sched.Usage{CoreSeconds: float64(j.Cores), GPUSeconds: float64(j.GPUs)}.Times(float64(j.Walltime))
}

// ActiveJob adds what is told of a job that has started.
type ActiveJob struct {
	Job
	Started     sched.Time     `json:"started"`
	Remaining   sched.Duration `json:"remaining"`
	Host        string         `json:"host"` // where its script runs
	Partition   string         `json:"partition"`
	Efficiency  float64        `json:"cpu_efficiency_percent"`
	Preemptible bool           `json:"preemptible"`
}

// ActiveJob returns the row of a job that has started.
func (r *Reader) ActiveJob(j *sched.Job) ActiveJob {
	row := ActiveJob{Job: r.Job(j), Started: j.Started, Remaining: Until(r.now, j.End())}
	if row.Private {
		return row
	}
	row.Partition = r.PartitionOf(j.Placement)
	if len(j.Placement) > 0 {
		row.Host = j.Placement[0].Node
	}
	row.Efficiency = units.Percent(r.view.JobDetail(j).CPUTime, r.Ran(j)*sched.Duration(row.Cores))
	row.Preemptible = r.owners.Of(j).Preemptible
	return row
}

// WaitingJob adds what is told of a job that waits.
type WaitingJob struct {
	Job
	Priority float64      `json:"priority"`
	Reason   sched.Reason `json:"reason,omitzero"`
	Promise  sched.Time   `json:"promised_start,omitempty"`
}

// WaitingJob returns the row of a job that waits.
func (r *Reader) WaitingJob(w sched.Wait) WaitingJob {
	if r.view.Hides(w.Job.User) {
		return WaitingJob{Job: r.Job(w.Job)}
	}
	return WaitingJob{r.Job(w.Job), w.Priority, w.Reason, w.Promise}
}

// JobState gives Maui's word for a job's state.
func JobState(j *sched.Job) string {
	switch j.State {
	case sched.Running:
		return "Running"
	case sched.Exiting:
		return "Exiting"
	case sched.Suspended:
		return "Suspended"
	}
	if j.Blocked.Cause == sched.Held || j.Blocked.Cause == sched.Dependency {
		return "Hold"
	}
	return "Idle"
}

// Size returns what a job holds, or what it asks for until it starts.
func Size(j *sched.Job) sched.Resources {
	if len(j.Placement) > 0 && j.State != sched.Waiting {
		return j.Placement.Total()
	}
	return j.Request.Total()
}

// Owner returns a job's credentials, with the policy's defaults filled in.
func (r *Reader) Owner(j *sched.Job) sched.Owner {
	if r.view.Hides(j.User) { // the defaults would only be a guess
		return sched.Owner{User: j.User}
	}
	return r.owners.Of(j).Owner
}
