package pbssim

import (
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/pbsproto/internal/wire"
)

var (
	readOnlyJobAttrs = words(`Job_Owner job_state queue server ctime mtime qtime etime euser egroup start_time req_information`)
	operatorJobAttrs = words(`comment exec_host exec_gpus gpus_reserved`)
	alterableSizes   = words(`mem pmem vmem`) // of a running job
)

// Hold puts a user's hold on a job, as qhold does.
func (s *Server) Hold(id string) error {
	return s.as(&request{kind: wire.HoldJob, id: id, attrs: pbsproto.Attrs{pbsproto.Set("Hold_Types", "u")}})
}

// Release undoes Hold.
func (s *Server) Release(id string) error {
	return s.as(&request{kind: wire.ReleaseJob, id: id, attrs: pbsproto.Attrs{pbsproto.Set("Hold_Types", "u")}})
}

// Delete ends a job or an array, as qdel does.
func (s *Server) Delete(id string) error { return s.as(&request{kind: wire.DeleteJob, id: id}) }

// Rerun sends a running job back to its queue, as qrerun does.
func (s *Server) Rerun(id string) error { return s.as(&request{kind: wire.RerunJob, id: id}) }

// Alter changes a job, as qalter does.
func (s *Server) Alter(id string, changes ...pbsproto.Attr) error {
	return s.as(&request{kind: wire.ModifyJob, id: id, attrs: changes})
}

// Move puts a waiting job in another queue, as qmove does. Before 6.1 its mtime stays.
func (s *Server) Move(id, queueName string) error {
	defer s.lock()()
	j, err := s.job(id)
	if err != nil {
		return err
	}
	q, err := s.queue(queueName)
	if err != nil {
		return err
	}
	if j.active() || j.state == completed {
		return badState(j)
	}
	if err := q.accepts(j); err != nil {
		return err
	}
	modified := j.modified
	s.enter(j, q, 0)
	if !s.is6() {
		j.modified = modified
	}
	return nil
}

// as carries out a request for one job with a manager's rights.
func (s *Server) as(q *request) error {
	defer s.lock()()
	j, err := s.job(q.id)
	if err != nil {
		return err
	}
	q.rights = asManager
	return s.control(q, j)
}

func (s *Server) control(q *request, j *job) error {
	if err := q.needs(rightsFor(q)); err != nil {
		return err
	}
	if q.kind == wire.RunJob || q.kind == wire.AsyrunJob {
		return s.runJob(q, j)
	}
	if j.elements != nil {
		return s.controlArray(q, j.elements)
	}
	switch q.kind {
	case wire.DeleteJob:
		return s.deleteJob(j, strings.HasPrefix(q.extension, wire.Purge))
	case wire.HoldJob, wire.ReleaseJob:
		s.changeHolds(q, j)
		return nil
	case wire.RerunJob:
		return s.rerun(j)
	case wire.SignalJob:
		return s.signal(j, q.text)
	case wire.AsyModifyJob:
		if !s.is4() {
			s.hazard(HazardDoubleReply, j.id, "AsyModifyJob")
		}
		if s.is6() {
			return nil
		}
	}
	return s.modify(q, j)
}

func rightsFor(q *request) rights {
	holds := q.attrs.Get("Hold_Types")
	switch {
	case strings.Contains(holds, "s"):
		return asManager
	case strings.Contains(holds, "o"), q.kind == wire.RunJob, q.kind == wire.AsyrunJob, q.kind == wire.RerunJob,
		q.kind == wire.SignalJob && (q.text == pbsproto.SignalSuspend || q.text == pbsproto.SignalResume):
		return asOperator
	}
	return asUser
}

// controlArray passes a request on to each element that it can apply to.
func (s *Server) controlArray(q *request, a *array) error {
	switch q.kind {
	case wire.DeleteJob:
		a.uncreated = nil
	case wire.HoldJob, wire.ReleaseJob:
		s.changeHolds(q, a.entry)
	case wire.ModifyJob:
		if err := s.modify(q, a.entry); err != nil {
			return err
		}
	}
	for _, j := range slices.Backward(a.jobs) {
		if j.state != completed {
			_ = s.control(q, j)
		}
	}
	return nil
}

func (s *Server) deleteJob(j *job, purge bool) error {
	switch {
	case purge:
		if j.active() {
			s.vacate(j)
		}
		if j.state != completed {
			s.retire(j)
		}
		s.purge(j)
	case j.state == completed:
		return badState(j)
	case j.active():
		s.record('D', j)
		s.finish(j, exitKilled)
	default:
		s.record('D', j)
		s.retire(j)
	}
	return nil
}

func (s *Server) changeHolds(q *request, j *job) {
	j.holds = editHolds(j.holds, q.attrs.Get("Hold_Types"), q.kind == wire.HoldJob)
	s.settle(j)
	if q.kind == wire.ReleaseJob {
		s.wake(pbsproto.WakeNewJob)
	}
}

// editHolds adds or removes hold types, and keeps them in the server's order.
func editHolds(holds, named string, add bool) string {
	return strings.Map(func(kind rune) rune {
		isNamed := strings.ContainsRune(named, kind)
		if isNamed && add || !isNamed && strings.ContainsRune(holds, kind) {
			return kind
		}
		return -1
	}, "sou")
}

func (s *Server) modify(q *request, j *job) error {
	for _, a := range q.attrs {
		switch {
		case readOnlyJobAttrs[a.Name], operatorJobAttrs[a.Name] && q.rights < asOperator, a.Resource == "neednodes" && q.rights < asManager:
			return refuse(pbsproto.CodeReadOnlyAttr, "Cannot set attribute, read only or insufficient permission  %s", a.Name)
		case j.active() && (a.Name == resourceList && !durations[a.Resource] && !alterableSizes[a.Resource] || operatorJobAttrs[a.Name] && a.Name != "comment"):
			return refuse(pbsproto.CodeJobRunning, "Cannot modify attribute while job running  %s.%s", a.Name, a.Resource)
		}
	}
	if err := s.alter(j, q.attrs); err != nil {
		return err
	}
	s.settle(j)
	if _, ok := q.attrs.Lookup(resourceList, "walltime"); ok && j.state == running {
		s.planEnd(j)
	}
	return nil
}
