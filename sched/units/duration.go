package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Time is in seconds since the Unix epoch.
type Time int64

// Duration is in seconds.
type Duration int64

// Common durations.
const (
	Second Duration = 1
	Minute          = 60 * Second
	Hour            = 60 * Minute
	Day             = 24 * Hour
	// Endless is how long a job with no walltime is taken to run. It is finite
	// so that a job can still be planned behind one.
	Endless = 3650 * Day
)

// After returns the time d after t.
func (d Duration) After(t Time) Time { return t + Time(d) }

// String writes d as Maui does: HH:MM:SS, with days in front where there are any.
func (d Duration) String() string {
	switch {
	case d < 0:
		return "-" + (-max(d, -Endless)).String()
	case d >= Endless/2:
		return "INFINITY"
	case d >= Day:
		return fmt.Sprintf("%d:%02d:%02d:%02d", d/Day, d%Day/Hour, d%Hour/Minute, d%Minute)
	case d >= Hour:
		return fmt.Sprintf("%d:%02d:%02d", d/Hour, d%Hour/Minute, d%Minute)
	}
	return fmt.Sprintf("00:%02d:%02d", d/Minute, d%Minute)
}

// Brief writes d in its two largest units, as in 2h05m.
func (d Duration) Brief() string {
	switch {
	case d >= Day:
		return fmt.Sprintf("%dd%02dh", d/Day, d%Day/Hour)
	case d >= Hour:
		return fmt.Sprintf("%dh%02dm", d/Hour, d%Hour/Minute)
	case d >= Minute:
		return fmt.Sprintf("%dm%02ds", d/Minute, d%Minute)
	}
	return fmt.Sprintf("%ds", d)
}

// MaxAmount keeps sums of durations and sizes far from overflow.
const MaxAmount = 1 << 55

var (
	clockDuration = regexp.MustCompile(`^\d+(:\d+){0,3}$`)
	unitsDuration = regexp.MustCompile(`^(\d+(\.\d+)?[wdhms] ?)+$`)
	durationPart  = regexp.MustCompile(`([\d.]+)([wdhms])`)

	durationUnits = map[string]Duration{
		"w": 7 * Day, "d": Day, "h": Hour, "m": Minute, "s": Second,
	}
	// The units of a duration with one, two, three and four fields.
	clockUnits = []string{"s", "hm", "hms", "dhms"}
)

// ParseDuration reads 90m, 2d, 1h30m, 01:30:00 or 2:00:00:00. As in Maui, a
// bare number is seconds, two fields are hours and minutes, and INFINITY is
// [Endless].
func ParseDuration(s string) (Duration, error) {
	text := strings.ToLower(strings.TrimSpace(s))
	var seconds float64
	add := func(number, unit string) {
		n, _ := strconv.ParseFloat(number, 64) // digits only; too many give +Inf
		seconds += n * float64(durationUnits[unit])
	}
	switch {
	case text == "infinity":
		return Endless, nil
	case clockDuration.MatchString(text):
		fields := strings.Split(text, ":")
		for i, field := range fields {
			add(field, clockUnits[len(fields)-1][i:i+1])
		}
	case unitsDuration.MatchString(text):
		for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
			add(part[1], part[2])
		}
	default:
		return 0, fmt.Errorf(`%.80q is not a duration; write it like "90m", "2d" or "01:30:00"`, s)
	}
	if seconds > MaxAmount {
		return 0, fmt.Errorf("the duration %.80q is too long", s)
	}
	return Duration(math.Round(seconds)), nil
}

// FormatDuration writes d in the largest unit that divides it, as in 90m.
func FormatDuration(d Duration) string {
	for _, unit := range []string{"d", "h", "m"} {
		if size := durationUnits[unit]; d != 0 && d%size == 0 {
			return fmt.Sprintf("%d%s", d/size, unit)
		}
	}
	return fmt.Sprintf("%ds", d)
}
