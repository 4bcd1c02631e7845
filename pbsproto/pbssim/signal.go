package pbssim

import (
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

var (
	fatalSignals    = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "KILL": 9, "USR1": 10, "USR2": 12, "TERM": 15}
	harmlessSignals = words(`NULL CONT STOP TSTP WINCH CHLD URG 0`)
)

func (s *Server) signal(j *job, name string) error {
	bare := strings.TrimPrefix(name, "SIG")
	number, err := strconv.Atoi(bare)
	if err != nil {
		number = fatalSignals[bare]
	}
	switch {
	case !j.active():
		return badState(j)
	case j.allocations[0].node.MOMDead:
		return refuse(pbsproto.CodeMomUnreachable, "Server could not connect to MOM")
	case name == pbsproto.SignalSuspend:
		s.suspend(j)
	case name == pbsproto.SignalResume:
		s.resume(j)
	case number > 0:
		s.finish(j, 256+number)
	case !harmlessSignals[bare]:
		return refuse(pbsproto.CodeUnknownSignal, "Unknown/illegal signal name")
	}
	return nil
}

func (s *Server) suspend(j *job) {
	if j.state != running {
		return
	}
	j.state, j.modified = suspended, s.now.Unix()
	j.ranBefore += s.now.Sub(j.resumed)
	j.generation++
	for _, alloc := range j.allocations {
		alloc.node.forget(func(other *job) bool { return other == j })
	}
	j.unpin()
}

func (s *Server) resume(j *job) {
	if j.state != suspended {
		return
	}
	j.state, j.modified, j.resumed = running, s.now.Unix(), s.now
	for _, alloc := range j.allocations {
		// The stand-in is lenient: only a node with too few free cores is a hazard.
		if free := alloc.node.freeCores(); len(free) >= len(alloc.cores) && slices.ContainsFunc(alloc.cores, func(i int) bool {
			return !slices.Contains(free, i)
		}) {
			alloc.cores = free[:len(alloc.cores)]
		}
		if !alloc.count(j, !s.forgetsGPUs(alloc.node)) {
			s.hazard(HazardDoubleCore, j.id, "resumed on "+alloc.node.Name+", which is too busy")
		}
	}
	s.planEnd(j)
}
