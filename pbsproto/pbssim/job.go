package pbssim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/pbsproto"
)

// A job's states.
const (
	queued    = "Q"
	held      = "H"
	waiting   = "W"
	running   = "R"
	suspended = "S"
	completed = "C"
)

// Exit statuses that Torque gives.
const (
	exitAborted  = -2
	exitRetry    = -3
	exitPrologue = -14 // what 6.1 has for exitRetry after a prologue
	exitWalltime = -11
	exitKilled   = 271
)

type job struct {
	id, name, user, group string
	rank                  int
	queue                 *queue
	state                 string
	holds                 string         // of "uos"
	attrs                 pbsproto.Attrs // those that the server only keeps
	purged                bool

	created, queued, modified, eligible, notBefore, started, completed int64

	firstStart int64 // of a checkpointed job, whose status goes on showing it

	runTime      time.Duration // zero means that it runs until something ends it
	overruns     bool
	prologueExit int
	endStatus    int
	starts       int
	generation   int // rises whenever a timer that was set for the job no longer applies
	ranBefore    time.Duration
	resumed      time.Time
	launched     bool // the MOM has taken it
	stuck        bool // it never ends, as happens on 6.1 when its destination names a host twice
	exitStatus   string
	allocations  []allocation
	execHost     string
	execGPUs     string

	array      *array // of which this is an element
	elements   *array // of which this is the array's own entry
	index      int
	slotHeld   bool
	depends    []dependency
	dependents []*job
}

func (j *job) active() bool { return j.state == running || j.state == suspended }

// Job returns a job's full status, as a manager sees it.
func (s *Server) Job(id string) (status pbsproto.Object, found bool) {
	defer s.lock()()
	j := s.jobs[id]
	if j == nil {
		return pbsproto.Object{}, false
	}
	return pbsproto.Object{Name: j.id, Attrs: s.jobAttrs(j, nil, func(string) bool { return true })}, true
}

// JobIDs returns, oldest first, the jobs in any of the given states, such as "QR"; with "", all.
func (s *Server) JobIDs(states string) []string {
	defer s.lock()()
	var ids []string
	for j := range s.eachJob {
		if j.elements == nil && (states == "" || strings.Contains(states, j.state)) {
			ids = append(ids, j.id)
		}
	}
	return ids
}

// End makes a running job's script exit.
func (s *Server) End(id string, exitStatus int) error {
	return s.whileActive(id, func(j *job) { s.finish(j, exitStatus) })
}

func (s *Server) job(id string) (*job, error) {
	if j := s.jobs[id]; j != nil {
		return j, nil
	}
	return nil, refuse(pbsproto.CodeUnknownJob, "Unknown Job Id")
}

func (s *Server) eachJob(yield func(*job) bool) {
	for _, j := range s.order {
		if !j.purged && !yield(j) {
			return
		}
	}
}

func badState(j *job) error {
	return refuse(pbsproto.CodeBadState, "Request invalid for state of job MSG=invalid state for job - %s", j.state)
}

func (s *Server) register(j *job) {
	s.lastRank++
	j.rank, j.created = s.lastRank, s.now.Unix()
	s.jobs[j.id], s.order = j, append(s.order, j)
}

// settle works out the state of a job that is not running, after any change to it.
func (s *Server) settle(j *job) {
	j.modified = s.now.Unix()
	if j.active() || j.state == completed {
		return
	}
	switch {
	case j.holds != "" || j.slotHeld:
		j.state, j.eligible = held, 0
	case j.notBefore > s.now.Unix():
		j.state, j.eligible = waiting, 0
		s.after(time.Unix(j.notBefore, 0).Sub(s.now), func() {
			if j.state == waiting && j.notBefore <= s.now.Unix() {
				s.settle(j)
				s.wake(pbsproto.WakeNewJob)
			}
		})
	default:
		j.state, j.eligible = queued, cmp.Or(j.eligible, s.now.Unix())
	}
}

// planEnd arranges for a job that has just started or resumed to end.
func (s *Server) planEnd(j *job) {
	j.generation++
	length, status := j.runTime, j.endStatus
	seconds, _ := parseSeconds(j.attrs.Resource(resourceList, "walltime"))
	if limit := time.Duration(seconds) * time.Second; limit > 0 && !j.overruns && (length == 0 || length > limit) {
		length, status = limit, exitWalltime
		if s.is2() {
			status = exitKilled
		}
	}
	if length == 0 {
		return
	}
	generation := j.generation
	s.after(max(0, length-j.ranBefore-s.now.Sub(j.resumed)), func() {
		if j.generation == generation {
			s.finish(j, status)
		}
	})
}

// finish ends a running job, once its MOM can say so.
func (s *Server) finish(j *job, status int) {
	if j.stuck {
		return
	}
	if first, generation := j.allocations[0].node, j.generation; first.MOMDead {
		first.whenBack = append(first.whenBack, func() {
			if j.generation == generation {
				s.finish(j, status)
			}
		})
		return
	}
	s.vacate(j)
	j.freeSlot()
	j.state, j.completed, j.exitStatus = completed, s.now.Unix(), strconv.Itoa(status)
	s.record('E', j)
	s.wake(pbsproto.WakeJobEnd)
	s.retire(j)
}

// retire does what follows a job's completion, whether it ran or not.
func (s *Server) retire(j *job) {
	j.state, j.modified = completed, s.now.Unix()
	j.generation++
	s.reviewDependents(j)
	if j.array != nil {
		s.elementDone(j)
	}
	fallback := "0"
	if s.is6() {
		fallback = "300"
	}
	keep, _ := strconv.Atoi(cmp.Or(j.queue.attrs.Get("keep_completed"), s.attrs.Get("keep_completed"), fallback))
	generation := j.generation
	s.after(time.Duration(keep)*time.Second, func() {
		if j.generation == generation && j.state == completed {
			s.purge(j)
		}
	})
}

func (s *Server) purge(j *job) {
	j.purged = true
	delete(s.jobs, j.id)
	if len(s.order) > 2*len(s.jobs) {
		// A new slice, since a caller may be in the middle of eachJob.
		s.order = slices.DeleteFunc(slices.Clone(s.order), func(j *job) bool { return j.purged })
	}
}

// whileActive does something to a running or suspended job, and refuses any other.
func (s *Server) whileActive(id string, do func(*job)) error {
	defer s.lock()()
	j, err := s.job(id)
	if err != nil {
		return err
	}
	if !j.active() {
		return badState(j)
	}
	do(j)
	return nil
}
