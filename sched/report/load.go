package report

import (
	"lanai/sched"
	"lanai/sched/units"
)

// Use counts something that is in use, of all that works.
type Use struct {
	Active int64 `json:"active"`
	Total  int64 `json:"total"`
}

// Percent returns Active as a part of Total, or 0 if there is none.
func (u Use) Percent() float64 { return units.Percent(u.Active, u.Total) }

// Load is how busy some nodes are.
type Load struct {
	Cores Use `json:"cores"`
	Nodes Use `json:"nodes"`
	GPUs  Use `json:"gpus"`
}

// Load sums the nodes of a partition, or with "" all of them.
func (r *Reader) Load(partition string) Load { return LoadOf(r.heldNodes(partition)) }

// LoadOf sums some nodes. Of a node that is not up it counts only what its jobs
// still hold, so that no figure passes 100%.
func LoadOf(nodes []*Node) Load {
	var l Load
	for _, n := range nodes {
		total := n.Held
		if n.Up() {
			total = n.Capacity
		}
		l.Cores.Active += n.Held.Cores
		l.Cores.Total += total.Cores
		l.GPUs.Active += n.Held.GPUs
		l.GPUs.Total += total.GPUs
		if len(n.Jobs) > 0 {
			l.Nodes.Active++
		}
		if len(n.Jobs) > 0 || n.Up() {
			l.Nodes.Total++
		}
	}
	return l
}

// Activity is how many jobs have started, and what they were given.
type Activity struct{ Jobs, Cores, GPUs int64 }

// Plus returns the sum of a and o.
func (a Activity) Plus(o Activity) Activity {
	return Activity{a.Jobs + o.Jobs, a.Cores + o.Cores, a.GPUs + o.GPUs}
}

// Activity sums the started jobs for each credential of one kind that the reader
// may see, and for the cluster. The name "" is of the jobs that have no such credential.
func (r *Reader) Activity(kind sched.Kind) (byName map[string]Activity, total Activity) {
	byName, visible := map[string]Activity{}, r.view.Credentials()
	for _, j := range r.view.Unrestricted().Snapshot.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		name, held := r.owners.Of(j).Name(kind), j.Placement.Total()
		one := Activity{1, held.Cores, held.GPUs}
		if total = total.Plus(one); name == "" || visible(sched.Credential{Kind: kind, Name: name}) {
			byName[name] = byName[name].Plus(one)
		}
	}
	return byName, total
}
