package soak

import (
	"cmp"
	"testing"
)

// leaks finds cores that the server goes on keeping for a job that does not run.
type leaks struct {
	since map[string]seconds // by job
}

func (c *leaks) check(h *history, report reporter) {
	since := map[string]seconds{}
	for _, n := range h.observation.nodes {
		for _, id := range h.coresKeptFor[n.name] {
			if r := h.records[id]; r != nil && !r.gone && r.holdsNodes() {
				continue
			}
			// The jobs and the nodes are not read at the same moment.
			if since[id] = cmp.Or(c.since[id], h.now); h.now-since[id] >= h.grace() {
				report(id, "does not run, and has kept cores of %s since %d", n.name, since[id])
			}
		}
	}
	c.since = since
}

func TestLeaksCheck(t *testing.T) {
	for want, j := range map[string]*job{"": runningJob("1", "alice", "n1", 1), "has kept cores": waitingJob("1", "alice", 1)} {
		s := newStage(t, new(leaks).check)
		s.coresKeptFor = map[string][]string{"n1": {j.id}}
		s.showFor(6, j)
		s.expect(want)
	}
}
