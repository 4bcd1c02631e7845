package fit

import (
	"fmt"
	"slices"

	"lanai/sched"
	"lanai/sched/units"
)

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
