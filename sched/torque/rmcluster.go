package torque

import (
	"lanai/sched/rm"
	"lanai/sched/torque/request"
)

// These names let a Job, a Node and a Server embed their counterparts in rm, and
// still reach the planner's own types as the fields Job and Node.
type (
	RMJob    = rm.Job
	RMNode   = rm.Node
	RMServer = rm.Server
)

// ToRM returns the cluster without what only Torque has. It shares the jobs and the nodes.
func (c *Cluster) ToRM() *rm.Cluster {
	g := &rm.Cluster{
		Time: c.Time, Server: c.Server.RMServer, Queues: c.Queues, Nodes: make([]*rm.Node, len(c.Nodes)),
		Jobs: rmJobs(c.Jobs), Completed: rmJobs(c.Completed), Unsettled: c.Unsettled, Memos: c.Memos, Lookup: lookup{c},
	}
	for i, n := range c.Nodes {
		g.Nodes[i] = &n.RMNode
	}
	return g
}

func rmJobs(jobs []*Job) []*rm.Job {
	generic := make([]*rm.Job, len(jobs))
	for i, j := range jobs {
		generic[i] = &j.RMJob
	}
	return generic
}

// lookup implements rm.Lookup.
type lookup struct{ cluster *Cluster }

func (l lookup) Job(id string) *rm.Job {
	if j := l.cluster.Job(id); j != nil {
		return &j.RMJob
	}
	return nil
}

func (l lookup) Node(name string) *rm.Node {
	if n := l.cluster.Node(name); n != nil {
		return &n.RMNode
	}
	return nil
}

func (l lookup) ParseRequest(text string) (rm.Parsed, error) {
	parsed, err := request.ParseText(text, l.cluster.site)
	return rm.Parsed{Request: parsed.Request, QOS: parsed.QOS}, err
}
