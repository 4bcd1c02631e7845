package command

import (
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/report"
	"lanai/sched/units"
)

// diagnosis is checkjob's account of why a job waits.
type diagnosis struct {
	Reasons    []string       `json:"reasons"`
	Never      bool           `json:"never"` // waiting cannot help
	Nodes      []nodeCause    `json:"nodes,omitempty"`
	Promise    sched.Time     `json:"promised_start,omitempty"`
	WaitsFor   []string       `json:"waits_for_jobs,omitempty"`
	Ahead      int            `json:"jobs_ahead"`
	LongestNow sched.Duration `json:"longest_walltime_now,omitempty"`
	Remedies   []string       `json:"remedies,omitempty"`

	now sched.Time
}

type nodeCause struct {
	Cause string   `json:"cause"`
	Nodes []string `json:"nodes"`
}

// diagnose explains a waiting job. If node is given, it speaks of that node alone.
func (r *request) diagnose(w sched.Wait, node string) *diagnosis {
	if w.Reason.Cause == report.Ready {
		return &diagnosis{Reasons: []string{w.Reason.Text}}
	}
	j, e := w.Job, ask(r, r.view.Explain, w.Job)
	d := &diagnosis{Never: e.Never, Promise: e.Promise, Ahead: e.Ahead, LongestNow: e.LongestNow, now: r.now}
	for _, other := range e.WaitsFor {
		d.WaitsFor = append(d.WaitsFor, shortID(other))
	}
	if len(e.Reasons) == 0 {
		e.Reasons = []sched.Reason{w.Reason}
	}
	for _, reason := range e.Reasons {
		d.Reasons = append(d.Reasons, reason.Text)
		d.Remedies = append(d.Remedies, r.remedies(j, reason.Cause)...)
	}
	if failure := r.view.Redact(r.view.JobDetail(j).StartFailure); failure != "" && !strings.Contains(strings.Join(d.Reasons, " "), failure) {
		d.Reasons = append(d.Reasons, "its last start failed: "+failure)
	}
	if e.LongestNow > 0 && e.LongestNow < j.Request.Duration() {
		// A minute less, or it would no longer fit by the time that it is typed.
		if fits := (e.LongestNow - sched.Minute) / sched.Minute * sched.Minute; fits > 0 {
			d.Remedies = append(d.Remedies, fmt.Sprintf("a walltime of %s or less fits now: qalter -l walltime=%d:%02d:00 %s",
				e.LongestNow, fits/sched.Hour, fits%sched.Hour/sched.Minute, shellID(j)))
		}
	}
	d.Remedies = distinctInOrder(d.Remedies)

	for _, c := range e.Nodes {
		if node == "" {
			d.Nodes = append(d.Nodes, nodeCause{c.Text, c.Nodes})
		} else if slices.Contains(c.Nodes, node) {
			d.Nodes = append(d.Nodes, nodeCause{c.Text, []string{node}})
		}
	}
	if node != "" && len(d.Nodes) == 0 {
		d.Nodes = []nodeCause{{"the node itself is not what stops it", []string{node}}}
	}
	return d
}

// shellID returns a job's id as it must be typed into a shell.
func shellID(j *sched.Job) string {
	if id := shortID(j); strings.Contains(id, "[") {
		return "'" + id + "'"
	}
	return shortID(j)
}

func (r *request) remedies(j *sched.Job, cause sched.Cause) []string {
	switch cause {
	case sched.Held:
		var list []string
		detail := r.view.JobDetail(j)
		if len(detail.Holds) > 0 {
			list = append(list, "lift lanai's hold: releasehold "+shellID(j))
		}
		if command := qrls(j, detail); command != "" {
			list = append(list, "lift Torque's hold: "+command)
		}
		return list
	case sched.NotYet:
		return []string{"move its start time with qalter -a"}
	case sched.QueueStopped:
		return []string{"an administrator can start the queue: qstart " + j.Queue}
	case sched.AtLimit, sched.ArraySlots:
		return []string{"it starts by itself once other jobs under the same limit have ended"}
	case sched.NodesDown:
		return []string{"it needs nodes to come back; diagnose -n shows which are out"}
	case sched.Impossible, sched.OverLimit, sched.Unsupported, sched.NoAccess:
		return []string{"change its request with qalter, or cancel it and submit another"}
	}
	return nil
}

func (d *diagnosis) text(p *printer, verbose bool) {
	list := func(t tint, title string, items []string) {
		if len(items) > 0 {
			p.tinted(t, "%s", title)
		}
		for _, item := range items {
			p.paragraph(plain, "  - ", item)
		}
	}
	if d.Never {
		list(red, "Why it cannot run as it is:", d.Reasons)
	} else {
		list(bold, "Why it waits:", d.Reasons)
	}
	list(bold, "Nodes:", mapped(d.Nodes, func(c nodeCause) string {
		if verbose {
			return c.Cause + ": " + units.HostRanges(c.Nodes)
		}
		return c.Cause + ": " + some(strings.Split(units.HostRanges(c.Nodes), ","))
	}))
	if len(d.WaitsFor) > 0 {
		p.paragraph(plain, "", "It waits for these running jobs to end: "+some(d.WaitsFor)+".")
	}
	list(bold, "What would let it start:", d.Remedies)
	if d.Promise != 0 {
		p.paragraph(green, "", fmt.Sprintf("It is promised a start by %s (in %s), and may start sooner.", p.date(d.Promise), max(report.Until(d.now, d.Promise), 0)))
	}
	if d.Ahead > 0 {
		p.line("Ahead of it in line for the same nodes: %s.", units.Count(d.Ahead, "job"))
	}
}
