package fit

import (
	"errors"

	"lanai/sched"
)

// Force returns where a job can start now on an administrator's word, or why it cannot.
// The headroom of idle GPUs does not hold it back. Licences and array slots always do.
func (p *Profile) Force(j *JobInfo, ignoreLimits, ignoreReservations bool) (sched.Placement, error) {
	j = j.WithoutHeadroom()
	s := search{start: p.now, fewNodes: j.fewNodes, ignoreReservations: ignoreReservations}
	if picks := p.withinLimits(j, p.place(j, s), s, Hard); picks != nil {
		return p.bookingOf(j, p.now, picks).Placement, nil
	}
	picks := p.place(j, s)
	if picks == nil {
		return nil, errors.New(shortage(j, p.NodeCauses(j)))
	}
	f := p.footprintOn(j, picks)
	for i := range j.Limits {
		l := &j.Limits[i]
		if measure := p.shortOf(j, l, &f, p.now, Hard); measure >= 0 && (!ignoreLimits || l.heldWhileSuspended()) {
			return nil, errors.New(l.reason(measure).Text)
		}
	}
	return p.bookingOf(j, p.now, picks).Placement, nil
}
