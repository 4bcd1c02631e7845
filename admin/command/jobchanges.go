package command

import (
	"context"
	"errors"
	"fmt"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/units"
)

// jobChanges is the result of a command that changes jobs. Failures are its error.
type jobChanges struct {
	heading
	Action string   `json:"action"`
	Jobs   []string `json:"jobs"`
	Notes  []string `json:"notes,omitempty"`

	// lead is Maui's one line for all jobs. Without it each job gets a line.
	lead string
}

func (c *jobChanges) text(p *printer) {
	switch {
	case c.lead == "":
		for _, id := range c.Jobs {
			p.line("job '%s' %s", id, c.Action)
		}
	case len(c.Jobs) > 0:
		p.line("%s: %s for %s", c.lead, c.Action, some(c.Jobs))
	}
	for _, note := range c.Notes {
		p.line("%s", note)
	}
}

// apply makes a change to jobs, and joins its failures to err. Jobs that fail for
// the same cause share a line.
func (c *jobChanges) apply(jobs []*sched.Job, err error, change func(ids []string) daemon.Results) (result, error) {
	c.Jobs = []string{}
	var causes []string
	failed := map[string][]string{}
	if len(jobs) > 0 {
		for i, outcome := range change(mapped(jobs, func(j *sched.Job) string { return j.ID })) {
			switch id := shortID(jobs[i]); {
			case outcome == nil:
				c.Jobs = append(c.Jobs, id)
			case errors.Is(outcome, daemon.ErrResumeLater):
				c.Notes = append(c.Notes, fmt.Sprintf("job '%s' waits: %v", id, outcome))
			default:
				causes, failed[outcome.Error()] = append(causes, outcome.Error()), append(failed[outcome.Error()], id)
			}
		}
	}
	for _, cause := range distinctInOrder(causes) {
		err = errors.Join(err, fmt.Errorf("%s %s: %s", units.Plural(len(failed[cause]), "job"), some(failed[cause]), cause))
	}
	if len(c.Jobs)+len(c.Notes) == 0 {
		if err != nil {
			return nil, err
		}
		c.Notes = []string{"no job needed a change"}
	}
	return c, err
}

// refuse takes out the jobs for which why gives a cause, and joins those to err.
func refuse(jobs []*sched.Job, err error, why func(*sched.Job) string) ([]*sched.Job, error) {
	var kept []*sched.Job
	errs := []error{err}
	for _, j := range jobs {
		if cause := why(j); cause != "" {
			errs = append(errs, fmt.Errorf("job %s: %s", shortID(j), cause))
		} else {
			kept = append(kept, j)
		}
	}
	return kept, errors.Join(errs...)
}

// controlJobs asks Torque to do something to jobs.
func (r *request) controlJobs(operands []string, done string, do func(ctx context.Context, actor string, ids []string) daemon.Results) (result, error) {
	jobs, err := r.jobsToChange(operands)
	return (&jobChanges{Action: done}).apply(jobs, err, func(ids []string) daemon.Results { return do(r.ctx, r.Caller.Name, ids) })
}
