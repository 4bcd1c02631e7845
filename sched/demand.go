package sched

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
)

// demand is a job as the planner sees it under one layout.
type demand struct {
	job    *Job
	owner  *owner
	access Access
	length Duration
	total  Resources
	quotas []quota
	draw   draw      // the least that it can take from them
	onNode Resources // the named resources that it takes on each of its nodes
	pass   *pass

	footprint footprint // of a started job

	// For a waiting job.
	shape     *shape
	refused   Reason // why it cannot start, whatever else is running
	fewHosts  bool   // a limit counts its hosts
	softLimit bool
	terms     fixedTerms

	// The placement last booked, which seldom changes.
	placed      Placement
	slots       []slot
	fingerprint uint64
}

// slot is a Slot on the books.
type slot struct {
	host int32
	take []amount
}

func (c *catalog) demandOf(j *Job) *demand {
	d := c.demands[j]
	if d == nil {
		d = c.newDemand(j)
		c.demands[j] = d
	}
	return d
}

func (c *catalog) newDemand(j *Job) *demand {
	o := c.ownerOf(j)
	d := &demand{job: j, owner: o, access: o.access.Stricter(j.Request.Access), length: j.Request.Duration()}
	c.addOwnQuotas(d)
	d.pass = c.passOf(d)
	if j.State != Waiting {
		d.total, d.footprint = j.Placement.Total(), c.footprintOf(d, j.Placement)
		d.terms = c.fixedTermsOf(d)
		return d
	}
	if d.refused = c.checkRequest(d); d.refused.Cause != Unsupported {
		d.total = j.Request.Total()
	}
	d.terms = c.fixedTermsOf(d)
	if d.refused.Cause != "" {
		return d
	}
	parts, runs := mergeParts(j.Request.Parts)
	if unlikeParts(parts) > MaxUnlikeParts {
		d.refused = Reason{Unsupported, fmt.Sprintf("a request may have at most %d different parts", MaxUnlikeParts)}
		return d
	}
	d.shape = c.shapeOf(d, parts, runs)
	if d.refused = d.shape.verdict; d.refused.Cause == Impossible {
		return d
	}
	d.draw = d.shape.least.over(d.length)
	d.fewHosts, d.softLimit = d.shape.allowance.hosts < Unlimited, d.hasSoftLimit()
	if over := d.overLimit(); over.Cause != "" {
		d.refused = over
	}
	return d
}

// addOwnQuotas adds the pools that depend on the job rather than on its owner.
func (c *catalog) addOwnQuotas(d *demand) {
	d.quotas = slices.Clip(d.owner.quotas)
	if j := d.job; j.ArraySlots > 0 {
		d.quotas = append(d.quotas, c.newQuota(Credential{Kind: arrayPool, Name: j.Array}, Limits{Jobs: Limit(j.ArraySlots)}))
	}
	for _, n := range (Resources{}).Plus(Resources{Named: d.job.Request.Named}, 1).Named {
		i := indexNamed(c.policy.Cluster, n.Name)
		switch {
		case n.Count <= 0:
		case i < 0:
			d.onNode.Named = append(d.onNode.Named, n)
		default:
			q := c.newQuota(Credential{Kind: clusterPool, Name: n.Name}, Limits{Jobs: Limit(c.policy.Cluster[i].Count)})
			q.units, q.texts[useJobs] = n.Count, "too few "+n.Name+" are free in the cluster"
			d.quotas = append(d.quotas, q)
		}
	}
}

// checkRequest finds what is wrong with a request before any node is looked at.
func (c *catalog) checkRequest(d *demand) Reason {
	r := &d.job.Request
	if problem := r.outOfBounds(); problem != "" {
		return Reason{Unsupported, problem}
	}
	if d.owner.badAccount != "" {
		return Reason{NoAccess, d.owner.badAccount}
	}
	if !d.owner.qosAllowed {
		return Reason{NoAccess, fmt.Sprintf("user %s may not use QOS %s", d.job.User, d.job.AskedQOS())}
	}
	if r.Partition != "" && !d.owner.mayUse(r.Partition) {
		return Reason{NoAccess, fmt.Sprintf("user %s may not use partition %s", d.job.User, r.Partition)}
	}
	if r.Reservation != "" && d.pass.inside < 0 {
		if slices.ContainsFunc(c.reservations, func(res *Reservation) bool { return res.answersTo(r.Reservation) }) {
			return Reason{NoAccess, "the access list of reservation " + r.Reservation + " does not admit it"}
		}
		return Reason{NoAccess, "there is no reservation " + r.Reservation}
	}
	if d.pass.inside >= 0 {
		if problem := c.reservations[d.pass.inside].tooSmallFor(r); problem != "" {
			return Reason{Impossible, problem}
		}
	}
	for _, n := range d.onNode.Named {
		if _, known := c.namedDims[n.Name]; !known {
			return Reason{Impossible, "neither a node nor the cluster has the resource " + n.Name}
		}
	}
	return Reason{}
}

func (r *Request) outOfBounds() string {
	if len(r.Parts) == 0 || len(r.Parts) > MaxParts {
		return fmt.Sprintf("a request must have from 1 to %d parts", MaxParts)
	}
	if slices.ContainsFunc(r.Named, func(n Named) bool { return n.Count > MaxTaskCount }) {
		return fmt.Sprintf("a job may have at most %d of a named resource", MaxTaskCount)
	}
	var tasks, size float64
	for _, p := range r.Parts {
		t := p.Task
		if p.Tasks < 1 || t.Cores < 1 || min(t.GPUs, int64(t.Memory), int64(t.Swap), int64(t.Disk)) < 0 {
			return "each part of a request needs at least one task of one core"
		}
		if max(t.Cores, t.GPUs) > MaxTaskCount {
			return fmt.Sprintf("a task may have at most %d cores or GPUs", MaxTaskCount)
		}
		tasks += float64(p.Tasks)
		size += float64(p.Tasks) * float64(max(t.Memory, t.Swap, t.Disk))
	}
	if tasks > MaxTasks || size > float64(MaxJobSize) {
		return fmt.Sprintf("a job may have at most %d tasks and %s of memory or disk", MaxTasks, MaxJobSize)
	}
	return ""
}

// from returns the time for which the job would run if it started at at.
func (d *demand) from(at Time) Window { return Window{at, d.length.After(at)} }

// tenancy returns how much of a host's room for jobs this one takes.
func (d *demand) tenancy(h *host) int64 {
	if d.access == Exclusive {
		return fullTenancy
	}
	return h.tenancy
}

// private reports whether the job keeps other users off a host.
func (d *demand) private(h *host) bool { return d.access == SameUser || h.Access == SameUser }

// slotsOf turns a placement into entries for the books, leaving out unknown nodes.
func (l *layout) slotsOf(d *demand, p Placement) []slot {
	if len(p) > 0 && len(p) == len(d.placed) && &p[0] == &d.placed[0] {
		return d.slots
	}
	// A GPU goes on keeping its core until a snapshot shows its job running. So
	// booking never frees anything, and what did not fit earlier in a cycle still does not.
	leastSpare := int64(0)
	if d.job.State != Waiting {
		leastSpare = math.MinInt64
	}
	d.placed, d.slots = p, make([]slot, 0, len(p))
	for _, s := range p {
		if i, known := l.byName[s.Node]; known {
			h := &l.hosts[i]
			take := l.appendAmounts(l.appendAmounts(make([]amount, 0, 6), s.Held), d.onNode)
			take = append(h.appendSpare(take, s.Held, leastSpare), amount{Resource: dimTenancy, Quantity: d.tenancy(h)})
			d.slots = append(d.slots, slot{i, take})
		}
	}
	return d.slots
}

func (d *demand) requestFingerprint() uint64 {
	if d.fingerprint == 0 {
		hash := fnv.New64a()
		// A Request always encodes, and a hash takes any write.
		_ = json.NewEncoder(hash).Encode(&d.job.Request)
		d.fingerprint = hash.Sum64()
	}
	return d.fingerprint
}
