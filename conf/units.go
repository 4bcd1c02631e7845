package conf

import (
	"lanai/sched"
	"lanai/sched/units"
)

// ParseDuration is [units.ParseDuration].
func ParseDuration(s string) (sched.Duration, error) {
	d, err := units.ParseDuration(s)
	return sched.Duration(d), err
}

// FormatDuration is [units.FormatDuration].
func FormatDuration(d sched.Duration) string { return units.FormatDuration(units.Duration(d)) }

// ParseSize is [units.ParseSize].
func ParseSize(s string) (sched.Bytes, error) {
	b, err := units.ParseSize(s)
	return sched.Bytes(b), err
}

// ExpandHosts is [units.ExpandHosts].
func ExpandHosts(list string) ([]string, error) { return units.ExpandHosts(list) }

// FormatHosts is [units.FormatHosts].
func FormatHosts(hosts []string) string { return units.FormatHosts(hosts) }
