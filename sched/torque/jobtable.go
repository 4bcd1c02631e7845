package torque

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"lanai/sched"
	"lanai/sched/torque/request"
)

// jobTable holds every job as it was last read.
type jobTable struct {
	jobs    map[string]*Job
	counts  map[stateCount]int64
	changed map[string]bool // since the last Cluster
	wanted  map[string]bool // to be read by id
	// unsettled holds the jobs that are arriving or ending, and since when.
	unsettled map[string]time.Time
	// dependents holds, by a job's or an array's number, the jobs that wait for it.
	dependents map[uint64]map[string]bool
	// advanced holds the numbers of jobs that have just started or ended, and
	// freedSlots the arrays with an element that has ended. Either may release others.
	advanced    map[uint64]bool
	freedSlots  map[string]bool
	restartedAt sched.Time      // when the server last started
	bound       map[string]bool // the jobs that the server will start only where they were before

	defaults    map[string]request.Defaults // by queue
	requests    map[requestKey]*asked
	slotLimits  map[string]int64
	arrays      map[string]*arraySlots
	dirtyArrays map[string]bool     // since the last Cluster
	newElements map[string][]string // by array, where its limit is yet to be read
}

type requestKey struct {
	text     string
	defaults request.Defaults
}

func newJobTable() jobTable {
	return jobTable{
		jobs: map[string]*Job{}, counts: map[stateCount]int64{}, changed: map[string]bool{}, wanted: map[string]bool{},
		unsettled: map[string]time.Time{}, bound: map[string]bool{},
		dependents: map[uint64]map[string]bool{}, advanced: map[uint64]bool{}, freedSlots: map[string]bool{},
		requests: map[requestKey]*asked{}, slotLimits: map[string]int64{}, newElements: map[string][]string{},
		arrays: map[string]*arraySlots{}, dirtyArrays: map[string]bool{},
	}
}

func (t *jobTable) forgetRequests() {
	clear(t.requests)
	clear(t.slotLimits)
}

// request returns what a job asks for, from the cache if another job has asked for the
// same.
func (t *jobTable) request(s *jobStatus, site *request.Site) *asked {
	s.spec.Defaults = t.defaults[s.queue]
	key := requestKey{s.spec.String(), s.spec.Defaults}
	if s.spec.Tasks != "" || len(s.spec.TaskInfo) > 0 {
		return readRequest(s.spec, key.text, site) // its text does not hold the server's own reading
	}
	a := t.requests[key]
	if a == nil {
		if len(t.requests) == maxCachedRequests {
			clear(t.requests)
		}
		a = readRequest(s.spec, key.text, site)
		t.requests[key] = a
	}
	return a
}

// put records a job, and returns its id.
func (t *jobTable) put(s *jobStatus, site *request.Site, now time.Time) string {
	j, old := s.job(t.request(s, site), sched.Time(now.Unix())), t.jobs[s.id]
	if j.Array != "" {
		var known bool
		if j.ArraySlots, known = t.slotLimits[j.Array]; !known {
			t.newElements[j.Array] = append(t.newElements[j.Array], j.ID)
			if old != nil {
				j.ArraySlots = old.ArraySlots
			}
		}
	}
	if j.State != sched.Waiting {
		delete(t.bound, j.ID)
		if old != nil && old.State != sched.Waiting && old.StartCount == j.StartCount {
			j.interrupted, j.resumed, j.disputed = old.interrupted, old.resumed, old.disputed
			if old.State == sched.Suspended && j.State != sched.Suspended {
				j.resumed = sched.Time(now.Unix())
			}
		}
		j.interrupted = j.interrupted || j.State == sched.Suspended || j.Started < t.restartedAt
	} else if (t.bound[j.ID] || s.staged()) && !j.Finished {
		j.bindTo(s.execHost)
	}
	delete(t.wanted, j.ID)
	if old == nil || old.NativeState != j.NativeState || old.State != j.State || old.Starting != j.Starting || old.Blocked != j.Blocked {
		delete(t.unsettled, j.ID)
		if j.State == sched.Exiting || s.letter == "T" || j.Blocked.Cause == sched.NotYet || j.Starting {
			t.unsettled[j.ID] = now
		}
	}
	t.replace(old, j)
	return j.ID
}

// bindTo makes a job ask for just what it had, as Torque will start it nowhere else.
func (j *Job) bindTo(execHost string) {
	held := request.Presumed(&j.Request, execHost)
	if len(held) == 0 || held.Total().GPUs > 0 {
		j.Blocked = sched.Reason{Cause: sched.Unsupported, Text: fmt.Sprintf(
			"a checkpoint or staged files tie it to its earlier nodes (%s), where Torque cannot safely start it again; submit it anew", execHost)}
		return
	}
	j.boundTo, j.Request.Parts = held[0].Node, nil
	for _, slot := range held {
		j.Request.Parts = append(j.Request.Parts, sched.Part{Tasks: 1, Task: slot.Held, Host: slot.Node})
	}
}

// replace puts j in the place of old, which may be nil, keeping whatever pointers it can.
func (t *jobTable) replace(old, j *Job) {
	if old != nil {
		if reflect.DeepEqual(old.Job, j.Job) {
			j.Job, j.order = old.Job, old.order
			if reflect.DeepEqual(old, j) {
				return
			}
		}
		t.tally(old, -1)
		if old.NativeState != j.NativeState {
			t.progressed(old, j.Finished)
		}
	}
	t.jobs[j.ID], t.changed[j.ID] = j, true
	t.tally(j, 1)
}

// progressed notes that a job has changed state, which may release the jobs that wait for
// it or for its array's slot.
func (t *jobTable) progressed(j *Job, ended bool) {
	if len(t.dependents[j.order.number]) > 0 {
		t.advanced[j.order.number] = true
	}
	if ended && j.Array != "" {
		t.freedSlots[j.Array] = true
	}
}

// tally enters a job in the counts and indexes, or with a step of -1 takes it out.
func (t *jobTable) tally(j *Job, step int64) {
	for _, c := range []stateCount{stateCountOf(j), {queue: j.Queue}} {
		if t.counts[c] += step; t.counts[c] == 0 {
			delete(t.counts, c)
		}
	}
	if j.Array != "" {
		if t.arrays[j.Array] == nil {
			t.arrays[j.Array] = &arraySlots{lostBy: map[string]int64{}}
		}
		t.arrays[j.Array].count(j, step)
		t.dirtyArrays[j.Array] = true
	}
	if j.NativeState != "H" {
		return
	}
	for word := range strings.FieldsFuncSeq(j.Depend, func(c rune) bool { return c == ':' || c == ',' }) {
		awaited, rest := leadingNumber(word)
		switch waiting := t.dependents[awaited]; {
		case rest == word:
		case step < 0:
			if delete(waiting, j.ID); len(waiting) == 0 {
				delete(t.dependents, awaited)
			}
		case waiting == nil:
			t.dependents[awaited] = map[string]bool{j.ID: true}
		default:
			waiting[j.ID] = true
		}
	}
}

// mark changes what is remembered of a started job.
func (t *jobTable) mark(id string, change func(*Job)) {
	if old := t.jobs[id]; old != nil && old.State != sched.Waiting {
		j := old.clone()
		change(j)
		t.replace(old, j)
	}
}

// setSlotLimit gives an array's new elements the limit that the server shows, which is 0
// for none.
func (t *jobTable) setSlotLimit(array string, elements []string, limit int64) {
	t.slotLimits[array] = limit
	delete(t.newElements, array)
	delete(t.unsettled, array)
	for _, id := range elements {
		if old := t.jobs[id]; old != nil && old.ArraySlots != limit {
			j := old.clone()
			j.ArraySlots = limit
			t.replace(old, j)
		}
	}
}

func (t *jobTable) drop(id string) {
	if j := t.jobs[id]; j != nil {
		t.tally(j, -1)
		t.changed[id] = true
		if !j.Finished {
			t.progressed(j, true)
		}
	}
	delete(t.jobs, id)
	delete(t.wanted, id)
	delete(t.unsettled, id)
	delete(t.bound, id)
}

// missing records that the server does not know a job. One that the table has
// never held may be on its way in: the accounting log tells of it a moment early.
func (t *jobTable) missing(id string, now time.Time) {
	if t.jobs[id] != nil {
		t.drop(id)
		return
	}
	delete(t.wanted, id)
	t.expect(id, now)
}

// expect has a job read again for half a second, as it may be about to change.
func (t *jobTable) expect(id string, now time.Time) {
	if _, expected := t.unsettled[id]; !expected {
		t.unsettled[id] = now.Add(time.Second/2 - settleWithin)
	}
}

func (j *Job) clone() *Job {
	c := *j
	c.Job = new(*j.Job)
	return &c
}
