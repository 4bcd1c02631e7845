package planner_test

import (
	"fmt"
	"maps"
	"reflect"
	"testing"

	"lanai/sched"
	"lanai/sched/planner"
)

// stream is one user's endless supply of like jobs.
type stream struct {
	like   *sched.Job
	period sched.Duration
	runs   sched.Duration
	next   sched.Time
}

func (d dice) stream(w *world, queues []string) *stream {
	j := d.job(0, w)
	j.Queue, j.NotBefore = oneOf(d, queues...), 0
	j.Request = sched.Request{
		Walltime: sched.Duration(d.upTo(8)) * 30 * sched.Minute,
		Parts:    []sched.Part{{Tasks: 1, Task: sched.Resources{Cores: oneOf[int64](d, 1, 1, 2, 4), GPUs: oneOf[int64](d, 0, 0, 1)}}},
	}
	// Jobs that overlap never leave a limit or a node wholly free.
	period := j.Request.Walltime/oneOf[sched.Duration](d, 1, 2, 3) + sched.Duration(d.IntN(600))
	return &stream{like: j, period: period, runs: oneOf(d, j.Request.Walltime, j.Request.Walltime, j.Request.Walltime/2), next: w.Now}
}

// addAnnex adds work that competes for promises and for nothing else, on a node that nobody else may
// use: old backlogs that run one job at a time, and a stream of higher jobs, which it returns.
func (d dice) addAnnex(w *world, submit func(*sched.Job, sched.Duration)) *stream {
	w.Nodes = append(w.Nodes, &sched.Node{Name: "annex", Capacity: sched.Resources{Cores: 10, Memory: sched.TB}, ACL: &sched.ACL{Groups: []string{"annex"}}})
	w.Caps.MaxRunning, w.Caps.MaxGroupRunning = sched.Bound{}, sched.Bound{}
	onAnnex := func(memory sched.Bytes) []sched.Part {
		return []sched.Part{{Tasks: 1, Host: "annex", Task: sched.Resources{Cores: 1, Memory: memory}}}
	}
	for array := range oneOf(d, 0, 1, 9) {
		name := fmt.Sprint("array", array)
		for i := range 10 {
			submit(&sched.Job{
				ID: fmt.Sprint(name, "-", i), Name: name, User: name, Group: "annex", Queue: "annex", Array: name, ArraySlots: 1,
				Request: sched.Request{Walltime: sched.Day, Parts: onAnnex(0)},
			}, sched.Day)
		}
	}
	high := d.stream(w, []string{"high"})
	high.like.User, high.like.Group, high.like.Request.Parts = "eve", "annex", onAnnex(sched.TB)
	return high
}

// withinSoftLimits returns the policy with each hard limit lowered to the soft one.
func withinSoftLimits(p *sched.Policy) *sched.Policy {
	strict := *p
	strict.Rules = maps.Clone(p.Rules)
	for c, rule := range strict.Rules {
		r := *rule
		for _, b := range []*sched.Bound{&r.Limits.Jobs, &r.Limits.Cores, &r.Limits.GPUs, &r.Limits.Nodes, &r.Limits.CoreSeconds} {
			b.Hard = b.Soft
		}
		strict.Rules[c] = &r
	}
	return &strict
}

// Under endless streams, with limits and preemption mixed in, every job that can run
// starts, and every suspended one resumes, within a bound. Only a preemptible job may
// wait longer, and only while preemptors keep coming.
func TestEveryJobStartsWithinABound(t *testing.T) {
	const bound, length = 7 * sched.Day, 10 * sched.Day
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		// Shares that outweigh waiting put one group's work strictly higher, and a
		// reservation may leave a job no gap that is long enough.
		w.inspect, w.policy.Standing, w.Reservations, w.policy.Priority.GroupShare.Weight = nil, nil, nil, 0
		w.policy.Preemption.Mode = oneOf(d, sched.PreemptRequeue, sched.PreemptSuspend, sched.PreemptCancel)
		w.policy.Rules[sched.Credential{Kind: sched.QueueKind, Name: "batch"}] = &sched.Rule{Limits: d.limits()}
		w.policy.Rules[sched.Credential{Kind: sched.QueueKind, Name: "high"}] = &sched.Rule{Priority: new(int64(1_000_000))}
		// A job that alone is past a soft limit has no claim to a start.
		lenient, strict := planner.New(w.policy), planner.New(withinSoftLimits(w.policy))
		submit := func(j *sched.Job, runs sched.Duration) {
			alone := w.Snapshot
			alone.Jobs, alone.Promises = []*sched.Job{j}, nil
			if starts := strict.Plan(&alone, w.ledger).Starts; len(starts) > 0 && reflect.DeepEqual(starts, lenient.Plan(&alone, w.ledger).Starts) {
				w.submit(j, runs)
			}
		}

		preemptorsCome := !d.oneIn(3)
		streams := []*stream{d.stream(w, []string{"batch"})}
		if preemptorsCome {
			streams = append(streams, d.stream(w, []string{"urgent"}))
		}
		for range d.upTo(3) {
			streams = append(streams, d.stream(w, []string{"batch", "other", "spare"}))
		}

		if w.policy.Backfill.Order != sched.BackfillOff && d.oneIn(2) {
			streams = append(streams, d.addAnnex(w, submit))
		}

		ids, lastRan := 0, map[string]sched.Time{}
		for w.Now < length.After(monday) {
			next := sched.Never
			for i, s := range streams {
				if s.next <= w.Now {
					if s.next = s.period.After(w.Now); waitingOf(w, fmt.Sprint("stream ", i)) < 3 {
						j := *s.like
						ids++
						j.ID, j.Name = fmt.Sprint(ids), fmt.Sprint("stream ", i)
						submit(&j, s.runs)
					}
				}
				next = min(next, s.next)
			}
			if w.Now > (3*sched.Hour).After(monday) && w.Now < sched.Day.After(monday) && waitingOf(w, "") < 6 {
				ids++
				j := d.job(ids, w)
				j.Request.Walltime = min(j.Request.Walltime, 4*sched.Hour)
				submit(j, j.Request.Walltime)
			}
			w.runUntil(next)

			for _, j := range w.Jobs {
				if j.State == sched.Running || j.Group == "annex" || preemptorsCome && j.Queue == "spare" {
					lastRan[j.ID] = w.Now
				}
				if sched.Duration(w.Now-max(lastRan[j.ID], j.Submitted)) > bound {
					t.Fatalf("job %s starves: %+v\n%s", j.ID, w.plan.Explain(j).Reasons, w)
				}
			}
		}
	})
}

func waitingOf(w *world, name string) (count int) {
	for _, j := range w.Jobs {
		if j.State == sched.Waiting && j.Name == name {
			count++
		}
	}
	return count
}
