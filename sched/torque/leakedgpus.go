package torque

import (
	"context"

	"lanai/pbsproto"
	"lanai/sched"
)

// LeakedGPUs asks a server with cgroups how many GPUs of a node it counts as taken although
// no job has them. The answer is 0 if that cannot be told now, as when all its cores are in use.
func (c *Cluster) LeakedGPUs(ctx context.Context, client *pbsproto.Client, n *Node) (int64, error) {
	unheld := n.Capacity.GPUs
	if !c.site.HasCgroups() || unheld == 0 || n.State != sched.NodeUp {
		return 0, nil
	}
	for _, id := range n.Jobs {
		unheld -= c.Job(id).slotOn(n.Name).GPUs
	}
	free := unheld
	for ; free > 0; free-- {
		if would, err := client.WouldGiveGPUs(ctx, n.Name, int(free)); err != nil {
			return 0, err
		} else if would {
			break
		}
	}
	if free == unheld {
		return 0, nil
	}
	// The server also says no for a node that is full, or that has got another job since it was read.
	o, err := client.Node(ctx, n.Name)
	if err != nil {
		return 0, err
	}
	now := readNodeStatus(o)
	for _, id := range n.Jobs {
		delete(now.coresByJob, id)
	}
	if now.torqueState != "free" || n.NativeState != "free" || len(now.coresByJob) > len(n.LeakedBy) {
		return 0, nil
	}
	return unheld - free, nil
}

// NestedNames returns, for a server with cgroups, each host whose name is within another's, with one such other.
func (c *Cluster) NestedNames() map[string]string {
	within := map[string]string{}
	for _, pair := range c.site.Nested {
		if within[pair.Short] == "" {
			within[pair.Short] = pair.Long
		}
	}
	return within
}
