package fit

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/units"
)

// The measures on a limit counter's timeline.
const (
	useJobs = iota
	useCores
	useGPUs
	useMemory
	useNodes
	useCoreSeconds
	useGPUSeconds
	measures
)

// The kinds of counter that are not credentials.
const (
	arrayCounter   sched.Kind = "array"
	licenceCounter sched.Kind = "cluster" // a resource of the whole cluster, counted as useJobs
	capCounter     sched.Kind = "cap"     // one of Torque's caps, named by its attribute and by whose jobs it counts
)

// counter is something other than a node that jobs use up: a credential with limits,
// an array with a slot limit, or a licence.
type counter struct {
	sched.Credential
	id int
}

// Limit is the bounds that some jobs have on a counter. Jobs under different bounds
// may share one, as when a QOS changes a user's limits.
type Limit struct {
	// Waiting bounds how many of the counter's waiting jobs are considered. That depends
	// on their order, so the planner enforces it, and tells the rest WaitingText.
	Waiting     sched.Bound
	WaitingText string

	counter  *counter
	bounds   [measures]sched.Bound
	texts    [measures]string // what a job that meets each bound is told
	walltime sched.Bound
	licences int64 // for a licence counter, how many the job takes
}

// CounterID tells which limits count together. It counts up from 0.
func (l *Limit) CounterID() int { return l.counter.id }

// IsLicence reports whether it stands for a resource of the whole cluster, which jobs wait for as they do for nodes.
func (l *Limit) IsLicence() bool { return l.counter.Kind == licenceCounter }

// heldWhileSuspended is true of licences and array slots. Other limits count only jobs that run.
func (l Limit) heldWhileSuspended() bool { return l.IsLicence() || l.counter.Kind == arrayCounter }

// Level is which side of a bound counts.
type Level bool

// The levels.
const (
	Soft Level = false
	Hard Level = true
)

func (level Level) of(b sched.Bound) int64 {
	if level == Hard {
		return b.Hard
	}
	return min(b.Soft, b.Hard)
}

func tighter(a, b sched.Bound) sched.Bound {
	if !a.Set {
		return b
	}
	if !b.Set {
		return a
	}
	return sched.Bound{Set: true, Soft: min(a.Soft, b.Soft), Hard: min(a.Hard, b.Hard)}
}

// addLimits gives an owner the limits of one of its credentials.
func (c *Classifier) addLimits(o *Owner, credential sched.Credential, rule sched.Rule) {
	limits, counted := rule.Limits, rule.Limits != sched.Limits{}
	switch credential.Kind {
	case sched.User:
		if o.QOS != "" {
			limits = c.index.policy.RuleFor(sched.Credential{Kind: sched.QOS, Name: o.QOS}).UserLimits.Or(limits)
		}
		// A job counts against its user even if only another QOS limits that user.
		counted = counted || c.index.anyUserLimits
	case sched.QueueKind:
		perUser := rule.PerUser
		if q := o.TorqueQueue; q != nil {
			limits.Jobs, perUser.Jobs = tighter(limits.Jobs, q.MaxRunning), tighter(perUser.Jobs, q.MaxUserRunning)
		}
		if perUser != (sched.Limits{}) {
			o.limits = append(o.limits, c.newLimit(sched.Credential{Kind: sched.UserInQueue, Name: o.User, Within: o.Queue}, perUser))
		}
	}
	if counted || limits != (sched.Limits{}) {
		o.limits = append(o.limits, c.newLimit(credential, limits))
	}
}

// addCaps gives an owner those of Torque's caps that match no rule of the policy.
// They have counters of their own, so that no QOS can lift them.
func (c *Classifier) addCaps(o *Owner) {
	add := func(bound sched.Bound, attribute, holder string) {
		if bound.Set {
			l := c.newLimit(sched.Credential{Kind: capCounter, Name: attribute, Within: holder}, sched.Limits{Jobs: bound})
			l.texts[useJobs] = fmt.Sprintf("by Torque's %s, %s may have at most %s", attribute, holder, measured(useJobs, bound.Hard))
			o.limits = append(o.limits, l)
		}
	}
	add(c.index.caps.MaxRunning, "max_running", "the server")
	add(c.index.caps.MaxUserRunning, "max_user_run", "user "+o.User)
	add(c.index.caps.MaxGroupRunning, "max_group_run", "group "+o.Group)
	if o.TorqueQueue != nil {
		add(o.TorqueQueue.MaxGroupRunning, "max_group_run", "group "+o.Group+" in queue "+o.Queue)
	}
}

// addOwnLimits gives a job its owner's limits, and those that depend on the job itself:
// its array's slots and its licences. Its other named resources come from its nodes.
func (c *Classifier) addOwnLimits(j *JobInfo) {
	j.Limits = slices.Clip(j.Owner.limits)
	if slots := j.Job.ArraySlots; slots > 0 {
		j.Limits = append(j.Limits, c.newLimit(sched.Credential{Kind: arrayCounter, Name: j.Job.Array}, sched.Limits{Jobs: sched.Limit(slots)}))
	}
	licences := c.index.policy.Cluster
	// Plus adds up a name that is asked for twice.
	for _, n := range (sched.Resources{}).Plus(sched.Resources{Named: j.Job.Request.Named}, 1).Named {
		switch i := slices.IndexFunc(licences, func(l sched.Named) bool { return l.Name == n.Name }); {
		case n.Count <= 0:
		case i < 0:
			j.onEachNode = append(j.onEachNode, n)
		default:
			l := c.newLimit(sched.Credential{Kind: licenceCounter, Name: n.Name}, sched.Limits{Jobs: sched.Limit(licences[i].Count)})
			l.licences, l.texts[useJobs] = n.Count, "too few "+n.Name+" are free in the cluster"
			j.Limits = append(j.Limits, l)
		}
	}
}

func (c *Classifier) counterOf(credential sched.Credential) *counter {
	if known := c.numbered.counters[credential]; known != nil {
		return known
	}
	if c.counters[credential] == nil {
		c.counters[credential] = &counter{credential, c.numbered.nextCounter + len(c.counters)}
	}
	return c.counters[credential]
}

func (c *Classifier) newLimit(credential sched.Credential, from sched.Limits) Limit {
	l := Limit{counter: c.counterOf(credential), Waiting: from.WaitingJobs, walltime: from.Walltime}
	for measure, m := range measureTable {
		if l.bounds[measure] = m.bound(&from); l.bounds[measure].Set {
			l.texts[measure] = fmt.Sprintf("%s may have at most %s", credential, m.describe(l.bounds[measure].Hard))
		}
	}
	if l.Waiting.Set {
		c.anyWaitingLimit = true
		l.WaitingText = fmt.Sprintf("%s may have at most %s in line, and higher ones fill that", credential, units.Count(l.Waiting.Hard, "waiting job"))
	}
	return l
}

// measureTable says of each measure which setting bounds it, and how an amount of it reads.
// footprint.usageFor says how much of it a job takes.
var measureTable = [measures]struct {
	bound    func(*sched.Limits) sched.Bound
	describe func(n int64) string
}{
	useJobs:        {func(l *sched.Limits) sched.Bound { return l.Jobs }, countOf("running job")},
	useCores:       {func(l *sched.Limits) sched.Bound { return l.Cores }, countOf("core")},
	useGPUs:        {func(l *sched.Limits) sched.Bound { return l.GPUs }, countOf("GPU")},
	useMemory:      {func(l *sched.Limits) sched.Bound { return l.Memory }, func(n int64) string { return sched.Bytes(n).String() + " of memory" }},
	useNodes:       {func(l *sched.Limits) sched.Bound { return l.Nodes }, countOf("node")},
	useCoreSeconds: {func(l *sched.Limits) sched.Bound { return l.CoreSeconds }, hoursOf("core")},
	useGPUSeconds:  {func(l *sched.Limits) sched.Bound { return l.GPUSeconds }, hoursOf("GPU")},
}

func countOf(noun string) func(int64) string {
	return func(n int64) string { return units.Count(n, noun) }
}

func hoursOf(noun string) func(int64) string {
	return func(seconds int64) string {
		return fmt.Sprintf("%.6g %s-hours outstanding", float64(seconds)/float64(sched.Hour), noun)
	}
}

func measured(measure int, n int64) string { return measureTable[measure].describe(n) }

// taken returns how much of one measure a job with that usage takes from the counter.
func (l *Limit) taken(u *usage, measure int) int64 {
	if l.licences > 0 {
		return l.licences
	}
	return u[measure]
}

// appendNeed adds what must be free on the counter's timeline for a job to stay within
// the limit. That timeline starts at zero and goes negative with use, so a need above
// zero is one that can never be met.
func (l *Limit) appendNeed(need []amount, u *usage, level Level) []amount {
	for measure := range l.bounds {
		// A job that takes none of something is not held by others having too much.
		if taken := l.taken(u, measure); l.bounds[measure].Set && taken > 0 {
			need = append(need, amount{Resource: measure, Quantity: taken - level.of(l.bounds[measure])})
		}
	}
	return need
}

// exceededBy returns a measure in which a job with that usage is over the limit all by itself, or -1.
func (l *Limit) exceededBy(u *usage, level Level) int {
	var room [measures]amount
	for _, need := range l.appendNeed(room[:0], u, level) {
		if need.Quantity > 0 {
			return need.Resource
		}
	}
	return -1
}

func (l *Limit) reason(measure int) sched.Reason {
	switch l.counter.Kind {
	case arrayCounter:
		return sched.Reason{Cause: sched.ArraySlots, Text: l.texts[measure]}
	case licenceCounter:
		return sched.Reason{Cause: sched.NoRoom, Text: l.texts[measure]}
	}
	return sched.Reason{Cause: sched.AtLimit, Text: l.texts[measure]}
}

// overLimit says why a job could not run even if nothing else did.
func (j *JobInfo) overLimit() sched.Reason {
	for i := range j.Limits {
		l := &j.Limits[i]
		if l.walltime.Set && int64(j.Length) > l.walltime.Hard {
			return sched.Reason{Cause: sched.OverLimit, Text: fmt.Sprintf("a job of %s may run for at most %s, and this one asks for %s",
				l.counter.Credential, sched.Duration(l.walltime.Hard), j.Length)}
		}
		measure := l.exceededBy(&j.leastUsage, Hard)
		if measure < 0 {
			continue
		}
		if l.IsLicence() {
			return sched.Reason{Cause: sched.Impossible, Text: fmt.Sprintf("it asks for %d %s, and the cluster has %d", l.licences, l.counter.Name, l.bounds[useJobs].Hard)}
		}
		how := "asks for"
		if j.sharedFootprint(j.class.least.nodes).usageFor(j.Length)[measure] < j.leastUsage[measure] {
			how = "would have whole nodes to itself, with"
		}
		return sched.Reason{Cause: sched.OverLimit, Text: fmt.Sprintf("%s, and this job alone %s %s", l.texts[measure], how, measured(measure, j.leastUsage[measure]))}
	}
	return sched.Reason{}
}

func (j *JobInfo) hasSoftLimit() bool {
	for i := range j.Limits {
		if slices.ContainsFunc(j.Limits[i].bounds[:], func(b sched.Bound) bool { return b.Soft < b.Hard }) {
			return true
		}
	}
	return false
}
