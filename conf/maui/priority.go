package maui

import (
	"strings"

	"lanai/conf"
	"lanai/sched"
)

// factors maps the stem of each of Maui's ...WEIGHT and ...CAP parameters to a
// key of [priority], with the weight that Maui gives it by default.
var factors = []struct{ stem, key, weight string }{
	{"CRED", "credential", "1"},
	{"USER", "user", "0"}, {"GROUP", "group", "0"}, {"ACCOUNT", "account", "0"}, {"CLASS", "queue", "0"}, {"QOS", "qos", "0"},
	{"FS", "fairshare", "1"},
	{"FSUSER", "user_share", "0"}, {"FSGROUP", "group_share", "0"}, {"FSACCOUNT", "account_share", "0"},
	{"FSCLASS", "queue_share", "0"}, {"FSQOS", "qos_share", "0"},
	{"SERVICE", "service", "1"},
	{"QUEUETIME", "wait", "1"}, {"XFACTOR", "expansion", "0"},
	{"RES", "size", "1"},
	{"NODE", "nodes", "0"}, {"PROC", "cores", "0"}, {"MEM", "memory", "0"}, {"PE", "equivalents", "0"},
	{"WALLTIME", "walltime", "0"}, {"PS", "core_seconds", "0"},
}

// These are Maui's factors that lanai lacks. In Maui, idleFactors add nothing to a
// waiting job's priority anyway.
var (
	idleFactors    = strings.Fields("ATTR ATTRATTR ATTRSTATE USAGE CONSUMED REMAINING PERCENT USAGEEXECUTIONTIME SPVIOLATION TARGET TARG")
	missingFactors = strings.Fields("BYPASS SWAP DISK UPROC UJOB TARGETQUEUETIME TARGETXFACTOR QUEUETIMETARGET XFACTORTARGET")
)

func (c *converter) factor(name, value string, n *Note) bool {
	stem, isCap := strings.CutSuffix(name, "CAP")
	if !isCap {
		var isWeight bool
		if stem, isWeight = strings.CutSuffix(name, "WEIGHT"); !isWeight {
			return false
		}
	}
	for _, f := range factors {
		if f.stem != stem {
			continue
		}
		switch number, ok := n.integer(value); {
		case !ok:
		case isCap && number <= 0:
			c.out.table("priority", "").set(f.key+"_cap", `"none"`, n)
		case isCap:
			c.out.table("priority", "").set(f.key+"_cap", tomlInteger(number), n)
		default:
			if stem == "NODE" && number != 0 {
				n.differs("Maui counted no nodes for a request without ppn")
			}
			c.out.table("priority", "").set(f.key, tomlInteger(number), n)
		}
		return true
	}
	return lackedFactor(stem, isCap || value == "0", n)
}

func lackedFactor(stem string, harmless bool, n *Note) bool {
	for _, idle := range idleFactors {
		if stem == idle {
			n.notNeeded("by itself it adds nothing to a waiting job's priority")
			return true
		}
	}
	for _, missing := range missingFactors {
		if stem != missing {
			continue
		}
		if n.unsupported("lanai has no such factor, so the order of jobs may differ"); harmless {
			n.notNeeded("lanai has no such factor, and this line gives it no weight")
		}
		return true
	}
	return false
}

func (c *converter) fairsharePolicy(value string, n *Note) {
	policy, isRatio := strings.CutSuffix(n.keyword(value), "%")
	switch policy {
	case "PSDEDICATED", "PESDEDICATED", "PSUTILIZED":
		n.mauiMisread("Maui does not know this name and left fairshare off, while lanai turns it on")
	case "PDEDICATEDPS", "SDEDICATEDPES":
		n.differs("lanai does not weigh usage by the speed of nodes")
	case "DEDICATEDPS", "DEDICATEDPES", "UTILIZEDPS", "TRUE", "ON", "YES":
	default:
		n.notNeeded("it leaves fairshare off in Maui")
		return
	}
	if strings.Contains(policy, "UTILIZED") {
		n.differs("lanai charges the cores held, not the CPU time used")
	}
	curve := sched.CurveDifference
	if isRatio {
		curve = sched.CurveRatio
	}
	t := c.out.table("fairshare", "")
	t.set("curve", conf.Quote(string(curve)), n)
	t.set("charge_memory", tomlBool(strings.Contains(policy, "PES")), n)
}

func (c *converter) fairshareDecay(value string, n *Note) {
	decay, ok := n.decimal(value)
	if ok && decay > 1 && decay <= 100 {
		n.differs("read as a percentage; Maui multiplied older windows by %g", decay)
		decay /= 100
	}
	if ok {
		c.out.table("fairshare", "").set("decay", tomlDecimal(decay), n)
	}
}

func (c *converter) fairshareDepth(value string, n *Note) {
	const mauiMost = 24
	if depth, ok := n.integer(value); ok {
		if depth > mauiMost {
			n.differs("Maui kept at most %d windows", mauiMost)
		}
		c.out.table("fairshare", "").set("windows", tomlInteger(depth), n)
	}
}

// mauiDefault is the comment on each key that a site can take out to get lanai's better default.
const mauiDefault = "Maui's default"

// keepMauiDefaults writes out each of Maui's defaults that differs from lanai's.
func (c *converter) keepMauiDefaults() {
	ours := map[string]string{}
	for _, s := range conf.Default().Settings() {
		ours[s.Key] = s.Value
	}
	keep := func(section, key, value string) {
		if ours[section+"."+key] != value {
			c.out.table(section, "").fallBack(key, value, mauiDefault)
		}
	}
	priority := c.out.table("priority", "")
	if !c.out.table("fairshare", "").has("curve") {
		priority.turnOff("fairshare", "there is no valid FSPOLICY")
	}
	for _, f := range factors {
		keep("priority", f.key, f.weight)
		keep("priority", f.key+"_cap", `"none"`)
	}
	keep("priority", "gpus", "0")
	keep("priority", "smallness", "0")
	keep("priority", "shortest_walltime", `"2m"`)
	keep("priority", "at_least_one", "true")
	keep("fairshare", "window", `"12h"`)
	keep("fairshare", "windows", "8")
	keep("fairshare", "decay", "1")
	keep("backfill", "order", `"priority"`)
	keep("backfill", "depth", "1")
	keep("backfill", "slack", `"0s"`)
	keep("placement", "keep_cores", "0")
	keep("placement", "keep_memory", `"0"`)
	hasTargets := map[string]bool{}
	for _, t := range c.out.tables {
		if t.has("preemptor") {
			c.out.table("preemption", "").fallBack("mode", `"requeue"`, "as in Maui")
			keep("preemption", "min_run_time", `"0s"`)
		}
		if t.has("target") {
			hasTargets[t.section] = true
			// lanai would give these targets a weight by default, and Maui does not.
			priority.fallBack(t.section+"_share", "0", "as in Maui")
		}
	}
	// Where no credential of a kind has a target, Maui's fairshare term is 0, but
	// lanai would give them equal shares.
	for _, kind := range sched.Kinds {
		if key := string(kind) + "_share"; !hasTargets[string(kind)] && priority.has(key) && priority.byKey[key].value != "0" {
			priority.turnOff(key, "no "+string(kind)+" has an FSTARGET")
		}
	}
}

// turnOff sets a weight to 0, since in Maui it came to nothing.
func (t *table) turnOff(key, why string) {
	if s := t.byKey[key]; s != nil {
		for _, n := range s.sources {
			n.notNeeded("it does nothing in Maui: %s", why)
		}
		t.remove(s)
	}
	t.fallBack(key, "0", "as in Maui: "+why)
}
