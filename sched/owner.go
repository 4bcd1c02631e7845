package sched

import (
	"slices"
)

type ownerKey struct {
	Owner   // with the QOS as asked for
	granted string
}

// owner is what the policy says of all jobs with the same credentials.
type owner struct {
	Owner
	id         int
	qosAllowed bool
	badAccount string // why its account is refused
	queue      *Queue // nil if Torque does not list it
	stopped    Reason // what its jobs are told if that queue is stopped

	priorities [5]float64 // in the order of Kinds
	sharers    [5]*sharer // nil where the kind has no weight
	qos        Rule

	quotas      []quota
	access      Access
	partitions  []string // nil for all
	admitted    []byte   // for each node with an access list, whether it lists this owner
	preemptor   bool
	preemptible bool
}

func (c *catalog) ownerOf(j *Job) *owner {
	key := ownerKey{j.AskedOwner(), j.Override.QOS}
	if o := c.owners[key]; o != nil {
		return o
	}
	o := &owner{id: len(c.owners), queue: c.queues[j.Queue], access: c.policy.Placement.Access}
	c.owners[key] = o
	o.stopped = Reason{QueueStopped, "queue " + j.Queue + " is stopped"}
	o.Owner, o.qosAllowed = c.policy.OwnerOf(j)
	o.badAccount = c.policy.accountRefusal(o.Owner)
	if o.QOS != "" {
		o.qos = c.policy.RuleFor(Credential{Kind: QOS, Name: o.QOS})
	}
	o.preemptor, o.preemptible = c.policy.Preempts(o.Owner)
	for i, kind := range Kinds {
		credential := Credential{Kind: kind, Name: o.Name(kind)}
		if credential.Name == "" {
			continue
		}
		rule := c.policy.RuleFor(credential)
		if rule.Priority != nil {
			o.priorities[i] = float64(*rule.Priority)
		} else if kind == QueueKind && o.queue != nil {
			o.priorities[i] = float64(o.queue.Priority)
		}
		if c.policy.Priority.shareWeights()[i].Weight != 0 {
			o.sharers[i] = c.sharerOf(c.policy.Fairshare.sharingAs(credential, o.Owner))
		}
		o.access = o.access.Stricter(rule.Access)
		o.restrictTo(rule.Partitions)
		c.addQuotas(o, credential, rule)
	}
	c.addCaps(o)
	for _, host := range c.guarded {
		o.admitted = appendFlag(o.admitted, c.hosts[host].ACL.Admits(o.Owner, 0))
	}
	return o
}

func (o *owner) restrictTo(partitions []string) {
	switch {
	case len(partitions) == 0:
	case o.partitions == nil:
		o.partitions = slices.Clone(partitions)
	default:
		o.partitions = slices.DeleteFunc(o.partitions, func(p string) bool { return !slices.Contains(partitions, p) })
	}
}

func (o *owner) mayUse(partition string) bool {
	return o.partitions == nil || slices.Contains(o.partitions, partition)
}
