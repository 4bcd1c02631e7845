package maui

import (
	"path/filepath"
	"slices"
	"strings"

	"lanai/sched"
)

// A moab.cfg has the syntax of a maui.cfg and most of its parameters, so one converter
// reads both. This file has what only Moab knows, and where it reads a line differently.

// isMoab tells a moab.cfg by its name or, if that names neither program, by lines that are Moab's own.
func isMoab(path string, statements []statement) bool {
	name := strings.ToLower(filepath.Base(path))
	if strings.Contains(name, "moab") || strings.Contains(name, "maui") {
		return strings.Contains(name, "moab")
	}
	return slices.ContainsFunc(statements, func(s statement) bool {
		return strings.EqualFold(s.name, "ADMINCFG") || strings.EqualFold(s.name, "SCHEDCFG") && strings.EqualFold(s.index, "moab")
	})
}

// mauiMisread is differs for a setting that Maui did not follow as it was written, and Moab did.
func (n *Note) mauiMisread(format string, args ...any) {
	if !n.ofMoab {
		n.differs(format, args...)
	}
}

var moabDifferences = []string{
	"The file was read as Moab's. What is said here of Maui holds for Moab too, as far as the two are alike.",
	`A priority weight that the file leaves out has Maui's default; compare [priority] with Moab's "showconfig -v".`,
}

// otherManagers names the RMCFG entries that are not Torque, such as a licence server.
// Their hosts and ports must not be taken for those of pbs_server.
func otherManagers(statements []statement) map[string]bool {
	others := map[string]bool{}
	for _, s := range statements {
		if !strings.EqualFold(s.name, "RMCFG") {
			continue
		}
		for _, a := range parseAttributes(s.value) {
			if strings.EqualFold(a.name, "TYPE") {
				others[s.index] = !isTorque(a.value)
			}
		}
	}
	return others
}

func isTorque(managerType string) bool {
	upper := strings.ToUpper(managerType)
	return strings.HasPrefix(upper, "PBS") || upper == "TORQUE"
}

// adminLevels gives the key of [admin] for each level of ADMINCFG.
var adminLevels = map[string]string{"1": "admins", "2": "operators", "3": "viewers"}

// adminLevel reads ADMINCFG[level], whose lines add up.
func (c *converter) adminLevel(level string, a attribute, n *Note) {
	key := adminLevels[level]
	switch {
	case key == "":
		n.unsupported("lanai has roles only for levels 1 to 3; list these logins as operators or viewers in [admin]")
	case a.name == "USERS":
		n.mauiMisread("Maui knows only ADMIN%s, and lanai honours this", level)
		c.addLogins(key, a.value, n)
	case a.name == "GROUPS":
		n.unsupported("list the members' logins in admin.%s", key)
	case a.name == "SERVICES":
		n.unsupported("lanai's roles are fixed, so check that admin.%s may do no more than you mean", key)
	case a.name == "NAME":
		n.notNeeded("lanai's roles have their own names")
	default:
		n.unsupported(noEquivalent)
	}
}

func (c *converter) addLogins(key, value string, n *Note) {
	names, sources := n.names(splitList(value)), []*Note{n}
	if slices.Contains(names, "ALL") && key != "viewers" {
		n.unsupported("lanai does not give this role to everyone; list the logins")
		return
	}
	t := c.out.table("admin", "")
	if earlier := t.byKey[key]; earlier != nil {
		names, sources = n.names(slices.Concat(earlier.list, names)), append(earlier.sources, n)
	}
	if slices.Contains(names, "ALL") || slices.Contains(names, sched.Everyone) {
		names = []string{sched.Everyone}
	}
	t.setList(key, names, sources...)
}

// scheduler reads SCHEDCFG.
func (c *converter) scheduler(a attribute, n *Note) {
	if a.name == "MODE" {
		serverMode(c, a.value, n)
	} else {
		n.notNeeded("%s", reasons["SCHEDCFG"].text)
	}
}

// moabCredential reads an attribute that only Moab gives a credential, and reports whether a is one.
func (t *table) moabCredential(a attribute, n *Note) bool {
	switch index := strings.ToUpper(a.index); {
	case a.name == "MAXGRES" && (index == "GPUS" || index == "GPU"), a.name == "MAXGPU" && index == "":
		n.mauiMisread("Maui did not enforce this %s, and lanai does", a.name)
		if value, ok := n.bound("GPU", a.value); ok && value == "" {
			t.unset("max_gpus", n)
			n.notNeeded("0 means no limit of its own")
		} else if ok {
			t.set("max_gpus", value, n)
		}
	case a.name == "MAXGRES":
		n.unsupported("of the generic resources, lanai limits only GPUs")
	case a.name == "MEMBERULIST" && t.section == string(sched.Account):
		n.mauiMisread("Maui let anyone use the account")
		t.setList("users", n.names(splitList(a.value)), n)
	case a.name == "MAXPROCPERNODE" && n.ofMoab && t.section == string(sched.QueueKind):
		if value, ok := n.bound("PROC", a.value); ok && value == "" {
			n.notNeeded("0 means no limit of its own")
		} else if ok {
			t.set("max_cores_per_node", value, n)
		}
	default:
		return false
	}
	return true
}

// weekBounds names the attributes that bound a weekly reservation. Moab takes STARTTIME
// and ENDTIME, counted from Sunday. Maui ignores those, and so reserves the whole week.
func (s *standingReservation) weekBounds() (start, end string) {
	first, last := s.values["STARTTIME"].note, s.values["ENDTIME"].note
	switch {
	case first == nil && last == nil, s.values["WSTARTTIME"].note != nil, s.values["WENDTIME"].note != nil:
	case s.notes[0].ofMoab:
		return "STARTTIME", "ENDTIME"
	default:
		s.values["PERIOD"].note.differs("all seven days are reserved, as in Maui, which ignores STARTTIME and ENDTIME here; if a part of the week was meant, call them WSTARTTIME and WENDTIME")
	}
	return "WSTARTTIME", "WENDTIME"
}
