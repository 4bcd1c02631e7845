package maui

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

// standingReservation collects the attributes of one standing reservation.
type standingReservation struct {
	values map[string]written
	lists  map[string][]written // access lists, whose lines add up
	notes  []*Note
	out    *table
}

var accessKeys = []struct{ attribute, key string }{
	{"USERLIST", "users"}, {"GROUPLIST", "groups"}, {"ACCOUNTLIST", "accounts"}, {"CLASSLIST", "queues"}, {"QOSLIST", "qos"},
}

func (c *converter) standingAttribute(id, name, value string, n *Note) {
	s := c.standing[id]
	if s == nil {
		s = &standingReservation{values: map[string]written{}, lists: map[string][]written{}}
		c.standing[id] = s
		c.standingIDs = append(c.standingIDs, id)
	}
	s.notes = append(s.notes, n)
	switch name {
	case "USERLIST", "GROUPLIST", "ACCOUNTLIST", "CLASSLIST", "QOSLIST":
		s.lists[name] = append(s.lists[name], written{value, n})
	case "NAME", "PERIOD", "DAYS", "STARTTIME", "ENDTIME", "WSTARTTIME", "WENDTIME", "HOSTLIST", "TASKCOUNT", "TPN",
		"RESOURCES", "NODEFEATURES", "PARTITION", "MAXTIME", "FLAGS":
		keep(s.values, name, value, n)
	case "TIMELIMIT":
		keep(s.values, "MAXTIME", value, n)
	case "DEPTH":
		n.notNeeded("lanai lays reservations out weeks ahead")
	case "ACCESS":
		n.notNeeded("where reservations overlap, a job needs access to each")
	default:
		n.unsupported(noEquivalent)
	}
}

func (c *converter) finishStanding() {
	taken := map[string]bool{}
	for _, id := range c.standingIDs {
		s := c.standing[id]
		name := cmp.Or(s.values["NAME"].value, id)
		s.out = &table{section: "reservation", name: name, byKey: map[string]*setting{}}
		verdict, err := Unsupported, fmt.Errorf("another reservation is named %s", name)
		if tasks := s.values["TASKCOUNT"].value; s.values["HOSTLIST"].value == "" && (tasks == "" || tasks == "0") {
			verdict, err = NotNeeded, errors.New("with neither HOSTLIST nor TASKCOUNT, Maui reserves nothing")
		} else if !taken[name] {
			err = cmp.Or(s.when(), s.where(c))
		}
		for _, n := range s.notes {
			if err != nil {
				n.drop(verdict, "the reservation is left out: %v", err)
			}
		}
		if err != nil {
			continue
		}
		s.who()
		taken[name] = true
		c.out.tables = append(c.out.tables, s.out)
		for _, n := range s.notes {
			if len(n.Keys) == 0 && !n.dropped() {
				n.Keys = []string{s.out.header()}
			}
		}
	}
}

// time reads an attribute that is a duration, if it was given.
func (s *standingReservation) time(name string, fallback sched.Duration) (sched.Duration, error) {
	w := s.values[name]
	if w.note == nil {
		return fallback, nil
	}
	d, err := units.ParseDuration(w.value)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

func (s *standingReservation) ignore(why string, names ...string) {
	for _, name := range names {
		if n := s.values[name].note; n != nil {
			n.notNeeded("%s", why)
		}
	}
}

// set writes a key that the named attributes decide, or Maui's default if none was given.
func (s *standingReservation) set(key, value string, attributes ...string) {
	var sources []*Note
	for _, name := range attributes {
		sources = append(sources, given(s.values[name])...)
	}
	if sources == nil {
		s.out.fallBack(key, value, "not given")
	} else {
		s.out.set(key, value, sources...)
	}
}

func dayName(day time.Weekday) string { return strings.ToLower(day.String()[:3]) }

func (s *standingReservation) when() error {
	switch period := strings.ToUpper(s.values["PERIOD"].value); period {
	case "", "DAY", "DAILY":
		s.ignore("lanai reads it only with PERIOD=WEEK", "WSTARTTIME", "WENDTIME")
		return s.daily()
	case "WEEK", "WEEKLY":
		return s.weekly()
	case "INFINITY", "INFINITE":
		s.ignore("the reservation never ends", "DAYS", "STARTTIME", "ENDTIME", "WSTARTTIME", "WENDTIME")
		s.set("start", `"00:00"`, "PERIOD")
		s.set("end", `"24:00"`, "PERIOD")
		return nil
	default:
		return fmt.Errorf("PERIOD is DAY, WEEK or INFINITY, not %.40q", period)
	}
}

func (s *standingReservation) daily() error {
	if list := splitList(s.values["DAYS"].value); len(list) > 0 && !slices.Contains(list, "ALL") {
		for i, word := range list {
			day, known := conf.ParseWeekday(word)
			if !known {
				return fmt.Errorf("%.40q is not a day", word)
			}
			list[i] = dayName(day)
		}
		s.set("days", tomlList(list), "DAYS")
	}
	start, startErr := s.time("STARTTIME", 0)
	end, endErr := s.time("ENDTIME", sched.Day)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	if end = cmp.Or(end, sched.Day); end == start {
		return errors.New("it ends when it starts")
	} else if end < start && end != sched.Day {
		s.values["ENDTIME"].note.differs("Maui made no reservation across midnight, and lanai does")
	}
	s.set("start", tomlClock(start), "STARTTIME")
	s.set("end", tomlClock(end), "ENDTIME")
	return nil
}

func (s *standingReservation) weekly() error {
	const week = 7 * sched.Day
	startName, endName := s.weekBounds()
	s.ignore("Maui ignores it with PERIOD=WEEK", slices.DeleteFunc([]string{"DAYS", "STARTTIME", "ENDTIME"}, func(name string) bool {
		return name == startName || name == endName
	})...)
	start, startErr := s.time(startName, 0)
	end, endErr := s.time(endName, week)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	if end = cmp.Or(end, week); end <= start {
		end += week
	}
	s.set("days", tomlList([]string{dayName(time.Weekday(start / sched.Day % 7))}), "PERIOD", startName)
	s.set("start", tomlClock(start%sched.Day), "PERIOD", startName)
	s.set("duration", tomlDuration(end-start), "PERIOD", endName)
	return nil
}

func (s *standingReservation) where(c *converter) error {
	properties := splitList(s.values["NODEFEATURES"].value)
	sources := []string{"NODEFEATURES"}
	hostCount := 0 // unknown
	if list := s.values["HOSTLIST"]; list.value != "" && list.value != "ALL" {
		hosts, err := matchHosts(list.value, c.nodes)
		if c.nodes == nil {
			hosts, err = guessHosts(list.value)
		}
		switch {
		case err != nil:
			return err
		case strings.ContainsAny(strings.Join(hosts, ""), "*?"):
			// A reservation's hosts cannot have wildcards. So a [node] section, which can,
			// gives the nodes a property, and the reservation asks for that.
			mark := "reserved-" + s.out.name
			list.note.say("Maui matches it anywhere in a name; --nodes gives an exact list")
			t := c.out.table("node", units.FormatHosts(hosts))
			if old := t.byKey["properties"]; old != nil {
				t.setList("properties", append(old.list, mark), append(old.sources, list.note)...)
			} else {
				t.setList("properties", []string{mark}, list.note)
			}
			properties, sources = append(properties, mark), append(sources, "HOSTLIST")
		default:
			if hostCount = len(hosts); c.nodes == nil {
				list.note.say("taken as whole names, though Maui also matches longer ones; --nodes gives an exact list")
			}
			s.set("hosts", conf.Quote(units.FormatHosts(hosts)), "HOSTLIST")
		}
	}
	if len(properties) > 0 {
		s.set("properties", tomlList(properties), sources...)
	}
	if partition := s.values["PARTITION"].value; partition != "" && partition != "ALL" {
		s.set("partition", conf.Quote(partition), "PARTITION")
	}
	return s.howMuch(hostCount)
}

// howMuch spreads Maui's tasks over nodes, since lanai reserves the same on each.
func (s *standingReservation) howMuch(hostCount int) error {
	task, err := parseResources(s.values["RESOURCES"].value)
	if err != nil {
		return err
	}
	count := func(name string) int64 {
		n, parseErr := strconv.ParseUint(cmp.Or(s.values[name].value, "0"), 10, 20)
		if parseErr != nil {
			err = fmt.Errorf("%s is not a count", name)
		}
		return int64(n)
	}
	tasks, perNode := count("TASKCOUNT"), count("TPN")
	switch {
	case err != nil:
		return err
	case task.IsZero():
		perNode = 1
	case tasks == 0:
		s.values["RESOURCES"].note.differs("whole nodes are reserved; with no TASKCOUNT Maui filled each with tasks of this size")
		return nil
	case perNode == 0 && hostCount > 0:
		perNode = (tasks + int64(hostCount) - 1) / int64(hostCount)
	case perNode == 0:
		if perNode = 1; tasks > 1 {
			s.values["TASKCOUNT"].note.differs("each task is on a node of its own, where Maui packed them; change nodes and cores to suit")
		}
	}
	if tasks > 0 {
		s.set("nodes", tomlInteger((tasks+perNode-1)/perNode), "TASKCOUNT", "TPN")
	}
	if task.Cores > 0 {
		s.set("cores", tomlInteger(task.Cores*perNode), "RESOURCES")
	}
	if task.GPUs > 0 {
		s.set("gpus", tomlInteger(task.GPUs*perNode), "RESOURCES")
	}
	if task.Memory > 0 {
		s.set("memory", tomlMegabytes(int64(task.Memory/sched.MB)*perNode), "RESOURCES")
	}
	return nil
}

var resourcePattern = regexp.MustCompile(`^(PROCS?|GPUS?|MEM|SWAP|DISK)[:=] ?(\d{1,9}|-1|\[?ALL\]?)([MG]?)B?$`)

// parseResources reads a task such as PROCS:4;MEM:2048. Zero means a whole node.
func parseResources(text string) (task sched.Resources, err error) {
	for item := range strings.FieldsFuncSeq(strings.ToUpper(text), func(r rune) bool { return strings.ContainsRune(";+, ", r) }) {
		match := resourcePattern.FindStringSubmatch(item)
		if match == nil {
			return task, fmt.Errorf("%.40q is not a resource such as PROCS:4 or MEM:2048", item)
		}
		n, err := strconv.ParseUint(match[2], 10, 32)
		switch all := err != nil; {
		case all && strings.HasPrefix(match[1], "PROC"):
			return sched.Resources{}, nil
		case strings.HasPrefix(match[1], "PROC"):
			task.Cores = int64(n)
		case all && strings.HasPrefix(match[1], "GPU"):
			return task, fmt.Errorf("%.40q needs a count", item)
		case strings.HasPrefix(match[1], "GPU"):
			task.GPUs = int64(n)
		case match[1] == "MEM" && match[3] == "G":
			task.Memory = sched.Bytes(n) * sched.GB
		case match[1] == "MEM":
			task.Memory = sched.Bytes(n) * sched.MB
		}
	}
	return task, nil
}

func (s *standingReservation) who() {
	named := false
	for _, access := range accessKeys {
		var names []string
		for _, w := range s.lists[access.attribute] {
			names = append(names, w.note.names(admitted(splitList(w.value), w.note.differs))...)
		}
		if names != nil {
			named = true
			s.out.setList(access.key, names, given(s.lists[access.attribute]...)...)
		}
	}
	if w := s.values["MAXTIME"]; w.note != nil {
		limit, required := strings.CutSuffix(w.value, "*")
		switch d, ok := w.note.duration(strings.TrimRight(limit, "+-=")); {
		case !ok:
		case d == 0:
			w.note.notNeeded("0 admits no job")
		case named && !required:
			w.note.unsupported("Maui admitted anyone's short job as well as those named; lanai admits only those named")
		default:
			w.note.say("it is compared with a job's whole walltime")
			s.set("max_walltime", tomlDuration(d), "MAXTIME")
		}
	}
	if w := s.values["FLAGS"]; w.note != nil {
		flags := splitList(w.value)
		if !slices.Contains(flags, "BYNAME") {
			w.note.unsupported("lanai has only BYNAME; the reservation stays on its nodes and preempts nothing")
			return
		}
		if s.set("by_name", "true", "FLAGS"); len(flags) > 1 {
			w.note.differs("of these flags lanai has only BYNAME")
		}
	}
}

// admitted strips the marks from the names in an access list, and leaves out those denied.
func admitted(entries []string, warn func(string, ...any)) (names []string) {
	for _, entry := range entries {
		name := strings.Trim(entry, "+-=*!~&")
		switch {
		case strings.Contains(entry, "!"):
			warn("lanai cannot deny %.40s, who gets in if another entry matches", name)
			continue
		case strings.HasSuffix(entry, "-"):
			warn("jobs of %.40s prefer the reservation, where Maui used it last", name)
		case strings.ContainsAny(entry, "*&"):
			warn("%.40s is one way in, where Maui required it", name)
		}
		if name == "ALL" || name == "[ALL]" {
			name = sched.Everyone
		}
		names = append(names, name)
	}
	return names
}
