package report

import "lanai/sched"

// GlobalName is the name under which Maui and Moab show the resources of the whole cluster.
const GlobalName = "GLOBAL"

// GlobalNode returns the resources of the whole cluster, such as licences, as if one node had them.
func (r *Reader) GlobalNode() *Node {
	n := &Node{Node: &sched.Node{Name: GlobalName}, Jobs: []string{}, Status: "Idle"}
	n.Capacity = n.Capacity.Plus(sched.Resources{Named: r.view.Policy.Cluster}, 1)
	for _, j := range r.view.Unrestricted().Snapshot.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		for _, named := range j.Request.Named {
			if n.Capacity.Count(named.Name) > 0 {
				n.Held = n.Held.Plus(sched.Resources{Named: []sched.Named{named}}, 1)
			}
		}
	}
	n.Dedicated, n.Free = n.Held, n.Capacity.Plus(n.Held, -1)
	return n
}
