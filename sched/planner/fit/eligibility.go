package fit

import (
	"cmp"
	"fmt"
	"slices"

	"lanai/sched"
)

// eligibility is the nodes that some jobs may use, whatever their size.
type eligibility struct {
	id      int
	sets    []placementSet // alternatives, of which a job uses one
	unmixed int            // how many of them keep to one node set; the rest are the last resort
	usable  []nodeID       // the nodes of all of them, in order
	pool    *NodePool
}

// placementSet is nodes that one job may span: for each part, those that can take it.
type placementSet [][]nodeID

// NodePool is a set of nodes that jobs compete for. It depends only on what the site
// has configured, so that no request can win a line of its own.
type NodePool struct {
	ID  int    // counts up from 0
	key string // tells it from every other pool of the node index
}

// includes reports whether some part of the jobs may use a node.
func (e *eligibility) includes(id nodeID) bool {
	_, found := slices.BinarySearch(e.usable, id)
	return found
}

func (c *Classifier) eligibilityOf(j *JobInfo, parts []sched.Part) *eligibility {
	r := &j.Job.Request
	key := appendWords(c.key[:0], j.Job.Queue, r.Partition, string(j.access))
	for _, words := range [][]string{j.Owner.partitions, r.Partitions, r.Features, r.Hosts, r.AvoidHosts, r.NodeSets} {
		key = appendWords(key, words...)
	}
	key = appendFlag(appendNumbers(key, int64(r.GPUMemory), int64(j.reservations.id)), j.Owner.partitions == nil)
	key = append(key, j.Owner.onNodeACLs...)
	for i := range parts {
		key = appendWhole(appendFlag(appendPartFilter(key, &parts[i]), parts[i].Packed), parts[i].Whole)
	}
	key = appendFlag(key, r.Apart)
	c.key = key
	if known := c.eligibilities[string(key)]; known != nil {
		return known
	}
	e := &eligibility{id: len(c.eligibilities)}
	c.eligibilities[string(key)] = e
	e.sets, e.unmixed = c.index.placementSetsOf(j, parts)
	e.usable, e.pool = nodesOfAll(e.sets), c.poolOf(j)
	return e
}

// appendPartFilter adds what decides which nodes a part may use.
func appendPartFilter(key []byte, p *sched.Part) []byte {
	return appendFlag(appendWords(appendWords(key, p.Host), p.Properties...), p.Task.GPUs > 0)
}

func nodesOfAll(sets []placementSet) (ids []nodeID) {
	if len(sets) == 1 && len(sets[0]) == 1 {
		return sets[0][0]
	}
	for _, set := range sets {
		ids = append(ids, slices.Concat(set...)...)
	}
	slices.Sort(ids)
	return slices.Clone(slices.Compact(ids))
}

// filter tells which nodes one job may use.
type filter struct {
	index        *NodeIndex
	job          *JobInfo
	hosts, avoid map[string]bool
}

func (x *NodeIndex) filterOf(j *JobInfo) *filter {
	r := &j.Job.Request
	return &filter{index: x, job: j, hosts: setOf(r.Hosts), avoid: setOf(r.AvoidHosts)}
}

// siteExcludes says why the site keeps the job off a node, or returns "".
func (f *filter) siteExcludes(n *node) string {
	switch q, access := f.job.Owner.TorqueQueue, f.job.reservations; {
	case q != nil && (len(q.Hosts) > 0 && !f.index.queueHosts[q][n.Name] || !n.HasAll(q.Properties)):
		return "not of its queue"
	case !f.job.Owner.mayUse(n.PartitionName()):
		return "in a partition that it may not use"
	case access.confined() && access.insideOn(n) < 0:
		return "outside its reservation"
	}
	return ""
}

// excludes says why a part of the job may not go to a node, or returns "".
func (f *filter) excludes(n *node, p *sched.Part) string {
	if why := f.siteExcludes(n); why != "" {
		return why
	}
	r := &f.job.Job.Request
	switch {
	case n.ACL != nil && !n.ACL.Admits(f.job.Owner.Owner, 0):
		return "closed to it by the node's access list"
	case p.Host != "" && p.Host != n.Name, len(f.hosts) > 0 && !f.hosts[n.Name], f.avoid[n.Name]:
		return "not among the hosts that it asks for"
	case r.Partition != "" && r.Partition != n.PartitionName():
		return "not in partition " + r.Partition
	case len(r.Partitions) > 0 && !slices.Contains(r.Partitions, n.PartitionName()):
		return "in none of its partitions"
	case p.Task.GPUs > 0 && n.Capacity.GPUs == 0:
		return "without GPUs"
	}
	for _, i := range n.reservations {
		if res := &f.index.reservations[i]; f.job.reservations.barred[i] {
			return fmt.Sprintf("never free of reservation %s for more than %s", res.Name, res.longestGap)
		}
	}
	if n.choosesCards(p) && slices.ContainsFunc(n.cards, func(c card) bool { return c.suits(n, r, p) }) {
		return ""
	}
	return unmet(r, p, n.GPUMemory, n.Has)
}

// unmet says which of a part's wishes for properties, GPU models and GPU memory is not met, or returns "".
func unmet(r *sched.Request, p *sched.Part, gpuMemory sched.Bytes, has func(name string) bool) string {
	switch {
	case p.Task.GPUs > 0 && gpuMemory < r.GPUMemory:
		return "not known to have GPUs of " + r.GPUMemory.String()
	case len(r.NodeSets) > 0 && !slices.ContainsFunc(r.NodeSets, has):
		return "in none of its node sets"
	}
	for _, properties := range [][]string{r.Features, p.Properties} {
		for _, property := range properties {
			if !has(property) {
				return "without " + property
			}
		}
	}
	return ""
}

// placementSetsOf splits the nodes that a job may use by partition and by node set.
func (x *NodeIndex) placementSetsOf(j *JobInfo, parts []sched.Part) (sets []placementSet, unmixed int) {
	f, request := x.filterOf(j), &j.Job.Request

	// Parts that differ only in size may use the same nodes, and share one list of them.
	var lists [][]nodeID
	listOfPart, listByKey := make([]int, len(parts)), map[string]int{}
	for i := range parts {
		key := string(appendPartFilter(nil, &parts[i]))
		if _, seen := listByKey[key]; !seen {
			names := request.Hosts
			if parts[i].Host != "" {
				names = []string{parts[i].Host}
			}
			listByKey[key] = len(lists)
			lists = append(lists, slices.DeleteFunc(x.idsOf(names), func(id nodeID) bool { return f.excludes(&x.nodes[id], &parts[i]) != "" }))
		}
		listOfPart[i] = listByKey[key]
	}

	// A job of several parts has chosen its hardware for itself, so the site's node sets leave it alone.
	nodeSets := request.NodeSets
	if len(nodeSets) == 0 && len(parts) == 1 {
		nodeSets = x.policy.Placement.NodeSets
	}
	groups := x.split(lists, nodeSets)
	unmixed = len(groups)
	if len(nodeSets) > 0 && len(request.NodeSets) == 0 && x.policy.Placement.MixNodeSets {
		groups = append(groups, x.split(lists, nil)...)
	}
	for _, group := range groups {
		set := make(placementSet, len(parts))
		for part, list := range listOfPart {
			set[part] = group[list]
		}
		sets = append(sets, set)
	}
	return sets, unmixed
}

// split divides lists of nodes into groups: one for each partition's nodes that share
// one of the properties, or have none. It drops the groups in which a list is empty.
func (x *NodeIndex) split(lists [][]nodeID, properties []string) (groups [][][]nodeID) {
	type groupKey struct {
		partition string
		property  int // -1 for none
	}
	byKey := map[groupKey]int{}
	add := func(key groupKey, list int, id nodeID) {
		if _, seen := byKey[key]; !seen {
			byKey[key] = len(groups)
			groups = append(groups, make([][]nodeID, len(lists)))
		}
		groups[byKey[key]][list] = append(groups[byKey[key]][list], id)
	}
	for list, ids := range lists {
		for _, id := range ids {
			n := &x.nodes[id]
			if !slices.ContainsFunc(properties, n.Has) {
				add(groupKey{n.PartitionName(), -1}, list, id)
			}
			for i, property := range properties {
				if n.Has(property) {
					add(groupKey{n.PartitionName(), i}, list, id)
				}
			}
		}
	}
	return slices.DeleteFunc(groups, func(group [][]nodeID) bool {
		return slices.ContainsFunc(group, func(ids []nodeID) bool { return len(ids) == 0 })
	})
}

// poolOf returns the nodes that the site offers a job: those of its queue, partition
// and reservation, and of those the ones with GPUs if it wants any.
func (c *Classifier) poolOf(j *JobInfo) *NodePool {
	wantsGPUs, partition := j.Total.GPUs > 0, j.Job.Request.Partition
	key := appendFlag(j.reservations.appendInside(nil), wantsGPUs)
	offer := string(appendFlag(appendWords(appendWords(slices.Clip(key), j.Job.Queue, partition), j.Owner.partitions...), j.Owner.partitions == nil))
	if pool := c.poolsByOffer[offer]; pool != nil {
		return pool
	}
	f := c.index.filterOf(j)
	for i := range c.index.nodes {
		n := &c.index.nodes[i]
		key = appendFlag(key, f.siteExcludes(n) == "" && (!wantsGPUs || n.Capacity.GPUs > 0) &&
			cmp.Or(partition, n.PartitionName()) == n.PartitionName())
	}
	pool := cmp.Or(c.numbered.pools[string(key)], c.pools[string(key)])
	if pool == nil {
		pool = &NodePool{c.numbered.nextPool + len(c.pools), string(key)}
		c.pools[pool.key] = pool
	}
	c.poolsByOffer[offer] = pool
	return pool
}
