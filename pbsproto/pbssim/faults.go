package pbssim

import (
	"fmt"
	"maps"
	"slices"

	"lanai/pbsproto"
	"lanai/pbsproto/internal/wire"
)

// Request is a type of request.
type Request = wire.Request

// The requests that a test is likely to count or disturb.
const (
	AnyRequest   Request = 0
	StatusServer         = wire.StatusServer
	StatusQueue          = wire.StatusQueue
	StatusNode           = wire.StatusNode
	StatusJob            = wire.StatusJob
	SelectJobs           = wire.SelectJobs
	SelStat              = wire.SelStat
	SelStatAttr          = wire.SelStatAttr
	RunJob               = wire.RunJob
	AsyrunJob            = wire.AsyrunJob
	ModifyJob            = wire.ModifyJob
	DeleteJob            = wire.DeleteJob
	RerunJob             = wire.RerunJob
	SignalJob            = wire.SignalJob
)

// HazardKind is a kind of harm that a client can do to a real server.
type HazardKind string

// The hazards.
const (
	HazardCrash       HazardKind = "the server would crash"
	HazardLeak        HazardKind = "cores or GPUs leak"
	HazardStuckJob    HazardKind = "the job is stuck for good"
	HazardDoubleGPU   HazardKind = "one GPU went to two jobs"
	HazardDoubleCore  HazardKind = "one core went to two jobs"
	HazardDoubleReply HazardKind = "two replies to one request"
	HazardIneligible  HazardKind = "a job that was to wait has started"
	HazardSlotLimit   HazardKind = "a start beyond an array's slot limit"
	HazardRunsAgain   HazardKind = "a completed job was requeued"
)

// Hazard is harm that a client has done.
type Hazard struct {
	Kind   HazardKind
	Object string // a job or a node
	Detail string
}

func (h Hazard) String() string { return fmt.Sprintf("%s: %s (%s)", h.Object, h.Kind, h.Detail) }

// Hazards returns the harm done so far. A good scheduler does none.
func (s *Server) Hazards() []Hazard {
	defer s.lock()()
	return slices.Clone(s.hazards)
}

func (s *Server) hazard(kind HazardKind, object, detail string) {
	s.hazards = append(s.hazards, Hazard{kind, object, detail})
}

// Requests returns how many requests of each type have arrived.
func (s *Server) Requests() map[Request]int {
	defer s.lock()()
	return maps.Clone(s.requests)
}

// Changes returns how many requests have arrived that could change something.
func (s *Server) Changes() int {
	total := 0
	for kind, count := range s.Requests() {
		if kind.Changes() {
			total += count
		}
	}
	return total
}

type cut struct {
	kind Request
	keep float64
}

type faults struct {
	stopped bool
	thawed  chan struct{} // not nil while frozen
	busy    int
	cuts    []cut
	before  func(Request, string)
}

// Busy makes the server answer its next n requests with "busy" and hang up, as 6.1 does.
func (s *Server) Busy(n int) {
	defer s.lock()()
	s.faults.busy = n
}

// Freeze makes the server accept connections but answer nothing until Thaw.
// The requests that arrive meanwhile take effect then. Jobs still end.
func (s *Server) Freeze() {
	defer s.lock()()
	if s.faults.thawed == nil {
		s.faults.thawed = make(chan struct{})
	}
}

// Thaw undoes Freeze.
func (s *Server) Thaw() {
	defer s.lock()()
	if s.faults.thawed != nil {
		close(s.faults.thawed)
		s.faults.thawed = nil
	}
}

// CutReply makes the server carry out the next request of a type, send only a
// fraction of the reply, from 0 up to but not including 1, and hang up. Calls add up.
func (s *Server) CutReply(kind Request, keep float64) {
	defer s.lock()()
	s.faults.cuts = append(s.faults.cuts, cut{kind, keep})
}

func (f *faults) takeCut(kind Request) (keep float64, ok bool) {
	i := slices.IndexFunc(f.cuts, func(c cut) bool { return c.kind == kind || c.kind == AnyRequest })
	if i < 0 {
		return 0, false
	}
	keep = f.cuts[i].keep
	f.cuts = slices.Delete(f.cuts, i, i+1)
	return keep, true
}

// Before has hook called ahead of each request, with the id that it names.
// The hook may use the Server, for instance to stage a race.
func (s *Server) Before(hook func(kind Request, id string)) {
	defer s.lock()()
	s.faults.before = hook
}

// DropConnections hangs up on every client, as a server does on idle ones.
func (s *Server) DropConnections() {
	defer s.lock()()
	for c := range s.sessions {
		_ = c.socket.Close()
	}
}

// Stop makes the server hang up on everyone until Restart. It keeps its port, and jobs go on.
func (s *Server) Stop() {
	unlock := s.lock()
	s.faults.stopped = true
	unlock()
	s.DropConnections()
}

// Restart stops the server if need be, and starts it again. Leaks are mended,
// and before 6.1 the server forgets which virtual GPUs its running jobs have.
func (s *Server) Restart() error {
	s.Stop()
	defer s.lock()()
	for _, n := range s.nodes {
		n.forget(func(j *job) bool { return j.state != running })
		if s.forgetsGPUs(n) {
			for i := range n.gpus {
				n.gpus[i].counted = nil
			}
		}
	}
	s.recountSlots()
	s.faults.stopped = false
	s.wake(pbsproto.WakeFirst)
	return s.writeHome()
}
