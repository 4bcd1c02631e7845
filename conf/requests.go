package conf

import (
	"slices"

	"lanai/sched"
)

// requestSettings is the [requests] section.
type requestSettings struct {
	exactNodes, ignoreUnknown bool
	ignore                    []string
}

func (r *requestSettings) fields() []field {
	return []field{
		bind("exact_nodes", &r.exactNodes, boolean),
		bind("ignore", &r.ignore, names),
		bind("ignore_unknown", &r.ignoreUnknown, boolean),
	}
}

// RequestPolicy returns the [requests] section, with the names that the rest of the file gives a meaning.
func (c *Config) RequestPolicy() sched.RequestPolicy {
	p := sched.RequestPolicy{
		PackNodes: !c.requests.exactNodes, Ignore: c.requests.ignore, IgnoreUnknown: c.requests.ignoreUnknown,
		NodeSets: c.Policy.Placement.NodeSets, Partitions: []string{sched.DefaultPartition},
	}
	for credential, rule := range c.Policy.Rules {
		if credential.Kind == sched.QOS {
			p.QOS = append(p.QOS, credential.Name)
		}
		p.QOS = append(append(p.QOS, rule.QOS...), rule.DefaultQOS)
	}
	resources := slices.Clone(c.Policy.Cluster)
	for _, rule := range c.nodes.all {
		resources, p.Partitions = append(resources, rule.resources...), append(p.Partitions, rule.partition)
	}
	for _, r := range resources {
		p.Resources = append(p.Resources, r.Name)
	}
	for _, list := range []*[]string{&p.QOS, &p.Partitions, &p.Resources} {
		slices.Sort(*list)
		*list = slices.DeleteFunc(slices.Compact(*list), func(name string) bool { return name == "" })
	}
	return p
}
