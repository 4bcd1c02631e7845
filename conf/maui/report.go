package maui

import (
	"fmt"
	"io"
	"strings"

	"lanai/sched/units"
)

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
	b.WriteString(offer)
	_, err := io.WriteString(w, b.String())
	return err
}

// offer ends the report. The import keeps Maui's defaults, so nobody would otherwise learn of lanai's.
const offer = `
This schedules as Maui did. With lanai's own defaults, small jobs wait less and idle GPUs keep some cores.
To see what that would gain on your past jobs, with the output saved as lanai.toml:

  grep -v "# ` + mauiDefault + `" lanai.toml > better.toml
  lanai simulate /var/spool/torque/server_priv/accounting --config lanai.toml --config better.toml
`
