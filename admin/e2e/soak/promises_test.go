package soak

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// promises holds lanai to its word: a promised job starts in time, or the log
// says that it will not, and something really happened that excuses that.
type promises struct {
	given   map[string]*givenPromise // by job
	excused seconds                  // the last time that a delay was excused or a promised job was late
}

type givenPromise struct {
	promise         // the earliest start that was promised, on the latest hosts
	request request // that it was given for
	doubted seconds // since when it has looked broken
}

func newPromises() *promises { return &promises{given: map[string]*givenPromise{}} }

func (p *promises) check(h *history, report reporter) {
	if h.claims == nil {
		return
	}
	for id, g := range p.given {
		// A promised job that is late, which is judged below, or whose start has failed, may hold up the next.
		if r := h.records[id]; g.start < h.now && (r.state == "Q" || r.started > g.start) || r.unseen > 0 {
			p.excused = h.now
		}
	}
	var unexcused []delay
	for _, d := range h.claims.delays {
		if p.hasExcuse(h, d) {
			p.excused = h.now
		} else {
			unexcused = append(unexcused, d)
		}
	}
	for _, d := range unexcused {
		// One promise that moves can push the next, but cannot withdraw it.
		if d.to == never || !h.within(h.grace(), p.excused) {
			report(d.job, "had its promise moved from %d to %d because %q, and nothing happened to excuse that", d.from, d.to, d.why)
		}
	}
	for _, d := range h.claims.delays {
		delete(p.given, d.job)
	}
	maps.DeleteFunc(p.given, func(id string, _ *givenPromise) bool {
		r := h.records[id]
		return r.gone || r.state != "Q" || r.starts != r.previous.starts
	})
	for id, g := range p.given {
		if fault := g.fault(h, h.records[id]); fault == "" {
			g.doubted = 0
		} else if g.doubted == 0 {
			g.doubted = h.now
		} else if h.now-g.doubted >= h.grace() {
			report(id, "was promised %d on %v, and %s with no word in the log; lanai says %q", g.start, g.hosts, fault, h.claims.reasons[id])
		}
	}
	for id, claimed := range h.claims.promises {
		switch r, g := h.records[id], p.given[id]; {
		case r == nil || r.state != "Q":
		case g != nil:
			g.start, g.hosts = min(g.start, claimed.start), claimed.hosts
		case !h.within(h.blur, r.changedAt): // or the promise may be for the request before
			p.given[id] = &givenPromise{promise: claimed, request: r.request}
		}
	}
}

// fault says how the promise of a job that still waits is broken, or returns "".
func (g *givenPromise) fault(h *history, r *record) string {
	claimed, stands := h.claims.promises[r.id]
	switch {
	case h.claims.starting[r.id] && h.slowStarts():
		return ""
	case h.now > g.start:
		return "still waits"
	case !stands:
		return "has lost the promise"
	case claimed.start > g.start:
		return "is now promised a later start"
	case r.request != g.request:
		return "has kept the promise for another request"
	}
	return ""
}

// slowStarts reports whether starts may be queueing for a node with a slow prologue.
func (h *history) slowStarts() bool {
	return slices.ContainsFunc(h.order, func(r *record) bool {
		return h.within(prologueSteps*h.step+h.grace(), r.triedAt) &&
			(r.run() == nil || h.within(prologueSteps*h.step+h.grace(), h.slow[r.run().hosts[0]])) && len(h.slow) > 0
	})
}

// hasExcuse looks for one of the causes that the manual allows.
func (p *promises) hasExcuse(h *history, d delay) bool {
	r := h.records[d.job]
	if r == nil || d.to-d.from <= h.blur || h.within(h.grace(), h.stopped) {
		return true
	}
	if h.within(h.grace(), r.changedAt) || r.state == "C" || r.badPrologue || h.within(h.grace(), r.triedAt) && r.state == "Q" {
		return true // its owner changed it, or its own start failed
	}
	if d.to == never && h.mayLackSlot(r) {
		return true // Torque would refuse its start
	}
	given := p.given[d.job]
	concerns := func(host string) bool {
		return given == nil || slices.Contains(given.hosts, host) || strings.Contains(d.why, host)
	}
	for _, n := range h.site.nodes {
		if concerns(n.name) && h.mayAvoid(n.name, r.user) {
			return true
		}
	}
	return d.to != never && slices.ContainsFunc(h.order, func(other *record) bool {
		run := other.run()
		if run == nil || other.gone || !other.holdsNodes() && !h.within(h.grace(), other.ended) {
			return false
		}
		overran := run.due() <= h.now && (other.holdsNodes() || run.due() < other.ended)
		startedLate := d.to-d.from <= h.startDelay(run)
		return overran || startedLate
	})
}

func TestPromisesCheck(t *testing.T) {
	const start = stageBegins + 100
	postpone := func(s *stage) { s.claims.promises["1"] = promise{start + 500, []string{"n1"}} }
	logged := func(s *stage) { postpone(s); s.claims.delays = []delay{{"1", start, start + 500, "node n1 is down"}} }
	for want, happen := range map[string]func(*stage, *job){
		"":                    func(s *stage, _ *job) { logged(s); s.faults["n1"] = offline },
		"nothing happened":    func(s *stage, _ *job) { logged(s); s.faults["n2"] = offline },
		"a later start":       func(s *stage, _ *job) { postpone(s) },
		"lost the promise":    func(s *stage, _ *job) { clear(s.claims.promises) },
		"still waits":         func(s *stage, _ *job) { s.now = start },
		"for another request": func(_ *stage, j *job) { j.qos = "cheap" },
	} {
		s := newStage(t, newPromises().check)
		j := waitingJob("1", "alice", 8)
		s.claims.promises["1"] = promise{start, []string{"n1"}}
		s.show(j)
		j = changed(j, func(j *job) { happen(s, j) })
		s.showFor(6, j)
		s.expect(want)
	}
}
