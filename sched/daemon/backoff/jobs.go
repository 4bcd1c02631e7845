package backoff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
)

// jobFailure is the last failure of one job. Its penalty is imposed only if the server
// keeps refusing the start as stale. The wait after a start that failed is its family's.
type jobFailure struct {
	penalty
	refusals int
	ownFault bool // the failure may have been the job's, and nothing has shown otherwise
	excused  bool // its node has turned out to be bad
}

// family names jobs that are likely to fail alike: a user's jobs with the same prologue of
// their own, or else an array, or else one job.
type family struct{ user, name string }

func familyOf(j *rm.Job) family {
	if j.Prologue != "" {
		return family{j.User, "prologue=" + j.Prologue}
	}
	return family{j.User, cmp.Or(j.Array, j.ID)}
}

// familyFailure is how a family has failed since one of its jobs last ran.
type familyFailure struct {
	penalty          // imposed only once the fault is taken to be its own
	places  []string // the first node of each failure that counts
	last    string   // the job that failed last
}

// atFault reports whether the family, and not the nodes, is taken to be the cause. k may
// be nil.
func (k *familyFailure) atFault() bool { return k != nil && k.count > 0 }

type goodStart struct {
	node string
	at   time.Duration
}

func retryText(err error) string {
	return fmt.Sprintf("its last start failed, and will be tried again: %v", err)
}

// refused notes a start that was refused for now. That is seldom so twice for one job,
// unless the server and lanai disagree for good, and then the job must not be tried without pause.
func (b *Tracker) refused(r rm.Result, now time.Duration) {
	f := b.jobs[r.Job.ID]
	if f.refusals++; f.refusals > freeTries {
		f.impose(now, retryText(r.Err))
	}
	b.jobs[r.Job.ID] = f
}

// failed notes a start that may have failed through the job's fault, or surely has.
func (b *Tracker) failed(r rm.Result, now time.Duration) {
	b.jobs[r.Job.ID] = jobFailure{penalty: penalty{until: now, cause: retryText(r.Err)}, ownFault: true}
	key := familyOf(r.Job)
	k := b.families[key]
	if k == nil {
		k = &familyFailure{}
		b.families[key] = k
	}
	k.last = r.Job.ID
	// Where some of the family have run, any number of failures on one node point to that node.
	_, ranWell := b.ranWell[key]
	first := r.Start.Placement[0].Node
	if len(k.places) < freeTries && (!ranWell || !slices.Contains(k.places, first)) {
		k.places = append(k.places, first)
	}
	if r.Outcome == rm.JobFailed || len(k.places) == freeTries || r.Job.Prologue != "" && !ranWell {
		k.impose(now, fmt.Sprintf("job %s, of its array or with its prologue, failed to start: %v", sched.ShortID(r.Job.ID), r.Err))
	}
	if nodes := b.failedOn[key.user]; len(nodes) < freeTries && !slices.Contains(nodes, first) {
		b.failedOn[key.user] = append(nodes, first)
	}
	for _, name := range r.Blame {
		b.addStrike(name, r, now)
	}
}

// ran notes that a job's script has begun, which speaks for the job, its family and its
// node.
func (b *Tracker) ran(r rm.Result, now time.Duration) {
	key, good := familyOf(r.Job), goodStart{r.Start.Placement[0].Node, now}
	delete(b.jobs, r.Job.ID)
	delete(b.families, key)
	if b.failsEverywhere(key.user) {
		b.dismissWitness(key.user)
	}
	delete(b.failedOn, key.user)
	b.ranWell[family{user: key.user}] = good
	if key.name != r.Job.ID {
		b.ranWell[key] = good
	}
	for name, s := range b.nodes {
		s.weighGoodStart(r, name == good.node)
	}
}

// Concerns is a quick test of whether HoldsBack may have something to say of a job.
func (b *Tracker) Concerns(j *sched.Job) bool {
	_, failed := b.jobs[j.ID]
	return failed || b.failingUsers[j.User] || b.shutOut[j.User] != ""
}

// HoldsBack returns why a waiting job may not be tried for now, if there is a reason.
// ownFault is set if the job or its family has failed to start through what may be its own
// fault.
func (b *Tracker) HoldsBack(j *sched.Job, now time.Duration) (why sched.Reason, ownFault bool) {
	own := b.jobs[j.ID]
	ownFault = own.ownFault || j.FailedToStart && !own.excused
	cause := cmp.Or(own.inForce(now), b.shutOut[j.User])
	if b.failingUsers[j.User] {
		if k := b.families[familyOf(b.cluster.Job(j.ID))]; k != nil {
			if ownFault = true; k.inForce(now) != "" {
				cause = cmp.Or(own.cause, k.cause)
			}
		}
	}
	if cause != "" {
		why = sched.Reason{Cause: sched.StartFailed, Text: cause}
	}
	return why, ownFault
}

// Review brings all verdicts up to date, ahead of a plan. It returns the nodes that have
// just closed.
func (b *Tracker) Review(c *rm.Cluster, now time.Duration) (closed []string) {
	b.cluster, b.failingUsers = c, nil
	if now >= b.forgetAt {
		b.forgetAt = now + time.Minute
		b.forgetOld(now)
	}
	for key, k := range b.families {
		if _, remembered := b.jobs[k.last]; !remembered {
			b.forgiveFamily(key)
			continue
		}
		if b.failingUsers == nil {
			b.failingUsers = map[string]bool{}
		}
		b.failingUsers[key.user] = true
	}
	return b.reviewNodes(now)
}

// forgiveFamily forgets a family's failures. If they were its own fault, they no longer
// count against any node either.
func (b *Tracker) forgiveFamily(key family) {
	if b.families[key].atFault() {
		for _, s := range b.nodes {
			s.strikes = slices.DeleteFunc(s.strikes, func(c *strike) bool { return c.family == key })
		}
	}
	delete(b.families, key)
}

// forgetOld drops old evidence. A job that may be at fault is remembered for as long as it
// waits.
func (b *Tracker) forgetOld(now time.Duration) {
	if len(b.nodes) == 0 {
		clear(b.failedOn)
	}
	maps.DeleteFunc(b.ranWell, func(_ family, good goodStart) bool { return now > good.at+forgiveAfter })
	maps.DeleteFunc(b.jobs, func(id string, f jobFailure) bool {
		j := b.cluster.Job(id)
		return now > f.until+forgiveAfter && (!f.ownFault && !f.excused || j == nil || j.Finished)
	})
}
