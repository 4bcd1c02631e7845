package sched

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// class is the nodes that some jobs may use, whatever their size.
type class struct {
	id      int
	domains []domain // alternatives
	usable  []int32  // the hosts of all domains, in order
	unmixed int      // how many of them keep to one node set; the rest are the last resort
	// set numbers the nodes that the jobs compete for. It depends only on what the
	// site has configured, so that no request can win a line of its own.
	set *nodeSet
}

// nodeSet is a set of nodes that jobs compete for.
type nodeSet struct {
	id  int
	key string // tells it from every other set of the layout
}

// domain is nodes that one job may span: for each part, those that can take it.
type domain [][]int32

// includes reports whether some part of the jobs may use a host.
func (c *class) includes(host int32) bool {
	_, found := slices.BinarySearch(c.usable, host)
	return found
}

func appendNumber(key []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		key = binary.AppendVarint(key, n)
	}
	return key
}

func appendWords(key []byte, words ...string) []byte {
	key = appendNumber(key, int64(len(words)))
	for _, w := range words {
		key = append(appendNumber(key, int64(len(w))), w...)
	}
	return key
}

func appendFlag(key []byte, flag bool) []byte {
	if flag {
		return append(key, 1)
	}
	return append(key, 0)
}

func (c *catalog) classOf(d *demand, parts []Part) *class {
	r := &d.job.Request
	key := appendWords(c.key[:0], d.job.Queue, r.Partition, string(d.access))
	for _, words := range [][]string{d.owner.partitions, r.Features, r.Hosts, r.AvoidHosts, r.NodeSets} {
		key = appendWords(key, words...)
	}
	key = appendFlag(appendNumber(key, int64(r.GPUMemory), int64(d.pass.id)), d.owner.partitions == nil)
	key = append(key, d.owner.admitted...)
	for i := range parts {
		key = appendFlag(appendHostFilter(key, &parts[i]), parts[i].Packed)
	}
	c.key = key
	if known := c.classes[string(key)]; known != nil {
		return known
	}
	made := &class{id: len(c.classes)}
	c.classes[string(key)] = made
	made.domains, made.unmixed = c.domainsOf(d, parts)
	made.usable, made.set = hostsOfAll(made.domains), c.setOf(d)
	return made
}

// hostsOfAll lists the hosts of all the domains.
func hostsOfAll(domains []domain) (hosts []int32) {
	if len(domains) == 1 && len(domains[0]) == 1 {
		return domains[0][0]
	}
	for _, dom := range domains {
		for _, list := range dom {
			hosts = append(hosts, list...)
		}
	}
	slices.Sort(hosts)
	return slices.Clone(slices.Compact(hosts))
}

// filter tells which nodes a job may use.
type filter struct {
	*layout
	d            *demand
	hosts, avoid map[string]bool
}

func (l *layout) filterOf(d *demand) *filter {
	r := &d.job.Request
	return &filter{layout: l, d: d, hosts: setOf(r.Hosts), avoid: setOf(r.AvoidHosts)}
}

// siteExcludes says why the site keeps the job off a node, or returns "".
func (f *filter) siteExcludes(h *host) string {
	switch q := f.d.owner.queue; {
	case q != nil && (len(q.Hosts) > 0 && !f.queueHosts[q][h.Name] || !h.HasAll(q.Properties)):
		return "not of its queue"
	case !f.d.owner.mayUse(h.PartitionName()):
		return "in a partition that it may not use"
	case f.d.pass.inside >= 0 && !slices.Contains(h.reserved, f.d.pass.inside):
		return "outside its reservation"
	}
	return ""
}

// excludes says why a part of the job may not go to a node, or returns "".
func (f *filter) excludes(h *host, p *Part) string {
	if why := f.siteExcludes(h); why != "" {
		return why
	}
	r := &f.d.job.Request
	switch {
	case h.ACL != nil && !h.ACL.Admits(f.d.owner.Owner, 0):
		return "closed to it by the node's access list"
	case p.Host != "" && p.Host != h.Name, len(f.hosts) > 0 && !f.hosts[h.Name], f.avoid[h.Name]:
		return "not among the hosts that it asks for"
	case r.Partition != "" && r.Partition != h.PartitionName():
		return "not in partition " + r.Partition
	case p.Task.GPUs > 0 && h.Capacity.GPUs == 0:
		return "without GPUs"
	case p.Task.GPUs > 0 && h.GPUMemory < r.GPUMemory:
		return "not known to have GPUs of " + r.GPUMemory.String()
	case len(r.NodeSets) > 0 && !slices.ContainsFunc(r.NodeSets, h.Has):
		return "in none of its node sets"
	}
	for _, i := range h.reserved {
		if f.d.pass.barred[i] {
			return fmt.Sprintf("never free of reservation %s for more than %s", f.reservations[i].Name, f.gaps[i])
		}
	}
	for _, properties := range [][]string{r.Features, p.Properties} {
		for _, property := range properties {
			if !h.Has(property) {
				return "without " + property
			}
		}
	}
	return ""
}

// domainsOf splits the nodes that a job may use by partition and by node set.
func (c *catalog) domainsOf(d *demand, parts []Part) (domains []domain, unmixed int) {
	f, placement := c.filterOf(d), &c.policy.Placement
	// Parts that differ only in size may use the same hosts, and share one list of them.
	var whole domain
	lists, index := make([]int, len(parts)), map[string]int{}
	for i := range parts {
		key := string(appendHostFilter(nil, &parts[i]))
		if _, seen := index[key]; !seen {
			names := d.job.Request.Hosts
			if parts[i].Host != "" {
				names = []string{parts[i].Host}
			}
			index[key] = len(whole)
			whole = append(whole, slices.DeleteFunc(c.hostsNamed(names), func(n int32) bool { return f.excludes(&c.hosts[n], &parts[i]) != "" }))
		}
		lists[i] = index[key]
	}
	sets := d.job.Request.NodeSets
	// A job of several parts has chosen its hardware for itself.
	if len(sets) == 0 && len(parts) == 1 {
		sets = placement.NodeSets
	}
	domains = c.split(whole, sets)
	unmixed = len(domains)
	if len(sets) > 0 && len(d.job.Request.NodeSets) == 0 && placement.MixNodeSets {
		domains = append(domains, c.split(whole, nil)...)
	}
	for i, shared := range domains {
		domains[i] = make(domain, len(parts))
		for part, list := range lists {
			domains[i][part] = shared[list]
		}
	}
	return domains, unmixed
}

// appendHostFilter adds what decides which hosts a part may use.
func appendHostFilter(key []byte, p *Part) []byte {
	return appendFlag(appendWords(appendWords(key, p.Host), p.Properties...), p.Task.GPUs > 0)
}

// hostsNamed returns the known hosts among names in order, or all if there are no names.
func (l *layout) hostsNamed(names []string) []int32 {
	var hosts []int32
	if len(names) == 0 {
		for n := range l.hosts {
			hosts = append(hosts, int32(n))
		}
	}
	for _, name := range names {
		if n, known := l.byName[name]; known {
			hosts = append(hosts, n)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// split makes a domain of each partition's nodes that share one of the properties.
func (c *catalog) split(whole domain, properties []string) []domain {
	type place struct {
		partition string
		property  int // -1 for none
	}
	var domains []domain
	index := map[place]int{}
	add := func(at place, part int, host int32) {
		if _, seen := index[at]; !seen {
			index[at] = len(domains)
			domains = append(domains, make(domain, len(whole)))
		}
		domains[index[at]][part] = append(domains[index[at]][part], host)
	}
	for part, hosts := range whole {
		for _, n := range hosts {
			h := &c.hosts[n]
			if !slices.ContainsFunc(properties, h.Has) {
				add(place{h.PartitionName(), -1}, part, n)
			}
			for i, property := range properties {
				if h.Has(property) {
					add(place{h.PartitionName(), i}, part, n)
				}
			}
		}
	}
	return slices.DeleteFunc(domains, func(dom domain) bool {
		return slices.ContainsFunc(dom, func(hosts []int32) bool { return len(hosts) == 0 })
	})
}

// setOf numbers the nodes that the site offers a job: those of its queue,
// partition and reservation, and of those the ones with GPUs if it wants any.
func (c *catalog) setOf(d *demand) *nodeSet {
	wantsGPUs, partition := d.total.GPUs > 0, d.job.Request.Partition
	key := appendFlag(appendNumber(nil, int64(d.pass.inside)), wantsGPUs)
	offer := string(appendFlag(appendWords(appendWords(slices.Clip(key), d.job.Queue, partition), d.owner.partitions...), d.owner.partitions == nil))
	if set, known := c.setsByOffer[offer]; known {
		return set
	}
	f := c.filterOf(d)
	for i := range c.hosts {
		h := &c.hosts[i]
		key = appendFlag(key, f.siteExcludes(h) == "" && (!wantsGPUs || h.Capacity.GPUs > 0) &&
			cmp.Or(partition, h.PartitionName()) == h.PartitionName())
	}
	set := cmp.Or(c.known.sets[string(key)], c.sets[string(key)])
	if set == nil {
		set = &nodeSet{c.known.nextSet + len(c.sets), string(key)}
		c.sets[set.key] = set
	}
	c.setsByOffer[offer] = set
	return set
}
