package command

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
)

var checkjobSpec = &spec{
	name:     "checkjob",
	operands: "JOB...",
	summary:  "Describe a job, and say why it waits and what would let it start",
	details: jobForms + `
Finished jobs are known too. An array gets one line for each element, unless -v is given.`,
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

type jobReports struct {
	heading
	Jobs []*jobReport `json:"jobs"`

	checkOptions
}

type jobReport struct {
	jobRow
	FullID      string             `json:"full_id"`
	Request     sched.Request      `json:"request"`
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
	GPUDevices  []gpuRow           `json:"gpu_devices,omitempty"`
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

	reports := &jobReports{checkOptions: o}
	var jobs []*sched.Job // beside reports.Jobs; nil for a finished one
	var errs []error
	seen, seenFinished := map[*sched.Job]bool{}, map[string]bool{}
	for _, id := range distinctInOrder(splitJobs(operands)) {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		named := r.jobsNamed(id)
		runs, err := r.finished(id)
		if errs = append(errs, err); len(named)+len(runs) == 0 {
			errs = append(errs, r.noJob(id))
		}
		brief := len(named)+len(runs) > 1 && !o.verbose
		named = unseen(seen, named)
		runs = slices.DeleteFunc(runs, func(run *store.Run) bool { return seenFinished[run.Job.ID] })
		for _, run := range runs {
			seenFinished[run.Job.ID] = true
		}
		for _, report := range append(mapped(runs, r.finishedReport), mapped(named, r.jobReport)...) {
			report.brief = brief
			reports.Jobs = append(reports.Jobs, report)
		}
		jobs = append(append(jobs, make([]*sched.Job, len(runs))...), named...)
	}
	if len(jobs) == 0 {
		return nil, errors.Join(errs...)
	}

	waits, diagnosed := r.waitsOf(jobs), 0
	for i, report := range reports.Jobs {
		j := jobs[i]
		if report.Reason = waits[j].Reason; reservation != nil {
			report.Reservation = &reservationNote{reservation.Name, reservation.ACL.Admits(report.Owner, report.limit())}
		}
		if report.brief || o.attributes {
			continue
		}
		if diagnosed++; diagnosed > maxDiagnosed {
			report.brief = true
			continue
		}
		if j != nil {
			report.Priority = r.priority(j)
			if j.State == sched.Waiting {
				report.Why = r.diagnose(waits[j], o.node)
			}
		}
	}
	return reports, errors.Join(append(errs, r.addIdleGPUs(reports.Jobs), r.addPreemptions(reports.Jobs))...)
}

// baseReport holds what waiting, running and finished jobs have in common.
func (r *request) baseReport(j *sched.Job) *jobReport {
	report := &jobReport{
		jobRow: r.jobRow(j), FullID: j.ID, Request: j.Request, Rerunnable: j.Rerunnable, Override: j.Override,
		Queued: max(sched.Duration(r.waitEnd(j)-j.Submitted), 0), Eligible: r.eligibleFor(j), Ran: r.ran(j),
		Partition: cmp.Or(j.Request.Partition, allPartitions),
	}
	if j.State != sched.Waiting {
		report.Started, report.Placement, report.Partition = j.Started, j.Placement, r.partitionOf(j.Placement)
	}
	return report
}

func (r *request) jobReport(j *sched.Job) *jobReport {
	report, d := r.baseReport(j), r.view.JobDetail(j)
	report.FullID, report.Holds, report.TorqueHolds = cmp.Or(d.FullID, j.ID), d.Holds, d.TorqueHolds
	report.StartCount, report.CPUTime, report.MemoryUsed = d.StartCount, d.CPUTime, d.MemoryUsed
	for _, node := range slices.Sorted(maps.Keys(d.GPUs)) {
		for _, g := range r.view.NodeDetail(node).GPUs {
			if j.State != sched.Waiting && slices.Contains(d.GPUs[node], g.Device.Index) {
				report.GPUDevices = append(report.GPUDevices, r.gpuRow(daemon.GPUUse{GPU: g, State: daemon.GPUHeld}))
			}
		}
	}
	return report
}

func (r *request) finishedReport(run *store.Run) *jobReport {
	j := run.Job
	j.State, j.Started = sched.Running, cmp.Or(j.Started, run.Ended)
	report := r.baseReport(&j)
	report.State, report.Owner, report.Started = "Completed", run.Owner, run.Job.Started
	if run.Outcome != store.Completed {
		report.State = "Removed"
	}
	report.Ran = max(sched.Duration(run.Ended-j.Started)-j.Paused, 0)
	report.Finished = &finish{run.Ended, run.Outcome, run.ExitStatus, run.Used}
	return report
}

func (r *request) addPreemptions(reports []*jobReport) error {
	since := r.now
	for _, report := range reports {
		since = min(since, report.Submitted)
	}
	byVictim, err := r.preemptions(since)
	for _, report := range reports {
		// An earlier job may have had the same id.
		report.Preempted = slices.DeleteFunc(byVictim[report.FullID], func(p daemon.Preempted) bool { return p.Time < report.Submitted })
	}
	return err
}

func (r *request) addIdleGPUs(reports []*jobReport) error {
	since, byID := r.now, map[string]*jobReport{}
	for _, report := range reports {
		if report.GPUs > 0 && report.Started != 0 && !report.brief {
			since, byID[report.ID] = min(since, report.Started), report
		}
	}
	if len(byID) == 0 {
		return nil
	}
	list, err := r.idleGPUs(since)
	for i, idle := range list {
		if report := byID[daemon.ShortID(idle.Job)]; report != nil {
			report.IdleGPUs = &list[i]
		}
	}
	return err
}
