package daemon

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"lanai/sched"
	"lanai/sched/rm"
)

// commentPrefix marks the comments that lanai may clear.
const commentPrefix = "lanai: "

// commenter tells each waiting job why it waits, in the comment that its owner sees.
// It runs beside the loop, from published views alone.
type commenter struct {
	manager rm.Manager
	views   *publisher
	log     *slog.Logger

	sent   atomic.Int64
	known  map[string]comment // by job
	warned bool
}

// comment is what a job was last told, which the last read may not show yet.
type comment struct {
	text    string
	reason  sched.Reason
	promise sched.Time
	at      time.Time
}

// run writes comments until ctx ends.
func (c *commenter) run(ctx context.Context) {
	for {
		changed := c.views.changed()
		if !c.round(ctx, c.views.view()) {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(commentRound):
		case <-ctx.Done():
			return
		}
	}
}

// round brings some comments up to date, and reports whether it left work undone.
func (c *commenter) round(ctx context.Context, v *View) (more bool) {
	if v.Stale {
		return false
	}
	if len(c.known) > 2*len(v.Cluster.Jobs) {
		maps.DeleteFunc(c.known, func(id string, _ comment) bool { return v.Cluster.Job(id) == nil })
	}
	more = c.clear(ctx, v)
	return v.Config.Torque.Comments && c.explain(ctx, v) || more
}

func (c *commenter) current(j *rm.Job) string {
	if known, ok := c.known[j.ID]; ok {
		return known.text
	}
	return j.Comment
}

// clear takes lanai's comments off the jobs that no longer wait, as the server does not.
func (c *commenter) clear(ctx context.Context, v *View) (more bool) {
	writes := 0
	for _, j := range v.Cluster.Jobs {
		if j.State == sched.Waiting && v.Config.Torque.Comments || j.Starting || !strings.HasPrefix(c.current(j), commentPrefix) {
			continue
		}
		if writes++; writes > commentWrites {
			return true
		}
		if !c.send(ctx, j.ID, comment{}) {
			break
		}
	}
	return false
}

// explain writes the comments of waiting jobs, until the budget of the round is spent.
func (c *commenter) explain(ctx context.Context, v *View) (more bool) {
	var writes int
	var thinking time.Duration
	now := time.Now()
	for _, w := range c.waiting(v) {
		last := c.known[w.Job.ID]
		if last.reason == w.Reason && last.promise == w.Promise && now.Sub(last.at) < commentRecheck {
			continue
		}
		if writes == commentWrites || thinking > commentThinking {
			return true
		}
		read := v.Cluster.Job(w.Job.ID)
		if read.NativeHolds != "" && read.Comment != "" && !strings.HasPrefix(read.Comment, commentPrefix) {
			continue // whoever held it has said why
		}
		began := time.Now()
		next := comment{commentPrefix + w.Reason.Text, w.Reason, w.Promise, now}
		if w.Reason != pausedReason {
			next.text = rm.Comment(commentPrefix + v.Plan.Explain(w.Job).Short)
		}
		thinking += time.Since(began)
		if next.text == c.current(read) {
			c.known[w.Job.ID] = next
			continue
		}
		writes++
		if !c.send(ctx, w.Job.ID, next) {
			break
		}
	}
	return false
}

var pausedReason = sched.Reason{Text: "scheduling is paused"}

// waiting lists the jobs that wait. In a pause, those include the ones that the plan would
// start.
func (c *commenter) waiting(v *View) []sched.Wait {
	if !v.Paused {
		return v.Plan.Waiting
	}
	var list []sched.Wait
	for _, s := range v.Plan.Starts {
		list = append(list, sched.Wait{Job: s.Job, Reason: pausedReason})
	}
	return append(list, v.Plan.Waiting...)
}

// send writes one comment, and reports whether it is worth going on. A comment that is
// refused is not repeated until it changes, so that one odd job cannot use up every round.
func (c *commenter) send(ctx context.Context, id string, next comment) bool {
	ctx, cancel := context.WithTimeout(ctx, commentTimeout)
	defer cancel()
	err := c.manager.SetComment(ctx, id, next.text)
	switch {
	case err == nil:
		c.sent.Add(1)
		c.known[id] = next
		return true
	case errors.Is(err, rm.ErrGone):
		c.known[id] = next
		return true
	case !c.warned && !errors.Is(err, context.Canceled):
		c.warned = true
		c.log.Warn("cannot set a job's comment", "job", id, "error", err)
	}
	if errors.Is(err, rm.ErrRefused) {
		c.known[id] = next
		return true
	}
	return false
}
