package fit

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"lanai/sched"
)

// JobInfo is what the policy and a node index make of one job. It is never modified.
// A profile knows a job by the address of its JobInfo.
type JobInfo struct {
	Job    *sched.Job
	Owner  *Owner
	Length sched.Duration  // for which it is planned
	Total  sched.Resources // that it asks for, or holds once it has started
	Limits []Limit
	pool   *NodePool // its class's, kept here because every cycle reads it for every job

	// Refused says why a waiting job cannot start, whatever else is running.
	Refused      sched.Reason
	HasSoftLimit bool

	access       sched.Access
	onEachNode   []sched.Named // the named resources that it takes on each of its nodes
	reservations *reservationAccess

	smallestUnit, largestUnit sched.Unit // that its parts are counted in

	class      *requestClass // of a waiting job whose request is sound
	leastUsage usage         // the least that a waiting job can count for against its limits
	fewNodes   bool          // a limit counts its nodes

	held      []nodeAmounts // by a started job
	footprint footprint     // likewise
}

// Classify works out what the planner needs to know of a job.
func (c *Classifier) Classify(job *sched.Job) JobInfo {
	owner := c.ownerOf(job)
	j := JobInfo{Job: job, Owner: owner, access: owner.access.Stricter(job.Request.Access), Length: job.Request.Duration()}
	j.smallestUnit, j.largestUnit = unitsOf(&job.Request)
	c.addOwnLimits(&j)
	j.reservations = c.reservationAccessOf(&j)
	if job.State != sched.Waiting {
		j.Total, j.footprint, j.held = job.Placement.Total(), c.index.footprintOf(&j, job.Placement), c.index.amountsOf(&j, job.Placement)
		return j
	}
	if j.Refused = c.checkRequest(&j); j.Refused.Cause != sched.Unsupported {
		j.Total = job.Request.Total()
	}
	if j.Refused.Cause != "" {
		return j
	}
	parts, order := mergeParts(job.Request.Parts, job.Request.Apart)
	if unlikeParts(parts) > sched.MaxUnlikeParts {
		j.Refused = sched.Reason{Cause: sched.Unsupported, Text: fmt.Sprintf("a request may have at most %d different parts", sched.MaxUnlikeParts)}
		return j
	}
	j.class = c.requestClassOf(&j, parts, order)
	j.pool = j.class.pool
	if j.Refused = j.class.verdict; j.Refused.Cause == sched.Impossible {
		return j
	}
	j.leastUsage = j.class.least.usageFor(j.Length)
	j.fewNodes, j.HasSoftLimit = slices.ContainsFunc(j.Limits, Limit.countsNodes), j.hasSoftLimit()
	if over := j.overLimit(); over.Cause != "" {
		j.Refused = over
	}
	return j
}

// checkRequest finds what is wrong with a request before any node is looked at.
func (c *Classifier) checkRequest(j *JobInfo) sched.Reason {
	x, r := c.index, &j.Job.Request
	noAccess := func(text string) sched.Reason { return sched.Reason{Cause: sched.NoAccess, Text: text} }
	switch problem := r.OutOfBounds(); {
	case problem != "":
		return sched.Reason{Cause: sched.Unsupported, Text: problem}
	case j.Owner.accountRefusal != "":
		return noAccess(j.Owner.accountRefusal)
	case !j.Owner.mayUseQOS:
		return noAccess(fmt.Sprintf("user %s may not use QOS %s", j.Job.User, j.Job.AskedQOS()))
	case r.Partition != "" && !j.Owner.mayUse(r.Partition):
		return noAccess(fmt.Sprintf("user %s may not use partition %s", j.Job.User, r.Partition))
	case len(r.Partitions) > 0 && !slices.ContainsFunc(r.Partitions, j.Owner.mayUse):
		return noAccess(fmt.Sprintf("user %s may use none of the partitions %s", j.Job.User, strings.Join(r.Partitions, ", ")))
	case j.reservations.confined():
		if problem := x.reservations[j.reservations.inside[0]].tooSmallFor(r); problem != "" {
			return sched.Reason{Cause: sched.Impossible, Text: problem}
		}
	case r.AnyReservation && r.Reservation == "":
		return noAccess("it asks to run in a reservation, and none that is large enough admits it")
	case r.Reservation == "":
	case slices.ContainsFunc(x.reservations, func(res reservation) bool { return res.answersTo(r.Reservation) }):
		return noAccess("the access list of reservation " + r.Reservation + " does not admit it")
	default:
		return noAccess("there is no reservation " + r.Reservation)
	}
	for _, n := range j.onEachNode {
		if _, known := x.namedDims[n.Name]; !known {
			return sched.Reason{Cause: sched.Impossible, Text: "neither a node nor the cluster has the resource " + n.Name}
		}
	}
	return sched.Reason{}
}

// From returns the time for which the job would run if it started at start.
func (j *JobInfo) From(start sched.Time) sched.Window {
	return sched.Window{Start: start, End: j.Length.After(start)}
}

// Pool returns the nodes that a waiting job competes for. It is nil if the job was
// refused before any node was looked at, and then it cannot be searched for.
func (j *JobInfo) Pool() *NodePool { return j.pool }

// exclusivityOn returns how much of a node's exclusivity the job takes.
func (j *JobInfo) exclusivityOn(n *node) int64 {
	if j.access == sched.Exclusive {
		return wholeNode
	}
	return n.exclusivity
}

// aloneOn reports whether the job would have a node to itself.
func (j *JobInfo) aloneOn(n *node) bool {
	return j.access == sched.Exclusive || n.Access == sched.Exclusive
}

// privateOn reports whether the job keeps other users off a node.
func (j *JobInfo) privateOn(n *node) bool {
	return j.access == sched.SameUser || n.Access == sched.SameUser
}

// mindsUsersOn reports whether it depends on their users which jobs may share a node with this one.
func (j *JobInfo) mindsUsersOn(n *node) bool {
	return j.privateOn(n) || j.access == sched.DistinctUsers
}

// nodeAmounts is what a job takes from one node's timeline. Exclusivity comes last.
type nodeAmounts struct {
	node    nodeID
	amounts []amount
}

// amountsOf turns a placement into what it takes from the timelines, leaving out unknown nodes.
func (x *NodeIndex) amountsOf(j *JobInfo, placement sched.Placement) []nodeAmounts {
	// A GPU keeps its headroom until a snapshot shows its job running. So booking a job
	// never frees anything, and what did not fit earlier in a cycle still does not.
	leastSpare := int64(0)
	if j.Job.State != sched.Waiting {
		leastSpare = math.MinInt64
	}
	list := make([]nodeAmounts, 0, len(placement))
	for _, slot := range placement {
		if id, known := x.byName[slot.Node]; known {
			n := &x.nodes[id]
			amounts := x.appendAmounts(x.appendAmounts(make([]amount, 0, 6), slot.Held), sched.Resources{Named: j.onEachNode})
			amounts = x.appendQueueCores(amounts, j, slot.Held.Cores)
			amounts = append(n.appendSpare(amounts, slot.Held, leastSpare), amount{Resource: dimExclusivity, Quantity: j.exclusivityOn(n)})
			list = append(list, nodeAmounts{id, amounts})
		}
	}
	return list
}
