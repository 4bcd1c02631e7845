package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const stageBegins = 1_000_000

// stage shows one check a made-up cluster, to prove that the check can fire.
type stage struct {
	observation
	t        *testing.T
	history  *history
	check    func(*history, reporter)
	findings []string
}

func newStage(t *testing.T, check func(*history, reporter)) *stage {
	nodes := []node{{"n1", 8, 4, 8000, true}, {"n2", 8, 0, 8000, true}}
	return &stage{
		t: t, check: check, history: newHistory(newSite(pace{step: 10}, nodes, "requeue", stageBegins)),
		observation: observation{now: stageBegins, nodes: nodes, faults: map[string]fault{}, claims: &claims{
			promises: map[string]promise{}, byUser: map[string]usage{}, byJob: map[string]usage{},
		}},
	}
}

func (s *stage) show(jobs ...*job) {
	s.jobs, s.claims.at = jobs, s.now
	s.history.add(s.observation)
	s.check(s.history, func(subject, format string, args ...any) {
		s.findings = append(s.findings, subject+" "+fmt.Sprintf(format, args...))
	})
	s.claims.delays = nil
}

func (s *stage) showFor(steps int, jobs ...*job) {
	for range steps {
		s.now += s.history.step
		s.show(jobs...)
	}
}

// expect wants a finding with that text or, given "", none at all.
func (s *stage) expect(text string) {
	s.t.Helper()
	if found := slices.ContainsFunc(s.findings, func(f string) bool { return strings.Contains(f, text) }); found != (text != "") {
		s.t.Errorf("found %q, want %q", s.findings, text)
	}
}

func waitingJob(id, user string, cores int64) *job {
	return &job{id: id, user: user, state: "Q", request: request{queue: "batch", nodes: 1, ppn: cores, walltime: 600}}
}

func runningJob(id, user, host string, cores int64) *job {
	j := waitingJob(id, user, cores)
	j.state, j.starts, j.started, j.scriptRan = "R", 1, stageBegins, true
	j.hosts, j.cores = []string{host}, parseSlots(fmt.Sprintf("%s/0-%d", host, cores-1))
	return j
}

func changed(j *job, changes ...func(*job)) *job {
	next := *j
	for _, change := range changes {
		change(&next)
	}
	return &next
}
