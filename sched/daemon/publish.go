package daemon

import (
	"fmt"
	"sync/atomic"
	"time"

	"lanai/sched"
	"lanai/sched/planner"
)

// publisher hands the latest View to any goroutine, without a lock.
type publisher struct {
	now          func() time.Time
	latest       atomic.Pointer[publication]
	readingSince atomic.Pointer[time.Time] // nil between reads
}

type publication struct {
	view     *View
	replaced chan struct{} // closed when there is a later one
}

func (d *Daemon) publish(snapshot *sched.Snapshot, plan *planner.Plan) {
	v := &View{
		Config: d.config, Policy: d.config.Policy, Snapshot: snapshot, Plan: plan, Cluster: d.cluster, Status: d.status,
		controls: d.state.controls, wanted: d.wanted, failures: d.backoff.Failures(), index: &index{},
	}
	v.Paused, v.Warnings = d.state.progress.Paused, d.warnings()
	v.Stale = v.LastRead.IsZero() || v.LastError != ""
	v.Counters.CommentsSent, v.Counters.WriteErrors, v.Counters.Finished = d.comments.sent.Load(), d.state.writeErrors, d.meter.Finished()
	d.views.publish(v)
}

func (p *publisher) publish(v *View) {
	if last := p.latest.Swap(&publication{v, make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

// View returns the last published cycle. It never waits.
func (d *Daemon) View() *View { return d.views.view() }

// view returns the latest View. If the server has not been read for too long, it returns
// a copy that says so: a loop that is stuck cannot publish that warning itself.
func (p *publisher) view() *View {
	v, now := p.latest.Load().view, p.now()
	cause := v.LastError
	if since := p.readingSince.Load(); cause == "" && since != nil && now.Sub(*since) > slowRead {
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
func (d *Daemon) Changed() <-chan struct{} { return d.views.changed() }

func (p *publisher) changed() <-chan struct{} { return p.latest.Load().replaced }
