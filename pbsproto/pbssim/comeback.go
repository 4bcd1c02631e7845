package pbssim

import (
	"cmp"
	"strconv"
)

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
