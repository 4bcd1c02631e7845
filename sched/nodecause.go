package sched

import (
	"cmp"
	"fmt"
	"slices"
)

// NodeCause is the nodes that cannot take a job for one reason.
type NodeCause struct {
	Text  string   `json:"text"`
	Nodes []string `json:"nodes"`
	kind  causeKind
	brief string
}

// causeKind orders node causes by how near the node is to taking the job.
type causeKind int

const (
	causeReady    causeKind = iota
	causeKept               // free now, but promised, reserved or kept for GPUs
	causeInUse              // by running jobs
	causeFault              // down, offline or in part unusable
	causeUnsuited           // never for this job
)

// nodeCauses sorts all nodes by why they cannot take a task of the job now.
// If ever is set, every node that suits the job counts as ready.
func (b *book) nodeCauses(d *demand, ever bool) []NodeCause {
	b.holder = grown(b.holder, len(b.hosts))
	f := b.filterOf(d)
	named := map[string]*part{}
	var unnamed []*part
	for i := range d.shape.parts {
		if p := &d.shape.parts[i]; p.Host != "" {
			named[p.Host] = p
		} else {
			unnamed = append(unnamed, p)
		}
	}
	var causes []NodeCause
	index := map[string]int{}
	for host := range b.hosts {
		name, parts := b.hosts[host].Name, unnamed
		if p := named[name]; p != nil {
			parts = []*part{p}
		} else if len(parts) == 0 {
			parts = []*part{&d.shape.parts[0]}
		}
		nearest := b.nodeCause(f, parts[0], int32(host))
		for _, p := range parts[1:] {
			if cause := b.nodeCause(f, p, int32(host)); cause.kind < nearest.kind {
				nearest = cause
			}
		}
		if ever && nearest.kind != causeUnsuited {
			nearest = NodeCause{kind: causeReady}
		}
		if _, seen := index[nearest.Text]; !seen {
			index[nearest.Text] = len(causes)
			causes = append(causes, nearest)
		}
		into := &causes[index[nearest.Text]]
		into.Nodes = append(into.Nodes, name)
	}
	slices.SortStableFunc(causes, func(x, y NodeCause) int {
		return cmp.Or(cmp.Compare(x.kind, y.kind), cmp.Compare(len(y.Nodes), len(x.Nodes)))
	})
	return causes
}

func (b *book) nodeCause(f *filter, p *part, host int32) NodeCause {
	d, h, node := f.d, &b.hosts[host], b.nodes[host]
	if why := f.excludes(h, &p.Part); why != "" {
		return NodeCause{Text: why, kind: causeUnsuited}
	}
	if small := lacking(p, h.capacity); len(small) > 0 && (node.State == NodeUp || small[0] <= dimGPUs || h.Capacity.Memory > 0) {
		return NodeCause{Text: "too small in " + b.dimNames(small), kind: causeUnsuited}
	}
	if node.State != NodeUp {
		return NodeCause{Text: string(node.State), kind: causeFault, brief: "nodes that are " + string(node.State)}
	}
	if node.Until != 0 && d.from(b.now).End > node.Until {
		return NodeCause{Text: "leaves the cluster at " + b.clock(node.Until), kind: causeFault, brief: "nodes that stay for its whole walltime"}
	}
	if b.room(d, p, host, &search{at: b.now}) > 0 {
		if b.mustBeCourteous(d) && b.room(d, p, host, &search{at: b.now, courteous: true}) == 0 {
			return NodeCause{Text: "kept from long jobs while GPU jobs wait", kind: causeKept, brief: "cores that waiting GPU jobs do not need"}
		}
		if len(d.shape.parts) == 1 && p.Tasks == 1 {
			return NodeCause{Text: "has room for it now", kind: causeReady}
		}
		return NodeCause{Text: "has room for one of its tasks now", kind: causeReady}
	}
	free := b.ledgers[host].free.At(b.now)
	if short := lacking(p, free); len(short) > 0 {
		for _, a := range b.appendAmounts(nil, node.Unusable) {
			if name := b.dimName(a.Resource); slices.Contains(short, a.Resource) {
				return NodeCause{Text: "some " + name + " faulty or withheld", kind: causeFault, brief: "faulty or withheld " + name}
			}
		}
		scarcest := short[0]
		if slices.Contains(short, dimGPUs) {
			scarcest = dimGPUs
		}
		return NodeCause{Text: "not enough free " + b.dimNames(short), kind: causeInUse, brief: "free " + b.dimName(scarcest)}
	}
	if free[dimTenancy] < d.tenancy(h) {
		return NodeCause{Text: "in use, and no further job may share it", kind: causeInUse, brief: "a node that it need not share"}
	}
	return b.keptCause(d, p, host)
}

// lacking lists the resources of which a task needs more than is free.
func lacking(p *part, free []int64) (dims []int) {
	for _, a := range p.need {
		if a.Resource != dimTenancy && free[a.Resource] < a.Quantity {
			dims = append(dims, a.Resource)
		}
	}
	return dims
}

// keptCause says for whom a node is kept that has the resources free now.
func (b *book) keptCause(d *demand, p *part, host int32) NodeCause {
	h, nb, during := &b.hosts[host], &b.ledgers[host], d.from(b.now)
	var next *tenant
	for i := range nb.tenants {
		t := &nb.tenants[i]
		if t.Start == b.now && t.keepsOff(d, h) {
			return NodeCause{Text: "in use by another user", kind: causeInUse, brief: "a node without other users"}
		}
		if t.Start > b.now && t.Overlaps(during) && (next == nil || t.Start < next.Start || t.Start == next.Start && t.job.ID < next.job.ID) {
			next = t
		}
	}
	if d.wastesGPUs(h) || !nb.free.Fits(b.now, b.now+1, b.needOn(d, p, h)) {
		return NodeCause{Text: "what is free is kept for idle GPUs", kind: causeKept, brief: "cores and memory that idle GPUs do not keep"}
	}
	unpromised := nb.free.Fits(during.Start, during.End, b.needOn(d, p, h))
	r, from := b.reservationAgainst(d, host, during)
	switch {
	case r != nil && (unpromised || next == nil || from <= next.Start):
		text := "reserved by " + r.Name
		if from > b.now {
			text += " from " + b.clock(from)
		}
		return NodeCause{Text: text, kind: causeKept, brief: "nodes clear of reservation " + r.Name}
	case d.pass.inside >= 0 && unpromised:
		name := b.reservations[d.pass.inside].Name
		return NodeCause{Text: "reservation " + name + " is not open long enough from now, or is full", kind: causeKept, brief: "reservation " + name}
	case next == nil:
		return NodeCause{Text: "what is free is kept for GPUs about to be idle", kind: causeKept, brief: "cores and memory that idle GPUs do not keep"}
	case Duration(next.Start-b.now) >= Endless/2:
		return NodeCause{Text: "kept for job " + next.job.ID + " from jobs with no walltime", kind: causeKept, brief: "a higher job to start, as it has no walltime"}
	}
	return NodeCause{
		Text: fmt.Sprintf("promised to job %s from %s", next.job.ID, b.clock(next.Start)),
		kind: causeKept, brief: "resources that are not promised to a higher job",
	}
}
