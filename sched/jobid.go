package sched

import "strings"

// ShortID returns a job id without its server: 12 for 12.head.
func ShortID(id string) string {
	short, _, _ := strings.Cut(id, ".")
	return short
}
