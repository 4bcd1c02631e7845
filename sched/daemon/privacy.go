package daemon

import (
	"regexp"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/planner"
	"lanai/sched/rm"
)

// PrivateJob stands for the id of another user's job, on a node or a GPU.
const PrivateJob = "(private)"

// privacy is what a view needs in order to keep other users' jobs from one user.
type privacy struct {
	user  string
	whole *View // for totals, which name no job
}

// SeenBy returns the view as an ordinary user may have it. If the server's
// query_other_jobs is off, it holds none but her own jobs, as qstat would, so no
// reader has to remember to hide the rest. The user "" owns no job.
func (v *View) SeenBy(user string) *View {
	if v.Cluster.Server.QueryOtherJobs {
		return v
	}
	return v.privateTo(user, func(*sched.Job) *sched.Job { return nil })
}

// WithPlainRows adds to a private view the other users' jobs, each cut down to
// what Maui's plain showq tells everyone.
func (v *View) WithPlainRows() *View {
	if v.private == nil {
		return v
	}
	return v.private.whole.privateTo(v.private.user, plainRow)
}

func plainRow(j *sched.Job) *sched.Job {
	cores := j.Request.Total().Cores
	if j.State != sched.Waiting && len(j.Placement) > 0 {
		cores = j.Placement.Total().Cores
	}
	plain := &sched.Job{
		ID: j.ID, User: j.User, State: j.State, Submitted: j.Submitted, Started: j.Started, Paused: j.Paused,
		Request: sched.Request{Walltime: j.Request.Walltime, Parts: []sched.Part{{Tasks: 1, Task: sched.Resources{Cores: cores}}}},
	}
	if j.Blocked.Cause == sched.Held || j.Blocked.Cause == sched.Dependency {
		plain.Blocked.Cause = sched.Held
	}
	return plain
}

// privateTo copies the view with each job of another user replaced by what standIn gives, or left out for nil.
func (v *View) privateTo(user string, standIn func(*sched.Job) *sched.Job) *View {
	seen, snapshot, plan := *v, *v.Snapshot, *v.Plan
	seen.Snapshot, seen.Plan = &snapshot, &plan
	seen.private, seen.index = &privacy{user, v}, &index{}

	shown := map[*sched.Job]*sched.Job{}
	snapshot.Jobs, plan.Ledger = nil, nil
	for _, j := range v.Snapshot.Jobs {
		as := j
		if seen.Hides(j.User) {
			as = standIn(j)
		}
		if as != nil {
			snapshot.Jobs, shown[j] = append(snapshot.Jobs, as), as
		}
	}

	plan.Starts, plan.Waiting = nil, nil
	for _, s := range v.Plan.Starts {
		if as := shown[s.Job]; as == s.Job {
			plan.Starts = append(plan.Starts, s)
		} else if as != nil {
			plan.Starts = append(plan.Starts, sched.Start{Job: as})
		}
	}
	for _, w := range v.Plan.Waiting {
		switch as := shown[w.Job]; {
		case as == w.Job:
			w.Reason = seen.redactReason(w.Reason)
			plan.Waiting = append(plan.Waiting, w)
		case as == nil:
		case w.Reason.Cause.InLine(): // a plain row says only whether the job is idle or blocked
			plan.Waiting = append(plan.Waiting, sched.Wait{Job: as, Reason: sched.Reason{Cause: sched.NoRoom}})
		default:
			plan.Waiting = append(plan.Waiting, sched.Wait{Job: as, Reason: sched.Reason{Cause: sched.Held}})
		}
	}
	ownPromise := func(p sched.Promise) bool { return seen.Shows(p.Job) }
	plan.Promises, snapshot.Promises = only(plan.Promises, ownPromise), only(snapshot.Promises, ownPromise)
	plan.Delays, plan.Provisional = nil, nil
	plan.Resumes = only(plan.Resumes, func(j *sched.Job) bool { return !seen.Hides(j.User) })
	plan.Preemptions = only(plan.Preemptions, func(p sched.Preemption) bool { return !seen.Hides(p.Victim.User) && !seen.Hides(p.For.User) })

	seen.Cluster = v.Cluster.Only(func(j *rm.Job) bool { return !seen.Hides(j.User) })
	return &seen
}

func only[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Unrestricted returns the view with every job in it. It is only for working out
// totals: nothing that names a job or its owner may go from it to the reader.
func (v *View) Unrestricted() *View {
	if v.private == nil {
		return v
	}
	return v.private.whole
}

// Private reports whether the view leaves out other users' jobs.
func (v *View) Private() bool { return v.private != nil }

// Hides reports whether the view keeps that user's jobs from its reader.
func (v *View) Hides(user string) bool {
	return v.private != nil && (user != v.private.user || user == "")
}

// HidesJob reports whether an id names an unfinished job or array that the view keeps from its reader.
func (v *View) HidesJob(id string) bool {
	jobs := v.Unrestricted().Jobs(id)
	return len(jobs) > 0 && v.Hides(jobs[0].User)
}

// Shows reports whether the reader may be told an id. A private view shows only her unfinished jobs.
func (v *View) Shows(id string) bool {
	if v.private == nil {
		return true
	}
	jobs := v.private.whole.Jobs(id)
	return len(jobs) > 0 && !v.Hides(jobs[0].User)
}

// Credentials returns a test for the credentials whose usage the reader may see.
// In a private view those are her own, and the queues and QOS, which name nobody.
func (v *View) Credentials() (visible func(sched.Credential) bool) {
	if v.private == nil {
		return func(sched.Credential) bool { return true }
	}
	user, whole := v.private.user, v.private.whole
	own := []sched.Credential{{Kind: sched.User, Name: user}}
	if ledger := whole.Plan.Ledger; ledger != nil {
		own = append(own, ledger.CredentialsOf(user)...)
	}
	// Torque lets a job name any account, which makes it hers only once the planner has accepted the job.
	blocked := map[*sched.Job]bool{}
	for _, w := range v.Plan.Waiting {
		blocked[w.Job] = !w.Reason.Cause.InLine()
	}
	jobs := only(v.Snapshot.Jobs, func(j *sched.Job) bool { return !v.Hides(j.User) && (j.Account == "" || !blocked[j]) })
	known := map[sched.Credential]bool{}
	_, ofJobs := NewOwnerCache(v.Policy).OfAll(jobs)
	for _, c := range slices.Concat(own, ofJobs) {
		known[c] = true
	}
	return func(c sched.Credential) bool { return known[c] || c.Kind == sched.QueueKind || c.Kind == sched.QOS }
}

// namedJob matches "job 12" and "job 12[3].head", and a full id on its own.
var namedJob = regexp.MustCompile(`\bjob \d+(?:\[\d*\])?(?:\.[\w.-]*\w)?|\b\d+(?:\[\d*\])?\.[A-Za-z][\w.-]*\w`)

// Redact takes the ids of other users' jobs out of a sentence. With its id, a
// sentence such as "promised to job 12 from noon" tells where and when a job will run.
func (v *View) Redact(text string) string {
	if v.private == nil || !strings.ContainsAny(text, "0123456789") {
		return text
	}
	return namedJob.ReplaceAllStringFunc(text, func(match string) string {
		if id, isJob := strings.CutPrefix(match, "job "); isJob && !v.Shows(id) || v.HidesJob(id) {
			return "another user's job"
		}
		return match
	})
}

// quotesOwner reports whether any id in a reason is one that the job's owner wrote herself.
func quotesOwner(r sched.Reason) bool {
	return r.Cause == sched.Dependency || r.Cause == sched.Unsupported
}

func (v *View) redactReason(r sched.Reason) sched.Reason {
	if !quotesOwner(r) {
		r.Text = v.Redact(r.Text)
	}
	return r
}

// Explain is [planner.Plan.Explain] without the jobs that the view hides.
func (v *View) Explain(j *sched.Job) planner.Explanation {
	x := v.Plan.Explain(j)
	for i, reason := range x.Reasons {
		x.Reasons[i] = v.redactReason(reason)
	}
	for i, cause := range x.Nodes {
		x.Nodes[i].Text = v.Redact(cause.Text)
	}
	if !slices.ContainsFunc(x.Reasons, func(r sched.Reason) bool { return quotesOwner(r) && strings.HasSuffix(x.Short, r.Text) }) {
		x.Short = v.Redact(x.Short)
	}
	// Naming only some of the jobs that must end would mislead.
	if slices.ContainsFunc(x.WaitsFor, func(other *sched.Job) bool { return v.Hides(other.User) }) {
		x.WaitsFor = nil
	}
	return x
}
