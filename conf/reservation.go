package conf

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/units"
)

// standingReservation is one [reservation.NAME] section.
type standingReservation struct {
	sched.Standing
	days   [][]time.Weekday
	hosts  []string
	length sched.Duration
}

func (s *standingReservation) fields() []field {
	return []field{
		bind("days", &s.days, listOf(weekdays)),
		bind("start", &s.Start, timeOfDay),
		bind("end", &s.End, timeOfDay),
		bind("duration", &s.length, duration(sched.Second, 7*sched.Day)),
		bind("hosts", &s.hosts, listOf(text(`hosts in quotes, like "n[001-016]"`, func(string) bool { return true }))),
		bind("properties", &s.Properties, names),
		bind("partition", &s.Partition, oneName),
		bind("nodes", &s.Count, whole[int](1, units.MaxHosts)),
		bind("cores", &s.Each.Cores, count),
		bind("gpus", &s.Each.GPUs, count),
		bind("memory", &s.Each.Memory, size),
		namedResources(&s.Each.Named),
		bind("users", &s.ACL.Users, everyone),
		bind("groups", &s.ACL.Groups, everyone),
		bind("accounts", &s.ACL.Accounts, everyone),
		bind("queues", &s.ACL.Queues, everyone),
		bind("qos", &s.ACL.QOS, everyone),
		bind("max_walltime", &s.ACL.MaxWalltime, duration(sched.Second, sched.Endless)),
		bind("by_name", &s.ACL.ByName, boolean),
	}
}

func (c *Config) readReservation(e *entry) error {
	if !ValidName(e.name) {
		return errBadName
	}
	s := standingReservation{Standing: sched.Standing{Name: e.name}}
	faults := readTable(e, s.fields())
	if faults != nil {
		return faults
	}
	s.Days = slices.Concat(s.days...)
	if hosts := e.find("hosts"); hosts != nil {
		var err error
		if s.Hosts, err = c.nodes.expand(strings.Join(s.hosts, ",")); slices.ContainsFunc(s.Hosts, isGlob) {
			err = errors.New(`wildcards do not work here; write a range like "n[001-016]", or choose by properties`)
		}
		faults.add(hosts, err)
	}
	if days := e.find("days"); days != nil && len(s.Days) == 0 {
		faults.add(days, errors.New("names no day; leave the key out for every day"))
	}
	if s.Start == sched.Day {
		faults.add(e.find("start"), errors.New(`a day starts at "00:00"`))
	}
	if s.length > 0 {
		if e.find("end") != nil {
			faults.add(e.find("duration"), errors.New("give either end or duration"))
		}
		s.End = s.Start + s.length
	}
	// Zero would otherwise mean whole nodes, the opposite of what was written.
	for _, name := range []string{"cores", "gpus", "memory", "resources"} {
		if written := e.find(name); written != nil && s.Each.IsZero() {
			faults.add(written, errors.New("reserves nothing; give more than 0, or leave the key out for whole nodes"))
		}
	}
	everywhere := len(s.Hosts)+len(s.Properties)+s.Count == 0 && s.Partition == "" && s.Each.IsZero()
	always := cmp.Or(e.find("days"), e.find("start"), e.find("end"), e.find("duration")) == nil
	if everywhere && always && faults == nil {
		faults.add(e, errors.New(`would hold every node for ever; say where (hosts, properties, partition, nodes) or when (days, start, end)`))
	}
	c.Policy.Standing = append(c.Policy.Standing, &s.Standing)
	return faults.orNil()
}

var clockPattern = regexp.MustCompile(`^\d\d?:[0-5]\d(:[0-5]\d)?$`)

var timeOfDay = valueType[sched.Duration]{parse: func(e *entry) (sched.Duration, error) {
	d, err := units.ParseDuration(e.text)
	if err != nil || !clockPattern.MatchString(e.text) || d > sched.Day {
		return 0, expected(`a time of day from "00:00" to "24:00"`, e)
	}
	return d, nil
}}

// ParseWeekday reads the English name of a day, or its first three letters or more.
func ParseWeekday(s string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(s) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(s)) {
			return day, true
		}
	}
	return 0, false
}

// weekdays reads one day, or a span such as "mon-fri".
var weekdays = valueType[[]time.Weekday]{parse: func(e *entry) ([]time.Weekday, error) {
	from, to, isSpan := strings.Cut(e.text, "-")
	if !isSpan {
		to = from
	}
	day, knowsFirst := ParseWeekday(from)
	last, knowsLast := ParseWeekday(to)
	if !knowsFirst || !knowsLast {
		return nil, expected(`days like ["sat", "sun"] or "mon-fri"`, e)
	}
	days := []time.Weekday{day}
	for day != last {
		day = (day + 1) % 7
		days = append(days, day)
	}
	return days, nil
}}
