package command

import (
	"slices"

	"lanai/sched"
)

// features lists what a job can ask of a node by name.
func features(n *sched.Node) []string { return slices.Concat(n.Properties, n.GPUModels) }

// jobFeatures lists the properties that any of a job's nodes must have.
func jobFeatures(j *sched.Job) []string {
	list := slices.Clone(j.Request.Features)
	for _, part := range j.Request.Parts {
		list = append(list, part.Properties...)
	}
	return distinct(list)
}

// serves reports whether a queue's jobs may run on a node.
func serves(n *sched.Node, q *sched.Queue) bool {
	return n.HasAll(q.Properties) && (len(q.Hosts) == 0 || slices.Contains(q.Hosts, n.Name))
}

// queuesOf lists the queues whose jobs may run on a node.
func (r *request) queuesOf(n *sched.Node) []string {
	names := []string{}
	for _, q := range r.view.Snapshot.Queues {
		if serves(n, q) {
			names = append(names, q.Name)
		}
	}
	return names
}
