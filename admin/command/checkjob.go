package command

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/report"
	"lanai/sched/store"
)

var checkjobSpec = &spec{
	name:     "checkjob",
	operands: "JOB...",
	summary:  "Describe a job, and say why it waits and what would let it start",
	details: jobForms + `
Finished jobs are known too. An array gets one line for each element, unless -v is given.
So does ALL, which stands for every unfinished job.`,
	moab:        true,
	examples:    []string{"checkjob 4012", "checkjob -n gpu03 4012"},
	minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		var o checkOptions
		flags.BoolVarP(&o.verbose, "verbose", "v", false, "add the terms of its priority, and name every node")
		flags.BoolVarP(&o.attributes, "attributes", "A", false, "print one line of KEY=value; pairs")
		flags.StringVarP(&o.node, "node", "n", "", "say whether it could use `NODE`")
		flags.StringVarP(&o.reservation, "reservation", "r", "", "say whether it may use `RESERVATION`")
		level := policyLevelFlag(flags)
		return func(r *request, operands []string) (result, error) {
			if err := level(); err != nil {
				return nil, err
			}
			return r.checkJobs(operands, o)
		}
	},
}

// policyLevelFlag accepts Maui's choice between soft and hard limits, and returns its check.
func policyLevelFlag(flags *pflag.FlagSet) func() error {
	level := flags.StringP("level", "l", "", "Maui's `LEVEL`, SOFT or HARD; the answer covers both")
	return func() error {
		if !slices.Contains([]string{"", "SOFT", "HARD"}, strings.ToUpper(*level)) {
			return usagef("the level is SOFT or HARD, not %.80q", *level)
		}
		return nil
	}
}

type checkOptions struct {
	verbose, attributes bool
	node, reservation   string
}

// maxDiagnosed bounds the work of one command, since each diagnosis looks at every node.
const maxDiagnosed = 200

type checkedJobs struct {
	heading
	Jobs []*checkedJob `json:"jobs"`

	checkOptions
}

type checkedJob struct {
	report.Job
	FullID      string             `json:"full_id"`
	Request     sched.Request      `json:"request"`
	Signal      string             `json:"signal,omitempty"`
	Notes       []string           `json:"notes,omitempty"` // on the words of its request
	Rerunnable  bool               `json:"rerunnable"`
	Queued      sched.Duration     `json:"queued_for"`
	Eligible    sched.Duration     `json:"eligible_for"`
	Holds       []store.Hold       `json:"holds,omitempty"`
	TorqueHolds string             `json:"torque_holds,omitempty"`
	Override    sched.Override     `json:"override,omitzero"`
	Priority    *priority          `json:"priority,omitempty"`
	Reason      sched.Reason       `json:"reason,omitzero"`
	Why         *diagnosis         `json:"diagnosis,omitempty"`
	StartCount  int64              `json:"start_count"`
	Preempted   []daemon.Preempted `json:"preempted,omitempty"`
	Started     sched.Time         `json:"started,omitempty"`
	Ran         sched.Duration     `json:"ran_for"`
	Partition   string             `json:"partition"`
	Placement   sched.Placement    `json:"placement,omitempty"`
	GPUDevices  []report.GPU       `json:"gpu_devices,omitempty"`
	IdleGPUs    *store.IdleGPUs    `json:"idle_gpus,omitempty"`
	CPUTime     sched.Duration     `json:"cpu_seconds,omitempty"`
	MemoryUsed  sched.Bytes        `json:"memory_used,omitempty"`
	Finished    *finish            `json:"finished,omitempty"`
	Reservation *reservationNote   `json:"reservation,omitempty"`

	brief bool // one of many, so it gets one line
}

type finish struct {
	Time       sched.Time    `json:"time"`
	Outcome    store.Outcome `json:"outcome"`
	ExitStatus int           `json:"exit_status"`
	Used       sched.Usage   `json:"used"`
}

type reservationNote struct {
	Name     string `json:"name"`
	Admitted bool   `json:"admitted"`
}

func (r *request) checkJobs(operands []string, o checkOptions) (result, error) {
	if o.node != "" && r.view.Node(o.node) == nil {
		return nil, notFound("node", o.node, nodeNames(r.view, nil))
	}
	var reservation *sched.Reservation
	if o.reservation != "" {
		var err error
		if reservation, err = r.reservation(o.reservation); err != nil {
			return nil, err
		}
	}

	list := &checkedJobs{Jobs: []*checkedJob{}, checkOptions: o}
	var jobs []*sched.Job // one for each of list.Jobs; nil for a finished job
	var errs []error
	seen, seenFinished := map[*sched.Job]bool{}, map[string]bool{}
	all := false
	for _, id := range distinctInOrder(splitJobs(operands)) {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		named := r.jobsNamed(id)
		runs, err := r.finished(id)
		if errs = append(errs, err); strings.EqualFold(id, everything) {
			named, all = r.view.Snapshot.Jobs, true
		} else if len(named)+len(runs) == 0 {
			errs = append(errs, r.noJob(id))
		}
		brief := len(named)+len(runs) > 1 && !o.verbose
		named = unseen(seen, named)
		runs = slices.DeleteFunc(runs, func(run *store.Run) bool { return seenFinished[run.Job.ID] })
		for _, run := range runs {
			seenFinished[run.Job.ID] = true
		}
		for _, checked := range append(mapped(runs, r.checkFinished), mapped(named, r.checkUnfinished)...) {
			checked.brief = brief
			list.Jobs = append(list.Jobs, checked)
		}
		jobs = append(append(jobs, make([]*sched.Job, len(runs))...), named...)
	}
	if len(jobs) == 0 && !all {
		return nil, errors.Join(errs...)
	}

	waits, diagnosed := r.rows.WaitsOf(jobs), 0
	for i, checked := range list.Jobs {
		j := jobs[i]
		if checked.Reason = waits[j].Reason; reservation != nil {
			checked.Reservation = &reservationNote{reservation.Name, reservation.ACL.Admits(checked.Owner, checked.Limit())}
		}
		if r.xml && j != nil && j.State == sched.Waiting {
			checked.Priority = r.priority(j)
		}
		if checked.brief || o.attributes || r.xml {
			continue
		}
		if diagnosed++; diagnosed > maxDiagnosed {
			checked.brief = true
			continue
		}
		if j != nil {
			checked.Priority = r.priority(j)
			if j.State == sched.Waiting {
				checked.Why = r.diagnose(waits[j], o.node)
			}
		}
	}
	return list, errors.Join(append(errs, r.addIdleGPUs(list.Jobs), r.addPreemptions(list.Jobs))...)
}

// checkBasics returns what waiting, running and finished jobs have in common.
func (r *request) checkBasics(j *sched.Job) *checkedJob {
	checked := &checkedJob{
		Job: r.rows.Job(j), FullID: j.ID, Request: j.Request, Rerunnable: j.Rerunnable, Override: j.Override,
		Queued: r.rows.QueuedFor(j), Eligible: r.rows.EligibleFor(j), Ran: r.rows.Ran(j),
		Partition: cmp.Or(j.Request.Partition, report.AllPartitions),
	}
	if j.State != sched.Waiting {
		checked.Started, checked.Placement, checked.Partition = j.Started, j.Placement, r.rows.PartitionOf(j.Placement)
	}
	return checked
}

func (r *request) checkUnfinished(j *sched.Job) *checkedJob {
	checked, d := r.checkBasics(j), r.view.JobDetail(j)
	checked.FullID, checked.Holds, checked.TorqueHolds = cmp.Or(d.FullID, j.ID), d.Holds, d.TorqueHolds
	checked.StartCount, checked.CPUTime, checked.MemoryUsed = d.StartCount, d.CPUTime, d.MemoryUsed
	checked.GPUDevices, checked.Notes = r.rows.GPUsOf(j), d.Terms.Notes
	if signal := d.Terms.Signal; signal.Name != "" {
		checked.Signal = signal.Name + ", " + signal.Before.String() + " before its walltime ends"
	}
	return checked
}

func (r *request) checkFinished(run *store.Run) *checkedJob {
	j := run.Job
	j.State, j.Started = sched.Running, cmp.Or(j.Started, run.Ended)
	checked := r.checkBasics(&j)
	checked.State, checked.Owner, checked.Started = "Completed", run.Owner, run.Job.Started
	if run.Outcome != store.Completed {
		checked.State = "Removed"
	}
	checked.Ran = max(sched.Duration(run.Ended-j.Started)-j.Paused, 0)
	checked.Finished = &finish{run.Ended, run.Outcome, run.ExitStatus, run.Used}
	return checked
}

func (r *request) addPreemptions(list []*checkedJob) error {
	since := r.now
	for _, checked := range list {
		since = min(since, checked.Submitted)
	}
	byVictim, err := r.preemptions(since)
	for _, checked := range list {
		// An earlier job may have had the same id.
		checked.Preempted = slices.DeleteFunc(byVictim[checked.FullID], func(p daemon.Preempted) bool { return p.Time < checked.Submitted })
	}
	return err
}

func (r *request) addIdleGPUs(list []*checkedJob) error {
	since, byID := r.now, map[string]*checkedJob{}
	for _, checked := range list {
		if checked.GPUs > 0 && checked.Started != 0 && !checked.brief {
			since, byID[checked.ID] = min(since, checked.Started), checked
		}
	}
	if len(byID) == 0 {
		return nil
	}
	idleJobs, err := r.idleGPUs(since)
	for i, idle := range idleJobs {
		if checked := byID[sched.ShortID(idle.Job)]; checked != nil {
			checked.IdleGPUs = &idleJobs[i]
		}
	}
	return err
}
