package conf

import (
	"fmt"
	"maps"
	"slices"

	"lanai/sched"
)

// eachRule visits the credentials' sections in the order of the file.
func (c *Config) eachRule(visit func(sched.Kind, *entry, *sched.Rule)) {
	for _, kind := range sched.Kinds {
		if table := c.written.find(string(kind)); table != nil {
			for _, e := range table.items {
				visit(kind, e, c.Policy.Rules[sched.Credential{Kind: kind, Name: e.name}])
			}
		}
	}
}

// weights returns the weights of a kind's priority and of its fairshare.
func (c *Config) weights(kind sched.Kind) (priority, share *sched.Weight) {
	p := &c.Policy.Priority
	switch kind {
	case sched.User:
		return &p.User, &p.UserShare
	case sched.Group:
		return &p.Group, &p.GroupShare
	case sched.Account:
		return &p.Account, &p.AccountShare
	case sched.QueueKind:
		return &p.Queue, &p.QueueShare
	}
	return &p.QOS, &p.QOSShare
}

// weighShares gives a weight to each kind of credential for which the site has set
// shares or targets but no weight. Without one they would do nothing.
func (c *Config) weighShares() {
	c.eachRule(func(kind sched.Kind, _ *entry, r *sched.Rule) {
		if (r.Share != nil || r.Target != nil) && c.written.find("priority", string(kind)+"_share") == nil {
			_, share := c.weights(kind)
			share.Weight = sched.StrongShareWeight
		}
	})
}

// checkPartitions refuses a partition that no node is in, since no job could run there.
func (c *Config) checkPartitions() (faults Faults) {
	known := map[string]bool{sched.DefaultPartition: true}
	for _, rule := range c.nodes.all {
		if rule.partition != "" {
			known[rule.partition] = true
		}
	}
	check := func(e *entry, partitions ...string) {
		for _, name := range partitions {
			if e != nil && !known[name] && len(faults) < maxFaults {
				faults.add(e, fmt.Errorf("no [node] section puts a node in partition %q; the nearest is %q",
					name, Nearest(name, slices.Sorted(maps.Keys(known)))))
			}
		}
	}
	c.eachRule(func(_ sched.Kind, e *entry, r *sched.Rule) { check(e.find("partitions"), r.Partitions...) })
	for _, s := range c.Policy.Standing {
		check(c.written.find("reservation", s.Name, "partition"), s.Partition)
	}
	return faults
}

// ineffectiveSettings warns of settings that have no effect because of another, once
// for each cause. These are not faults, or a site could not turn a feature off without losing its set-up.
func (c *Config) ineffectiveSettings() (warnings []string) {
	seen := map[string]bool{}
	warn := func(idle bool, e *entry, why string) {
		if idle && e != nil && !seen[why] {
			seen[why] = true
			warnings = append(warnings, (&Fault{c.Path, e.line, e.key, "has no effect " + why}).Error())
		}
	}
	p := c.Policy
	granted := map[string]bool{sched.Everyone: true}
	c.eachRule(func(kind sched.Kind, e *entry, r *sched.Rule) {
		priority, share := c.weights(kind)
		warn(priority.Weight*p.Priority.Credential.Weight == 0, e.find("priority"),
			fmt.Sprintf("while priority.%s or priority.credential is 0", kind))
		for _, name := range []string{"share", "target"} {
			warn(share.Weight*p.Priority.Fairshare.Weight == 0, e.find(name),
				fmt.Sprintf("while priority.%s_share or priority.fairshare is 0", kind))
		}
		warn(p.Preemption.Mode == sched.PreemptOff && r.Preemptor != nil && *r.Preemptor, e.find("preemptor"), `while preemption.mode is "off"`)
		for _, name := range append([]string{r.DefaultQOS}, r.QOS...) {
			granted[name] = true
		}
		warn(kind == sched.Account && c.isOpen(sched.Everyone) && (r.Share != nil || r.Target != nil || r.Limits != sched.Limits{}), e,
			`on a job that names another account or none; to refuse those, set users = [] in [account."*"] and list each account's users`)
		if kind == sched.QOS {
			warn(!granted[e.name], e, "until a qos list or default_qos names "+e.name+", or setqos gives it to a job")
		}
	})
	warn(!c.Torque.CancelOverrun, c.written.find("torque", "overrun_grace"), "while torque.cancel_overrun is false")
	warn(len(p.Placement.NodeSets) == 0, c.written.find("placement", "mix_node_sets"), "without placement.node_sets")
	return warnings
}
