package pbssim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/internal/wire"
)

// Run starts a job by hand, as qrun does, on a destination such as "n1:ppn=2:gpus=1".
func (s *Server) Run(id, destination string) error {
	return s.as(&request{kind: wire.RunJob, id: id, text: destination})
}

func (s *Server) runJob(q *request, j *job) error {
	if err := s.checkRunnable(j); err != nil {
		return err
	}
	allocations, err := s.allocate(j, q.text)
	if err != nil {
		return err
	}
	if j.holds != "" || j.state == waiting || !j.queue.started() {
		s.hazard(HazardIneligible, j.id, "state "+j.state+" in queue "+j.queue.name)
	}
	s.describe(j, allocations)
	s.occupy(j, allocations)
	j.state, j.started, j.modified, j.exitStatus = running, s.now.Unix(), s.now.Unix(), ""
	j.resumed, j.ranBefore = s.now, 0
	j.starts++
	j.generation++
	if j.array != nil {
		s.elementStarted(j)
	}

	generation, delay := j.generation, allocations[0].node.MOMDelay
	if delay > 0 && q.kind == wire.AsyrunJob {
		s.after(delay, func() { _ = s.launch(j, generation) })
		return nil
	}
	if delay > 0 {
		mom := &allocations[0].node.mom
		s.unlock()
		mom.Lock()
		select {
		case <-time.After(delay):
		case <-s.ctx.Done():
		}
		mom.Unlock()
		s.lock()
	}
	if err := s.launch(j, generation); q.kind == wire.RunJob {
		return err
	}
	return nil
}

func (s *Server) checkRunnable(j *job) error {
	switch {
	case j.active() || j.state == completed || j.state == waiting && !s.is2():
		return badState(j)
	case j.queue.routes():
		return refuse(pbsproto.CodeInvalidRequest, "Invalid request MSG=job not in execution queue")
	case !j.queue.started() && !s.is2():
		return refuse(pbsproto.CodeInvalidRequest, "Invalid request MSG=queue is not started")
	}
	return nil
}

// allocate finds the allocations for a start, and does the harm that the real server would.
func (s *Server) allocate(j *job, destination string) ([]allocation, error) {
	if destination == "" {
		if s.is4() && j.attrs.Resource(resourceList, "procs") != "" {
			s.hazard(HazardLeak, j.id, "empty destination for a procs job")
		}
		return nil, refuse(pbsproto.CodeUnknownNodeAttr, "Unknown node-attribute  MSG=the stand-in does not choose nodes")
	}
	if s.is2() && strings.Contains(destination, ":gpus=") && !strings.Contains(j.attrs.Resource(resourceList, "neednodes"), ":gpus=") {
		s.hazard(HazardCrash, j.id, "GPUs in the destination but not in neednodes")
		return nil, errHangUp
	}
	wants, repeats, err := s.parseDestination(destination)
	if err != nil {
		return nil, err
	}
	if repeats && s.is2() {
		return nil, errNoSuchNode
	}
	flags := gpuFlags(j, destination)
	allocations, err := s.choose(j, wants, flags)
	if err != nil {
		return nil, err
	}
	leak := func() {
		for _, alloc := range allocations {
			alloc.count(leakedBy(j), false)
		}
	}
	if j.elements != nil {
		s.hazard(HazardLeak, j.id, "RunJob on an array's own id")
		leak()
		return nil, refuse(pbsproto.CodeInvalidRequest, "Invalid request MSG=cannot run a job array")
	}
	if a := j.array; a != nil && a.slotLimit > 0 && a.slotsUsed >= a.slotLimit {
		s.hazard(HazardSlotLimit, j.id, "the limit is "+strconv.Itoa(a.slotLimit))
		s.describe(j, allocations)
		if s.is2() {
			leak()
		}
		return nil, refuse(pbsproto.CodeInvalidRequest, "Invalid request MSG=Cannot run job. Array slot limit is %d", a.slotLimit)
	}
	if s.options.Cgroups {
		if err := s.pinJob(j, wants, allocations); err != nil {
			return nil, err
		}
	}
	if j.stuck = repeats && s.is6(); j.stuck {
		s.hazard(HazardStuckJob, j.id, "a host twice in "+destination)
	}
	if strings.Contains(destination, ":gpus=") {
		j.attrs = with(j.attrs, number("gpu_flags", flags))
	}
	return allocations, nil
}

// launch is the MOMs' part of a start.
func (s *Server) launch(j *job, generation int) error {
	if j.generation != generation {
		return nil
	}
	dead := slices.IndexFunc(j.allocations, func(alloc allocation) bool { return alloc.node.MOMDead })
	switch {
	case dead == 0:
		j.allocations[0].node.knownDead = true
		s.requeue(j)
		return refuse(pbsproto.CodeMomRejected, "Execution server rejected request MSG=cannot send job to mom")
	case dead > 0:
		s.requeue(j)
		return refuse(pbsproto.CodeSisterFailed, "cannot send join job to all sisters")
	}
	s.record('S', j)
	if wait := j.allocations[0].node.PrologueTime; wait > 0 {
		start := j.starts
		s.after(wait, func() {
			if j.active() && j.starts == start {
				s.endPrologues(j)
			}
		})
	} else {
		s.endPrologues(j)
	}
	return nil
}

// endPrologues runs the job's script, unless a prologue has failed. The nodes' own come first.
func (s *Server) endPrologues(j *job) {
	exit := 0
	switch {
	case slices.ContainsFunc(j.allocations, func(alloc allocation) bool { return alloc.node.PrologueFails }):
		exit = 2
	case j.allocations[0].node.PrologueAborts:
		exit = 1
	case j.attrs.Resource(resourceList, "prologue") != "":
		exit = j.prologueExit
	}
	switch exit {
	case 0:
		j.launched = true
		if j.state == running {
			s.planEnd(j)
		}
		s.reviewDependents(j)
		if j.array != nil {
			s.reviewDependents(j.array.entry)
		}
	case 1:
		s.finish(j, exitAborted)
	default:
		j.exitStatus = strconv.Itoa(exitRetry)
		if s.is6() {
			j.exitStatus = strconv.Itoa(exitPrologue)
		}
		s.sendBack(j)
	}
}
