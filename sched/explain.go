package sched

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Explanation is everything that keeps a job waiting.
type Explanation struct {
	Reasons []Reason    `json:"reasons"` // the first is the plan's
	Never   bool        `json:"never"`   // waiting cannot help
	Nodes   []NodeCause `json:"nodes"`   // every node, by why it cannot take the job now
	Promise Time        `json:"promise,omitempty"`
	Ahead   int         `json:"ahead"` // higher jobs in line for the same nodes
	// WaitsFor lists the running jobs that must end where it can start soonest.
	WaitsFor []*Job `json:"-"`
	// LongestNow is the longest walltime with which it would start now, or 0.
	LongestNow Duration `json:"longest_now,omitempty"`
	// Short is one line for the job's comment. It has no counts of nodes or jobs,
	// so that it seldom changes.
	Short string `json:"short"`
}

// Explain says why a job waits, from the state in which the plan left the
// cluster. The job need not be in the snapshot. It takes time in proportion to
// the nodes and the waiting jobs.
func (p *Plan) Explain(j *Job) Explanation {
	c, done := p.ask()
	defer done()
	if j.State != Waiting {
		return Explanation{}
	}
	defer c.setAside(j)()
	d := c.demandOf(j)
	e := c.entryOf(j)
	if e == nil {
		e = c.newcomer(d)
	}
	var x Explanation
	if e.promised {
		x.Promise = e.booked.start
	}
	x.add(j.Blocked)
	x.add(d.refused)
	if j.NotBefore > c.now {
		x.add(c.notBefore(j))
	}
	if q := d.owner.queue; q != nil && q.Stopped {
		x.add(d.owner.stopped)
	}
	if cause := e.reason.Cause; cause == Behind || cause == Preempting || e.overCap {
		x.add(e.reason)
	}
	if d.shape != nil && j.Blocked.Cause != Unsupported {
		x.Nodes = c.nodeCauses(d, false)
		if d.refused.Cause == "" {
			c.explainInLine(&x, e)
		} else if i := slices.Index(x.Reasons, d.shape.verdict); i >= 0 && d.refused.Cause == Impossible {
			x.Reasons[i].Text += " (" + c.unsuited(d) + ")"
		}
	}
	if len(x.Reasons) == 0 {
		x.add(e.reason)
	}
	x.Never = slices.ContainsFunc(x.Reasons, func(r Reason) bool { return r.Cause.Never() })
	x.Short = c.short(&x, e)
	return x
}

func (x *Explanation) add(r Reason) {
	if r.Cause != "" {
		x.Reasons = append(x.Reasons, r)
	}
}

func (c *cycle) explainInLine(x *Explanation, e *entry) {
	d, free := e.demand, len(x.Reasons) == 0
	picks := c.fitNow(d)
	if picks == nil {
		picks = c.placeNow(d)
	}
	w := d.drawWith(c.footprintOn(d, picks))
	for i := range d.quotas {
		if measure := c.shortOf(&d.quotas[i], &w, d.from(c.now), hard); measure >= 0 {
			x.add(c.explainLimit(e, &d.quotas[i], measure, &w))
		}
	}
	if picks == nil {
		x.add(Reason{NoRoom, c.shortage(d, x.Nodes)})
		x.WaitsFor = c.inTheWayOf(d)
	}
	if free && len(x.Reasons) > 0 {
		x.LongestNow = c.longestNow(d)
	}
	for _, t := range c.line {
		other := &c.entries[t.entry]
		if other == e || other.priority < e.priority {
			break
		}
		if other.reason.Cause.InLine() && other.setID == e.setID {
			x.Ahead++
		}
	}
}

func (c *cycle) explainLimit(e *entry, q *quota, measure int, w *draw) Reason {
	r, p := q.reason(measure), c.pool(q.pool)
	used := -p.free.At(c.now)[measure]
	if k := &p.kept; k.job != nil && k.job != e.job && k.during.Contains(c.now) {
		used -= k.quota.taken(&k.draw, measure)
	}
	switch {
	case used+q.taken(w, measure) <= q.bounds[measure].Hard && p.kept.job != nil && p.kept.job != e.job:
		r.Text += ", and what is left is kept for job " + p.kept.job.ID
	case used+q.taken(w, measure) <= q.bounds[measure].Hard:
		r.Text += ", and what is left is promised to another job"
	case q.Kind == clusterPool:
		r.Text += fmt.Sprintf(": %d of %d are taken", used, q.bounds[measure].Hard)
	default:
		r.Text += ", and has " + measured(measure, used)
	}
	return r
}

func (c *cycle) inTheWayOf(d *demand) (jobs []*Job) {
	at, picks := c.earliest(d, Window{c.now, Never}, hard)
	listed := map[*Job]bool{}
	for _, k := range picks {
		if c.room(d, k.part, k.host, &search{at: c.now}) >= k.tasks {
			continue
		}
		for _, t := range c.ledgers[k.host].tenants {
			if t.Start == c.now && t.End <= at && !listed[t.job] {
				jobs, listed[t.job] = append(jobs, t.job), true
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(cmp.Compare(a.End(), b.End()), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// longestNow finds the longest walltime with which a job would start now.
func (c *cycle) longestNow(d *demand) Duration {
	failsWith := func(seconds int) bool {
		shorter := *d.job
		shorter.Request.Walltime = Duration(seconds + 1)
		d := c.suppose(&shorter)
		return d.refused.Cause != "" || c.fitNow(d) == nil
	}
	if failsWith(0) {
		return 0
	}
	return Duration(sort.Search(int(d.length), failsWith))
}

// unsuited says why the nodes can never take a job, in words that do not change
// with what is running.
func (c *cycle) unsuited(d *demand) string {
	causes := c.nodeCauses(d, true)
	if len(causes) > 0 && causes[0].kind == causeReady {
		causes[0].Text = "suitable"
		if len(d.shape.domains) > 1 {
			causes[0].Text += ", but a job cannot span partitions or node sets"
		}
	}
	return tally(causes)
}

// shortage sums up why too few nodes can take a job.
func (b *book) shortage(d *demand, causes []NodeCause) string {
	usable := slices.DeleteFunc(slices.Clone(causes), func(n NodeCause) bool { return n.kind == causeUnsuited })
	return fmt.Sprintf("it needs %s; of the nodes that suit it, %s", d.job.Request.String(), tally(usable))
}

func tally(causes []NodeCause) string {
	const shown = 4
	var words []string
	for _, n := range causes[:min(len(causes), shown)] {
		words = append(words, fmt.Sprintf("%s: %s", plural(len(n.Nodes), "node"), n.Text))
	}
	if len(causes) > shown {
		words = append(words, plural(len(causes)-shown, "more cause"))
	}
	return cmp.Or(strings.Join(words, "; "), "there are none")
}

func (c *cycle) short(x *Explanation, e *entry) string {
	if len(x.Reasons) == 0 {
		return "it can start now"
	}
	text := cmp.Or(e.reason, x.Reasons[0]).Text
	if x.Never {
		never := slices.IndexFunc(x.Reasons, func(r Reason) bool { return r.Cause.Never() })
		return "can never run: " + x.Reasons[never].Text
	}
	if x.Reasons[0].Cause == NoRoom && (e.reason == noRoom || e.booked.placement != nil && e.reason.Cause == NoRoom || e.reason.Cause == "") {
		// The cause that holds back the most nodes changes least.
		var most NodeCause
		for _, n := range x.Nodes {
			if n.kind != causeReady && n.kind != causeUnsuited && len(n.Nodes) > len(most.Nodes) {
				most = n
			}
		}
		if text = "waiting for " + cmp.Or(most.brief, "nodes"); len(e.quotas) > 0 {
			if r := c.refusal(e.demand, c.now, hard); r.Cause != "" {
				text = r.Text
			}
		}
	}
	if x.Promise != 0 && e.reason != preempting {
		text += "; starts by " + c.clock(x.Promise)
	}
	return text
}
