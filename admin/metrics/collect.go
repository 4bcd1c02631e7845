package metrics

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/gpu"
	"lanai/sched/report"
)

type collector struct{ source Source }

// Describe describes nothing, since which metrics there are depends on the cluster.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	var s scrape
	v, now := c.source.View(), c.source.Now()
	// The port takes no credentials, so unless the site says otherwise it names
	// only whom a stranger may be told of.
	public := v
	if !v.Config.Metrics.ShowNames {
		public = v.SeenBy("")
	}
	s.scheduler(v, now)
	// A cluster that has never been read is not an empty one.
	if !v.LastRead.IsZero() {
		rows := report.New(public, sched.Time(now.Unix()))
		nodes := rows.Nodes("")
		s.jobs(v, rows)
		s.nodes(nodes)
		s.gpus(rows, nodes)
		s.shares(rows)
	}
	if err := s.idleGPUs(c.source, public, sched.Time(now.Unix())); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	s.send(out)
}

func (s *scrape) scheduler(v *daemon.View, now time.Time) {
	s.flag("stale", "1 while the last good read of Torque cannot be trusted as current.", v.Stale)
	s.flag("paused", "1 while scheduling is paused.", v.Paused)
	s.flag("monitoring", "1 in monitor mode.", v.Monitor)
	s.gauge("last_read_age_seconds", "Time since the last good read of Torque or, before the first, since lanai started.").
		add(max(now.Sub(cmp.Or(v.LastRead, v.Started)).Seconds(), 0))

	phases := s.gauge("cycle_seconds", "How long each phase of the latest cycle took.", "phase")
	phases.add(v.Timings.Observe.Seconds(), "observe")
	phases.add(v.Timings.Plan.Seconds(), "plan")
	phases.add(v.Timings.Act.Seconds(), "act")
	phases.add(v.Timings.Record.Seconds(), "record")

	c := v.Counters
	s.counter("cycles", "Scheduling cycles.", c.Cycles)
	s.counter("read_errors", "Failed reads of Torque.", c.ReadErrors)
	s.counter("write_errors", "Failed writes of the state.", c.WriteErrors)
	s.counter("starts", "Jobs started.", c.Starts)
	s.counter("backfills", "Jobs started ahead of one with a higher priority.", c.Backfills)
	s.counter("failed_starts", "Starts that failed.", c.FailedStarts)
	s.counter("finished_jobs", "Jobs that finished.", c.Finished)
	s.counter("preemptions", "Jobs preempted.", c.Preemptions)
	s.counter("promise_delays", "Promised starts that moved later or were withdrawn.", c.DelayedPromises)
}

// jobs counts every job of the whole view v, since a count names nobody.
func (s *scrape) jobs(v *daemon.View, rows *report.Reader) {
	sizes := map[string]float64{}
	for _, q := range v.Snapshot.Queues {
		sizes[q.Name] = 0
	}
	for _, j := range v.Snapshot.Jobs {
		sizes[j.Queue]++
	}
	queue := heaviest(sizes)

	jobs := s.gauge("jobs", "Unfinished jobs.", "queue", "state")
	for name := range sizes {
		jobs.add(0, queue(name), "waiting")
		jobs.add(0, queue(name), string(sched.Running))
	}
	for _, j := range v.Snapshot.Jobs {
		jobs.add(1, queue(j.Queue), cmp.Or(string(j.State), "waiting"))
	}

	causes := s.gauge("waiting_jobs", "Waiting jobs, by what keeps them waiting.", "cause")
	causes.add(0, string(sched.NoRoom))
	var longest sched.Duration
	var demand sched.Resources
	for _, w := range v.Plan.Waiting {
		if causes.add(1, string(w.Reason.Cause)); w.Reason.Cause.InLine() {
			longest = max(longest, rows.EligibleFor(w.Job))
			demand = demand.Plus(w.Job.Request.Total(), 1)
		}
	}
	s.gauge("longest_wait_seconds", "The longest wait so far of a job that waits only for its turn.").add(float64(longest))
	s.gauge("waiting_cores", "Cores asked for by jobs that wait only for their turn.").add(float64(demand.Cores))
	s.gauge("waiting_gpus", "GPUs asked for by jobs that wait only for their turn.").add(float64(demand.GPUs))
	s.gauge("promises", "Waiting jobs that have a promised start.").add(float64(len(v.Plan.Promises)))
}

func (s *scrape) nodes(uses []*report.Node) {
	nodes, cores := s.gauge("nodes", "Nodes.", "state"), s.gauge("cores", "Cores.", "state")
	for _, state := range []sched.NodeState{"up", sched.NodeDown, sched.NodeOffline, sched.NodeUnhealthy, sched.NodeBusy, sched.NodeBackedOff} {
		nodes.add(0, string(state))
	}
	for _, n := range uses {
		nodes.add(1, cmp.Or(string(n.State), "up"))
		free := n.Free.Cores
		cores.add(float64(n.Held.Cores), "held")
		cores.add(float64(free), "free")
		cores.add(float64(max(n.Capacity.Cores-n.Held.Cores-free, 0)), "unavailable")
	}
}

func (s *scrape) gpus(rows *report.Reader, nodes []*report.Node) {
	counts := s.gauge("gpus", "GPUs.", "model", "state")
	health := s.gauge("gpu_health", "GPUs, by the health that their nodes report.", "health")
	use := s.gauge("gpu_use_ratio", "How busy a GPU is, from 0 to 1, where its node reports that.", "node", "gpu")
	faults := s.gauge("gpu_fault", "1 for each GPU that can get no job although its node may.", "node", "gpu", "condition")
	health.add(0, string(gpu.Sick))
	for _, n := range nodes {
		model := cmp.Or(n.GPUModel(), "unknown")
		gpus := rows.GPUs(n)
		if len(gpus) > 0 {
			for _, state := range []report.GPUState{report.GPUHeld, report.GPUFree, report.GPUReserved, report.GPUUnavailable} {
				counts.add(0, model, string(state))
			}
		}
		for _, g := range gpus {
			index := strconv.Itoa(g.Index)
			counts.add(1, model, string(g.State))
			health.add(1, cmp.Or(string(g.Health), "unknown"))
			if g.Use != gpu.Unknown {
				use.add(float64(g.Use)/100, n.Name, index)
			}
			if g.Verdict.Condition != gpu.Usable {
				faults.add(1, n.Name, index, string(g.Verdict.Condition))
			}
		}
	}
}

func (s *scrape) shares(rows *report.Reader) {
	shares, _ := rows.Shares()
	used := s.gauge("share_used_ratio", "A credential's part of the decayed usage.", "kind", "name")
	target := s.gauge("share_target_ratio", "The part that a credential is due; 0 if it has no target.", "kind", "name")
	weights := map[sched.Kind]map[string]float64{}
	for _, share := range shares {
		c := share.Credential
		if weights[c.Kind] == nil {
			weights[c.Kind] = map[string]float64{}
		}
		weights[c.Kind][report.Label(c)] = share.DecayedCost
	}
	for kind := range weights {
		name := heaviest(weights[kind])
		for _, share := range shares {
			if c := share.Credential; c.Kind == kind {
				used.add(share.Percent/100, string(kind), name(report.Label(c)))
				target.add(share.Target.Percent/100, string(kind), name(report.Label(c)))
			}
		}
	}
}

func (s *scrape) idleGPUs(source Source, v *daemon.View, now sched.Time) error {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	jobs, err := source.IdleGPUs(ctx, (-sched.Day).After(now))
	if err != nil {
		return err
	}
	byUser := map[string]float64{}
	for _, j := range jobs {
		if v.Hides(j.User) {
			j.User = other
		}
		byUser[j.User] += j.IdleSeconds
	}
	idle, user := s.gauge("gpu_idle_last_day_seconds", "GPU time that jobs held and did not use in the last 24 hours.", "user"), heaviest(byUser)
	for name, seconds := range byUser {
		idle.add(seconds, user(name))
	}
	return nil
}
