package fit

import (
	"slices"

	"lanai/sched"
)

type ownerKey struct {
	asked      sched.Owner
	grantedQOS string
}

// Owner is what the policy says of all jobs with the same credentials.
type Owner struct {
	sched.Owner
	ID                     int          // counts up from 0 within one Classifier
	TorqueQueue            *sched.Queue // nil if Torque does not list it
	Preemptor, Preemptible bool

	mayUseQOS      bool
	accountRefusal string
	limits         []Limit
	access         sched.Access
	partitions     []string // nil for all
	onNodeACLs     []byte   // for each node that has an access list, whether it admits this owner
}

func (c *Classifier) ownerOf(j *sched.Job) *Owner {
	key := ownerKey{j.AskedOwner(), j.Override.QOS}
	if o := c.owners[key]; o != nil {
		return o
	}
	x, policy := c.index, c.index.policy
	o := &Owner{ID: len(c.owners), TorqueQueue: x.queues[j.Queue]}
	c.owners[key] = o
	o.Owner, o.mayUseQOS = policy.OwnerOf(j)
	o.accountRefusal, o.access = policy.AccountRefusal(o.Owner), policy.AccessOf(o.Owner)
	o.Preemptor, o.Preemptible = policy.Preempts(o.Owner)
	for _, kind := range sched.Kinds {
		if credential := (sched.Credential{Kind: kind, Name: o.Name(kind)}); credential.Name != "" {
			rule := policy.RuleFor(credential)
			o.restrictTo(rule.Partitions)
			c.addLimits(o, credential, rule)
		}
	}
	c.addCaps(o)
	for _, id := range x.withACL {
		o.onNodeACLs = appendFlag(o.onNodeACLs, x.nodes[id].ACL.Admits(o.Owner, 0))
	}
	return o
}

func (o *Owner) restrictTo(partitions []string) {
	switch {
	case len(partitions) == 0:
	case o.partitions == nil:
		o.partitions = slices.Clone(partitions)
	default:
		o.partitions = slices.DeleteFunc(o.partitions, func(p string) bool { return !slices.Contains(partitions, p) })
	}
}

func (o *Owner) mayUse(partition string) bool {
	return o.partitions == nil || slices.Contains(o.partitions, partition)
}
