package daemon

import (
	"slices"

	"lanai/sched"
	"lanai/sched/planner"
)

// GapsForAnyone is [planner.Plan.Gaps] on a cluster that keeps only the
// reservations that admit nobody, and only the running and promised jobs.
func (v *View) GapsForAnyone(like *sched.Job) []planner.Gap {
	v = v.Unrestricted()
	admitsSome := func(acl sched.ACL) bool {
		return acl.MaxWalltime > 0 || len(slices.Concat(acl.Users, acl.Groups, acl.Accounts, acl.Queues, acl.QOS)) > 0
	}
	policy, snapshot := *v.Policy, *v.Snapshot
	policy.Standing = only(policy.Standing, func(s *sched.Standing) bool { return !admitsSome(s.ACL) })
	snapshot.Reservations = only(snapshot.Reservations, func(r *sched.Reservation) bool { return !admitsSome(r.ACL) })
	snapshot.Promises = v.Plan.Carried()
	promised := map[string]bool{}
	for _, promise := range snapshot.Promises {
		promised[promise.Job] = true
	}
	snapshot.Jobs = only(snapshot.Jobs, func(j *sched.Job) bool { return j.State != sched.Waiting || promised[j.ID] })
	return planner.New(&policy).Plan(&snapshot, v.Plan.Ledger).Gaps(like)
}
