package fit

import (
	"slices"

	"lanai/sched"
)

// A queue may be limited to so many cores of each node. Every node then has one more
// dimension, which starts at that limit and from which only the queue's jobs take.

// queueCores is one such dimension.
type queueCores struct {
	queue string
	most  int64
}

func limitedQueues(policy *sched.Policy, s *sched.Snapshot) (list []queueCores) {
	// A replay has no queues of Torque's, so those that the policy names count too.
	var names []string
	for c := range policy.Rules {
		if c.Kind == sched.QueueKind && c.Name != sched.Everyone {
			names = append(names, c.Name)
		}
	}
	for _, q := range s.Queues {
		names = append(names, q.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if b := policy.RuleFor(sched.Credential{Kind: sched.QueueKind, Name: name}).CoresPerNode; b.Set && b.Hard < sched.Unlimited {
			list = append(list, queueCores{name, b.Hard})
		}
	}
	return list
}

// firstQueueDim returns where these dimensions begin, which is after the named resources.
func (x *NodeIndex) firstQueueDim() int { return firstNamed + len(x.named) }

// width returns how many dimensions a node's timeline has.
func (x *NodeIndex) width() int { return x.firstQueueDim() + len(x.queueCores) }

// appendQueueCores adds what so many of a job's cores take from its queue's dimension, if that has one.
func (x *NodeIndex) appendQueueCores(list []amount, j *JobInfo, cores int64) []amount {
	for i, q := range x.queueCores {
		if q.queue == j.Job.Queue {
			return append(list, amount{Resource: x.firstQueueDim() + i, Quantity: cores})
		}
	}
	return list
}

// countsCores reports whether a dimension is one that a job's cores are taken from.
func (x *NodeIndex) countsCores(dim int) bool {
	return dim == dimCores || dim == dimSpareCores || dim >= x.firstQueueDim()
}
