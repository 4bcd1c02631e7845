package maui

import (
	"cmp"
	"regexp"
	"strings"

	"lanai/sched"
)

// oldNames are other spellings of parameters that Maui 3.3 still reads.
var oldNames = map[string]string{
	"ADMINS":              "ADMIN1",
	"UFSWEIGHT":           "FSUSERWEIGHT",
	"GFSWEIGHT":           "FSGROUPWEIGHT",
	"AFSWEIGHT":           "FSACCOUNTWEIGHT",
	"DIRECTSPECWEIGHT":    "CREDWEIGHT",
	"SERVICETARGETWEIGHT": "SERVICEWEIGHT",
	"SERVICEWCAP":         "SERVICECAP",
	"BACKFILLTYPE":        "BACKFILLPOLICY",
}

// oldQOS maps parameters such as QOSPRIORITY[1] to attributes of QOSCFG.
var oldQOS = map[string]string{
	"QOSPRIORITY": "PRIORITY", "QOSFLAGS": "QFLAGS", "QOSQTWEIGHT": "QTWEIGHT", "QOSXFWEIGHT": "XFWEIGHT",
	"QOSTARGETQT": "QTTARGET", "QOSTARGETXF": "XFTARGET",
}

var oldLimitPattern = regexp.MustCompile(`^(S?)MAX(JOB|JOBQUEUED|NODE|PE|PROC|PROCSECOND)PER(USER|GROUP|ACCOUNT)(COUNT|POLICY)$`)

type oldLimitKey struct {
	kind      sched.Kind
	attribute string
}

// oldLimit is a limit on every credential of a kind, spread over up to three parameters.
type oldLimit map[string]written

// oldParameter reads the spellings from before the ...CFG lines, and reports whether s is one.
func (c *converter) oldParameter(s statement, n *Note) bool {
	index := cmp.Or(s.index, "0")
	limit := oldLimitPattern.FindStringSubmatch(s.name)
	switch {
	case limit != nil && limit[1]+limit[4] != "SPOLICY":
		what := strings.NewReplacer("JOBQUEUED", "IJOB", "PROCSECOND", "PS").Replace(limit[2])
		key := oldLimitKey{sched.Kind(strings.ToLower(limit[3])), "MAX" + what}
		if c.oldLimits[key] == nil {
			c.oldLimits[key] = oldLimit{}
			c.oldOrder = append(c.oldOrder, key)
		}
		keep(c.oldLimits[key], limit[1]+limit[4], s.value, n)
	case s.name == "QOSNAME":
		n.say("it names the QOS")
	case oldQOS[s.name] != "":
		if index == "0" {
			index = "DEFAULT"
		}
		c.credential(sched.QOS, cmp.Or(c.qosNames[s.index], index), attribute{name: oldQOS[s.name], value: s.value}, n)
	case strings.HasPrefix(s.name, "SR"):
		c.standingAttribute(index, strings.Replace(s.name[len("SR"):], "FEATURES", "NODEFEATURES", 1), s.value, n)
	case strings.HasPrefix(s.name, "RM"):
		c.resourceManager(s.name[len("RM"):], s.value, n)
	default:
		return false
	}
	return true
}

func (c *converter) finishOldLimits() {
	for _, key := range c.oldOrder {
		policy, soft, hard := c.oldLimits[key]["POLICY"], c.oldLimits[key]["SCOUNT"], c.oldLimits[key]["COUNT"]
		counts := given(hard, soft)
		if policy.note != nil && !isTrue(policy.value) || counts == nil {
			for _, n := range given(policy, soft, hard) {
				n.notNeeded("this limit is switched off or has no value")
			}
			continue
		}
		n := counts[0]
		if key.attribute == "MAXPROC" && key.kind != sched.User {
			n.differs("Maui took this for a limit on nodes, and so ignored it")
		}
		value := cmp.Or(soft.value, hard.value) + "," + cmp.Or(hard.value, "-1")
		c.credential(key.kind, "DEFAULT", attribute{name: key.attribute, value: value}, n)
		for _, other := range given(policy, soft) {
			other.Verdict, other.Keys, other.Details = n.Verdict, n.Keys, n.Details
		}
	}
}
