package maui

import (
	"fmt"
	"io"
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

// WriteReport accounts for every setting. What needs attention comes last,
// where it stays on the screen.
func (r *Result) WriteReport(w io.Writer) error {
	var b strings.Builder
	counts := map[Verdict]int{}
	for _, verdict := range []Verdict{Carried, NotNeeded, Unsupported, Differs} {
		for _, n := range r.Notes {
			if n.Verdict == verdict {
				counts[verdict]++
				fmt.Fprintln(&b, n)
			}
		}
		if counts[verdict] > 0 {
			b.WriteString("\n")
		}
	}
	b.WriteString("Also different from Maui:\n")
	for _, difference := range r.Differences {
		fmt.Fprintf(&b, "  - %s\n", units.Printable(difference))
	}
	fmt.Fprintf(&b, "\nSettings: %d carried over, of which %d will differ; %d not needed; %d unsupported.\n",
		counts[Carried]+counts[Differs], counts[Differs], counts[NotNeeded], counts[Unsupported])
	_, err := io.WriteString(w, b.String())
	return err
}
