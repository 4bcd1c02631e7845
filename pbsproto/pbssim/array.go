package pbssim

import (
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

const (
	maxArraySize = 1_000_000
	idleElements = 300 // 6.1 creates no more elements while this many have yet to start
)

type array struct {
	entry     *job
	slotLimit int    // zero means no limit
	uncreated []int  // the indices of the elements that are still to be created
	jobs      []*job // the elements created so far
	slotQueue []*job // those held by the slot limit
	idle      int    // not yet started
	admitted  int    // within the slot limit, and not completed
	active    int    // running or suspended
	slotsUsed int    // what the server takes for the number of running elements
	unended   int
	failed    bool
}

// parseArray reads a request such as "0-9,20%3".
func parseArray(entry *job, request string) (*array, error) {
	a := &array{entry: entry}
	indices, limit, limited := strings.Cut(request, "%")
	var err error
	if limited {
		if a.slotLimit, err = strconv.Atoi(limit); err != nil || a.slotLimit < 1 {
			return nil, badValue("job_array_request")
		}
	}
	for item := range strings.SplitSeq(indices, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 31)
		last, err2 := strconv.ParseUint(to, 10, 31)
		if err1 != nil || err2 != nil || last < first || len(a.uncreated)+int(last-first) >= maxArraySize {
			return nil, badValue("job_array_request")
		}
		for i := first; i <= last; i++ {
			a.uncreated = append(a.uncreated, int(i))
		}
	}
	slices.Sort(a.uncreated)
	a.uncreated = slices.Compact(a.uncreated)
	return a, nil
}

// growArray creates the elements that are due.
func (s *Server) growArray(a *array) {
	for len(a.uncreated) > 0 && (!s.is6() || a.idle < idleElements) {
		entry, index := a.entry, strconv.Itoa(a.uncreated[0])
		j := &job{
			id: strings.Replace(entry.id, "[]", "["+index+"]", 1), name: entry.name + "-" + index,
			user: entry.user, group: entry.group, queue: entry.queue, queued: s.now.Unix(),
			holds: entry.holds, notBefore: entry.notBefore, depends: slices.Clone(entry.depends),
			runTime: entry.runTime, endStatus: entry.endStatus, overruns: entry.overruns, prologueExit: entry.prologueExit,
			attrs: with(slices.Clone(entry.attrs), pbsproto.Attr{Name: "job_array_request", Op: pbsproto.OpUnset}),
			array: a, index: a.uncreated[0],
		}
		a.uncreated, a.jobs = a.uncreated[1:], append(a.jobs, j)
		a.idle++
		a.unended++
		holdsBack := !strings.EqualFold(s.attrs.Get("moab_array_compatible"), "false")
		if j.slotHeld = holdsBack && a.slotLimit > 0 && a.admitted >= a.slotLimit; j.slotHeld {
			a.slotQueue = append(a.slotQueue, j)
		} else {
			a.admitted++
		}
		s.register(j)
		s.settle(j)
		s.awaitDependencies(j)
	}
}

// freeSlot counts one running element less. Torque does that only when a MOM reports
// that an element has ended, and 6.1 also when a MOM gives one back. An element that
// leaves its nodes in any other way keeps its slot, and takes another at its next start.
func (j *job) freeSlot() {
	if j.array != nil && j.array.slotsUsed > 0 {
		j.array.slotsUsed--
	}
}

// recountSlots is what a server does as it starts. 6.1 counts the running elements.
// Earlier versions keep their count, and free a slot again for each completed element.
func (s *Server) recountSlots() {
	for j := range s.eachJob {
		switch {
		case s.is6() && j.array != nil:
			j.array.slotsUsed = j.array.active
		case j.state == completed:
			j.freeSlot()
		}
	}
}

func (s *Server) elementStarted(j *job) {
	j.array.active++
	if s.is2() || j.array.slotsUsed < len(j.array.jobs) {
		j.array.slotsUsed++
	}
	if j.starts == 1 {
		j.array.idle--
		s.growArray(j.array)
	}
}

func (s *Server) elementDone(j *job) {
	a := j.array
	a.unended--
	a.failed = a.failed || j.exitStatus != "0"
	if j.starts == 0 {
		a.idle--
	}
	if !j.slotHeld {
		a.admitted--
	}
	for len(a.slotQueue) > 0 && a.admitted < a.slotLimit {
		next := a.slotQueue[0]
		if a.slotQueue = a.slotQueue[1:]; next.state != completed {
			next.slotHeld = false
			a.admitted++
			s.settle(next)
		}
	}
	s.growArray(a)
	if a.unended == 0 && a.entry.state != completed {
		s.retire(a.entry)
	}
}
