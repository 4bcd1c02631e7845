package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/planner"
	"lanai/sched/store"
	"lanai/sched/units"
)

var runjobSpec = &spec{
	name:     "runjob",
	operands: "JOB...",
	summary:  "Start jobs now, ahead of their turn",
	details:  "It works in a pause too. No flag starts a held job, or gives away what a running job holds.",
	examples: []string{"runjob 4012", "runjob -x -n 'gpu[01-02]' 4012"},
	role:     admin.Operator, minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		limits := flags.BoolP("force", "f", false, "ignore limits")
		all := flags.BoolP("force-all", "x", false, "ignore limits, reservations and promises")
		hosts := flags.StringP("nodes", "n", "", "use only `HOSTS`: a list, a range or a regular expression")
		partition := flags.StringP("partition", "p", "", "use only nodes in `PARTITION`")
		stale := flags.BoolP("clear", "c", false, "start nothing; end the wait that follows a failed start")
		return func(r *request, operands []string) (result, error) {
			if *stale {
				return r.clearFailure(operands)
			}
			force := planner.Force{IgnoreLimits: *limits || *all, IgnoreReservations: *all}
			if *hosts != "" || *partition != "" {
				nodes, doubt, err := r.filterNodes(*hosts, *partition, nil)
				if doubt != "" {
					err = errors.New(doubt)
				}
				if err != nil {
					return nil, err
				}
				force.Hosts = mapped(nodes, nodeName)
			}
			return r.runJobs(operands, force)
		}
	},
}

type startedJobs struct {
	heading
	Jobs []startedJob `json:"jobs"`
}

type startedJob struct {
	ID        string          `json:"id"`
	Placement sched.Placement `json:"placement"`
}

func (s *startedJobs) text(p *printer) {
	for _, j := range s.Jobs {
		p.line("job '%s' started on %s: %s", j.ID, units.Count(j.Placement.Total().Cores, "proc"), describePlacement(j.Placement))
	}
}

func (r *request) runJobs(operands []string, force planner.Force) (result, error) {
	jobs, err := r.jobsToChange(operands)
	errs, started := []error{err}, &startedJobs{}
	for _, j := range jobs {
		placement, err := r.daemon.RunJob(r.ctx, r.Caller.Name, j.ID, force)
		if err != nil {
			errs = append(errs, fmt.Errorf("job %s cannot start: %w", shortID(j), err))
		} else {
			started.Jobs = append(started.Jobs, startedJob{shortID(j), placement})
		}
		if r.ctx.Err() != nil {
			break
		}
	}
	if len(started.Jobs) == 0 {
		return nil, errors.Join(errs...)
	}
	return started, errors.Join(errs...)
}

// clearFailure ends the wait that follows a failed start, where Maui's -c cleared a
// job's stale attributes. Releasing the batch hold is what ends the wait, so jobs
// that really have a hold are left alone.
func (r *request) clearFailure(operands []string) (result, error) {
	jobs, err := r.jobsToChange(operands)
	jobs = slices.DeleteFunc(jobs, func(j *sched.Job) bool {
		return j.Blocked.Cause != sched.StartFailed || len(r.view.JobDetail(j).Holds) > 0
	})
	return (&jobChanges{Action: "will be tried again"}).apply(jobs, err, func(ids []string) daemon.Results {
		return r.daemon.Release(r.ctx, r.Caller.Name, ids, store.BatchHold)
	})
}
