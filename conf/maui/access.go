package maui

import (
	"slices"
	"strings"

	"lanai/conf"
	"lanai/sched"
)

// partitionList is the PLIST of a credential.
type partitionList struct {
	table *table
	written
}

// system reads SYSCFG, which gives all jobs access to partitions and QOS.
func (c *converter) system(a attribute, n *Note) {
	switch a.name {
	case "PLIST":
		keep(c.deferred, "PLIST", a.value, n)
	case "QLIST", "QDEF":
		keep(c.deferred, a.name, strings.TrimRight(a.value, "&^"), n)
	case "PDEF":
		n.unsupported("%s", missingAttributes[a.name])
	default:
		n.unsupported(`%s; to set a limit for each user, use [user."*"]`, noEquivalent)
	}
}

func (c *converter) finishQOS() {
	// Maui's system-wide default QOS applies last. In lanai a queue's does, so it
	// becomes the default of every queue.
	queues := c.out.table(string(sched.QueueKind), sched.Everyone)
	if system := c.deferred["QDEF"]; system.note != nil && queues.has("default_qos") {
		system.note.notNeeded("the QDEF of CLASSCFG[DEFAULT] comes first")
	} else if system.note != nil {
		queues.qos(attribute{name: "QDEF", value: system.value}, system.note)
	}
	if len(c.out.table(string(sched.QOS), defaultQOS).settings) > 0 {
		queues.fallBack("default_qos", conf.Quote(defaultQOS), mauiDefault)
	}
	system := c.deferred["QLIST"]
	if system.note == nil {
		return
	}
	// A group's own list would hide the one for every group, so each gets the system's too.
	everyone := c.out.table(string(sched.Group), sched.Everyone)
	for _, t := range c.out.tables {
		if t != everyone && (t.section != everyone.section || !t.has("qos")) {
			continue
		}
		names, sources := splitList(system.value), []*Note{system.note}
		if s := t.byKey["qos"]; s != nil {
			names, sources = append(s.list, names...), append(s.sources, system.note)
		}
		t.setList("qos", system.note.names(names), sources...)
	}
}

// finishPartitions converts the lists of partitions. In Maui a credential's list adds
// to the system's. In lanai it names the only partitions that the credential may use.
func (c *converter) finishPartitions() {
	exist := map[string]bool{conf.Quote(sched.DefaultPartition): true}
	for _, t := range c.out.tables {
		if t.section == "node" && t.has("partition") {
			exist[t.byKey["partition"].value] = true
		}
	}
	names := func(w written) []string {
		return slices.DeleteFunc(splitList(strings.TrimRight(w.value, "&^")), func(name string) bool {
			if !exist[conf.Quote(name)] {
				w.note.differs("no NODECFG puts a node in %.40q, which is left out", name)
			}
			return !exist[conf.Quote(name)]
		})
	}
	confine := func(t *table, list []string, n *Note) {
		if len(list) == 0 {
			n.differs("jobs that are given no partition may use only nodes that are in none")
			list = []string{sched.DefaultPartition}
		}
		t.setList("partitions", n.names(list), n)
	}

	system := c.deferred["PLIST"]
	systemOpen := system.note == nil || slices.Contains(splitList(system.value), "ALL")
	var shared, kinds []string
	if !systemOpen {
		shared = names(system)
	}
	for _, own := range c.partitions {
		switch {
		case strings.ContainsAny(own.value, "&^"):
			confine(own.table, names(own.written), own.note)
		case systemOpen:
			own.note.notNeeded("it adds to the system's list, which has every partition; end it with & to confine jobs")
		default:
			confine(own.table, append(names(own.written), shared...), own.note)
			if !slices.Contains(kinds, own.table.section) {
				kinds = append(kinds, own.table.section)
			}
		}
	}
	switch {
	case system.note == nil:
	case systemOpen:
		system.note.notNeeded("every partition is open by default")
	case len(kinds) > 1:
		system.note.unsupported("Maui adds up the lists of %s; in lanai each confines, and jobs with none may run anywhere", strings.Join(kinds, " and "))
	default:
		everyone := c.out.table(append(kinds, string(sched.User))[0], sched.Everyone)
		if everyone.has("partitions") {
			system.note.say("it is part of each credential's list")
			return
		}
		if everyone.section == string(sched.Account) || everyone.section == string(sched.QOS) {
			system.note.differs("jobs with no %s may run anywhere", everyone.section)
		}
		confine(everyone, shared, system.note)
	}
}

// finishAccounts writes that any user may charge each account, as in Maui. lanai
// refuses an account with settings that does not say who its members are.
func (c *converter) finishAccounts() {
	open := func(t *table) { t.fallBack("users", `["*"]`, mauiDefault) }
	for _, t := range c.out.tables {
		if t.section == string(sched.Account) && len(t.settings) > 0 {
			open(t)
		}
		if admitted := t.byKey["accounts"]; admitted != nil {
			for _, name := range admitted.list {
				open(c.out.table(string(sched.Account), name))
			}
		}
	}
}
