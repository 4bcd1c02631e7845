package sched

import (
	"cmp"
	"slices"
)

// shape is a request without its walltime, on the nodes that it may use.
type shape struct {
	*class
	parts     []part    // in the order in which they are placed
	runs      []run     // the order of their tasks in the request, if it is another
	least     footprint // on the nodes that suit its limits best
	allowance footprint
	keeps     bool // it must leave idle GPUs their cores and memory
	// mixed is set where packed tasks must fit around other parts. That is bin
	// packing, and one fixed greedy order at least gives the same answer every time
	// that the same is free, so that a job found possible does start.
	mixed   bool
	verdict Reason // why it would not fit even with nothing running
}

// part is a Part with what it needs of a node's timeline.
type part struct {
	Part
	index       int      // among the merged parts, and in each domain
	hostsWanted int64    // how many tasks' room there must be for it, and for larger parts that need the same hosts
	task        []amount // of one task
	onNode      []amount // once on each node
	need        []amount // of one task on a node: both, and tenancy last
	kept        []amount // the same within what idle GPUs leave
}

func (c *catalog) shapeOf(d *demand, parts []Part, runs []run) *shape {
	class := c.classOf(d, parts)
	most := c.allowance(d)
	key := appendNumber(c.key[:0], int64(class.id), most.cores, most.gpus, most.memory, most.hosts)
	for i := range parts {
		key = appendTask(appendNumber(key, parts[i].Tasks), &parts[i].Task)
	}
	key = appendNumber(key, int64(len(runs)))
	for _, r := range runs {
		key = appendNumber(key, int64(r.part), r.tasks)
	}
	for _, n := range d.onNode.Named {
		key = appendNumber(appendWords(key, n.Name), n.Count)
	}
	c.key = key
	if known := c.shapes[string(key)]; known != nil {
		return known
	}
	s := &shape{class: class, allowance: most, runs: runs, parts: make([]part, len(parts))}
	c.shapes[string(key)] = s
	for i := range parts {
		s.parts[i] = c.newPart(d, parts[i], i)
	}
	// Parts that may share a host go last, to fill in around the others, and large tasks before small.
	slices.SortStableFunc(s.parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(bit(a.Packed), bit(b.Packed)), cmp.Compare(b.Task.GPUs, a.Task.GPUs),
			cmp.Compare(len(b.Properties), len(a.Properties)), cmp.Compare(b.Task.Cores, a.Task.Cores), cmp.Compare(b.Task.Memory, a.Task.Memory))
	})
	countRivals(s.parts)
	s.mixed = len(parts) > 1 && s.parts[len(parts)-1].Packed
	d.shape = s
	c.judge(d)
	return s
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func (c *catalog) newPart(d *demand, from Part, index int) part {
	p := part{Part: from, index: index, task: c.appendAmounts(nil, from.Task), onNode: c.appendAmounts(nil, d.onNode)}
	tenancy := []amount{{Resource: dimTenancy, Quantity: 1}}
	if d.access == Exclusive {
		tenancy[0].Quantity = fullTenancy
	}
	p.need = slices.Concat(p.task, p.onNode, tenancy)
	if d.total.GPUs == 0 && c.total.GPUs > 0 {
		spare := []amount{{Resource: dimSpareCores, Quantity: p.Task.Cores}}
		if p.Task.Memory > 0 {
			spare = append(spare, amount{Resource: dimSpareMemory, Quantity: int64(p.Task.Memory)})
		}
		p.kept = slices.Concat(p.task, spare, p.onNode, tenancy)
	}
	return p
}

// judge tries a new shape on the empty cluster, to tell "not yet" from "never".
func (c *catalog) judge(d *demand) {
	if c.upNodes == nil {
		c.upNodes, c.allNodes = c.emptyBook(false), c.emptyBook(true)
	}
	s, placement := d.shape, &c.policy.Placement
	fits := func(b *book) bool {
		picks := b.place(d, search{anyWillDo: true, fewHosts: true, unreserved: true, frugal: min(s.allowance.cores, s.allowance.gpus, s.allowance.memory) < Unlimited})
		s.least = b.footprintOn(d, picks)
		return picks != nil && s.least.within(s.allowance)
	}
	s.keeps = s.parts[0].kept != nil && (placement.KeepCores > 0 || placement.KeepMemory > 0)
	if s.keeps && fits(c.upNodes) {
		return
	}
	// A job that could otherwise never run may take what idle GPUs keep.
	s.keeps = false
	switch {
	case fits(c.upNodes):
	case fits(c.allNodes):
		s.verdict = Reason{NodesDown, "too many of the nodes that it needs are down or offline"}
	case s.least.hosts > 0:
		// Its nodes would be more than a limit allows, which overLimit says.
	default:
		s.verdict = Reason{Impossible, "the nodes that it may use can never give it " + d.job.Request.String()}
		if i := slices.Index(d.pass.barred, true); i >= 0 {
			s.verdict.Text += ", for so long, between the times of reservation " + c.reservations[i].Name
		}
	}
}
