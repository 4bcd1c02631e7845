package torque

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// failure works out what a failed RunJob shows. A node is called at fault only for what no job can bring about.
func (a *attempt) failure(ctx context.Context, err error) rm.Result {
	is := func(codes ...error) bool { return isAny(err, codes...) }
	suspects := a.nodes[:1]
	named := ""
	refused, ok := errors.AsType[*pbsproto.Error](err)
	if is(pbsproto.CodeUnavailable, pbsproto.CodeUnknownNode, pbsproto.CodeInvalidRequest, pbsproto.CodeBusy) {
		a.unlistHosts(ctx)
	}
	if ok && slices.Contains(a.nodes, refused.Host()) {
		named = refused.Host()
		suspects = []string{named}
	}
	switch {
	case is(pbsproto.ErrOutcomeUnknown):
		return a.unanswered(ctx, err)
	case !refusal(err):
		return a.result(rm.ServerBusy, err)
	case is(pbsproto.CodeBoundToHost) && a.job.boundTo == "":
		shared := a.driver.shared
		shared.update(func() { shared.dirty.bound = append(shared.dirty.bound, a.job.ID) })
		return a.stale(err)
	case is(pbsproto.CodeInvalidRequest): // its queue has been stopped, or its array is at its limit
		a.learnFromRefusal(err)
		return a.stale(err)
	case is(pbsproto.CodeUnknownJob, pbsproto.CodeBadState), is(pbsproto.CodeMomUnreachable) && a.cluster.quirks.collidesWithItself:
		return a.stale(err)
	case is(pbsproto.CodeMomUnreachable, pbsproto.CodeMomDown, pbsproto.CodeBadHost):
		return a.result(rm.NodeFailed, err, suspects...)
	case is(pbsproto.CodeUnavailable, pbsproto.CodeUnknownNode):
		if name := a.firstNode(ctx, func(s *nodeStatus, held sched.Resources) bool {
			return s.state != sched.NodeUp || s.full() || s.freeCores() < held.Cores || s.capacity.GPUs < held.GPUs
		}); name != "" {
			return a.stale(fmt.Errorf("%s has changed: %w", name, err))
		}
		if is(pbsproto.CodeUnavailable) && a.refusedToPlace(refused) {
			a.suspectLostCores()
			a.driver.shared.update(func() { a.driver.shared.unplaced[a.job.ID] = true })
			return a.result(rm.JobFailed, fmt.Errorf("the server found no room for its threads, memory or GPUs: %w", err))
		}
		if named == "" {
			suspects = a.nodes
		}
	case is(pbsproto.CodeMomRejected, pbsproto.CodeSisterFailed):
		if name := a.firstNode(ctx, func(s *nodeStatus, _ sched.Resources) bool { return s.state == sched.NodeDown }); name != "" {
			return a.result(rm.NodeFailed, err, name)
		}
		if is(pbsproto.CodeSisterFailed) && len(a.nodes) > 1 && (named == "" || named == a.nodes[0]) {
			suspects = a.nodes[1:]
		}
	case named == "":
		return a.result(rm.JobFailed, err)
	}
	return a.result(rm.Failed, err, suspects...)
}

// unanswered tells a hung MOM from a lost answer. A server that still answers, and
// is still sending the job after so long, is waiting for the MOM.
func (a *attempt) unanswered(ctx context.Context, cause error) rm.Result {
	if a.hung {
		if s, err := fetchJob(ctx, a.client, a.job.ID); err == nil && s.launching() {
			return a.result(rm.NodeFailed, fmt.Errorf("its MOM does not answer: %w", cause), a.nodes[0])
		}
	}
	return a.result(rm.Unknown, cause)
}

// firstNode reads the job's nodes, and returns the first that is gone or that matches.
func (a *attempt) firstNode(ctx context.Context, matches func(*nodeStatus, sched.Resources) bool) string {
	for _, slot := range a.start.Placement {
		o, err := a.client.Node(ctx, slot.Node)
		if errors.Is(err, pbsproto.CodeUnknownNode) || err == nil && matches(readNodeStatus(o), slot.Held) {
			return slot.Node
		}
		if err != nil {
			break
		}
	}
	return ""
}

func isAny(err error, codes ...error) bool {
	return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
}
