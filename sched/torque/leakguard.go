package torque

import (
	"context"
	"fmt"
	"slices"

	"lanai/sched"
)

// A server with cgroups places a job on one host after another, and counts each host's GPUs as
// taken at once. If a later host then has no room, the earlier ones' GPUs stay taken until the
// server restarts. So a destination names GPUs only where all the hosts after it are sure to have room.

// hostsAtStake returns the slots whose refusal would leak GPUs: those after the first that has some.
func (a *attempt) hostsAtStake() sched.Placement {
	first := slices.IndexFunc(a.start.Placement, func(s sched.Slot) bool { return a.hostOf(s).GPUs > 0 })
	if !a.underCgroups() || first < 0 {
		return nil
	}
	return a.start.Placement[first+1:]
}

// leaveGPUsUnnamed picks the hosts whose GPUs the destination must not mention. The job gets them
// all the same, by gpus_reserved. They are those before a host that may refuse: one where the job wants
// whole cores, which the server may have lost unseen, or any host of a job that was refused before.
func (a *attempt) leaveGPUsUnnamed() {
	refusedBefore, inDoubt := false, false
	a.driver.shared.update(func() { refusedBefore = a.driver.shared.unplaced[a.job.ID] })
	for _, slot := range slices.Backward(a.start.Placement) {
		if inDoubt && a.cluster.Node(slot.Node).use.chosen {
			a.unnamed = append(a.unnamed, slot.Node)
		}
		inDoubt = inDoubt || refusedBefore || a.shares[slot.Node].Unit == sched.UnitCore
	}
}

// checkHostsAtStake reads those hosts afresh, to see that they have the room that was planned with.
func (a *attempt) checkHostsAtStake(ctx context.Context) error {
	for _, slot := range a.hostsAtStake() {
		o, err := a.client.Node(ctx, slot.Node)
		if err != nil {
			return err
		}
		s, planned := readNodeStatus(o), a.cluster.Node(slot.Node)
		if !s.cgroups.laidOut || s.cgroups.freeThreads < slot.Held.Cores {
			return staleError{fmt.Errorf("%s has too few threads free", s.name)}
		}
		for id := range s.coresByJob {
			if !slices.Contains(planned.Jobs, id) && !slices.Contains(planned.LeakedBy, id) && !slices.Contains(a.plannedWith, id) {
				return staleError{fmt.Errorf("job %s has been started on %s", id, s.name)}
			}
		}
	}
	return nil
}
