package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
)

// Obstacles returns each limit that keeps a job from starting now and, if the nodes have
// no room either, a summary of their causes. Then waitsFor lists the running jobs that must
// end where it can start soonest.
func (p *Profile) Obstacles(j *JobInfo, causes []NodeCause) (reasons []sched.Reason, waitsFor []*sched.Job) {
	picks := p.withinLimitsNow(j, p.placeNow(j), Hard)
	if picks == nil {
		picks = p.placeNow(j)
	}
	f, u := (*footprint)(nil), j.leastUsage
	if picks != nil {
		f = new(p.footprintOn(j, picks))
		u = j.usageWith(*f)
	}
	for i := range j.Limits {
		if measure := p.shortOf(j, &j.Limits[i], f, p.now, Hard); measure >= 0 {
			reasons = append(reasons, p.explainLimit(&j.Limits[i], measure, &u))
		}
	}
	if picks != nil {
		return reasons, nil
	}
	return append(reasons, sched.Reason{Cause: sched.NoRoom, Text: shortage(j, causes)}), p.inTheWayOf(j)
}

func (p *Profile) inTheWayOf(j *JobInfo) (jobs []*sched.Job) {
	start, picks := p.earliest(j, sched.Window{Start: p.now, End: sched.Never}, Hard)
	listed := map[*JobInfo]bool{}
	for _, k := range picks {
		if p.room(j, k.part, k.node, &search{start: p.now}) >= k.tasks {
			continue
		}
		for _, a := range p.nodes[k.node].allocations {
			if a.Start == p.now && a.End <= start && !listed[a.job] {
				jobs, listed[a.job] = append(jobs, a.job.Job), true
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *sched.Job) int { return cmp.Or(cmp.Compare(a.End(), b.End()), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// RefusalInFull returns the job's Refused. If the nodes can never take it, that gains
// a tally of why, in words that do not change with what is running.
func (p *Profile) RefusalInFull(j *JobInfo) sched.Reason {
	r := j.Refused
	if j.class == nil || r.Cause != sched.Impossible || r != j.class.verdict {
		return r
	}
	causes := p.nodeCauses(j, true)
	if len(causes) > 0 && causes[0].kind == causeReady {
		if causes[0].Text = "suitable"; len(j.class.sets) > 1 {
			causes[0].Text += ", but a job cannot span partitions or node sets"
		}
	}
	r.Text += " (" + tally(causes) + ")"
	return r
}
