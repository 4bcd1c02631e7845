package pbssim

import (
	"slices"

	"lanai/pbsproto"
)

type cut struct {
	kind Request
	keep float64
}

type faults struct {
	stopped bool
	frozen  bool
	busy    int
	cuts    []cut
	before  func(Request, string)
}

// Busy makes the server answer its next n requests with "busy" and hang up, as 6.1 does.
func (s *Server) Busy(n int) {
	defer s.lock()()
	s.faults.busy = n
}

// Freeze makes the server accept connections but never answer again. Jobs still end.
func (s *Server) Freeze() {
	defer s.lock()()
	s.faults.frozen = true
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

// Restart stops the server if need be, and starts it again. Leaked cores come free,
// and before 6.1 the server forgets which virtual GPUs its running jobs have.
func (s *Server) Restart() error {
	s.Stop()
	defer s.lock()()
	for _, n := range s.nodes {
		n.forget(func(j *job) bool { return j.state != running })
		for _, k := range n.sockets {
			clear(k.lost)
			for id := range k.jobs {
				if j := s.jobs[id]; j == nil || j.state != running {
					k.release(id)
				}
			}
		}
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
