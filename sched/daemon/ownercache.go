package daemon

import "lanai/sched"

// Ownership is what the policy makes of a job's credentials.
type Ownership struct {
	sched.Owner
	Preemptible bool
}

// An OwnerCache asks the policy once for each owner, since a long queue has few.
// It is not for concurrent use.
type OwnerCache struct {
	policy *sched.Policy
	known  map[ownerKey]*Ownership
}

// ownerKey is all of a job that its ownership depends on.
type ownerKey struct {
	asked      sched.Owner
	grantedQOS string
}

// NewOwnerCache returns an empty cache.
func NewOwnerCache(policy *sched.Policy) *OwnerCache {
	return &OwnerCache{policy, map[ownerKey]*Ownership{}}
}

// Of returns the ownership of one job.
func (c *OwnerCache) Of(j *sched.Job) *Ownership {
	key := ownerKey{sched.Owner{User: j.User, Group: j.Group, Account: j.Account, Queue: j.Queue, QOS: j.AskedQOS()}, j.Override.QOS}
	known := c.known[key]
	if known == nil {
		known = &Ownership{}
		known.Owner, _ = c.policy.OwnerOf(j)
		_, known.Preemptible = c.policy.Preempts(known.Owner)
		c.known[key] = known
	}
	return known
}

// OfAll lists the owners of some jobs, and their credentials. Either may be listed more than once.
func (c *OwnerCache) OfAll(jobs []*sched.Job) (owners []sched.Owner, credentials []sched.Credential) {
	seen := map[*Ownership]bool{}
	for _, j := range jobs {
		if o := c.Of(j); !seen[o] {
			seen[o] = true
			owners, credentials = append(owners, o.Owner), append(credentials, o.Credentials()...)
		}
	}
	return owners, credentials
}
