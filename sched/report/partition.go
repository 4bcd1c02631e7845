package report

import (
	"slices"

	"lanai/sched"
)

// AllPartitions is what Maui shows where no one partition applies.
const AllPartitions = "ALL"

// PartitionOf names the partition of a placement's first node, or ALL.
func (r *Reader) PartitionOf(p sched.Placement) string {
	if len(p) > 0 {
		if n := r.view.Node(p[0].Node); n != nil {
			return n.PartitionName()
		}
	}
	return AllPartitions
}

// MayRunIn reports whether a job is running in a partition, or is not barred from it.
func (r *Reader) MayRunIn(j *sched.Job, partition string) bool {
	switch {
	case partition == "":
		return true
	case j.State != sched.Waiting:
		return r.PartitionOf(j.Placement) == partition
	case j.Request.Partition != "":
		return j.Request.Partition == partition
	}
	return !slices.ContainsFunc(r.Owner(j).Credentials(), func(c sched.Credential) bool {
		allowed := r.view.Policy.RuleFor(c).Partitions
		return len(allowed) > 0 && !slices.Contains(allowed, partition)
	})
}
