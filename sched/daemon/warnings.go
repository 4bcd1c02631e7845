package daemon

import (
	"fmt"
	"strings"
)

// warnings returns the sentences that every view should show, but for that of a stale read.
func (d *Daemon) warnings() (list []string) {
	if d.options.Monitor {
		list = append(list, "Monitor mode: lanai starts nothing, and shows what it would do.")
	} else if d.state.progress.Paused {
		list = append(list, "Scheduling is paused; schedctl -r resumes it.")
	}
	if d.state.writeError != nil {
		list = append(list, fmt.Sprintf("The state cannot be saved, so changes are refused: %v.", d.state.writeError))
	}
	if d.foreign.suspects(d.clock.steady()) {
		list = append(list, "Jobs are being started by something else: is another scheduler running?")
	}
	if closed := d.backoff.ClosedNodes(); len(closed) > 0 {
		list = append(list, "Starts have failed on "+someOf(closed)+", so no jobs go there for now; checknode says why.")
	}
	if warning := d.meter.Warning(); warning != "" {
		list = append(list, warning)
	}
	if keys := needRestart(d.options.Config, d.config); len(keys) > 0 {
		list = append(list, "Restart lanai for the new "+strings.Join(keys, ", ")+" to take effect.")
	}
	return list
}

// someOf names the first few nodes, and counts the rest.
func someOf(nodes []string) string {
	const mostNamed = 10
	text := strings.Join(nodes[:min(len(nodes), mostNamed)], ",")
	if len(nodes) > mostNamed {
		text += fmt.Sprintf(" and %d more", len(nodes)-mostNamed)
	}
	return text
}
