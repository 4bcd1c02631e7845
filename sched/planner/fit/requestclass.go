package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// requestClass is a request without its walltime, on the nodes that it may use.
type requestClass struct {
	*eligibility
	parts []part    // in the order in which they are placed
	order []taskRun // the order of their tasks in the request; nil if each part stands together

	allowance footprint // the most that its limits let it keep from others
	least     footprint // on the nodes that suit those limits best

	leavesHeadroom bool // it must leave idle GPUs their cores and memory
	// mixed is set where packed tasks must fit around other parts. That is bin packing,
	// for which no quick search is exact. So such a job is placed in one fixed order,
	// which gives the same answer whenever the same is free. Then a job that was found
	// to fit on the empty cluster does start once the cluster is empty.
	mixed   bool
	verdict sched.Reason // why it would not fit even with nothing running
}

// part is a Part with what it needs of a node's timeline.
type part struct {
	sched.Part
	index      int      // among the merged parts, and in each placement set
	task       []amount // of one task
	onEachNode []amount // once on each node, however many tasks go there
	need       []amount // of one task on a node: both of those, and then exclusivity
	needSpare  []amount // the same, in what the headroom of idle GPUs leaves
	// roomWanted is how many tasks of this size there must be room for: its own, and
	// those of the larger parts that can use no other nodes.
	roomWanted int64
}

func (c *Classifier) requestClassOf(j *JobInfo, parts []sched.Part, order []taskRun) *requestClass {
	eligible, most := c.eligibilityOf(j, parts), c.index.allowance(j)
	key := appendNumbers(c.key[:0], int64(eligible.id), most.cores, most.gpus, most.memory, most.nodes, int64(len(order)))
	for i := range parts {
		key = appendTask(appendNumbers(key, parts[i].Tasks), &parts[i].Task)
	}
	for _, run := range order {
		key = appendNumbers(key, int64(run.part), run.tasks)
	}
	for _, n := range j.onEachNode {
		key = appendNumbers(appendWords(key, n.Name), n.Count)
	}
	c.key = key
	if known := c.classes[string(key)]; known != nil {
		return known
	}

	class := &requestClass{eligibility: eligible, allowance: most, order: order, parts: make([]part, len(parts))}
	c.classes[string(key)] = class
	for i := range parts {
		class.parts[i] = c.index.newPart(j, parts[i], i)
	}
	// Parts that may share a node go last, to fill in around the others, and large tasks before small.
	slices.SortStableFunc(class.parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(oneIf(a.Packed), oneIf(b.Packed)), cmp.Compare(b.Task.GPUs, a.Task.GPUs),
			cmp.Compare(len(b.Properties), len(a.Properties)), cmp.Compare(b.Task.Cores, a.Task.Cores), cmp.Compare(b.Task.Memory, a.Task.Memory))
	})
	countRoomWanted(class.parts)
	class.mixed = len(parts) > 1 && class.parts[len(parts)-1].Packed
	j.class = class
	c.tryOnEmptyCluster(j)
	return class
}

func (x *NodeIndex) newPart(j *JobInfo, from sched.Part, index int) part {
	p := part{Part: from, index: index, task: x.appendQueueCores(x.appendAmounts(nil, from.Task), j, from.Task.Cores), onEachNode: x.appendAmounts(nil, sched.Resources{Named: j.onEachNode})}
	exclusivity := []amount{{Resource: dimExclusivity, Quantity: 1}}
	if j.access == sched.Exclusive {
		exclusivity[0].Quantity = wholeNode
	}
	p.need = slices.Concat(p.task, p.onEachNode, exclusivity)
	if j.Total.GPUs == 0 && x.total.GPUs > 0 {
		spare := []amount{{Resource: dimSpareCores, Quantity: p.Task.Cores}}
		if p.Task.Memory > 0 {
			spare = append(spare, amount{Resource: dimSpareMemory, Quantity: int64(p.Task.Memory)})
		}
		p.needSpare = slices.Concat(p.task, spare, p.onEachNode, exclusivity)
	}
	return p
}

// tryOnEmptyCluster finds out whether the jobs of a new class can ever run, and how little they can do with.
func (c *Classifier) tryOnEmptyCluster(j *JobInfo) {
	x, class := c.index, j.class
	most := class.allowance
	s := search{anyWillDo: true, fewNodes: true, ignoreReservations: true, frugal: min(most.cores, most.gpus, most.memory) < sched.Unlimited}
	fitsOn := func(own **Profile, empty func() *Profile) bool {
		if *own == nil {
			*own = empty().Fork()
		}
		picks := (*own).place(j, s)
		class.least = (*own).footprintOn(j, picks)
		return picks != nil && class.least.within(most)
	}
	class.leavesHeadroom = class.parts[0].needSpare != nil && (x.policy.Placement.KeepCores > 0 || x.policy.Placement.KeepMemory > 0)
	if class.leavesHeadroom && fitsOn(&c.emptyUp, x.emptyUp) {
		return
	}
	// A job that could otherwise never run may take the headroom of idle GPUs.
	class.leavesHeadroom = false
	switch {
	case fitsOn(&c.emptyUp, x.emptyUp):
	case fitsOn(&c.emptyAll, x.emptyAll):
		class.verdict = sched.Reason{Cause: sched.NodesDown, Text: "too many of the nodes that it needs are down or offline"}
	case class.least.nodes > 0:
		// Its nodes would be more than a limit allows, which overLimit says.
	default:
		class.verdict = sched.Reason{Cause: sched.Impossible, Text: "the nodes that it may use can never give it " + j.Job.Request.String()}
		if i := slices.Index(j.reservations.barred, true); i >= 0 {
			class.verdict.Text += ", for so long, between the times of reservation " + x.reservations[i].Name
		}
	}
}

// emptyProfile has no jobs, and no faults but the nodes that are not up. With allUp, those are up too.
func (x *NodeIndex) emptyProfile(allUp bool) *Profile {
	nodes := make([]*sched.Node, len(x.nodes))
	for i := range nodes {
		if nodes[i] = (&sched.Node{}); !allUp {
			nodes[i].State = x.nodes[i].State
		}
	}
	p := &Profile{}
	p.Open(x, 0, nodes, nil)
	plenty := x.appendAmounts(nil, sched.Resources{Memory: sched.MaxJobSize, Swap: sched.MaxJobSize, Disk: sched.MaxJobSize})
	for i := range x.nodes {
		// A node that has never reported may have any amount of memory.
		if n := &x.nodes[i]; n.State != sched.NodeUp && n.Capacity.Memory == 0 {
			p.nodes[i].free.Add(0, sched.Never, plenty, 1)
		}
	}
	return p
}
