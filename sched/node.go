package sched

import (
	"cmp"
	"slices"
)

// NodeState says whether a node takes new jobs.
type NodeState string

// The states of a node. Only NodeUp takes jobs; jobs already on the others go on.
const (
	NodeUp        NodeState = ""
	NodeDown      NodeState = "down"
	NodeOffline   NodeState = "offline"    // drained by an administrator
	NodeUnhealthy NodeState = "unhealthy"  // its health check reports ERROR
	NodeBusy      NodeState = "busy"       // its load is too high
	NodeBackedOff NodeState = "backed off" // starts failed there lately
)

// Node is one host that runs jobs, or one NUMA board of such a host.
type Node struct {
	Name     string    `json:"name"`
	Host     string    `json:"host,omitempty"` // set only for a board
	State    NodeState `json:"state,omitempty"`
	Message  string    `json:"message,omitempty"` // why it is not up, or why some of it is unusable
	Capacity Resources `json:"capacity"`
	// Unusable is the part of Capacity that no listed job holds and that cannot be
	// given out for now: sick GPUs, or cores that Torque counts as taken.
	Unusable Resources `json:"unusable,omitzero"`
	Topology Topology  `json:"topology,omitzero"`
	// LostCores is how many of the Topology's cores no task can have whole for now. Their threads still serve.
	LostCores  int64    `json:"lost_cores,omitempty"`
	Properties []string `json:"properties,omitempty"`
	// GPUModels are the names that every GPU of the node answers to, plainest
	// first. A job asks for one as it does for a property.
	GPUModels []string `json:"gpu_models,omitempty"`
	GPUMemory Bytes    `json:"gpu_memory,omitempty"` // of its smallest GPU; 0 if unknown
	// Cards lists the kinds of GPU on a node that has several, if lanai can choose among
	// them. GPUModels and GPUMemory then hold what all kinds have in common.
	Cards []Card  `json:"cards,omitempty"`
	Load  float64 `json:"load"`
	ACL   *ACL    `json:"acl,omitempty"`   // whose jobs may run here; nil for everyone's
	Until Time    `json:"until,omitempty"` // every job must end by then; 0 if the node stays

	// The rest comes from the site's configuration.
	Partition string `json:"partition,omitempty"`
	Access    Access `json:"access,omitempty"`   // the least that any job here gets
	MaxJobs   int64  `json:"max_jobs,omitempty"` // 0 for no limit
}

// Card is one kind of GPU on a node with mixed cards.
type Card struct {
	// Resource is the name under which these GPUs are also counted among the Named resources:
	// in the node's Capacity and Unusable, and in the Slot of each job that has some.
	Resource string   `json:"resource"`
	Models   []string `json:"models"`
	Memory   Bytes    `json:"memory,omitempty"`
}

// Names returns the names by which a list of hosts can mean the node: that of
// its host if it is a board, and then its own.
func (n *Node) Names() []string {
	if n.Host == "" {
		return []string{n.Name}
	}
	return []string{n.Host, n.Name}
}

// Has reports whether the node has a property or a GPU model of that name.
func (n *Node) Has(property string) bool {
	return slices.Contains(n.Properties, property) || slices.Contains(n.GPUModels, property)
}

// HasAll reports whether the node has every one of the properties.
func (n *Node) HasAll(properties []string) bool {
	return !slices.ContainsFunc(properties, func(p string) bool { return !n.Has(p) })
}

// PartitionName returns the node's partition, which is DefaultPartition unless set.
func (n *Node) PartitionName() string {
	if n.Partition == "" {
		return DefaultPartition
	}
	return n.Partition
}

// DefaultPartition holds the nodes that are given no other.
const DefaultPartition = "DEFAULT"

// Access says with whom a job shares its nodes. Where several apply, the strictest wins.
type Access string

// The kinds of access. The empty Access is Shared.
const (
	Shared        Access = "shared"
	SameUser      Access = "user"           // only with jobs of the same user
	DistinctUsers Access = "distinct users" // only with jobs of other users
	Exclusive     Access = "exclusive"      // with nobody
)

// Stricter returns whichever of a and b shares less.
func (a Access) Stricter(b Access) Access {
	switch a, b = cmp.Or(a, Shared), cmp.Or(b, Shared); {
	case a == Shared || a == b:
		return b
	case b == Shared:
		return a
	}
	return Exclusive // nobody is left to share with
}
