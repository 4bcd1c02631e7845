package maui

import (
	"fmt"
	"strconv"
	"strings"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/units"
)

func tomlInteger(n int64) string { return strconv.FormatInt(n, 10) }

func tomlDecimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func tomlDuration(d sched.Duration) string { return conf.Quote(units.FormatDuration(d)) }

func tomlMegabytes(n int64) string {
	if n%1024 == 0 {
		return conf.Quote(tomlInteger(n/1024) + "gb")
	}
	return conf.Quote(tomlInteger(n) + "mb")
}

func tomlList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = conf.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func tomlBool(b bool) string { return strconv.FormatBool(b) }

func tomlClock(d sched.Duration) string {
	return conf.Quote(strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", d/sched.Hour, d%sched.Hour/sched.Minute, d%sched.Minute), ":00"))
}
