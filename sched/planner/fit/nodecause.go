package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

// NodeCause is the nodes that cannot take a job for one reason.
type NodeCause struct {
	Text  string   `json:"text"`
	Nodes []string `json:"nodes"`
	kind  causeKind
	// awaited completes "waiting for ..." in a job's comment.
	awaited string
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

// NodeCauses sorts all nodes by why they cannot take a task of the job now.
func (p *Profile) NodeCauses(j *JobInfo) []NodeCause { return p.nodeCauses(j, false) }

// nodeCauses counts every node that suits the job as ready, if ever is set.
func (p *Profile) nodeCauses(j *JobInfo, ever bool) []NodeCause {
	f, named := p.index.filterOf(j), map[string]*part{}
	var unnamed []*part
	for i := range j.class.parts {
		if pt := &j.class.parts[i]; pt.Host != "" {
			named[pt.Host] = pt
		} else {
			unnamed = append(unnamed, pt)
		}
	}
	var causes []NodeCause
	byText := map[string]int{}
	for id := range p.nodes {
		name, parts := p.index.nodes[id].Name, unnamed
		if pt := named[name]; pt != nil {
			parts = []*part{pt}
		} else if len(parts) == 0 {
			parts = []*part{&j.class.parts[0]}
		}
		nearest := p.nodeCause(f, parts[0], nodeID(id))
		for _, pt := range parts[1:] {
			if cause := p.nodeCause(f, pt, nodeID(id)); cause.kind < nearest.kind {
				nearest = cause
			}
		}
		if ever && nearest.kind != causeUnsuited {
			nearest = NodeCause{kind: causeReady}
		}
		if _, seen := byText[nearest.Text]; !seen {
			byText[nearest.Text] = len(causes)
			causes = append(causes, nearest)
		}
		into := &causes[byText[nearest.Text]]
		into.Nodes = append(into.Nodes, name)
	}
	slices.SortStableFunc(causes, func(x, y NodeCause) int {
		return cmp.Or(cmp.Compare(x.kind, y.kind), cmp.Compare(len(y.Nodes), len(x.Nodes)))
	})
	return causes
}

func (p *Profile) nodeCause(f *filter, pt *part, id nodeID) NodeCause {
	x, j, n, read := p.index, f.job, &p.index.nodes[id], p.read[id]
	if why := f.excludes(n, &pt.Part); why != "" {
		return NodeCause{Text: why, kind: causeUnsuited}
	}
	// A node that has never reported is not known to have too little memory.
	if small := lacking(pt, n.capacity); len(small) > 0 && (read.State == sched.NodeUp || small[0] <= dimGPUs || n.Capacity.Memory > 0) {
		return NodeCause{Text: "too small in " + x.dimNames(small), kind: causeUnsuited}
	}
	if n.CoresFor(&pt.Part) > n.Capacity.Cores {
		return NodeCause{Text: "with too few or too small " + string(pt.Whole.Unit) + "s", kind: causeUnsuited}
	}
	if n.choosesCards(&pt.Part) && cardsFree(&x.emptyAll().nodes[id].free, n, j, &pt.Part, j.From(0)) < pt.Task.GPUs {
		return NodeCause{Text: "with too few GPUs of the kind that it asks for", kind: causeUnsuited}
	}
	if read.State != sched.NodeUp {
		return NodeCause{Text: string(read.State), kind: causeFault, awaited: "nodes that are " + string(read.State)}
	}
	if read.Until != 0 && j.From(p.now).End > read.Until {
		return NodeCause{Text: "leaves the cluster at " + x.policy.Clock(read.Until), kind: causeFault, awaited: "nodes that stay for its whole walltime"}
	}
	if p.room(j, pt, id, &search{start: p.now}) > 0 {
		switch {
		case p.mustLeaveSoftHeadroom(j) && p.room(j, pt, id, &search{start: p.now, softHeadroom: true}) == 0:
			return NodeCause{Text: "kept from long jobs while GPU jobs wait", kind: causeKept, awaited: "cores that waiting GPU jobs do not need"}
		case len(j.class.parts) == 1 && pt.Tasks == 1:
			return NodeCause{Text: "has room for it now", kind: causeReady}
		}
		return NodeCause{Text: "has room for one of its tasks now", kind: causeReady}
	}
	free := p.nodes[id].free.At(p.now)
	if short := lacking(pt, free); len(short) > 0 {
		for _, a := range x.appendAmounts(nil, read.Unusable) {
			if name := x.dimName(a.Resource); slices.Contains(short, a.Resource) {
				return NodeCause{Text: "some " + name + " faulty or withheld", kind: causeFault, awaited: "faulty or withheld " + name}
			}
		}
		scarcest := short[0]
		if slices.Contains(short, dimGPUs) {
			scarcest = dimGPUs
		}
		return NodeCause{Text: "not enough free " + x.dimNames(short), kind: causeInUse, awaited: "free " + x.dimName(scarcest)}
	}
	if n.choosesCards(&pt.Part) && cardsFree(&p.nodes[id].free, n, j, &pt.Part, sched.Window{Start: p.now, End: p.now + 1}) < pt.Task.GPUs {
		return NodeCause{Text: "not enough free GPUs of the kind that it asks for", kind: causeInUse, awaited: "free GPUs of its kind"}
	}
	if cores := n.CoresFor(&pt.Part); free[dimCores] < cores || !p.unitsAllow(id, pt.Whole.Unit, cores, sched.Window{Start: p.now, End: p.now + 1}) {
		whole := "wholly free " + string(pt.Whole.Unit) + "s"
		return NodeCause{Text: "not sure to have enough " + whole, kind: causeInUse, awaited: whole}
	}
	if free[dimExclusivity] < j.exclusivityOn(n) {
		return NodeCause{Text: "in use, and no further job may share it", kind: causeInUse, awaited: "a node that it need not share"}
	}
	return p.keptCause(j, pt, id)
}

// lacking lists the resources of which a task needs more than is free.
func lacking(pt *part, free []int64) (dims []int) {
	for _, a := range pt.need {
		if a.Resource != dimExclusivity && free[a.Resource] < a.Quantity {
			dims = append(dims, a.Resource)
		}
	}
	return dims
}

// keptCause says for whom a node is kept that has the resources free now.
func (p *Profile) keptCause(j *JobInfo, pt *part, id nodeID) NodeCause {
	x, n, np, during := p.index, &p.index.nodes[id], &p.nodes[id], j.From(p.now)
	kept := func(text, awaited string) NodeCause { return NodeCause{Text: text, kind: causeKept, awaited: awaited} }
	const beyondHeadroom = "cores and memory that idle GPUs do not keep"

	var next *allocation // the first booking that the job would run into
	for i := range np.allocations {
		a := &np.allocations[i]
		if a.Start == p.now && a.keepsOff(j, n) {
			if a.job.Job.User == j.Job.User {
				return NodeCause{Text: "in use by another job of its user", kind: causeInUse, awaited: "a node without its user's other jobs"}
			}
			return NodeCause{Text: "in use by another user", kind: causeInUse, awaited: "a node without other users"}
		}
		if a.Start > p.now && a.Overlaps(during) && (next == nil || a.Start < next.Start || a.Start == next.Start && a.job.Job.ID < next.job.Job.ID) {
			next = a
		}
	}
	if j.wastesGPUs(n) || !np.free.Fits(p.now, p.now+1, p.needOn(j, pt, n)) {
		return kept("what is free is kept for idle GPUs", beyondHeadroom)
	}
	unpromised := np.free.Fits(during.Start, during.End, p.needOn(j, pt, n))
	switch r, from := x.ReservationAgainst(j, n.Name, during); {
	case r != nil && (unpromised || next == nil || from <= next.Start):
		text := "reserved by " + r.Name
		if from > p.now {
			text += " from " + x.policy.Clock(from)
		}
		return kept(text, "nodes clear of reservation "+r.Name)
	case j.reservations.confined() && unpromised:
		name := x.reservations[j.reservations.insideOn(n)].Name
		return kept("reservation "+name+" is not open long enough from now, or is full", "reservation "+name)
	case next == nil:
		return kept("what is free is kept for GPUs about to be idle", beyondHeadroom)
	case sched.Window{Start: p.now, End: next.Start}.Endless():
		return kept("kept for job "+next.job.Job.ID+" from jobs with no walltime", "a higher job to start, as it has no walltime")
	}
	return kept(fmt.Sprintf("promised to job %s from %s", next.job.Job.ID, x.policy.Clock(next.Start)), "resources that are not promised to a higher job")
}

// Awaited completes "waiting for ..." with the cause that holds back the most nodes,
// which is the one that changes least often.
func Awaited(causes []NodeCause) string {
	var most NodeCause
	for _, c := range causes {
		if c.kind != causeReady && c.kind != causeUnsuited && len(c.Nodes) > len(most.Nodes) {
			most = c
		}
	}
	return cmp.Or(most.awaited, "nodes")
}

// shortage sums up why too few nodes can take a job.
func shortage(j *JobInfo, causes []NodeCause) string {
	suited := slices.DeleteFunc(slices.Clone(causes), func(c NodeCause) bool { return c.kind == causeUnsuited })
	return fmt.Sprintf("it needs %s; of the nodes that suit it, %s", j.Job.Request.String(), tally(suited))
}

func tally(causes []NodeCause) string {
	const shown = 4
	var words []string
	for _, c := range causes[:min(len(causes), shown)] {
		words = append(words, fmt.Sprintf("%s: %s", units.Count(len(c.Nodes), "node"), c.Text))
	}
	if len(causes) > shown {
		words = append(words, units.Count(len(causes)-shown, "more cause"))
	}
	return cmp.Or(strings.Join(words, "; "), "there are none")
}
