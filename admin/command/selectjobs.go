package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/store"
)

var (
	// jobList splits at the commas that are outside brackets.
	jobList    = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`)
	jobID      = regexp.MustCompile(`^\d+(\[[\d,-]*\])?(\.[\w.-]+)?$`)
	arrayRange = regexp.MustCompile(`^(\d+)\[(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\](.*)$`)
)

const jobForms = "A JOB is 12, 12.head, one element 20[3], some 20[1-4,9] or a whole array 20[]."

func splitJobs(operands []string) []string {
	var ids []string
	for _, operand := range operands {
		if ids = append(ids, jobList.FindAllString(operand, -1)...); strings.Trim(operand, ",") == "" {
			ids = append(ids, operand) // so that it is reported
		}
	}
	return ids
}

// jobsNamed returns the unfinished jobs that one id names.
func (r *request) jobsNamed(id string) []*sched.Job {
	id, wanted := elementsOf(id)
	if wanted == nil {
		return r.view.Jobs(id)
	}
	return slices.DeleteFunc(slices.Clone(r.view.Jobs(id)), func(j *sched.Job) bool { return !wanted(j) })
}

// elementsOf turns 20[1-4,9] into the whole array 20[] and a test for those
// elements. Any other id comes back as it is, with no test.
func elementsOf(id string) (array string, wanted func(*sched.Job) bool) {
	match := arrayRange.FindStringSubmatch(id)
	if match == nil || !strings.ContainsAny(match[2], ",-") {
		return id, nil
	}
	var ranges [][2]int
	for part := range strings.SplitSeq(match[2], ",") {
		bounds := strings.Split(part, "-")
		first, _ := strconv.Atoi(bounds[0]) // digits only; too many give the largest int
		last, _ := strconv.Atoi(bounds[len(bounds)-1])
		ranges = append(ranges, [2]int{first, last})
	}
	return match[1] + "[]" + match[3], func(j *sched.Job) bool {
		index, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(shortID(j), match[1]), "[]"))
		return err == nil && slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= index && index <= r[1] })
	}
}

// finished returns the record of a job that has ended, or of those elements of an array that have.
func (r *request) finished(id string) ([]*store.Run, error) {
	if r.view.Job(id) != nil || !jobID.MatchString(id) {
		return nil, nil
	}
	id, wanted := elementsOf(id)
	runs, err := r.finishedRuns(id)
	if len(runs) == 0 {
		runs = r.neverRan(func(j *sched.Job) bool { return j.ID == id || shortID(j) == id })
	}
	return slices.DeleteFunc(runs, func(run *store.Run) bool {
		return r.view.Job(run.Job.ID) != nil || wanted != nil && !wanted(&run.Job)
	}), err
}

const neverRan store.Outcome = "never ran"

// neverRan makes records for the wanted jobs that were deleted before they started.
// Only Torque knows of those, for as long as it keeps completed jobs.
func (r *request) neverRan(wanted func(*sched.Job) bool) (runs []*store.Run) {
	for _, j := range r.view.Cluster.Completed {
		if j.StartCount == 0 && wanted(j.Job) {
			runs = append(runs, &store.Run{Job: *j.Job, Owner: r.rows.Owner(j.Job), Outcome: neverRan, Ended: cmp.Or(j.Ended, r.now)})
		}
	}
	return runs
}

// noJob says why an id names no unfinished job.
func (r *request) noJob(id string) error {
	if !jobID.MatchString(id) {
		return errors.Join(fmt.Errorf("%.80q is not a job id", id), hint(jobForms))
	}
	if array, _ := elementsOf(id); r.view.HidesJob(array) {
		return fmt.Errorf("job %.80s is another user's, and the server's query_other_jobs is off", id)
	}
	if runs, _ := r.finished(id); len(runs) > 0 { // without history, it is simply unknown
		return fmt.Errorf("job %s has finished", id)
	}
	return fmt.Errorf("no job %.80s", id)
}

// selectJobs returns the unfinished jobs that the operands name, each once. The
// error names the ids that matched nothing.
func (r *request) selectJobs(operands []string) ([]*sched.Job, error) {
	var jobs []*sched.Job
	var errs []error
	seen := map[*sched.Job]bool{}
	for _, id := range distinctInOrder(splitJobs(operands)) {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		named := r.jobsNamed(id)
		if len(named) == 0 {
			errs = append(errs, r.noJob(id))
		}
		jobs = append(jobs, unseen(seen, named)...)
	}
	return jobs, errors.Join(errs...)
}

// unseen returns the jobs that are not yet in seen, and adds them to it. So many
// ids that name the same array take no more memory than one.
func unseen(seen map[*sched.Job]bool, jobs []*sched.Job) []*sched.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *sched.Job) bool { return again(seen, j) })
}

func (r *request) owns(j *sched.Job) bool {
	return r.Caller.Role >= admin.Operator || r.Caller.User != "" && r.Caller.User == j.User
}

// catchUpWait is how long a command waits for a fresh read of Torque.
const catchUpWait = 2 * time.Second

// catchUp has Torque read again. If that fails, the request goes on with the last good read.
func (r *request) catchUp() {
	_ = r.within(r.throttle.changes, func() {
		ctx, cancel := context.WithTimeout(r.ctx, catchUpWait)
		defer cancel()
		_ = r.daemon.Refresh(ctx)
	})
	r.refreshView()
}

// jobsToChange is selectJobs for the jobs that the caller may change.
func (r *request) jobsToChange(operands []string) ([]*sched.Job, error) {
	if r.Caller.Role < admin.Operator && r.Caller.User == "" {
		return nil, ownsNoJobs(r.Caller)
	}
	if slices.ContainsFunc(splitJobs(operands), func(id string) bool {
		return jobID.MatchString(id) && len(r.jobsNamed(id)) == 0 && !r.view.HidesJob(id)
	}) {
		r.catchUp() // the job may have been submitted since the last read
	}
	jobs, err := r.selectJobs(operands)
	var others []string
	jobs = slices.DeleteFunc(jobs, func(j *sched.Job) bool {
		if !r.owns(j) {
			others = append(others, shortID(j))
		}
		return !r.owns(j)
	})
	if len(others) > 0 {
		err = errors.Join(err, fmt.Errorf("you may change only your own jobs, and not %s", some(others)))
	}
	return jobs, err
}

// ownsNoJobs says why a caller without a login has nothing to change.
func ownsNoJobs(caller admin.Caller) error {
	const rule = "your role is %s, so you may change only your own jobs, and %s owns none"
	if caller.Via == admin.ViaSSH {
		return errors.Join(fmt.Errorf(rule, caller.Role, "an SSH key"),
			hint("Run the command under your own login, without --host, on the head node or a client host."))
	}
	return fmt.Errorf(rule, caller.Role, caller.Name)
}

// jobsMatching is jobsToChange that also takes ALL and regular expressions,
// which stand for those of the caller's jobs that are eligible.
func (r *request) jobsMatching(operands []string, eligible func(*sched.Job) bool) ([]*sched.Job, error) {
	var ids []string
	var errs []error
	seen := map[*sched.Job]bool{}
	for _, operand := range operands {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		if operand != everything && !strings.ContainsAny(operand, `*+?|^$()\`) {
			ids = append(ids, operand)
			continue
		}
		pattern, err := compileWhole(strings.Replace(operand, everything, ".*", 1))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		matched := false
		for _, j := range r.view.Snapshot.Jobs {
			if r.owns(j) && pattern.MatchString(shortID(j)) {
				if matched = true; eligible(j) && !again(seen, j) {
					ids = append(ids, shortID(j))
				}
			}
		}
		if !matched && operand != everything {
			errs = append(errs, fmt.Errorf("no job that you may change matches %.80q", operand))
		}
	}
	jobs, err := r.jobsToChange(ids)
	return jobs, errors.Join(append(errs, err)...)
}
