package daemon

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"lanai/conf"
	"lanai/sched"
	"lanai/sched/store"
)

// MaxRank is the highest rank that a job can be given.
const MaxRank = 1000

var holdKinds = []store.HoldKind{store.UserHold, store.SystemHold, store.BatchHold}

// Hold keeps jobs from starting. With no kinds it sets a system hold. A running
// job goes on, and is held if it is requeued.
func (d *Daemon) Hold(ctx context.Context, actor string, ids []string, kinds ...store.HoldKind) Results {
	if len(kinds) == 0 {
		kinds = []store.HoldKind{store.SystemHold}
	}
	return d.control(ctx, actor, ids, "hold", listKinds(kinds), func(c *store.Control) {
		for _, kind := range kinds {
			if !c.Has(kind) {
				c.Holds = append(slices.Clip(c.Holds), store.Hold{Kind: kind, By: actor, At: d.clock.time()})
			}
		}
	}, func(id string) {
		d.manager.CallOffJob(id) // its start may be waiting for a slow node
	})
}

// Release lifts holds of those kinds, or with none all. Lifting a batch hold also
// ends the wait after a failed start.
func (d *Daemon) Release(ctx context.Context, actor string, ids []string, kinds ...store.HoldKind) Results {
	if len(kinds) == 0 {
		kinds = holdKinds
	}
	return d.control(ctx, actor, ids, "release", listKinds(kinds), func(c *store.Control) {
		held := len(c.Holds) > 0
		c.Holds = slices.DeleteFunc(slices.Clone(c.Holds), func(h store.Hold) bool { return slices.Contains(kinds, h.Kind) })
		if held && len(c.Holds) == 0 {
			c.Released = d.clock.time()
		}
	}, func(id string) {
		if slices.Contains(kinds, store.BatchHold) {
			d.backoff.Forgive(id)
		}
	})
}

func listKinds(kinds []store.HoldKind) string {
	list := fmt.Sprint(kinds)
	return list[1 : len(list)-1]
}

// SetRank puts jobs ahead of all with a lower rank or none. A rank of 0 undoes it.
func (d *Daemon) SetRank(ctx context.Context, actor string, ids []string, rank int64) Results {
	if rank < 0 || rank > MaxRank {
		return allFailed(ids, fmt.Errorf("a rank is from 0 to %d", MaxRank))
	}
	return d.control(ctx, actor, ids, "set rank", strconv.FormatInt(rank, 10), func(c *store.Control) { c.Override.Rank = rank }, nil)
}

// SetBoost sets what is added to the priority of jobs.
func (d *Daemon) SetBoost(ctx context.Context, actor string, ids []string, boost int64) Results {
	return d.control(ctx, actor, ids, "set boost", strconv.FormatInt(boost, 10), func(c *store.Control) { c.Override.Boost = boost }, nil)
}

// SetQOS grants jobs a QOS, whatever the access lists say. An empty name undoes it.
// Unless it is granted, a job needs access to it for as long as it waits.
func (d *Daemon) SetQOS(ctx context.Context, actor string, ids []string, qos string, granted bool) Results {
	if qos != "" && !conf.ValidName(qos) {
		return allFailed(ids, fmt.Errorf("%q cannot be the name of a QOS", qos))
	}
	set := func(c *store.Control) {
		if c.Override.QOS, c.Override.Chosen = "", qos; granted {
			c.Override.QOS, c.Override.Chosen = qos, ""
		}
	}
	return d.control(ctx, actor, ids, "set qos", qos, set, d.meter.Reprice)
}

// control edits the Control of each job, and once that is saved calls done, if any, for each.
func (d *Daemon) control(ctx context.Context, actor string, ids []string, action, detail string, edit func(*store.Control), done func(id string)) Results {
	var changed []string
	return d.changeJobs(ctx, ids, func(b *store.Batch, _ *View, j *sched.Job) error {
		control := d.state.controls.of(j)
		edit(&control)
		b.Controls[j.ID] = control
		d.state.audit(b, actor, action, j.ID, detail)
		changed = append(changed, j.ID)
		return nil
	}, func() {
		for _, id := range changed {
			if done != nil {
				done(id)
			}
		}
	})
}
