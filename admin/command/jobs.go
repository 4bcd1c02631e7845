package command

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/daemon"
)

// ready is the cause given to a job that the plan starts, and that Torque still shows as waiting.
const ready sched.Cause = "ready"

func shortID(j *sched.Job) string { return daemon.ShortID(j.ID) }

// waiting yields every waiting job, those that could start now first and then by
// priority. The plan does not record the priority of the former.
func (r *request) waiting() iter.Seq[sched.Wait] {
	return func(yield func(sched.Wait) bool) {
		reason := sched.Reason{Cause: ready, Text: "it is starting"}
		switch {
		case r.view.Monitor:
			reason.Text = "lanai would start it now, but is only monitoring"
		case r.view.Paused:
			reason.Text = "it could start now, but scheduling is paused"
		}
		for _, s := range r.view.Plan.Starts {
			if !yield(sched.Wait{Job: s.Job, Reason: reason}) {
				return
			}
		}
		for _, w := range r.view.Plan.Waiting {
			if !yield(w) {
				return
			}
		}
	}
}

// waitsOf returns how each of these jobs stands in the queue, if it is waiting.
func (r *request) waitsOf(jobs []*sched.Job) map[*sched.Job]sched.Wait {
	waits := make(map[*sched.Job]sched.Wait, len(jobs))
	for _, j := range jobs {
		waits[j] = sched.Wait{Job: j}
	}
	for w := range r.waiting() {
		if _, wanted := waits[w.Job]; wanted {
			waits[w.Job] = w
		}
	}
	return waits
}

// inLine reports whether a job is idle, in Maui's sense, and not blocked.
func inLine(w sched.Wait) bool { return w.Reason.Cause.InLine() || w.Reason.Cause == ready }

// active lists the jobs that have started, those with the least time left first.
func (r *request) active() []*sched.Job {
	// Sorting copies of the times spares a cache miss at each comparison.
	type ending struct {
		at    sched.Time
		index int
	}
	var endings []ending
	for i, j := range r.view.Snapshot.Jobs {
		if j.State != sched.Waiting {
			endings = append(endings, ending{j.End(), i})
		}
	}
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Or(cmp.Compare(a.at, b.at), a.index-b.index) })
	return mapped(endings, func(e ending) *sched.Job { return r.view.Snapshot.Jobs[e.index] })
}

// jobState gives Maui's word for where a job stands.
func jobState(j *sched.Job) string {
	switch j.State {
	case sched.Running:
		return "Running"
	case sched.Exiting:
		return "Exiting"
	case sched.Suspended:
		return "Suspended"
	}
	if j.Blocked.Cause == sched.Held || j.Blocked.Cause == sched.Dependency {
		return "Hold"
	}
	return "Idle"
}

// size returns what a job holds, or what it asks for until it starts.
func size(j *sched.Job) sched.Resources {
	if len(j.Placement) > 0 && j.State != sched.Waiting {
		return j.Placement.Total()
	}
	return j.Request.Total()
}

// ownership is what the policy makes of a job's credentials.
type ownership struct {
	sched.Owner
	preemptible bool
}

// claim is all of a job that its ownership depends on.
type claim struct {
	sched.Owner
	granted string
}

// ownership remembers its answers, since a long queue has few owners.
func (r *request) ownership(j *sched.Job) *ownership {
	if r.view.Hides(j.User) { // the policy's defaults would only be a guess
		return &ownership{Owner: sched.Owner{User: j.User}}
	}
	key := claim{sched.Owner{User: j.User, Group: j.Group, Account: j.Account, Queue: j.Queue, QOS: j.AskedQOS()}, j.Override.QOS}
	if known := r.owners[key]; known != nil {
		return known
	}
	owner, _ := r.view.Policy.OwnerOf(j)
	_, preemptible := r.view.Policy.Preempts(owner)
	r.owners[key] = &ownership{owner, preemptible}
	return r.owners[key]
}

func (r *request) owner(j *sched.Job) sched.Owner { return r.ownership(j).Owner }

// ran returns how long a job has been running.
func (r *request) ran(j *sched.Job) sched.Duration {
	if j.State == sched.Waiting {
		return 0
	}
	return max(sched.Duration(r.now-j.Started)-j.Paused, 0)
}

// expansion returns Maui's XFactor: how many walltimes the job will have taken, waiting included.
func (r *request) expansion(j *sched.Job) float64 {
	return 1 + ratio(r.eligibleFor(j), j.Request.Duration())
}

// waitEnd returns when the job stopped waiting, or the present.
func (r *request) waitEnd(j *sched.Job) sched.Time {
	if j.State == sched.Waiting {
		return r.now
	}
	return j.Started
}

func (r *request) eligibleFor(j *sched.Job) sched.Duration {
	if j.State == sched.Waiting && jobState(j) == "Hold" {
		return 0
	}
	return max(sched.Duration(cmp.Or(j.Parked, r.waitEnd(j))-max(j.Eligible, j.Submitted, j.NotBefore)), 0)
}

// partitionOf names the partition of a placement's first node, or ALL.
func (r *request) partitionOf(p sched.Placement) string {
	if len(p) > 0 {
		if n := r.view.Node(p[0].Node); n != nil {
			return n.PartitionName()
		}
	}
	return allPartitions
}

// mayRunIn reports whether a job is running in a partition, or is not barred from it.
func (r *request) mayRunIn(j *sched.Job, partition string) bool {
	switch {
	case partition == "":
		return true
	case j.State != sched.Waiting:
		return r.partitionOf(j.Placement) == partition
	case j.Request.Partition != "":
		return j.Request.Partition == partition
	}
	return !slices.ContainsFunc(r.owner(j).Credentials(), func(c sched.Credential) bool {
		allowed := r.view.Policy.RuleFor(c).Partitions
		return len(allowed) > 0 && !slices.Contains(allowed, partition)
	})
}

// jobFeatures lists the properties that any of a job's nodes must have.
func jobFeatures(j *sched.Job) []string {
	list := slices.Clone(j.Request.Features)
	for _, part := range j.Request.Parts {
		list = append(list, part.Properties...)
	}
	return distinct(list)
}

// describePlacement reads as "n001 (8 cores, 2 GPUs), n002 (8 cores)".
func describePlacement(p sched.Placement) string {
	return some(mapped(p, func(s sched.Slot) string {
		return s.Node + " (" + sched.Resources{Cores: s.Held.Cores, GPUs: s.Held.GPUs}.String() + ")"
	}))
}

// sentence ends text with a full stop.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

func isTrue(setting *bool) bool { return setting != nil && *setting }
