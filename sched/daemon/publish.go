package daemon

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/planner"
)

// slowRead is how long a read may take before views say that it is late.
const slowRead = 5 * time.Second

type publication struct {
	view     *View
	replaced chan struct{}
}

func (d *Daemon) publish(snapshot *sched.Snapshot, plan *planner.Plan) {
	v := &View{
		Config: d.config, Policy: d.config.Policy, Snapshot: snapshot, Plan: plan, Cluster: d.cluster, Status: d.status,
		controls: d.controls, wanted: d.wanted, failures: maps.Clone(d.trouble.jobs), index: &index{},
	}
	v.Paused, v.Warnings = d.progress.Paused, d.warnings()
	v.Stale = v.LastRead.IsZero() || v.LastError != ""
	v.Counters.CommentsSent = d.commentsSent.Load()
	if last := d.published.Swap(&publication{v, make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

func (d *Daemon) warnings() (list []string) {
	if d.options.Monitor {
		list = append(list, "Monitor mode: lanai starts nothing, and shows what it would do.")
	} else if d.progress.Paused {
		list = append(list, "Scheduling is paused; schedctl -r resumes it.")
	}
	if d.trouble.writeError != nil {
		list = append(list, fmt.Sprintf("The state cannot be saved, so changes are refused: %v.", d.trouble.writeError))
	}
	if d.trouble.otherScheduler(d.clock.steady()) {
		list = append(list, "Jobs are being started by something else: is another scheduler running?")
	}
	if closed := d.trouble.closedNodes(); len(closed) > 0 {
		list = append(list, "Starts have failed on "+someOf(closed)+", so no jobs go there for now; checknode says why.")
	}
	if warning := d.meter.warning(); warning != "" {
		list = append(list, warning)
	}
	if keys := needRestart(d.options.Config, d.config); len(keys) > 0 {
		list = append(list, "Restart lanai for the new "+strings.Join(keys, ", ")+" to take effect.")
	}
	return list
}

// View returns the last published cycle. It never waits.
func (d *Daemon) View() *View {
	v, now := d.published.Load().view, d.Now()
	cause := v.LastError
	if since := d.readingSince.Load(); cause == "" && since != nil && now.Sub(*since) > slowRead {
		cause = "pbs_server is slow to answer"
	}
	age := now.Sub(v.LastRead).Round(time.Second)
	if cause == "" && !v.LastRead.IsZero() && age > seconds(v.Config.Torque.Poll)+time.Minute {
		cause = "the scheduler is not cycling"
	}
	var warning string
	switch {
	case v.LastRead.IsZero() && cause == "":
		warning = "Torque has not been read yet."
	case v.LastRead.IsZero():
		warning = fmt.Sprintf("Torque has not been read yet: %s.", cause)
	case cause != "":
		warning = fmt.Sprintf("This view is %v old, and nothing is being started: %s.", age, cause)
	default:
		return v
	}
	stale := *v
	stale.Stale, stale.Warnings = true, append([]string{warning}, v.Warnings...)
	return &stale
}

// Changed returns a channel that is closed when the next View is published.
func (d *Daemon) Changed() <-chan struct{} { return d.published.Load().replaced }

// someOf names the first few nodes, and counts the rest.
func someOf(nodes []string) string {
	const mostNamed = 10
	text := strings.Join(nodes[:min(len(nodes), mostNamed)], ",")
	if len(nodes) > mostNamed {
		text += fmt.Sprintf(" and %d more", len(nodes)-mostNamed)
	}
	return text
}
