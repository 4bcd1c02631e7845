package conf

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/units"
)

// nodeRule is one [node."pattern"] section.
type nodeRule struct {
	key        string
	partition  string
	properties []string
	resources  []sched.Named
	access     sched.Access
	maxJobs    int64
	maxLoad    float64
}

func (r *nodeRule) fields() []field {
	return []field{
		bind("partition", &r.partition, oneName),
		bind("properties", &r.properties, names),
		namedResources(&r.resources),
		bind("node_access", &r.access, access),
		bind("max_jobs", &r.maxJobs, orUnlimited(whole[int64](1, maxNumber))),
		bind("max_load", &r.maxLoad, number(0.01, maxNumber)),
	}
}

type globRule struct {
	glob string
	rule *nodeRule
}

func (g globRule) matches(name string) bool {
	matches, _ := path.Match(g.glob, name) // a host's pattern has only * and ?, so it is never malformed
	return matches
}

// nodeRules finds the sections that apply to a node.
type nodeRules struct {
	all    []*nodeRule
	globs  []globRule
	byHost map[string][]*nodeRule
	hosts  int // named so far, in sections and reservations
}

const (
	maxNamedHosts = 5 * units.MaxHosts
	maxGlobs      = 1000
)

// expand is [units.ExpandHosts] with a bound on the hosts that the whole file may name.
func (rules *nodeRules) expand(list string) ([]string, error) {
	if rules.hosts > maxNamedHosts {
		return nil, fmt.Errorf("the configuration names more than %d hosts in all", maxNamedHosts)
	}
	hosts, err := units.ExpandHosts(list)
	rules.hosts += len(hosts)
	return hosts, err
}

func (rules *nodeRules) read(e *entry) error {
	rule := &nodeRule{key: e.key}
	if faults := readTable(e, rule.fields()); faults != nil {
		return faults
	}
	hosts, err := rules.expand(e.name)
	if err != nil {
		return err
	}
	if rules.byHost == nil {
		rules.byHost = map[string][]*nodeRule{}
	}
	rules.all = append(rules.all, rule)
	for _, host := range hosts {
		if isGlob(host) {
			rules.globs = append(rules.globs, globRule{host, rule})
		} else {
			rules.byHost[host] = append(rules.byHost[host], rule)
		}
	}
	if len(rules.globs) > maxGlobs {
		return fmt.Errorf("more than %d patterns have wildcards; use ranges such as n[001-016]", maxGlobs)
	}
	return nil
}

// matching lists a node's sections, weakest first: wildcards, then the name of a board's host, then its own.
func (rules *nodeRules) matching(n *sched.Node) []*nodeRule {
	var list []*nodeRule
	names := n.Names()
	for _, g := range rules.globs {
		if slices.ContainsFunc(names, g.matches) {
			list = append(list, g.rule)
		}
	}
	for _, name := range names {
		list = append(list, rules.byHost[name]...)
	}
	return list
}

// ApplyNode gives a node, as just read from Torque, its [node] settings. A node
// that is up with a Load of max_load or more becomes busy. No setting shares a
// node more widely than Torque does. The node's slices are replaced, never written to.
func (c *Config) ApplyNode(n *sched.Node) {
	var maxLoad float64
	var access sched.Access
	for _, r := range c.nodes.matching(n) {
		n.Partition = cmp.Or(r.partition, n.Partition)
		access = cmp.Or(r.access, access)
		n.MaxJobs = cmp.Or(r.maxJobs, n.MaxJobs)
		maxLoad = cmp.Or(r.maxLoad, maxLoad)
		for _, property := range r.properties {
			if !slices.Contains(n.Properties, property) {
				n.Properties = append(slices.Clip(n.Properties), property)
			}
		}
		for _, named := range r.resources {
			named.Count -= n.Capacity.Count(named.Name)
			n.Capacity = n.Capacity.Plus(sched.Resources{Named: []sched.Named{named}}, 1)
		}
	}
	if access != "" {
		n.Access = n.Access.Stricter(access)
	}
	if n.MaxJobs == sched.Unlimited {
		n.MaxJobs = 0
	}
	if maxLoad > 0 && n.Load >= maxLoad && n.State == sched.NodeUp {
		n.State, n.Message = sched.NodeBusy, fmt.Sprintf("its load is max_load (%g) or more", maxLoad)
	}
}

// UnknownHosts describes the [node] sections that match none of the cluster's
// hosts, and the reservations that name a host which it lacks.
func (c *Config) UnknownHosts(nodes []*sched.Node) []string {
	known, used := map[string]bool{}, map[*nodeRule]bool{}
	for _, n := range nodes {
		for _, name := range n.Names() {
			known[name] = true
		}
		for _, rule := range c.nodes.matching(n) {
			used[rule] = true
		}
	}
	var list []string
	for _, rule := range c.nodes.all {
		if !used[rule] {
			list = append(list, fmt.Sprintf("[%s] matches no node; write names as pbsnodes does", rule.key))
		}
	}
	for _, s := range c.Policy.Standing {
		if i := slices.IndexFunc(s.Hosts, func(host string) bool { return !known[host] }); i >= 0 {
			list = append(list, fmt.Sprintf("[%s] names %s, which is not a node; write names as pbsnodes does", Key("reservation", s.Name), s.Hosts[i]))
		}
	}
	return list
}

func isGlob(host string) bool { return strings.ContainsAny(host, "*?") }
