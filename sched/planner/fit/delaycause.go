package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
)

// WhyBroken names what has happened to a booking that no longer fits.
func (p *Profile) WhyBroken(j *JobInfo, b *Booking) string {
	x, during := p.index, j.From(b.Start)
	var fallback string
	for _, slot := range b.Placement {
		id, known := x.byName[slot.Node]
		if !known {
			return "node " + slot.Node + " was removed"
		}
		switch n := p.read[id]; {
		case n.State != sched.NodeUp:
			return fmt.Sprintf("node %s is %s", n.Name, n.State)
		case n.Until != 0 && during.End > n.Until:
			return "node " + n.Name + " leaves the cluster at " + x.policy.Clock(n.Until)
		case !j.class.includes(id):
			return strings.TrimSuffix("node "+n.Name+" is no longer one that it may use: "+n.Message, ": ")
		case p.nodesAllow(j, x.amountsOf(j, sched.Placement{slot}), b.Start, j.Length) == b.Start:
			continue
		}
		if why := p.whatCrowds(j, id, during); why != "" {
			return why
		}
		fallback = "node " + slot.Node + " has less than it had"
	}
	if r := p.refusalOn(j, x.footprintOf(j, b.Placement), b.Start, Hard); r.Cause != "" {
		return cmp.Or(p.whatFillsLimits(j, during), "a limit was changed or overruled") + ": " + r.Text
	}
	return cmp.Or(fallback, "its record was damaged")
}

// whatFillsLimits names a job that holds one of j's limits for longer than was planned, or returns "".
func (p *Profile) whatFillsLimits(j *JobInfo, during sched.Window) (why string) {
	for id := range p.nodes {
		for _, a := range p.nodes[id].allocations {
			switch other := a.job.Job; {
			case !a.Overlaps(during) || !shareACounter(j, a.job):
			case other.State != sched.Waiting && other.End() <= p.now:
				return "job " + other.ID + " outran its walltime"
			case other.State == sched.Exiting:
				return "job " + other.ID + " is slow to exit"
			case other.State == sched.Waiting && a.Start == p.now:
				why = "job " + other.ID + ", promised ahead of it, starts late"
			case other.State == sched.Running && why == "" && other.End() < lateStart.After(during.Start):
				why = "job " + other.ID + " started late"
			}
		}
	}
	return why
}

// A running job that reaches only this far into a booking is taken to have started late.
const lateStart = 10 * sched.Minute

func shareACounter(a, b *JobInfo) bool {
	return slices.ContainsFunc(a.Limits, func(x Limit) bool {
		return slices.ContainsFunc(b.Limits, func(y Limit) bool { return x.counter == y.counter })
	})
}

// whatCrowds names the likeliest cause of a node having too little room at a time.
func (p *Profile) whatCrowds(j *JobInfo, id nodeID, during sched.Window) string {
	var newest, promised *sched.Job
	for _, a := range p.nodes[id].allocations {
		switch other := a.job.Job; {
		case !a.Overlaps(during):
		case other.State == sched.Waiting && other.Override.Rank > j.Job.Override.Rank:
			return "an administrator put job " + other.ID + " first"
		case other.State == sched.Waiting:
			promised = other
		case other.End() <= p.now:
			return "job " + other.ID + " outran its walltime"
		case other.State == sched.Exiting:
			return "job " + other.ID + " is slow to exit"
		case other.State == sched.Suspended:
			return "job " + other.ID + " is suspended and keeps its memory and GPUs"
		case newest == nil || other.Started > newest.Started:
			newest = other
		}
	}
	n := p.read[id]
	switch r, _ := p.index.ReservationAgainst(j, n.Name, during); {
	case !n.Unusable.IsZero():
		return fmt.Sprintf("node %s cannot give out %s", n.Name, n.Unusable)
	case r != nil:
		return "reservation " + r.Name + " is in the way"
	case newest != nil:
		return fmt.Sprintf("job %s or another on %s was started late, started by hand or given more time", newest.ID, n.Name)
	case promised != nil:
		return "job " + promised.ID + ", promised ahead of it, starts late"
	}
	return ""
}
