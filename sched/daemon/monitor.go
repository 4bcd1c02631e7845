package daemon

import (
	"log/slog"
	"time"

	"lanai/sched/planner"
)

// wantedStarts is for monitor mode. It holds, by job, since when lanai would have
// started each job that the other scheduler has not. Views share it, so it is never changed.
type wantedStarts map[string]time.Time

// after returns the starts that are wanted once this plan has been made, and logs the new ones.
func (w wantedStarts) after(plan *planner.Plan, now time.Time, log *slog.Logger) wantedStarts {
	next := make(wantedStarts, len(plan.Starts))
	for _, s := range plan.Starts {
		since, known := w[s.Job.ID]
		if !known {
			since = now
			log.Info("would start", "job", s.Job.ID, "user", s.Job.User, "nodes", nodesOf(s.Placement))
		}
		next[s.Job.ID] = since
	}
	return next
}
