package pbssim

import (
	"cmp"
	"strconv"

	"lanai/pbsproto"
)

// requeue sends a job that has been started back to its queue.
func (s *Server) requeue(j *job) {
	if j.active() {
		s.vacate(j)
	}
	j.state, j.execHost, j.completed, j.launched = queued, "", 0, false
	if s.is2() {
		j.execGPUs = ""
	}
	s.settle(j)
}

// sendBack requeues a job that its MOM has given up.
func (s *Server) sendBack(j *job) {
	if (s.version.Since(5, 0, 2) || s.version.AtLeast(5, 1, 1)) && j.active() {
		j.freeSlot()
	}
	s.requeue(j)
	if s.is4() && !s.from5() {
		j.execGPUs = ""
	}
	s.wake(pbsproto.WakeJobEnd)
}

func (s *Server) rerun(j *job) error {
	switch {
	case !j.active() && j.state != completed:
		if s.is6() {
			return nil
		}
		return badState(j)
	case j.attrs.Get("Rerunable") == "False":
		return refuse(pbsproto.CodeNotRerunnable, "job is not rerunnable")
	case j.state == completed:
		s.hazard(HazardRunsAgain, j.id, "RerunJob")
		if a := j.array; a != nil {
			a.unended++
			a.admitted++
		}
	case j.allocations[0].node.MOMDead:
		return refuse(pbsproto.CodeMomRejected, "Execution server rejected request")
	}
	s.record('R', j)
	j.exitStatus = "0"
	s.sendBack(j)
	return nil
}

// EndAndRequeue makes a running job's script exit with the status that the server has
// as automatic_requeue_exit_code. The job is queued again, and nothing is logged.
func (s *Server) EndAndRequeue(id string, exitStatus int) error {
	return s.whileActive(id, func(j *job) {
		j.exitStatus = strconv.Itoa(exitStatus)
		s.sendBack(j)
	})
}

// Checkpoint holds a running job that can be checkpointed, as qhold does. After Release
// it goes on from there: the log has T for S, and its start_time stays the first one.
func (s *Server) Checkpoint(id string) error {
	return s.whileActive(id, func(j *job) {
		j.firstStart, j.holds = cmp.Or(j.firstStart, j.started), editHolds(j.holds, "u", true)
		s.record('C', j)
		s.sendBack(j)
	})
}
