package soak

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// limit bounds what a set of jobs may hold together.
type limit struct {
	name string
	most amount
}

// limitsOn returns the hard limits that a job counts against.
func (s *site) limitsOn(j *job) []limit {
	const all = math.MaxInt64
	jobs := func(n int64) amount { return amount{n, all, all, all} }
	limits := []limit{
		{"the server", jobs(torqueJobs)},
		{"user " + j.user, amount{torqueUserJobs, userCores, userGPUs, s.maxMemory}},
	}
	if groupOf[j.user] == "chem" {
		limits = append(limits, limit{"group chem", jobs(chemJobs)})
	}
	if j.queue == "short" {
		limits = append(limits, limit{"queue short", amount{torqueShortJobs, shortCores, all, all}}, limit{j.user + " in queue short", jobs(shortUserJobs)})
	}
	if slots := s.slotLimits[j.array()]; slots > 0 {
		limits = append(limits, limit{"array " + j.array(), jobs(slots)})
	}
	return limits
}

// counted returns the least and the most that the jobs in those states count against a limit.
func (h *history) counted(l limit, states ...string) (atLeast, atMost amount, jobs []string) {
	for _, r := range h.inState(states...) {
		if !slices.Contains(h.limitsOn(r.job), l) {
			continue
		}
		jobs = append(jobs, r.id)
		for _, host := range r.hosts {
			low, high := r.run().keeps(h.node(host))
			atLeast, atMost = atLeast.plus(low), atMost.plus(high)
		}
	}
	atLeast.jobs, atMost.jobs = int64(len(jobs)), int64(len(jobs))
	return atLeast, atMost, jobs
}

// checkLimits finds running jobs that together hold more than a hard limit allows.
func checkLimits(h *history, report reporter) {
	checked := map[limit]bool{}
	for _, r := range h.inState("R") {
		for _, l := range h.limitsOn(r.job) {
			if checked[l] {
				continue
			}
			checked[l] = true
			if used, _, jobs := h.counted(l, "R"); !used.fitsIn(l.most) {
				report(l.name, "is over its limit: the jobs %v keep %+v", jobs, used)
			}
		}
	}
}

func TestLimitsCheck(t *testing.T) {
	for _, c := range []struct {
		want   string
		jobs   int
		change func(*job)
	}{
		{"", torqueUserJobs, func(*job) {}},
		{"user alice is over", torqueUserJobs + 1, func(*job) {}},
		{"alice in queue short is over", shortUserJobs + 1, func(j *job) { j.queue = "short" }},
		{"gpus:8", 2, func(j *job) { j.exclusive = true }},
		{"memory:14000", 2, func(j *job) { j.pmem = 7000 }},
	} {
		var jobs []*job
		for i := range c.jobs {
			jobs = append(jobs, changed(runningJob(fmt.Sprint(i), "alice", "n1", 1), c.change))
		}
		s := newStage(t, checkLimits)
		s.show(jobs...)
		s.expect(c.want)
	}
}
