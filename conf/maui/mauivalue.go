package maui

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

// The readers below mark the note as unsupported when they return false.

var integerPrefix = regexp.MustCompile(`^[-+]?(0[xX][0-9a-fA-F]+|0[0-7]*|\d+)`)

// integer reads a number as C's strtol does, so that Maui's figures are kept.
func (n *Note) integer(value string) (int64, bool) {
	number, err := strconv.ParseInt(integerPrefix.FindString(value), 0, 41)
	if err != nil {
		n.unsupported("%.40q is not a whole number of at most 12 digits", value)
		return 0, false
	}
	if strconv.FormatInt(number, 10) != strings.TrimPrefix(value, "+") {
		n.say("Maui reads %.40s as %d, which is kept", value, number)
	}
	return number, true
}

func (n *Note) decimal(value string) (float64, bool) {
	number, err := strconv.ParseFloat(value, 64)
	if inRange := number >= 0 && number <= 1e12; err != nil || !inRange {
		n.unsupported("%.40q is not a number from 0 up", value)
		return 0, false
	}
	return number, true
}

func (n *Note) duration(value string) (sched.Duration, bool) {
	d, err := units.ParseDuration(value)
	if err != nil {
		n.unsupported("%v", err)
		return 0, false
	}
	if strings.ContainsAny(strings.ToLower(value), "wdhms") {
		n.differs("Maui dropped the unit and read seconds")
	}
	return min(d, sched.Endless), true
}

func isTrue(value string) bool {
	return slices.Contains([]string{"TRUE", "true", "True", "YES", "yes", "ON", "1"}, value)
}

// keyword returns a value that Maui knows only in capitals.
func (n *Note) keyword(value string) string {
	upper := strings.ToUpper(value)
	if upper != value {
		n.mauiMisread("Maui ignored %.40s, which is not in capitals", value)
	}
	return upper
}

// names keeps the valid names of a list, each once.
func (n *Note) names(list []string) []string {
	var valid []string
	seen := map[string]bool{}
	for _, name := range list {
		if !conf.ValidName(name) && name != sched.Everyone {
			n.differs("%.40q is not a valid name, and is left out", name)
		} else if !seen[name] {
			seen[name] = true
			valid = append(valid, name)
		}
	}
	return valid
}
