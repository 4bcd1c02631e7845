package daemon

import (
	"reflect"
	"slices"

	"lanai/sched"
	"lanai/sched/planner"
)

// promisesToKeep returns the plan's promises, and the earlier ones of the jobs that are
// being started. If such a start comes to nothing, the job gets its promise back, unless
// its place has been promised to another job meanwhile.
func (d *Daemon) promisesToKeep(plan *planner.Plan) []sched.Promise {
	planned := plan.Carried()
	promises := planned
	for _, p := range d.state.promises {
		j := d.cluster.Job(p.Job)
		if (j != nil && j.Launching(plan.Now) || d.starts.unanswered[p.Job]) && !slices.ContainsFunc(planned, promiseTo(p.Job)) {
			p.YieldsTo = slices.Concat(p.YieldsTo, newlyPlaced(d.state.promises, planned))
			slices.Sort(p.YieldsTo)
			p.YieldsTo = slices.Compact(p.YieldsTo)
			promises = append(promises, p)
		}
	}
	return promises
}

// newlyPlaced returns the jobs whose promise is new, or is for another time or other nodes than before.
func newlyPlaced(before, after []sched.Promise) (jobs []string) {
	for _, p := range after {
		i := slices.IndexFunc(before, promiseTo(p.Job))
		if i < 0 || before[i].Start != p.Start || !reflect.DeepEqual(before[i].Placement, p.Placement) {
			jobs = append(jobs, p.Job)
		}
	}
	return jobs
}

// dropPromise ends the promise of a job that has had its start.
func (s *state) dropPromise(job string) {
	if slices.ContainsFunc(s.promises, promiseTo(job)) {
		s.setPromises(slices.DeleteFunc(slices.Clone(s.promises), promiseTo(job)))
	}
}

func promiseTo(job string) func(sched.Promise) bool {
	return func(p sched.Promise) bool { return p.Job == job }
}
