package pbssim

import (
	"fmt"
	"slices"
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
