package soak

import (
	"cmp"
	"slices"
	"testing"
)

// idleRoom finds jobs that go on waiting although they could start without delaying any other.
type idleRoom struct {
	since map[string]seconds // by job
}

func (c *idleRoom) check(h *history, report reporter) {
	since := map[string]seconds{}
	defer func() { c.since = since }()
	if h.claims == nil {
		return
	}
	// A start that fails on one of its nodes may close the others for a short while.
	patience := max(h.grace()+h.step, 20)
	for _, r := range h.inState("Q") {
		if r.badPrologue || r.parked || h.within(longestBackoff, r.triedAt) && h.failedLately(r) || h.claims.starting[r.id] && h.slowStarts() || h.mayLackSlot(r) {
			continue
		}
		if hosts := h.roomFor(r); hosts != nil {
			if since[r.id] = cmp.Or(c.since[r.id], h.now); h.now-since[r.id] >= patience {
				report(r.id, "of %s has had room for %+v on %v since %d; lanai says %q", r.user, r.request, hosts, since[r.id], h.claims.reasons[r.id])
			}
		}
	}
}

// failedLately tells a job whose latest start failed from one that was requeued while it ran.
func (h *history) failedLately(r *record) bool { return r.run() == nil || !r.run().scriptRan }

// mayLackSlot reports whether Torque may refuse a job for its array's slot limit. It
// counts every start of an element until that start ends the job, so one that fails
// or is requeued may keep its slot for good.
func (h *history) mayLackSlot(r *record) bool {
	var used int64
	for _, element := range h.order {
		if element.array() != r.array() {
			continue
		}
		if used += element.starts; element.starts > 0 && element.ended > 0 {
			used--
		}
	}
	limit := h.slotLimits[r.array()]
	return limit > 0 && used >= limit
}

// roomFor returns nodes on which a waiting job could surely start now, or nil.
func (h *history) roomFor(r *record) []string {
	if r.walltime == 0 || h.slowStarts() && h.blur > 0 || h.preemptionStuck() {
		return nil
	}
	end := h.now + r.walltime + h.blur
	harmless := end <= h.firstPossibleBooking()
	if !harmless && h.hasUnpromisedBookings(r) {
		return nil
	}
	var hosts []string
	need := amount{jobs: 1}
	for _, n := range h.site.nodes {
		if !h.isOpen(n, r, end) {
			continue
		}
		// lanai may choose any of the nodes, so the limits must allow the dearest.
		keeps := r.keeps(n)
		need = amount{1, max(need.cores, r.nodes*keeps.cores), max(need.gpus, r.nodes*keeps.gpus), max(need.memory, r.nodes*keeps.memory)}
		hosts = append(hosts, n.name)
	}
	if int64(len(hosts)) < r.nodes {
		return nil
	}
	for _, l := range h.limitsOn(r.job) {
		_, used, _ := h.counted(l, "R", "S", "E")
		if !harmless {
			used = used.plus(h.wantedByOthers(l, r))
		}
		if !used.plus(need).fitsIn(l.most) {
			return nil
		}
	}
	return hosts
}

// isOpen reports whether a node has room for its part of a job until end.
func (h *history) isOpen(n node, r *record, end seconds) bool {
	if h.mayAvoid(n.name, r.user) || h.shutsOut(r.user, n.name, window{h.now - h.blur, end}) {
		return false
	}
	for id, p := range h.claims.promises {
		if id != r.id && p.start < end && slices.Contains(p.hosts, n.name) {
			return false
		}
	}
	used := r.keeps(n)
	for _, other := range h.inState("R", "S", "E") {
		if slices.Contains(other.hosts, n.name) {
			_, keeps := other.run().keeps(n)
			used = used.plus(keeps)
		}
	}
	return r.ppn <= n.cores && r.gpusPerNode <= n.gpus && used.fitsIn(amount{0, n.cores, n.gpus, n.memory})
}

// firstPossibleBooking returns a time before which no waiting job can have anything
// kept for it: a job that cannot start now must wait for something to end.
func (h *history) firstPossibleBooking() seconds {
	first := never
	for _, r := range h.inState("R", "S", "E") {
		if first = min(first, r.run().due()); r.state != "R" {
			return h.now
		}
	}
	for _, p := range h.claims.promises {
		first = min(first, p.start)
	}
	for _, w := range h.reserved {
		first = min(first, w.end+max(h.now-w.end+day, 0)/day*day)
	}
	return first
}

// hasUnpromisedBookings reports whether nodes may be kept for a job that has no promise to show it.
func (h *history) hasUnpromisedBookings(except *record) bool {
	return slices.ContainsFunc(h.inState("Q", "S"), func(r *record) bool {
		return r != except && !r.parked && (r.state == "S" || r.qos == preemptible || r.walltime == 0)
	})
}

// preemptionStuck reports whether a preemptor may be waiting for a victim on a dead node.
func (h *history) preemptionStuck() bool {
	return slices.ContainsFunc(h.inState("R"), func(r *record) bool {
		return h.within(h.grace(), h.broken[r.hosts[0]]) && r.run().requests[0].qos == preemptible
	})
}

// wantedByOthers returns the most that other waiting jobs could have kept for them under a limit.
func (h *history) wantedByOthers(l limit, except *record) (wanted amount) {
	for _, r := range h.inState("Q") {
		if r != except && !r.parked && slices.Contains(h.limitsOn(r.job), l) {
			keeps := r.keeps(h.site.nodes[0]) // the largest node
			wanted = wanted.plus(amount{1, r.nodes * keeps.cores, r.nodes * keeps.gpus, r.nodes * keeps.memory})
		}
	}
	return wanted
}

func TestIdleRoomCheck(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(*stage, *job)
	}{
		{"has had room", func(*stage, *job) {}},
		{"has had room", func(s *stage, _ *job) { s.claims.promises["9"] = promise{stageBegins + 900, []string{"n1"}} }},
		{"", func(s *stage, _ *job) { s.claims.promises["9"] = promise{stageBegins + 100, []string{"n1"}} }},
		{"", func(s *stage, _ *job) { s.faults["n1"] = blackHole }},
		{"", func(_ *stage, j *job) { j.ppn = 5 }},
		{"", func(_ *stage, j *job) { j.exclusive = true }},
		{"", func(_ *stage, j *job) { j.state = "H" }},
	} {
		s := newStage(t, new(idleRoom).check)
		j := changed(waitingJob("3", "carol", 4), func(j *job) { c.change(s, j) })
		s.showFor(8, runningJob("1", "alice", "n1", 4), runningJob("2", "bob", "n2", 8), j)
		s.expect(c.want)
	}
}
