package daemon

import (
	"context"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
	"lanai/sched/store"
)

// Preempted records that a job was taken off its nodes for another.
type Preempted struct {
	Time sched.Time        `json:"time"`
	By   string            `json:"by"` // a short id
	Mode sched.PreemptMode `json:"mode"`
}

// Preemptions returns the preemptions from since on, oldest first, by the victim's full id.
// They come from the audit log, so they outlast a restart and the victim itself.
func (d *Daemon) Preemptions(ctx context.Context, since sched.Time) (map[string][]Preempted, error) {
	entries, err := d.store.AuditBy(ctx, store.Self, since)
	modes := map[string]sched.PreemptMode{}
	for mode, action := range preemptActions {
		modes[string(action)] = mode
	}
	byVictim := map[string][]Preempted{}
	pending := map[string]string{} // by victim: the entry that would say that the server refused
	for _, e := range entries {
		list, refused := byVictim[e.Target], e.Action == pending[e.Target]
		delete(pending, e.Target)
		if by, found := strings.CutPrefix(e.Detail, "preempted by job "); found {
			byVictim[e.Target], pending[e.Target] = append(list, Preempted{e.Time, sched.ShortID(by), modes[e.Action]}), failed(rm.Action(e.Action))
		} else if refused {
			byVictim[e.Target] = list[:len(list)-1]
		}
	}
	return byVictim, err
}
