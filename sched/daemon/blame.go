package daemon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/torque"
)

const (
	// What fails is left alone for backoffFirst, and twice as long each further time.
	// Its failures are forgotten after forgiveAfter without one.
	backoffFirst = 15 * time.Second
	backoffLast  = 10 * time.Minute
	forgiveAfter = 30 * time.Minute
	// freeTries is how often a start may fail, or be refused, before the job is made to wait.
	freeTries = 3
)

func backoff(count int) time.Duration {
	if count <= 0 {
		return 0
	}
	return min(backoffFirst<<min(count-1, 16), backoffLast)
}

// blame works out whose fault failed starts are, and keeps that party alone from
// trying again at once. This file deals with jobs, and suspect.go with nodes. All
// times are on the steady clock.
type blame struct {
	jobs  map[string]jobFailure // by id; removing one forgives the job, and its kin if it was their last to fail
	kin   map[kin]*kinFailure
	nodes map[string]*suspect
	// ranWell holds the latest good start of each array or prologue, and, with no name, of each user.
	ranWell map[kin]goodStart
	// failedOn holds, by user, the first few nodes on which her jobs have failed since one last ran.
	failedOn map[string][]string
	tidyAt   time.Duration

	// These are as of the last review.
	cluster  *torque.Cluster
	troubled map[string]bool   // the users who have kin with failures
	shutOut  map[string]string // the users who are kept off every node, and why
}

func newBlame() blame {
	return blame{
		jobs: map[string]jobFailure{}, kin: map[kin]*kinFailure{}, nodes: map[string]*suspect{},
		ranWell: map[kin]goodStart{}, failedOn: map[string][]string{}, cluster: &torque.Cluster{},
	}
}

// penalty is a wait that doubles each time that it is imposed.
type penalty struct {
	count int
	until time.Duration
	cause string
}

// inForce returns the cause while the wait lasts, and then "".
func (p penalty) inForce(now time.Duration) string {
	if now < p.until {
		return p.cause
	}
	return ""
}

// impose starts the next wait, unless one is in force: starts that were sent together fail together.
func (p *penalty) impose(now time.Duration, cause string) {
	if now >= p.until {
		p.count++
		p.until = now + backoff(p.count)
	}
	p.cause = cause
}

// jobFailure is the last failure of one job. Its penalty is for starts that keep being refused for now.
type jobFailure struct {
	penalty
	refusals int
	ownFault bool // for all that is known
	excused  bool // its node has turned out to be bad
}

// kin names jobs that are likely to fail alike: a user's jobs with the same prologue
// of their own, or else an array, or else one job.
type kin struct{ user, name string }

func kinOf(j *torque.Job) kin {
	if j.Prologue != "" {
		return kin{j.User, "prologue=" + j.Prologue}
	}
	return kin{j.User, cmp.Or(j.Array, j.ID)}
}

// kinFailure is how kin have failed since the last of them ran.
type kinFailure struct {
	penalty          // imposed only once the fault is taken to be theirs
	places  []string // the first node of each failure that counts
	last    string   // the job that failed last
}

func (k *kinFailure) atFault() bool { return k != nil && k.count > 0 }

type goodStart struct {
	node string
	at   time.Duration
}

func retryText(err error) string {
	return fmt.Sprintf("its last start failed, and will be tried again: %v", err)
}

// refused notes a start that was refused for now. That is seldom so twice for one job,
// unless Torque and lanai disagree for good, and then the job must not be tried without pause.
func (b *blame) refused(r torque.Result, now time.Duration) {
	f := b.jobs[r.Job.ID]
	if f.refusals++; f.refusals > freeTries {
		f.impose(now, retryText(r.Err))
	}
	b.jobs[r.Job.ID] = f
}

// failed notes a start that may have failed through the job's fault, or surely has.
func (b *blame) failed(r torque.Result, now time.Duration) {
	b.jobs[r.Job.ID] = jobFailure{penalty: penalty{until: now, cause: retryText(r.Err)}, ownFault: true}
	key := kinOf(r.Job)
	k := b.kin[key]
	if k == nil {
		k = &kinFailure{}
		b.kin[key] = k
	}
	k.last = r.Job.ID
	// Where some of the kin have run, any number of failures on one node point to that node.
	_, ranWell := b.ranWell[key]
	first := r.Start.Placement[0].Node
	if len(k.places) < freeTries && (!ranWell || !slices.Contains(k.places, first)) {
		k.places = append(k.places, first)
	}
	if r.Outcome == torque.JobFailed || len(k.places) == freeTries || r.Job.Prologue != "" && !ranWell {
		k.impose(now, fmt.Sprintf("job %s, of its array or with its prologue, failed to start: %v", ShortID(r.Job.ID), r.Err))
	}
	if nodes := b.failedOn[key.user]; len(nodes) < freeTries && !slices.Contains(nodes, first) {
		b.failedOn[key.user] = append(nodes, first)
	}
	for _, name := range r.Blame {
		b.accuse(name, r, now)
	}
}

// ran notes that a job's script has begun, which speaks for the job, its kin and its node.
func (b *blame) ran(r torque.Result, now time.Duration) {
	key, good := kinOf(r.Job), goodStart{r.Start.Placement[0].Node, now}
	delete(b.jobs, r.Job.ID)
	delete(b.kin, key)
	delete(b.failedOn, key.user)
	b.ranWell[kin{user: key.user}] = good
	if key.name != r.Job.ID {
		b.ranWell[key] = good
	}
	for name, s := range b.nodes {
		s.weighGoodStart(r, name == good.node)
	}
}

// concerns reports whether holdsBack may have something to say of a job.
func (b *blame) concerns(j *sched.Job) bool {
	_, failed := b.jobs[j.ID]
	return failed || b.troubled[j.User] || b.shutOut[j.User] != ""
}

// holdsBack returns why a waiting job may not be tried for now, if anything does, and whether
// it or its kin have failed to start through what may be their own fault. It keeps its place in line.
func (b *blame) holdsBack(j *sched.Job, now time.Duration) (why sched.Reason, ownFault bool) {
	own := b.jobs[j.ID]
	ownFault = own.ownFault || j.FailedToStart && !own.excused
	cause := cmp.Or(own.inForce(now), b.shutOut[j.User])
	if b.troubled[j.User] {
		if k := b.kin[kinOf(b.cluster.Job(j.ID))]; k != nil {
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

// review brings all verdicts up to date, ahead of a plan. It returns the nodes that have just closed.
func (b *blame) review(c *torque.Cluster, now time.Duration) (closed []string) {
	b.cluster, b.troubled = c, nil
	if now >= b.tidyAt {
		b.tidyAt = now + time.Minute
		b.tidy(now)
	}
	for key, k := range b.kin {
		if _, remembered := b.jobs[k.last]; !remembered {
			b.forgive(key)
			continue
		}
		if b.troubled == nil {
			b.troubled = map[string]bool{}
		}
		b.troubled[key.user] = true
	}
	return b.reviewNodes(now)
}

func (b *blame) forgive(key kin) {
	if b.kin[key].atFault() {
		for _, s := range b.nodes {
			s.charges = slices.DeleteFunc(s.charges, func(c *charge) bool { return c.kin == key })
		}
	}
	delete(b.kin, key)
}

// tidy forgets what is old. A job that may be at fault is remembered for as long as it waits.
func (b *blame) tidy(now time.Duration) {
	if len(b.nodes) == 0 {
		clear(b.failedOn)
	}
	maps.DeleteFunc(b.ranWell, func(_ kin, good goodStart) bool { return now > good.at+forgiveAfter })
	maps.DeleteFunc(b.jobs, func(id string, f jobFailure) bool {
		j := b.cluster.Job(id)
		return now > f.until+forgiveAfter && (!f.ownFault && !f.excused || j == nil || j.Letter == "C")
	})
}

// eachExpiry calls consider with every time at which something may be tried again.
func (b *blame) eachExpiry(consider func(until time.Duration)) {
	for _, f := range b.jobs {
		consider(f.until)
	}
	for _, k := range b.kin {
		consider(k.until)
		if k.atFault() {
			consider(k.until + tryElsewhere)
		}
	}
	for _, s := range b.nodes {
		consider(s.proven.until)
		for _, c := range s.charges {
			consider(c.until)
		}
	}
}
