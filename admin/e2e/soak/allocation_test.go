package soak

import (
	"slices"
	"testing"
)

// checkAllocation finds what was given out twice, and runs that did not get what they asked for.
func checkAllocation(h *history, report reporter) {
	holder := map[string]string{}
	for _, r := range h.inState("R", "S") {
		// Torque may pick a GPU that is in use, and lanai needs a moment to undo that start.
		if h.now-r.run().noticed < h.blur {
			continue
		}
		for _, gpu := range r.gpus {
			if other := holder[gpu]; other != "" {
				report(r.id, "has GPU %s, as has job %s", gpu, other)
			}
			holder[gpu] = r.id
		}
	}
	for _, n := range h.site.nodes {
		checkNode(h, n, report)
	}
	for _, r := range h.inState("R") {
		run := r.run()
		if !slices.ContainsFunc(run.requests, func(q request) bool {
			return int64(len(r.hosts)) == q.nodes && int64(len(r.cores)) == q.nodes*q.ppn && int64(len(r.gpus)) == q.nodes*q.gpusPerNode
		}) {
			report(r.id, "asked for %+v, and has the cores %v and the GPUs %v", run.requests, r.cores, r.gpus)
		}
		for _, host := range r.hosts {
			if end := run.due() - h.startDelay(run); h.shutsOut(r.user, host, window{run.started, end}) {
				report(r.id, "runs on %s into a reservation that does not admit it", host)
			}
		}
	}
}

func checkNode(h *history, n node, report reporter) {
	var used amount
	var jobs []string
	for _, r := range h.inState("R", "S") {
		if !slices.Contains(r.hosts, n.name) {
			continue
		}
		// An exclusive job keeps all cores, so any company shows as too many. It may
		// still run beside a suspended job, which has only its memory.
		var keeps amount
		if r.state == "R" {
			keeps, _ = r.run().keeps(n)
		}
		keeps.memory = least(r.run().requests, func(q request) int64 { return q.ppn * q.pmem })
		used, jobs = used.plus(keeps), append(jobs, r.id)
	}
	if !used.fitsIn(amount{0, n.cores, n.gpus, n.memory}) {
		report(n.name, "is %+v, and the jobs %v keep %+v", n, jobs, used)
	}
}

func TestAllocationCheck(t *testing.T) {
	with := func(change func(*job)) *job { return changed(runningJob("2", "bob", "n1", 2), change) }
	gpu := func(j *job) { j.gpusPerNode, j.gpus = 1, []string{"n1/0"} }
	first := changed(runningJob("1", "alice", "n1", 4), gpu, func(j *job) { j.pmem = 1000 })
	for want, second := range map[string]*job{
		"":                   runningJob("2", "bob", "n1", 4),
		"cores:9":            runningJob("2", "bob", "n1", 5),
		"cores:12":           with(func(j *job) { j.exclusive = true }),
		"memory:10000":       with(func(j *job) { j.pmem = 3000 }),
		"has GPU n1/0":       with(gpu),
		"asked for":          with(func(j *job) { j.gpusPerNode = 1 }),
		"into a reservation": changed(runningJob("2", "bob", "n2", 1), func(j *job) { j.walltime = 5000 }),
	} {
		s := newStage(t, checkAllocation)
		s.show(first, second)
		s.expect(want)
	}
}
