package torque

import (
	"errors"
	"fmt"
	"sync"
	"time"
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

// lanes lists the lanes in which the start must wait its turn. There is one for its
// first node, as a MOM starts one job at a time. There is one for each node where it gets
// GPUs, so that it is known which GPUs it can get, and under cgroups for every node, as
// the order of starts decides which cores stay whole. And there is one for its array if the
// server may refuse it for a slot limit, as each such refusal leaks cores on 2.5.
func (a *attempt) lanes() (names []string) {
	for i, slot := range a.start.Placement {
		if i == 0 || slot.Held.GPUs > 0 || a.underCgroups() {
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
	d.shared.update(func() {
		for _, name := range a.nodes {
			if d.shared.calledOff[name] >= a.order || d.shared.hung[name] > 0 {
				err = fmt.Errorf("an earlier start on %s failed or got no answer", name)
			}
		}
	})
	return err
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
		d.shared.update(func() {
			if d.shared.hung[first] += step; d.shared.hung[first] == 0 {
				delete(d.shared.hung, first)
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
		d.shared.update(func() { d.shared.callOff(a.nodes) })
		a.place.end()
	})
	err := request()
	if a.hung = !hung.Stop(); a.hung {
		<-marked
		countHung(-1)
	}
	return err
}
