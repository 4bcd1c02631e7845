package maui

import (
	"regexp"
	"slices"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

var credentialKinds = map[string]sched.Kind{
	"USERCFG": sched.User, "GROUPCFG": sched.Group, "ACCOUNTCFG": sched.Account,
	"CLASSCFG": sched.QueueKind, "QOSCFG": sched.QOS,
}

// defaultQOS is Maui's QOS for jobs that have no other.
const defaultQOS = "DEFAULT"

// missingAttributes says what to do about attributes that become no key.
var missingAttributes = map[string]string{
	"PDEF":             "lanai prefers no partition; partitions confines jobs to some",
	"DEFAULT.WCLIMIT":  "set resources_default.walltime on the queue in qmgr",
	"DEFAULT.FEATURES": "set resources_default.neednodes on the queue in qmgr",
	"HOSTLIST":         "set acl_hosts on the queue in qmgr",
	"MAXPROCPERJOB":    "set resources_max.procct on the queue in qmgr",
	"MAXNODEPERJOB":    "set resources_max.nodect on the queue in qmgr",
	"MAX.PROC":         "set resources_max.procct on the queue in qmgr",
	"MAX.NODE":         "set resources_max.nodect on the queue in qmgr",
	"MINPROC":          "set resources_min.procct on the queue in qmgr",
	"MAXPROCPERNODE":   "Maui ignored it too; to enforce it, set max_cores_per_node on the queue",
	"OVERRUN":          "torque.overrun_grace holds for all queues",
	"WCOVERRUN":        "torque.overrun_grace holds for all queues",
	"ALIST":            "list who may use each account in its users or groups",
	"XFTARGET":         "lanai has no service targets; see expansion_weight",
	"QTTARGET":         "lanai has no service targets; see wait_weight",
}

func (c *converter) credential(kind sched.Kind, name string, a attribute, n *Note) {
	t := c.out.table(string(kind), name)
	inherited := t // where limits and targets go
	if name == "DEFAULT" {
		if inherited = c.out.table(string(kind), sched.Everyone); kind != sched.QOS {
			t = inherited
		}
	}
	if inherited.moabCredential(a, n) {
		return
	}
	switch a.name {
	case "PRIORITY":
		if number, ok := n.integer(a.value); ok && number == 0 && kind != sched.QOS {
			t.unset("priority", n)
			n.notNeeded("0 means no value of its own")
		} else if ok {
			t.set("priority", tomlInteger(number), n)
		}
	case "FSTARGET":
		inherited.target(a.value, n)
	case "QDEF", "QLIST":
		t.qos(a, n)
	case "ADEF":
		if kind != sched.User && kind != sched.Group {
			n.unsupported("only users and groups have a default account")
		} else if list := n.names(splitList(a.value)); len(list) == 0 {
			n.notNeeded("it names no account")
		} else {
			t.set("default_account", conf.Quote(list[0]), n)
		}
	case "PLIST":
		c.partitions = append(c.partitions, partitionList{inherited, written{a.value, n}})
	case "QTWEIGHT", "XFWEIGHT":
		if number, ok := n.integer(a.value); ok {
			t.set(map[string]string{"QTWEIGHT": "wait_weight", "XFWEIGHT": "expansion_weight"}[a.name], tomlInteger(number), n)
		}
	case "FLAGS", "JOBFLAGS", "QFLAGS":
		t.flags(a, n)
	case "NODEACCESSPOLICY":
		n.mauiMisread("Maui ignored this here")
		t.choose("node_access", a.value, accessPolicies, n)
	case "MAX.WCLIMIT":
		if d, ok := n.duration(strings.TrimPrefix(a.value, "-")); ok && (d == 0 || a.value[0] == '-') {
			n.notNeeded("it sets no limit")
		} else if ok {
			inherited.set("max_walltime", tomlDuration(d), n)
		}
	default:
		if advice := missingAttributes[a.name]; advice != "" {
			n.unsupported("%s", advice)
		} else if !inherited.limit(a, n) {
			n.unsupported(noEquivalent)
		}
	}
}

func (t *table) target(value string, n *Note) {
	number := strings.TrimRight(value, "+-%^")
	percent, ok := n.decimal(number)
	words := ""
	switch suffix := value[len(number):]; {
	case !ok:
		return
	case percent == 0:
		t.unset("target", n)
		n.notNeeded("0 means no target of its own")
		return
	case strings.Contains(suffix, "^"):
		n.unsupported("lanai does not block jobs by past usage; see max_core_time")
		return
	case strings.Contains(suffix, "%"):
		n.differs("above it jobs lose priority, where Maui blocked them")
		words = "at most "
	case suffix == "-":
		words = "at most "
	case suffix == "+":
		words = "at least "
	}
	t.set("target", conf.Quote(words+tomlDecimal(percent)+"%"), n)
}

func (t *table) qos(a attribute, n *Note) {
	if strings.ContainsAny(a.value, "&^") {
		n.differs("a job may also use the QOS that its other credentials list")
	}
	switch list := n.names(splitList(strings.TrimRight(a.value, "&^"))); {
	case len(list) == 0:
		n.notNeeded("it names no QOS")
	case a.name == "QDEF":
		t.set("default_qos", conf.Quote(list[0]), n)
	default:
		t.setList("qos", list, n)
	}
}

// liftedBy lists the limits of the user that each flag of a QOS lifts.
var liftedBy = map[string][]string{
	"IGNJOBPERUSER":       {"max_jobs"},
	"IGNPROCPERUSER":      {"max_cores"},
	"IGNNODEPERUSER":      {"max_nodes"},
	"IGNPSPERUSER":        {"max_core_time"},
	"IGNJOBQUEUEDPERUSER": {"max_waiting_jobs"},
	"IGNUSER":             allUserLimits,
	"IGNALL":              allUserLimits,
}

var allUserLimits = []string{"max_jobs", "max_cores", "max_nodes", "max_memory", "max_core_time", "max_waiting_jobs"}

func (t *table) flags(a attribute, n *Note) {
	isQOS := t.section == string(sched.QOS)
	var lacking []string
	for _, flag := range splitList(n.keyword(a.value)) {
		mauiIgnored := a.name == "FLAGS" || a.name == "QFLAGS" && !isQOS || a.name == "JOBFLAGS" && flag == "DEDICATED"
		switch {
		case flag == "PREEMPTOR":
			t.set("preemptor", "true", n)
		case flag == "PREEMPTEE":
			t.set("preemptible", "true", n)
		case flag == "DEDICATED" || flag == "DEDICATEDNODE" || flag == "NASINGLETASK":
			t.set("node_access", `"exclusive"`, n)
		case isQOS && liftedBy[flag] != nil:
			for _, key := range liftedBy[flag] {
				t.set("user_limits."+key, unlimited, n)
			}
			if flag == "IGNALL" {
				n.differs("IGNALL lifts only the user's limits")
			}
		default:
			lacking, mauiIgnored = append(lacking, flag), false
		}
		if mauiIgnored {
			n.mauiMisread("Maui ignored %s=%s here, and lanai honours it", a.name, flag)
		}
	}
	if len(n.Keys) == 0 {
		n.unsupported(noEquivalent)
	} else if lacking != nil {
		n.differs("%s for %s", noEquivalent, strings.Join(lacking, ", "))
	}
}

const unlimited = `"unlimited"`

var (
	limitPattern = regexp.MustCompile(`^(O?)MAX(JOB|PROC|NODE|MEM|PS|PE|IJOB)(S?)(PERUSER)?$`)
	limitKeys    = map[string]string{
		"JOB": "max_jobs", "PROC": "max_cores", "PE": "max_cores", "NODE": "max_nodes",
		"MEM": "max_memory", "PS": "max_core_time", "IJOB": "max_waiting_jobs",
	}
)

// limit reads an attribute such as MAXPROC=8,16, and reports whether a is one.
func (t *table) limit(a attribute, n *Note) bool {
	match := limitPattern.FindStringSubmatch(a.name)
	if match == nil {
		return false
	}
	overrides, what, misspelt := match[1] != "", match[2], match[3] != ""
	perUser := match[4] != "" || a.index == "USER"
	key := limitKeys[what]
	switch {
	case a.index != "" && a.index != "USER":
		n.unsupported("lanai limits all users of a queue alike, with per_user")
		if !n.ofMoab {
			n.say("Maui did not enforce it either")
		}
		return true
	case perUser && t.section != string(sched.QueueKind), overrides && t.section != string(sched.QOS):
		n.unsupported("lanai has per_user limits only in a queue, and user_limits only in a QOS")
		return true
	case perUser:
		key = "per_user." + key
	case overrides:
		key = "user_limits." + key
		n.say("it replaces the user's limit, not those of group, account or queue")
	}
	if misspelt || what == "NODE" || what == "MEM" || what == "PROC" && a.index == "USER" {
		n.mauiMisread("Maui did not enforce this %s, and lanai does", a.name)
	}
	if what == "PE" {
		if t.has(key) {
			n.unsupported("lanai does not limit processor equivalents, and the cores are limited already")
			return true
		}
		n.differs("only cores count towards it, not memory")
	}
	if value, ok := n.bound(what, a.value); ok && value == "" {
		t.unset(key, n)
		n.notNeeded("0 means no limit of its own")
	} else if ok {
		t.set(key, value, n)
	}
	return true
}

// bound turns "soft,hard" or one number into TOML, which is empty for no limit of its own.
func (n *Note) bound(what, value string) (string, bool) {
	var levels []int64
	for text := range strings.SplitSeq(value, ",") {
		level, ok := n.level(what, strings.TrimSpace(text))
		if !ok {
			return "", false
		}
		if level != 0 {
			levels = append(levels, level)
		}
	}
	if levels == nil {
		return "", true
	}
	format := func(level int64) string {
		switch {
		case level == sched.Unlimited:
			return unlimited
		case what == "MEM":
			return tomlMegabytes(level)
		case what == "PS":
			return tomlDuration(sched.Duration(level))
		}
		return tomlInteger(level)
	}
	soft, hard := slices.Min(levels), levels[len(levels)-1]
	if soft != hard && what == "IJOB" {
		n.differs("lanai has no soft level for waiting jobs, and takes the hard one")
	} else if soft != hard {
		return "{ soft = " + format(soft) + ", hard = " + format(hard) + " }", true
	}
	return format(hard), true
}

func (n *Note) level(what, text string) (int64, bool) {
	if d, err := units.ParseDuration(text); err == nil && what == "PS" && strings.Contains(text, ":") {
		n.mauiMisread("Maui read only up to the first colon")
		return int64(d), true
	}
	if size, err := units.ParseSize(text); err == nil && what == "MEM" {
		return int64(size / sched.MB), true
	}
	level, ok := n.integer(text)
	if level < 0 {
		level = sched.Unlimited
	}
	return level, ok
}
