package maui

import (
	"regexp"
	"strconv"
	"strings"

	"lanai/conf"
)

var nodeName = regexp.MustCompile(`^[\w.-]+$`)

func (c *converter) node(name string, a attribute, n *Note) {
	if name == "DEFAULT" {
		name = "*"
	} else if !nodeName.MatchString(name) {
		n.differs("Maui took this for one node's name, and lanai takes it for a pattern")
	}
	t := c.out.table("node", name)
	switch a.name {
	case "GRES":
		if name == "GLOBAL" {
			c.out.table("resources", "").resources("", a.value, n)
		} else {
			n.mauiMisread("Maui could not give these out, and lanai does, to jobs with -l gres=")
			t.resources("resources.", a.value, n)
		}
	case "PARTITION":
		t.set("partition", conf.Quote(a.value), n)
	case "FEATURES":
		t.setList("properties", n.names(splitList(a.value)), n)
	case "ACCESS":
		t.choose("node_access", a.value, accessPolicies, n)
	case "MAXJOB":
		if value, ok := n.bound("JOB", a.value); ok && value == "" {
			n.notNeeded("0 means no limit of its own")
		} else if ok {
			t.set("max_jobs", value, n)
		}
	case "MAXLOAD":
		if load, ok := n.decimal(a.value); ok && load == 0 {
			n.notNeeded("0 means no limit of its own")
		} else if ok {
			t.set("max_load", tomlDecimal(load), n)
		}
	case "PRIORITYF":
		if name == "*" {
			keep(c.deferred, a.name, a.value, n)
		} else {
			n.unsupported("lanai has one strategy for all nodes")
		}
	case "FRAME", "SLOT":
		n.notNeeded("it places the node only in Maui's showstate")
	case "MAXPROC":
		n.unsupported("lower the node's np in Torque")
	default:
		n.unsupported(noEquivalent)
	}
}

// resources reads a list such as matlab:2,ansys.
func (t *table) resources(prefix, value string, n *Note) {
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '+' || r == ' ' }) {
		name, count, counted := strings.Cut(item, ":")
		if !counted {
			count = "1"
		}
		number, err := strconv.ParseUint(count, 10, 31)
		if err != nil || !conf.ValidName(name) {
			n.differs("%.40q is not NAME:COUNT, and is left out", item)
			continue
		}
		t.set(prefix+conf.Key(name), tomlInteger(int64(number)), n)
	}
	if len(n.Keys) == 0 {
		n.unsupported("expected NAME:COUNT")
	}
}
