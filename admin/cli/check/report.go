// Package check finds what keeps lanai from working well, in its files and in
// the cluster, and says how to mend it. It changes nothing.
package check

import (
	"fmt"
	"io"
	"strings"

	"lanai/sched/units"
)

// Level says how bad a finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // lanai works, but less well than it could
	Fault   Level = "fault"   // lanai does not work, or is unsafe
)

// Finding is the outcome of one check.
type Finding struct {
	Level Level  `json:"level"`
	Topic string `json:"topic"`
	Text  string `json:"text"`
	// Mend holds shell commands that put it right, if there are any that are safe.
	Mend []string `json:"mend,omitempty"`
}

// Report is all that was found.
type Report struct {
	Findings []Finding `json:"findings"`
}

func (r *Report) add(level Level, topic, text string, mend ...string) {
	r.Findings = append(r.Findings, Finding{level, topic, text, mend})
}

// Count returns how many findings have this level.
func (r *Report) Count(level Level) (count int) {
	for _, f := range r.Findings {
		if f.Level == level {
			count++
		}
	}
	return count
}

// WriteText prints the report, with each command on a line of its own.
func (r *Report) WriteText(w io.Writer) error {
	var page strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&page, "%-7s  %-10s  %s\n", f.Level, f.Topic, units.Printable(f.Text))
		for _, command := range f.Mend {
			fmt.Fprintf(&page, "%23s%s\n", "", units.Printable(command))
		}
	}
	fmt.Fprintf(&page, "\nFaults: %d. Warnings: %d.\n", r.Count(Fault), r.Count(Warning))
	_, err := io.WriteString(w, page.String())
	return err
}
