package rm

import (
	"strings"

	"lanai/sched/units"
)

// maxComment is the most bytes of a comment that are stored.
const maxComment = 1000

// Comment returns text as it can be stored with a job: one printable line of bounded length.
func Comment(text string) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if units.Unsafe(r) {
			return ' '
		}
		return r
	}, text))
	return strings.ToValidUTF8(text[:min(len(text), maxComment)], "")
}
