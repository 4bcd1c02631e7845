package soak

import (
	"math"
	"slices"
	"testing"
)

// usage is cost, core-seconds and GPU-seconds, or as a rate those of one second.
type usage [3]float64

// bill is the least and the most that can be due, since the checker does not see
// the very second of every event.
type bill struct{ least, most usage }

func (b *bill) add(rate bill, atLeast, atMost seconds) {
	for i := range rate.least {
		b.least[i] += rate.least[i] * float64(atLeast)
		b.most[i] += rate.most[i] * float64(atMost)
	}
}

func (b bill) allows(u usage) bool {
	for i := range u {
		// Memory is counted here in whole megabytes, which moves a cost a little.
		if rounding := 0.01 + math.Abs(u[i])/1000; u[i] < b.least[i]-rounding || u[i] > b.most[i]+rounding {
			return false
		}
	}
	return true
}

// rate is the manual's formula, for requests of which any may be the true one.
func (s *site) rate(requests []request, hosts []string) (b bill) {
	for i := range b.least {
		of := func(q request) (sum float64) {
			for _, host := range hosts {
				n := s.node(host)
				keeps, cores := q.keeps(n), float64(n.cores)
				cost := max(float64(keeps.cores), cores*min(float64(keeps.memory)/float64(n.memory), 1)) + cores*float64(keeps.gpus)/float64(max(n.gpus, 1))
				sum += usage{cost * chargeOf[q.qos], float64(q.ppn), float64(q.gpusPerNode)}[i]
			}
			return sum
		}
		b.least[i], b.most[i] = least(requests, of), most(requests, of)
	}
	return b
}

// charges compares what lanai charged, by job and by user, with what was seen to run.
type charges struct {
	open    map[string]*openBill // by job
	settled map[string]*bill     // by user, for jobs whose charge was checked
	closed  map[string]bool
}

type openBill struct {
	bill
	run *run    // the one being paid for, if any
	to  seconds // up to which it is in the bill
	// unwatched is the part of the run since lanai was stopped. If the run is requeued
	// meanwhile, only the accounting log says when, and lanai need not believe it.
	unwatched seconds
}

func newCharges() *charges {
	return &charges{open: map[string]*openBill{}, settled: map[string]*bill{}, closed: map[string]bool{}}
}

// finished lists the jobs whose final charge is to be checked next. They ended so
// long ago that the server has dropped them, so no late record can change it.
func (c *charges) finished(h *history) (ids []string) {
	for _, r := range h.order {
		if r.gone && !c.closed[r.id] {
			ids = append(ids, r.id)
		}
	}
	return ids
}

func (c *charges) check(h *history, report reporter) {
	for _, r := range h.order {
		if !c.closed[r.id] {
			c.follow(h, r)
		}
	}
	if h.claims == nil {
		return
	}
	for id, charged := range h.claims.byJob {
		r, due := h.records[id], c.open[id].bill
		if !due.allows(charged) {
			report(id, "of %s was charged %.1f, and owes from %.1f to %.1f", r.user, charged, due.least, due.most)
		}
		// From here on the user's total must hold exactly this, so doubts do not add up.
		if c.settled[r.user] == nil {
			c.settled[r.user] = &bill{}
		}
		c.settled[r.user].add(bill{charged, charged}, 1, 1)
		c.closed[id] = true
		delete(c.open, id)
	}
	c.checkTotals(h, report)
}

// follow adds to a job's bill what it has used since the previous observation.
func (c *charges) follow(h *history, r *record) {
	b := c.open[r.id]
	if b == nil {
		b = &openBill{}
		c.open[r.id] = b
	}
	lag := h.step + h.blur // how late lanai may notice an event that the server gives no time for
	if r.unseen > 0 {
		dearest := h.rate([]request{r.previous.request, r.request}, slices.Repeat([]string{h.site.nodes[0].name}, int(max(r.nodes, r.previous.nodes))))
		b.add(bill{most: dearest.most}, 0, 2*(h.now-h.before+lag)) // a GPU costs up to twice as much on other nodes
	}
	current := r.run()
	if b.run != nil && (b.run != current || r.gone || !r.holdsNodes() && r.ended == 0) {
		b.add(h.rate(b.run.requests, b.run.hosts), -b.unwatched, h.now-b.to+lag)
		b.run = nil
	}
	if current == nil || r.gone {
		return
	}
	rate := h.rate(current.requests, current.hosts)
	if b.run == nil {
		if current.noticed != h.now || b.to == never {
			return
		}
		b.run, b.to, b.unwatched = current, min(max(current.started, h.before-lag), h.now), 0
		b.add(rate, -2*h.blur, 2*h.blur)
	}
	end := h.now
	if r.state == "C" {
		end = r.ended
	}
	length := end - b.to
	b.to = end
	switch was, is := r.previous.state == "S", r.state == "S"; {
	case was && is:
	case was || is:
		b.add(rate, -lag, length+lag)
	case !current.scriptRan || r.state == "E" || r.previous.state == "E":
		b.add(rate, 0, length) // time in a prologue or an epilogue may be free
	default:
		b.add(rate, length, length)
		if h.claims == nil || h.stopped == h.before {
			b.unwatched += length
		} else {
			b.unwatched = 0
		}
	}
	if r.state == "C" {
		b.run, b.to = nil, never
	}
}

func (c *charges) checkTotals(h *history, report reporter) {
	due := map[string]*bill{}
	for _, user := range userNames {
		due[user] = &bill{}
		if settled := c.settled[user]; settled != nil {
			due[user].add(*settled, 1, 1)
		}
	}
	var rates bill
	for id, b := range c.open {
		due[h.records[id].user].add(b.bill, 1, 1)
		if b.run != nil {
			rates.add(h.rate(b.run.requests, b.run.hosts), 1, 1)
		}
	}
	var total float64
	for user, charged := range h.claims.byUser {
		if total += charged[0]; due[user] == nil {
			report(user, "is no user, and was charged %.1f", charged)
		}
	}
	for user, b := range due {
		if charged := h.claims.byUser[user]; !b.allows(charged) {
			report(user, "was charged %.1f in all, and owes from %.1f to %.1f", charged, b.least, b.most)
		}
	}
	// The total was read a moment after the cycle, in which time jobs ran on.
	drift := rates.most[0] * float64(h.now-h.claims.at+h.blur)
	if math.Abs(total-h.claims.fairshare) > drift+total/1000+0.01 {
		report("fairshare", "counts a cost of %.1f, and the users were charged %.1f", h.claims.fairshare, total)
	}
}

func TestChargesCheck(t *testing.T) {
	// Two cores and one of the node's four GPUs cost 4 a second, at three times the price, for 20 s.
	right := usage{240, 40, 20}
	for want, change := range map[string]func(*claims){
		"": func(*claims) {},
		"1 of alice was charged": func(c *claims) {
			c.byJob["1"], c.byUser["alice"], c.fairshare = usage{40, 40, 20}, usage{40, 40, 20}, 40
		},
		"alice was charged [480.0": func(c *claims) { c.byUser["alice"], c.fairshare = usage{480, 80, 40}, 480 },
		"bob was charged":          func(c *claims) { c.byUser["bob"], c.fairshare = right, 480 },
		"eve is no user":           func(c *claims) { c.byUser["eve"], c.fairshare = right, 480 },
		"fairshare counts":         func(c *claims) { c.fairshare = 0 },
	} {
		s := newStage(t, newCharges().check)
		j := changed(runningJob("1", "alice", "n1", 2), func(j *job) { j.gpusPerNode, j.qos = 1, "dear" })
		s.show(j)
		s.now += 20
		s.claims.byUser["alice"], s.claims.fairshare = right, right[0]
		s.show(changed(j, func(j *job) { j.state, j.ended, j.qos = "C", s.now, "cheap" }))
		s.claims.byJob["1"] = right
		change(s.claims)
		s.show()
		s.expect(want)
	}
}
