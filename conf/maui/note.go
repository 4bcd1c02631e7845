package maui

import (
	"fmt"
	"strings"

	"lanai/sched/units"
)

// Position is a line of one of Maui's files.
type Position struct {
	File string
	Line int
}

// Verdict says what became of a setting.
type Verdict string

// The verdicts. A setting that Differs is carried over too.
const (
	Carried     Verdict = "carried over"
	NotNeeded   Verdict = "not needed"
	Unsupported Verdict = "unsupported"
	Differs     Verdict = "carried over, and will differ"
)

// Note accounts for one parameter, or for one attribute of a line that has several.
type Note struct {
	Position
	Text    string // as Maui's file has it
	Verdict Verdict
	Keys    []string // those of lanai that it became
	Details []string

	ofMoab bool // the line is from a moab.cfg
}

func (n *Note) say(format string, args ...any) {
	n.Details = append(n.Details, fmt.Sprintf(format, args...))
}

func (n *Note) differs(format string, args ...any) {
	n.say(format, args...)
	if n.Verdict == Carried {
		n.Verdict = Differs
	}
}

func (n *Note) drop(verdict Verdict, format string, args ...any) {
	n.Verdict, n.Keys, n.Details = verdict, nil, nil
	n.say(format, args...)
}

func (n *Note) notNeeded(format string, args ...any)   { n.drop(NotNeeded, format, args...) }
func (n *Note) unsupported(format string, args ...any) { n.drop(Unsupported, format, args...) }

func (n *Note) dropped() bool { return n.Verdict == NotNeeded || n.Verdict == Unsupported }

func (n *Note) String() string {
	text := fmt.Sprintf("%s:%d: %s: %.200s", n.File, n.Line, n.Verdict, n.Text)
	if len(n.Keys) > 0 {
		text += " -> " + strings.Join(n.Keys, ", ")
	}
	if len(n.Details) > 0 {
		text += " (" + strings.Join(n.Details, "; ") + ")"
	}
	return units.Printable(text)
}
