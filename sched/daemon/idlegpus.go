package daemon

import (
	"time"

	"lanai/sched/gpu"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Idle reports whether a job holds the GPU and is known not to use it.
func (g GPU) Idle() bool {
	return g.Job != "" && g.Device.Use != gpu.Unknown && g.Device.Use < idleBelow
}

// idleGPUSampler adds up how long jobs leave their GPUs idle.
type idleGPUSampler struct {
	lastAt time.Duration // on the steady clock
}

// sample takes each held GPU's latest reading to stand for the time since the last sample.
func (s *idleGPUSampler) sample(cluster *rm.Cluster, clock *clock, poll time.Duration, unsaved *store.Batch) {
	passed := clock.steady() - s.lastAt
	if passed < min(poll, time.Minute) {
		return
	}
	s.lastAt += passed
	passed = min(passed, 2*poll) // a longer gap was an outage, of which nothing is known
	now := clock.time()
	for _, n := range cluster.Nodes {
		if !n.Report.Current() {
			continue
		}
		for _, g := range n.GPUs {
			if g.Use == gpu.Unknown || len(g.Jobs) == 0 {
				continue
			}
			j := cluster.Job(g.Jobs[0])
			if j == nil || j.Starting || n.Report.Time.Before(stamp(j.Started)) {
				continue // the reading is from before the job
			}
			sample := store.IdleGPUs{Job: j.ID, User: j.User, HeldSeconds: max(min(passed.Seconds(), float64(now-j.Started)), 0)}
			if (GPU{Device: g.Device, Job: j.ID}).Idle() {
				sample.IdleSeconds = sample.HeldSeconds
			}
			unsaved.AddIdle(now, sample)
		}
	}
}
