package maui

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched/units"
)

// output is the configuration being written.
type output struct {
	tables []*table
	byName map[string]*table
}

type table struct {
	section, name string // "user" and "alice"; or "backfill" and no name
	settings      []*setting
	byKey         map[string]*setting
}

type setting struct {
	key, value string   // as TOML; the key may be dotted
	list       []string // the value's items, if it is a list
	sources    []*Note  // the lines that it came from
	reason     string   // why it is there, if it came from none
}

func (o *output) table(section, name string) *table {
	t := &table{section: section, name: name, byKey: map[string]*setting{}}
	if known := o.byName[t.header()]; known != nil {
		return known
	}
	o.byName[t.header()] = t
	o.tables = append(o.tables, t)
	return t
}

func (t *table) header() string {
	if t.name == "" {
		return t.section
	}
	return conf.Key(t.section, t.name)
}

func (t *table) has(key string) bool { return t.byKey[key] != nil }

// set writes a key. As in Maui, the last line to give one wins.
func (t *table) set(key, value string, sources ...*Note) {
	full := t.header() + "." + key
	s := t.byKey[key]
	if s == nil {
		s = &setting{key: key}
		t.byKey[key] = s
		t.settings = append(t.settings, s)
	}
	for _, old := range s.sources {
		if len(sources) > 0 && !slices.Contains(sources, old) {
			if old.Keys = slices.DeleteFunc(old.Keys, func(k string) bool { return k == full }); len(old.Keys) == 0 {
				old.notNeeded("replaced by line %d", sources[0].Line)
			}
		}
	}
	s.value, s.sources, s.reason = value, sources, ""
	for _, n := range sources {
		if !slices.Contains(n.Keys, full) {
			n.Keys = append(n.Keys, full)
		}
	}
}

func (t *table) setList(key string, names []string, sources ...*Note) {
	t.set(key, tomlList(names), sources...)
	t.byKey[key].list = names
}

// fallBack writes a key that no line has given.
func (t *table) fallBack(key, value, reason string) {
	if !t.has(key) {
		t.set(key, value)
		t.byKey[key].reason = reason
	}
}

// unset takes a key out, because of a later line.
func (t *table) unset(key string, by *Note) {
	if t.has(key) {
		t.set(key, "", by)
		t.remove(t.byKey[key])
	}
}

func (t *table) remove(s *setting) {
	delete(t.byKey, s.key)
	t.settings = slices.DeleteFunc(t.settings, func(other *setting) bool { return other == s })
}

// sections gives the order of the file, and what is said above each part.
var sections = []struct{ name, comment string }{
	{"torque", ""},
	{"admin", "Unix logins and their roles on the local socket. SSH takes keys instead."},
	{"priority", "Maui's formula, with its weights, so that jobs keep their order."},
	{"fairshare", ""},
	{"backfill", ""},
	{"placement", ""},
	{"preemption", ""},
	{"requests", ""},
	{"resources", "Resources of the whole cluster, such as licences."},
	{"node", ""},
	{"user", `"*" stands for each one that has no value of its own, as DEFAULT did.`},
	{"group", ""},
	{"account", ""},
	{"queue", "Maui's classes."},
	{"qos", ""},
	{"reservation", "Standing reservations."},
}

// arrange puts fixed keys in the order of the reference, and joins nodes that are alike.
func (o *output) arrange() {
	order := map[string]int{}
	for i, s := range conf.Default().Settings() {
		order[s.Key] = i
	}
	first, hosts := map[string]*table{}, map[*table][]string{}
	for _, t := range o.tables {
		slices.SortStableFunc(t.settings, func(a, b *setting) int {
			return cmp.Compare(order[t.header()+"."+a.key], order[t.header()+"."+b.key])
		})
		if t.section != "node" || strings.ContainsAny(t.name, "*?,[") {
			continue
		}
		var content strings.Builder
		for _, s := range t.settings {
			content.WriteString(s.key + "=" + s.value + "\n")
		}
		alike := cmp.Or(first[content.String()], t)
		first[content.String()], hosts[alike] = alike, append(hosts[alike], t.name)
		if alike != t {
			for _, s := range t.settings {
				alike.byKey[s.key].sources = append(alike.byKey[s.key].sources, s.sources...)
			}
			t.settings = nil
		}
	}
	for t, names := range hosts {
		t.name = units.FormatHosts(names)
	}
	slices.SortStableFunc(o.tables, func(a, b *table) int { return cmp.Compare(a.rank(), b.rank()) })
}

// rank puts the table for everyone before the others of its section.
func (t *table) rank() int {
	if t.name == "*" {
		return 0
	}
	return 1
}

// origin is the table and the setting, if any, that a line of the text holds.
type origin struct {
	table   *table
	setting *setting
}

func (o *output) render(file string) (string, map[int]origin) {
	lines := []string{
		"# Made by lanai import from " + units.Printable(filepath.Base(file)) + ", whose line numbers are given.",
		"# Take out a key marked \"Maui's default\" to get lanai's own; lanai simulate compares them.",
	}
	origins := map[int]origin{}
	for _, section := range sections {
		comment := section.comment
		for _, t := range o.tables {
			if t.section != section.name || len(t.settings) == 0 {
				continue
			}
			if lines = append(lines, ""); comment != "" {
				lines, comment = append(lines, "# "+comment), ""
			}
			lines = append(lines, "["+t.header()+"]")
			origins[len(lines)] = origin{table: t}
			said := map[string]bool{}
			for _, s := range t.settings {
				for _, n := range s.sources {
					if detail := units.Printable(strings.Join(n.Details, "; ")); n.Verdict == Differs && !said[detail] {
						said[detail] = true
						lines = append(lines, "# Differs: "+detail+".")
					}
				}
				lines = append(lines, fmt.Sprintf("%-35s # %s", s.key+" = "+s.value, cmp.Or(s.reason, cite(s.sources, file))))
				origins[len(lines)] = origin{t, s}
			}
		}
	}
	return strings.Join(lines, "\n") + "\n", origins
}

// cite writes where notes came from, as in "lines 4-6,9".
func cite(notes []*Note, main string) string {
	byFile := map[string][]int{}
	for _, n := range notes {
		byFile[n.File] = append(byFile[n.File], n.Line)
	}
	var parts []string
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		var numbers []string
		for _, line := range slices.Compact(slices.Sorted(slices.Values(byFile[file]))) {
			numbers = append(numbers, strconv.Itoa(line))
		}
		part := "line " + numbers[0]
		if len(numbers) > 1 {
			part = "lines " + strings.Trim(units.FormatHosts(numbers), "[]")
		}
		if file != main {
			part += " of " + units.Printable(filepath.Base(file))
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
