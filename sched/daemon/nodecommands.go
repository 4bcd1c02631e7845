package daemon

import (
	"context"

	"lanai/sched/store"
)

// SetOffline drains nodes in the resource manager, or puts them back in service.
// Their running jobs go on. Each change is audited before it is sent.
func (d *Daemon) SetOffline(ctx context.Context, actor string, nodes []string, offline bool) Results {
	if err := d.canChangeCluster(); err != nil {
		return allFailed(nodes, err)
	}
	action := "undrain"
	if offline {
		action = "drain"
	}
	err := d.change(ctx, func(b *store.Batch) error {
		for _, node := range nodes {
			d.state.audit(b, actor, action, node, "")
		}
		return nil
	}, nil)
	if err != nil {
		return allFailed(nodes, err)
	}
	results := make(Results, len(nodes))
	for i, node := range nodes {
		results[i] = d.manager.SetOffline(ctx, node, offline)
	}
	// What was sent stands, whether or not the server can be read afterwards.
	_ = d.afterCycle(ctx, func() {
		for i, err := range results {
			if err != nil {
				d.state.audit(d.state.unsaved, actor, action+" failed", nodes[i], err.Error())
			}
		}
		d.triggers.read(0)
	})
	return results
}
