package torque

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/rm"
)

// lanePlace is one start's place in its lanes. A lane is a series of starts that must be
// sent one at a time, each as soon as the one ahead has its answer. attempt.lanes says
// which there are, and attempt.overlap makes one exception.
type lanePlace struct {
	over chan struct{} // closes when the next start may go
	end  func()        // closes over, and may be called twice

	answered chan struct{}
	started  bool // set before answered closes
}

// Start begins the starts that were planned from c, and returns at once. Each
// has one Result, and the channel, which need not be read, closes after the last.
// Until its Result, a job is shown as running. ctx must last as long as the starts.
func (d *Driver) Start(ctx context.Context, c *Cluster, starts []sched.Start) <-chan rm.Result {
	results := make(chan rm.Result, len(starts))
	var batch sync.WaitGroup
	// All are admitted before any is sent, so that each knows what had been sent when it was planned.
	var attempts []*attempt
	for _, start := range starts {
		a := &attempt{driver: d, cluster: c, start: start, job: c.Job(start.Job.ID)}
		if err := a.admit(); err != nil {
			results <- a.result(rm.NotTried, err)
			continue
		}
		d.enterLanes(a)
		attempts = append(attempts, a)
	}
	for _, a := range attempts {
		batch.Go(func() { results <- d.carryOut(ctx, a) })
	}
	d.wg.Go(func() {
		batch.Wait()
		close(results)
	})
	return results
}

// CallOffNodes drops the starts that are waiting their turn on these nodes. Each is NotTried.
func (d *Driver) CallOffNodes(nodes []string) { d.journal.update(func() { d.journal.callOff(nodes) }) }

// CallOffJob drops the start of a job, unless it has been sent already. It is then NotTried.
func (d *Driver) CallOffJob(id string) {
	d.journal.update(func() {
		if d.journal.pending[id] != nil {
			d.journal.withdrawn[id] = true
		}
	})
}

// admit enters the start in the journal, unless it can be seen at once to be wrong.
func (a *attempt) admit() (err error) {
	if a.job == nil || a.job.State != sched.Waiting || a.job.Finished || len(a.start.Placement) == 0 {
		return errors.New("the job is not waiting")
	}
	for _, slot := range a.start.Placement {
		if a.cluster.Node(slot.Node) == nil {
			return fmt.Errorf("there is no node %s", slot.Node)
		}
		a.nodes = append(a.nodes, slot.Node)
	}
	journal := a.driver.journal
	journal.update(func() {
		if journal.pending[a.job.ID] != nil {
			err = errors.New("the job is being started already")
			return
		}
		journal.pending[a.job.ID] = a.start.Placement
		journal.order++
		a.order, a.sentBefore = journal.order, journal.arrays[a.job.Array].sent
	})
	return err
}

// lanes lists the lanes in which the start must wait its turn. There is one for its
// first node, as a MOM starts one job at a time. There is one for each node where it gets
// GPUs, so that it is known which GPUs it can get. And there is one for its array if the
// server may refuse it for a slot limit, as each such refusal leaks cores on 2.5.
func (a *attempt) lanes() (names []string) {
	for i, slot := range a.start.Placement {
		if i == 0 || slot.Held.GPUs > 0 {
			names = append(names, slot.Node)
		}
	}
	if a.mayMeetSlotLimit() {
		names = append(names, a.job.Array)
	}
	return names
}

func (d *Driver) enterLanes(a *attempt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	over := make(chan struct{})
	a.place = &lanePlace{over: over, answered: make(chan struct{}), end: sync.OnceFunc(func() { close(over) })}
	for _, name := range a.lanes() {
		if ahead := d.last[name]; ahead != nil && ahead != a.place {
			a.ahead = append(a.ahead, ahead)
		}
		d.last[name] = a.place
	}
}

// carryOut takes one start from its lanes to its result.
func (d *Driver) carryOut(ctx context.Context, a *attempt) rm.Result {
	var result rm.Result
	if err := d.awaitTurn(a); err != nil {
		result = a.result(rm.NotTried, err)
	} else {
		result = d.withConnection(ctx, a)
	}
	d.journal.update(func() {
		d.journal.callOff(result.Blame)
		switch l, watched := d.journal.launched[a.job.ID]; {
		case result.Outcome == rm.Unknown:
			d.journal.callOff(a.nodes) // nobody knows which GPUs it has
			if l.unanswered = true; watched {
				d.journal.launched[a.job.ID] = l
			}
		case result.Outcome != rm.Started && l.result.Order == a.order:
			delete(d.journal.launched, a.job.ID)
		}
		delete(d.journal.pending, a.job.ID)
		delete(d.journal.withdrawn, a.job.ID)
		d.journal.dirty.jobs = append(d.journal.dirty.jobs, a.job.ID)
		if result.Outcome != rm.Started && a.client != nil {
			d.journal.dirty.nodes = append(d.journal.dirty.nodes, a.nodes...)
		}
	})
	d.mu.Lock()
	for _, name := range a.lanes() {
		if d.last[name] == a.place {
			delete(d.last, name)
		}
	}
	d.mu.Unlock()
	a.place.started = result.Outcome == rm.Started
	close(a.place.answered)
	a.place.end()
	return result
}

// awaitTurn waits for the starts ahead in the same lanes. If this one is then no longer
// worth trying, it returns why.
func (d *Driver) awaitTurn(a *attempt) (err error) {
	began := time.Now()
	for _, ahead := range a.ahead {
		<-ahead.over
	}
	if time.Since(began) > longestInLane {
		return errors.New("the starts ahead of it took too long")
	}
	d.journal.update(func() {
		for _, name := range a.nodes {
			if d.journal.calledOff[name] >= a.order || d.journal.hung[name] > 0 {
				err = fmt.Errorf("an earlier start on %s failed or got no answer", name)
			}
		}
	})
	return err
}

// withConnection runs the attempt once the limits maxOpen and maxActive allow it.
func (d *Driver) withConnection(ctx context.Context, a *attempt) rm.Result {
	d.open <- struct{}{}
	defer func() { <-d.open }()
	d.active <- struct{}{}
	a.stepAside = sync.OnceFunc(func() { <-d.active })
	defer a.stepAside()
	var giveBack func()
	a.client, giveBack = d.borrow()
	defer giveBack()
	return a.run(ctx)
}

// lockModes waits until no other start can disturb this one's GPU mode. Unlock may be called twice.
func (d *Driver) lockModes(to pbsproto.Destination) (unlock func()) {
	switch {
	case !to.HasGPUs():
		return func() {}
	case to.Mode != "" || to.ResetErrors:
		d.modes.Lock()
		return sync.OnceFunc(d.modes.Unlock)
	}
	d.modes.RLock()
	return sync.OnceFunc(d.modes.RUnlock)
}

// overlap lets the next start on the node go while a slow MOM is still busy with this one,
// so that the MOM never waits for lanai. That is safe only if the MOM has just started a
// job, and this start is in no other lane. Torque 2.5 gives up on a MOM too soon for it.
func (a *attempt) overlap() {
	if len(a.ahead) != 1 || len(a.lanes()) != 1 || a.start.Placement[0].Held.GPUs > 0 || a.cluster.quirks.givesUpOnMOMs {
		return
	}
	if <-a.ahead[0].answered; a.ahead[0].started {
		a.place.end()
	}
}

// send makes the request that starts the job. The server allocates at once and then
// waits for the MOM. If that takes long, the starts on other nodes are let past. If the
// MOM seems hung, those behind this one are let go, to be planned elsewhere.
func (a *attempt) send(unlock func(), request func() error) error {
	d, first := a.driver, a.nodes[0]
	defer unlock()
	countHung := func(step int) {
		d.journal.update(func() {
			if d.journal.hung[first] += step; d.journal.hung[first] == 0 {
				delete(d.journal.hung, first)
			}
		})
	}
	defer time.AfterFunc(slowAfter, func() {
		unlock()
		a.stepAside()
		a.overlap()
	}).Stop()
	marked := make(chan struct{})
	hung := time.AfterFunc(d.hungAfter, func() {
		defer close(marked)
		countHung(1)
		d.journal.update(func() { d.journal.callOff(a.nodes) })
		a.place.end()
	})
	err := request()
	if a.hung = !hung.Stop(); a.hung {
		<-marked
		countHung(-1)
	}
	return err
}
