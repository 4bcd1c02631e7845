package fit

import (
	"slices"

	"lanai/sched"
)

// Booking is a start time and a placement for a waiting job. A search that finds none returns nil.
type Booking struct {
	Start     sched.Time
	Placement sched.Placement

	held []nodeAmounts // worked out from the placement when first needed
}

func (p *Profile) heldBy(j *JobInfo, b *Booking) []nodeAmounts {
	if b.held == nil {
		b.held = p.index.amountsOf(j, b.Placement)
	}
	return b.held
}

func (p *Profile) bookingOf(j *JobInfo, start sched.Time, picks []pick) *Booking {
	if picks == nil {
		return nil
	}
	b := &Booking{Start: start, Placement: p.placement(j, picks)}
	if p.index.anyCards {
		p.assignCards(j, picks, j.From(start), b.Placement)
	}
	return b
}

// Book takes a job's nodes and limits for the time of a booking. It does not check that they are free.
func (p *Profile) Book(j *JobInfo, b *Booking) {
	p.allocate(j, p.heldBy(j, b), j.From(b.Start))
	p.countBooking(j, b, 1)
}

// Start is Book for a job that starts now.
func (p *Profile) Start(j *JobInfo, b *Booking) {
	p.Book(j, b)
	p.useSoftHeadroom(b.Placement)
}

// Cancel undoes Book.
func (p *Profile) Cancel(j *JobInfo, b *Booking) {
	p.release(j, p.heldBy(j, b))
	p.countBooking(j, b, -1)
}

// RefusalBeside is Refusal at the hard level for a job that is booked, not counting that booking.
func (p *Profile) RefusalBeside(j *JobInfo, b *Booking) sched.Reason {
	p.countBooking(j, b, -1)
	defer p.countBooking(j, b, 1)
	return p.Refusal(j, Hard)
}

func (p *Profile) countBooking(j *JobInfo, b *Booking, times int64) {
	if len(j.Limits) == 0 {
		return
	}
	p.countJob(j, p.index.footprintOf(j, b.Placement), j.From(b.Start), times)
}

// StillFits reports whether a booking from an earlier cycle could be made again.
func (p *Profile) StillFits(j *JobInfo, b *Booking) bool {
	held := p.heldBy(j, b)
	return len(held) > 0 && len(held) == len(b.Placement) && p.index.namesItsCards(b.Placement) && p.keepsItsUnits(j, b) &&
		!slices.ContainsFunc(held, func(h nodeAmounts) bool { return !j.class.includes(h.node) }) &&
		p.nodesAllow(j, held, b.Start, j.Length) == b.Start &&
		p.refusalOn(j, p.index.footprintOf(j, b.Placement), b.Start, Hard).Cause == ""
}

// nodesAllow returns the first time from start on when the nodes all have those amounts
// free for so long. The headroom of idle GPUs is not asked for: the job has its place already.
func (p *Profile) nodesAllow(j *JobInfo, held []nodeAmounts, start sched.Time, length sched.Duration) sched.Time {
	for settled := false; !settled && start < sched.Never; {
		settled = true
		for _, h := range held {
			p.need = p.need[:0]
			for _, a := range h.amounts {
				if a.Resource != dimSpareCores && a.Resource != dimSpareMemory {
					p.need = append(p.need, a)
				}
			}
			if t := p.freeFor(j, h.node, false).Earliest(start, sched.Time(length), p.need); t > start {
				start, settled = t, false
			}
		}
	}
	return start
}

// FitAt returns where a job can start at one time within its limits, if anywhere.
func (p *Profile) FitAt(j *JobInfo, start sched.Time, level Level) *Booking {
	return p.bookingOf(j, start, p.fitAt(j, start, level))
}

func (p *Profile) fitAt(j *JobInfo, start sched.Time, level Level) []pick {
	s := search{start: start, fewNodes: j.fewNodes}
	return p.withinLimits(j, p.place(j, s), s, level)
}

// FitNow is FitAt for a job that is to start at once, which also heeds the soft headroom
// of idle GPUs. If the nodes have no room, that is noted in failures, which may be nil.
func (p *Profile) FitNow(j *JobInfo, level Level, failures *NoFitCache) *Booking {
	if p.Refusal(j, level).Cause != "" {
		return nil
	}
	picks := p.placeNow(j)
	if picks == nil && failures != nil {
		failures.add(p, j, p.roomFound+1)
	}
	return p.bookingOf(j, p.now, p.withinLimitsNow(j, picks, level))
}

// HasRoom reports whether the nodes have room for a job at one time, whatever its limits.
// It consults and adds to failures.
func (p *Profile) HasRoom(j *JobInfo, start sched.Time, failures *NoFitCache) bool {
	return p.hasRoom(j, search{start: start, anyWillDo: true}, failures)
}

// HasRoomUnreserved is HasRoom now, as if there were no reservations and users could always share.
func (p *Profile) HasRoomUnreserved(j *JobInfo, failures *NoFitCache) bool {
	return p.hasRoom(j, search{start: p.now, anyWillDo: true, ignoreReservations: true}, failures)
}

func (p *Profile) hasRoom(j *JobInfo, s search, failures *NoFitCache) bool {
	if failures.RulesOut(p, j) {
		return false
	}
	if p.place(j, s) == nil {
		failures.add(p, j, p.roomFound+1)
		return false
	}
	return true
}

// withinLimits returns the picks of a search if the job's limits allow them. If they do not,
// the search is repeated for nodes that those limits count already, and then for the smallest.
func (p *Profile) withinLimits(j *JobInfo, picks []pick, s search, level Level) []pick {
	if picks == nil || len(j.Limits) == 0 || p.refusalOn(j, p.footprintOn(j, picks), s.start, level).Cause == "" {
		return picks
	}
	switch {
	case j.fewNodes && !s.ownNodes && !s.frugal:
		s.ownNodes = true
	case p.index.mayBeAlone(j) && !s.frugal:
		s.ownNodes, s.frugal = false, true
	default:
		return nil
	}
	return p.withinLimits(j, p.place(j, s), s, level)
}
