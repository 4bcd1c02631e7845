package maui

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"lanai/conf"
	"lanai/sched"
)

// parameters reads each NAME value line that lanai has a use for.
var parameters = map[string]func(c *converter, value string, n *Note){
	"ADMIN1": logins("admins"),
	"ADMIN2": logins("operators"),
	"ADMIN3": logins("viewers"),

	"RMPOLLINTERVAL": durationKey("torque", "poll"),
	"JOBMAXOVERRUN":  (*converter).overrun,
	"SERVERMODE":     serverMode,

	"XFMINWCLIMIT":         durationKey("priority", "shortest_walltime"),
	"ENABLENEGJOBPRIORITY": deferred("ENABLENEGJOBPRIORITY"),
	"REJECTNEGPRIOJOBS":    deferred("REJECTNEGPRIOJOBS"),

	"FSPOLICY":   (*converter).fairsharePolicy,
	"FSINTERVAL": durationKey("fairshare", "window"),
	"FSDEPTH":    (*converter).fairshareDepth,
	"FSDECAY":    (*converter).fairshareDecay,

	"BACKFILLPOLICY":    choiceKey("backfill", "order", backfillPolicies),
	"RESERVATIONDEPTH":  deferred("RESERVATIONDEPTH"),
	"RESERVATIONPOLICY": deferred("RESERVATIONPOLICY"),

	"NODEALLOCATIONPOLICY": (*converter).allocationPolicy,
	"NODEACCESSPOLICY":     choiceKey("placement", "node_access", accessPolicies),
	"NODEMAXLOAD": func(c *converter, value string, n *Note) {
		c.node("DEFAULT", attribute{name: "MAXLOAD", value: value}, n)
	},
	"JOBNODEMATCHPOLICY": deferred("JOBNODEMATCHPOLICY"),
	"NODESETPOLICY":      deferred("NODESETPOLICY"),
	"NODESETATTRIBUTE":   deferred("NODESETATTRIBUTE"),
	"NODESETLIST":        deferred("NODESETLIST"),
	"NODESETDELAY":       deferred("NODESETDELAY"),

	"PREEMPTPOLICY": choiceKey("preemption", "mode", preemptPolicies),

	"SYSTEMMAXJOBWALLTIME": func(c *converter, value string, n *Note) {
		c.credential(sched.Group, "DEFAULT", attribute{name: "MAX.WCLIMIT", value: value}, n)
	},

	"CHECKPOINTFILE": statePath("CHECKPOINTFILE"),
	"STATDIR":        statePath("STATDIR"),
}

// equivalent is lanai's word for one of Maui's, and how the two differ, if they do.
type equivalent struct{ word, differs string }

var (
	backfillPolicies = map[string]equivalent{
		"FIRSTFIT": {word: "priority"},
		"ON":       {word: "priority"},
		"NONE":     {word: "off"},
		"OFF":      {word: "off"},
		"BESTFIT":  {"priority", "jobs are backfilled by priority, not by best fit"},
		"GREEDY":   {"priority", "jobs are backfilled by priority, not by searching combinations"},
		"PREEMPT":  {"priority", "the top job gets a promise, and backfilled jobs are not made preemptible"},
	}
	allocationPolicies = map[string]equivalent{
		"FIRSTAVAILABLE": {word: "first"},
		"CPULOAD":        {word: "load"},
		"MINRESOURCE":    {word: "pack"},
		"LASTAVAILABLE":  {"pack", "partly used nodes are filled first, wherever they are in the list"},
		"PRIORITY":       {"pack", "no PRIORITYF for all nodes says whether to pack or to spread, so partly used nodes are filled first"},
		"FASTEST":        {"pack", "lanai does not know the speed of nodes"},
		"MAXBALANCE":     {"pack", "use node_sets to keep a job on like hardware"},
		"CONTIGUOUS":     {"pack", "a job's nodes need not be neighbours"},
	}
	accessPolicies = map[string]equivalent{
		"SHARED":     {word: "shared"},
		"SINGLEUSER": {word: "user"},
		"SINGLEJOB":  {word: "exclusive"},
		"SINGLETASK": {word: "exclusive"},
		"DEDICATED":  {"exclusive", "Maui does not know this word and shared the nodes"},
	}
	preemptPolicies = map[string]equivalent{
		"REQUEUE":    {word: "requeue"},
		"SUSPEND":    {word: "suspend"},
		"CANCEL":     {"cancel", "Maui does not know this word and requeued jobs"},
		"CHECKPOINT": {"requeue", "jobs are requeued without a checkpoint"},
	}
)

func (t *table) choose(key, value string, options map[string]equivalent, n *Note) {
	option, known := options[n.keyword(value)]
	if !known {
		n.unsupported("expected one of %s", strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		return
	}
	if option.differs != "" && (!n.ofMoab || option != preemptPolicies["CANCEL"]) { // Moab knows that word
		n.differs("%s", option.differs)
	}
	t.set(key, conf.Quote(option.word), n)
}

func choiceKey(section, key string, options map[string]equivalent) func(*converter, string, *Note) {
	return func(c *converter, value string, n *Note) { c.out.table(section, "").choose(key, value, options, n) }
}

func durationKey(section, key string) func(*converter, string, *Note) {
	return func(c *converter, value string, n *Note) {
		if d, ok := n.duration(value); ok {
			c.out.table(section, "").set(key, tomlDuration(d), n)
		}
	}
}

func deferred(name string) func(*converter, string, *Note) {
	return func(c *converter, value string, n *Note) { keep(c.deferred, name, value, n) }
}

func statePath(name string) func(*converter, string, *Note) {
	return func(c *converter, value string, n *Note) {
		keep(c.deferred, name, value, n)
		n.notNeeded("lanai keeps its state in state_dir; import --state reads Maui's")
	}
}

func logins(key string) func(*converter, string, *Note) {
	return func(c *converter, value string, n *Note) {
		list := n.names(splitList(value))
		if slices.Contains(list, "ALL") {
			if key != "viewers" {
				n.unsupported("lanai does not give this role to everyone; list the logins")
				return
			}
			list = []string{sched.Everyone}
		} else if slices.Contains(list, "all") {
			n.say(`Maui takes "all" for a login; write "*" for everyone`)
		}
		c.out.table("admin", "").setList(key, list, n)
	}
}

func serverMode(_ *converter, value string, n *Note) {
	if strings.EqualFold(value, "NORMAL") {
		n.notNeeded("lanai serve schedules")
	} else {
		n.unsupported("%s", reasonForMode.text)
	}
}

func (c *converter) overrun(value string, n *Note) {
	t := c.out.table("torque", "")
	if strings.HasPrefix(value, "-") || strings.EqualFold(value, "INFINITY") {
		t.set("cancel_overrun", "false", n)
		t.unset("overrun_grace", n)
	} else if d, ok := n.duration(value); ok {
		t.set("cancel_overrun", "true", n)
		t.set("overrun_grace", tomlDuration(d), n)
	}
}

// parameter reads a NAME value line, and reports whether the name is known.
func (c *converter) parameter(s statement, n *Note) bool {
	name := cmp.Or(oldNames[s.name], s.name)
	read := parameters[name]
	switch {
	case name == includeWord && s.problem != "":
		n.unsupported("not read: %s", s.problem)
	case name == includeWord:
		n.say("its lines are listed under its own name")
	case s.value == "" && (read != nil || c.attributeReader(name, s.index) != nil):
		n.notNeeded("it has no value")
	case read != nil && s.index != "" && s.index != "0":
		n.unsupported("lanai has one value for the whole cluster")
	case read != nil:
		read(c, s.value, n)
	default:
		return c.factor(name, s.value, n) || c.oldParameter(s, n) || withoutEquivalent(name, s.value, n)
	}
	return true
}

func parameterNames() []string {
	names := slices.Concat(slices.Collect(maps.Keys(parameters)), slices.Collect(maps.Keys(credentialKinds)),
		slices.Collect(maps.Keys(reasons)), []string{"NODECFG", "SRCFG", "SYSCFG", "RMCFG", "ADMINCFG"})
	for _, f := range factors {
		names = append(names, f.stem+"WEIGHT", f.stem+"CAP")
	}
	slices.Sort(names)
	return names
}

func (c *converter) resourceManager(name, value string, n *Note) {
	switch name {
	case "TYPE":
		if n.notNeeded("lanai always talks to Torque"); !isTorque(value) {
			n.unsupported("lanai works with Torque only")
		}
	case "HOST", "SERVER":
		keep(c.deferred, "RMHOST", value, n)
	case "PORT":
		keep(c.deferred, "RMPORT", value, n)
	case "EPORT":
		c.out.table("torque", "").set("wake", conf.Quote(":"+value), n)
	case "SUSPENDSIG":
		n.unsupported("lanai suspends jobs with Torque's own suspend request")
	default:
		n.notNeeded("lanai finds out for itself how to talk to Torque")
	}
}

// finishLines writes the keys that several parameters decide together.
func (c *converter) finishLines() {
	c.finishServer()
	c.finishNegativePriority()
	c.finishPromises()
	c.finishNodeSets()
	c.finishRequests()
	c.finishNodePriority()
	c.finishOldLimits()
}

// given returns the notes of those values that a line gave.
func given(values ...written) (notes []*Note) {
	for _, w := range values {
		if w.note != nil && !w.note.dropped() {
			notes = append(notes, w.note)
		}
	}
	return notes
}

func (c *converter) finishServer() {
	host, port := c.deferred["RMHOST"], c.deferred["RMPORT"]
	if port.value == "0" {
		port.note.notNeeded("0 means Torque's usual port")
		port = written{}
	}
	server := cmp.Or(host.value, "localhost")
	if port.note != nil {
		server = net.JoinHostPort(server, port.value)
	}
	if notes := given(host, port); notes != nil {
		c.out.table("torque", "").set("server", conf.Quote(server), notes...)
	}
}

func (c *converter) finishNegativePriority() {
	enable, reject := c.deferred["ENABLENEGJOBPRIORITY"], c.deferred["REJECTNEGPRIOJOBS"]
	if isTrue(reject.value) {
		reject.note.differs("jobs with a negative priority go last, and are not blocked")
	}
	if notes := given(enable, reject); notes != nil {
		c.out.table("priority", "").set("at_least_one", tomlBool(!isTrue(enable.value) && !isTrue(reject.value)), notes...)
	}
}

func (c *converter) finishPromises() {
	t := c.out.table("backfill", "")
	if depth := c.deferred["RESERVATIONDEPTH"]; depth.note != nil {
		if number, ok := depth.note.integer(depth.value); ok {
			depth.note.say("counted for each node pool")
			t.set("depth", tomlInteger(number), depth.note)
		}
	}
	if policy := c.deferred["RESERVATIONPOLICY"]; policy.note != nil {
		if policy.note.keyword(policy.value) == "NEVER" {
			t.set("depth", "0", policy.note)
		} else {
			policy.note.notNeeded("a job keeps its promise when the order changes, as with HIGHEST")
		}
	}
}

func (c *converter) finishNodeSets() {
	policy, by := c.deferred["NODESETPOLICY"], c.deferred["NODESETATTRIBUTE"]
	list, delay := c.deferred["NODESETLIST"], c.deferred["NODESETDELAY"]
	if !slices.Contains([]string{"ONEOF", "FIRSTOF"}, policy.value) || by.value != "FEATURE" || list.note == nil {
		for _, n := range given(policy, by, list, delay) {
			n.unsupported("node sets need NODESETPOLICY ONEOF, NODESETATTRIBUTE FEATURE and a NODESETLIST; see placement.node_sets")
		}
		return
	}
	var wait sched.Duration
	if delay.note != nil {
		wait, _ = delay.note.duration(delay.value)
	}
	t := c.out.table("placement", "")
	t.set("node_sets", tomlList(list.note.names(splitList(list.value))), policy.note, by.note, list.note)
	if notes := given(delay); notes != nil {
		t.set("mix_node_sets", tomlBool(wait == 0), notes...)
	}
	t.fallBack("mix_node_sets", "true", mauiDefault)
}
