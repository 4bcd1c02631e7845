package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
)

var releaseholdSpec = &spec{
	name:     "releasehold",
	operands: "JOB...",
	summary:  "Lift holds that sethold made",
	details: `With no flag it lifts every kind that the caller may. A hold in Torque needs qrls.
` + jobPatterns,
	examples: []string{"releasehold 4012", "releasehold -b ALL"},
	ownJobs:  true, minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		kinds := holdFlags(flags)
		return func(r *request, operands []string) (result, error) { return r.release(kinds(), operands) }
	},
}

func (r *request) release(kinds []store.HoldKind, operands []string) (result, error) {
	kinds, err := r.allowedHolds(kinds)
	if err != nil {
		return nil, err
	}
	lifts := func(h store.Hold) bool { return slices.Contains(kinds, h.Kind) }
	releasable := func(j *sched.Job) bool {
		return slices.ContainsFunc(r.view.JobDetail(j).Holds, lifts) || j.Blocked.Cause == sched.StartFailed && slices.Contains(kinds, store.BatchHold)
	}
	remaining := func(j *sched.Job) string {
		detail := r.view.JobDetail(j)
		if others := slices.DeleteFunc(slices.Clone(detail.Holds), lifts); len(others) > 0 {
			return fmt.Sprintf("it has a %s hold, set by %s", others[0].Kind, others[0].By)
		}
		if command := qrls(j, detail); command != "" {
			return "it is held in Torque, which needs " + command
		}
		if j.Blocked.Cause == sched.Dependency {
			return j.Blocked.Text
		}
		return ""
	}

	jobs, err := r.jobsMatching(operands, releasable)
	jobs, err = refuse(jobs, err, func(j *sched.Job) string {
		if releasable(j) {
			return ""
		}
		return remaining(j)
	})
	jobs = slices.DeleteFunc(jobs, func(j *sched.Job) bool { return !releasable(j) })
	changes := &jobChanges{lead: "job holds adjusted", Action: holdNames(kinds) + " lifted"}
	for _, j := range jobs {
		if why := remaining(j); why != "" {
			changes.Notes = append(changes.Notes, fmt.Sprintf("Job %s still cannot start: %s", shortID(j), why))
		}
	}
	return changes.apply(jobs, err, r.throttled(func(ids []string) daemon.Results { return r.daemon.Release(r.ctx, r.Caller.Name, ids, kinds...) }))
}

// qrls returns the command that lifts a job's holds in Torque, if a person set any.
func qrls(j *sched.Job, detail daemon.JobDetail) string {
	holds := strings.ReplaceAll(detail.TorqueHolds, "l", "")
	if holds == "" || j.Blocked.Cause == sched.Dependency {
		return ""
	}
	return fmt.Sprintf("qrls -h %s %s", holds, shellID(j))
}
