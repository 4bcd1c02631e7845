package torque

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// attempt is one try at starting a job.
type attempt struct {
	driver     *Driver
	cluster    *Cluster // that the plan was made from
	start      sched.Start
	job        *Job
	nodes      []string
	order      uint64
	sentBefore int64          // slotEvidence.sent of its array, when it was planned
	walltime   sched.Duration // as the server last showed it before the start
	hung       bool           // the answer took longer than any MOM should

	// These matter only under cgroups.
	shares      map[string]request.Share // by node
	chosen      map[string][]int         // the GPUs that lanai has chosen, by node
	unnamed     []string                 // the nodes whose GPUs the destination leaves out
	plannedWith []string                 // the jobs of all the starts of its plan
	listedHosts bool                     // it has written the job's exec_host

	place     *lanePlace
	ahead     []*lanePlace // the start before it in each of its lanes
	client    *pbsproto.Client
	stepAside func() // lets another start become active
}

func (a *attempt) result(outcome rm.Outcome, err error, blame ...string) rm.Result {
	return rm.Result{Start: a.start, Outcome: outcome, Order: a.order, Job: &a.job.RMJob, Err: err, Blame: blame}
}

func (a *attempt) stale(err error) rm.Result { return a.result(rm.Stale, err) }

// staleError is a difference between the plan's picture and the server's.
type staleError struct{ error }

// run checks the nodes and the job, sends the start, and finds out what came of it.
func (a *attempt) run(ctx context.Context) rm.Result {
	a.leaveGPUsUnnamed()
	to, note := a.destination()
	err := a.checkNodes(ctx)
	if err == nil {
		err = a.checkHostsAtStake(ctx)
	}
	// The job comes last, as a hold matters most. Nothing may keep the start waiting after that.
	unlock := a.driver.lockModes(to)
	defer unlock()
	var before jobStatus
	if err == nil {
		before, err = a.prepare(ctx, to)
	}
	switch {
	case errors.As(err, new(staleError)), errors.Is(err, pbsproto.CodeUnknownJob), errors.Is(err, pbsproto.CodeUnknownNode),
		errors.Is(err, pbsproto.CodeJobRunning), errors.Is(err, pbsproto.CodeBadState):
		return a.stale(err)
	case refusal(err):
		return a.result(rm.JobFailed, err)
	case err != nil:
		return a.result(rm.ServerBusy, err)
	}
	a.walltime = before.walltime()
	l := launch{result: a.result("", nil), count: before.startCount, at: a.driver.now()}
	shared, withdrawn := a.driver.shared, false
	shared.update(func() {
		if withdrawn = shared.withdrawn[a.job.ID]; !withdrawn {
			shared.launched[a.job.ID] = l
		}
	})
	if withdrawn {
		a.unlistHosts(ctx)
		return a.result(rm.NotTried, errors.New("it was held while it waited for its turn"))
	}
	a.noteSlots(func(e *slotEvidence) { e.sent++ })
	err = a.send(unlock, func() error {
		if a.job.boundTo != "" {
			return a.client.RunJobAgain(ctx, a.job.ID, a.job.boundTo)
		}
		return a.client.RunJob(ctx, a.job.ID, to)
	})
	if err != nil {
		a.noteFailedStart(ctx, err, before.startCount)
		return a.failure(ctx, err)
	}
	result := a.confirm(ctx, l)
	result.Note = note
	return result
}

// refusal reports whether asking again soon would fail in the same way.
func refusal(err error) bool {
	return errors.Is(err, pbsproto.ErrUnsafe) || errors.Is(err, pbsproto.ErrReadOnly) ||
		errors.As(err, new(*pbsproto.Error)) && !errors.Is(err, pbsproto.CodeBusy) && !errors.Is(err, pbsproto.CodeShuttingDown)
}

// destination returns what to send, and how that differs from the request, if it does.
func (a *attempt) destination() (to pbsproto.Destination, note string) {
	var hosts []pbsproto.Host
	reported, wouldStack := false, false
	for _, slot := range a.start.Placement {
		hosts = append(hosts, a.hostOf(slot))
		n := a.cluster.Node(slot.Node)
		if slot.Held.GPUs == 0 || n.virtual {
			continue
		}
		reported = true
		// A start that was under way may have taken any of them, and its answer may have been lost.
		wouldStack = wouldStack || slices.ContainsFunc(n.Jobs, func(id string) bool {
			j := a.cluster.Job(id)
			return j.planned && j.slotOn(n.Name).GPUs > 0
		})
		for index, needed := 0, slot.Held.GPUs; index < len(n.GPUs) && needed > 0; index++ {
			if !n.GPUs[index].Skipped {
				wouldStack = wouldStack || len(a.driver.shared.holders(rm.GPU{Node: n.Name, Index: index}, a.job.ID)) > 0
				needed--
			}
		}
	}
	to = pbsproto.On(hosts...)
	if !to.HasGPUs() || a.cluster.quirks.mayNotKnowModes && !reported {
		return to, ""
	}
	to.Mode, to.ResetErrors = pbsproto.GPUMode(a.job.GPUMode), a.job.resetGPUs
	if request.Shares(a.job.GPUMode) && wouldStack && a.cluster.quirks.stacksSharedJobs {
		to.Mode = pbsproto.GPUExclusiveProcess
		note = fmt.Sprintf("its GPU mode is %s, not %s: this Torque would have given it another job's GPU", to.Mode, a.job.GPUMode)
	}
	return to, note
}

// prepare makes sure that the job is still as it was planned with, since the server checks almost nothing.
func (a *attempt) prepare(ctx context.Context, to pbsproto.Destination) (jobStatus, error) {
	if e := a.driver.shared.slotEvidence(a.job.Array); e.refusals > a.job.slotTerms.refusals {
		return jobStatus{}, staleError{fmt.Errorf("its array has turned out to have a slot limit of %d", e.limit)}
	}
	s, err := fetchJob(ctx, a.client, a.job.ID)
	if err != nil {
		return s, err
	}
	switch blocked := s.blocked(sched.Never); {
	case s.holdsNodes() || s.letter == "C":
		return s, staleError{fmt.Errorf("the job is in state %s already", s.letter)}
	case blocked.Cause != "":
		return s, staleError{errors.New(blocked.Text)}
	case s.queue != a.job.Queue || s.account != a.job.Account || s.spec.String() != a.job.Asked:
		return s, staleError{errors.New("the job was moved or altered")}
	}
	// The mode in neednodes overrides the destination's.
	if to.Mode != "" && s.needNodes != "" && modeIn(s.needNodes) != string(to.Mode) {
		err = a.client.SetNeedNodes(ctx, a.job.ID, to)
	}
	if err == nil {
		err = a.reserve(ctx, &s, to)
	}
	return s, err
}

// modeIn returns the GPU mode that a neednodes attribute names, as the server would read
// it.
func modeIn(needNodes string) string {
	// The server looks only after the first count of GPUs.
	_, rest, _ := strings.Cut(needNodes, ":gpus=")
	rest, _, _ = strings.Cut(rest, "+")
	parsed, _ := request.Parse(request.Spec{Resources: []request.Setting{{Name: "nodes", Value: "1:gpus=" + rest}}}, nil)
	return parsed.Mode
}

func fetchJob(ctx context.Context, client *pbsproto.Client, id string) (jobStatus, error) {
	o, err := client.Job(ctx, id, jobAttributes...)
	return readJobStatus(o), err
}

// checkNodes looks for what the server would not refuse: a failed health check,
// a property taken away, a GPU fallen sick.
func (a *attempt) checkNodes(ctx context.Context) error {
	d, now := a.driver, a.driver.now()
	for _, slot := range a.start.Placement {
		at := a.cluster.nodeIndex[slot.Node]
		d.mu.Lock()
		checked := d.checked[slot.Node]
		d.mu.Unlock()
		if now.Sub(a.cluster.nodeReadAt[at]).Abs() < nodeFreshFor || now.Sub(checked).Abs() < nodeFreshFor {
			continue
		}
		o, err := a.client.Node(ctx, slot.Node)
		if err != nil {
			return err
		}
		s, planned := readNodeStatus(o), a.cluster.Nodes[at]
		s.placeOn(planned.board)
		if s.state != sched.NodeUp && s.state != planned.State {
			return staleError{fmt.Errorf("%s is %s", s.name, s.state)}
		}
		if !slices.Equal(s.properties, planned.Properties) || s.capacity.GPUs != planned.Capacity.GPUs {
			return staleError{fmt.Errorf("the properties or GPUs of %s have changed", s.name)}
		}
		if s.until != planned.Until || !reflect.DeepEqual(s.acl, planned.ACL) || s.unsupported != "" {
			return staleError{fmt.Errorf("the acl or TTL of %s has changed", s.name)}
		}
		if slot.Held.GPUs > 0 && slices.ContainsFunc(planned.placeholders, func(id string) bool { return s.coresByJob[id] == 0 }) {
			d.shared.update(func() { d.shared.dirty.jobs = append(d.shared.dirty.jobs, planned.placeholders...) })
			return staleError{fmt.Errorf("a placeholder job on %s has ended", s.name)}
		}
		use := planned.use
		use.slots = slices.Clone(use.slots)
		for index := range use.slots {
			if !use.slots[index].Held && len(d.shared.holders(rm.GPU{Node: s.name, Index: index}, "")) > 0 {
				use.slots[index].Released = now // so that a job just started is not taken for a stray
			}
		}
		if next, _ := use.next(s.gpuReport(now)); len(next) < planned.freeGPUs {
			return staleError{fmt.Errorf("a GPU of %s is no longer fit for use", s.name)}
		}
		d.mu.Lock()
		d.checked[slot.Node] = now
		d.mu.Unlock()
	}
	return nil
}
