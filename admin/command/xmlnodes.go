package command

import (
	"strings"

	"lanai/sched"
)

// xmlNode has Moab's attributes of a node. RC is what is configured and RA what is
// available. Sizes are in megabytes.
type xmlNode struct {
	Name      string `xml:"NODEID,attr"`
	State     string `xml:"NODESTATE,attr"`
	Partition string `xml:"PARTITION,attr"`
	Features  string `xml:"FEATURES,attr,omitempty"`
	Queues    string `xml:"CFGCLASS,attr,omitempty"`
	Jobs      string `xml:"JOBLIST,attr,omitempty"`
	Load      string `xml:"LOAD,attr"`

	Cores      int64 `xml:"RCPROC,attr"`
	FreeCores  int64 `xml:"RAPROC,attr"`
	Memory     int64 `xml:"RCMEM,attr"`
	FreeMemory int64 `xml:"RAMEM,attr"`
	Swap       int64 `xml:"RCSWAP,attr"`
	FreeSwap   int64 `xml:"RASWAP,attr"`
	Disk       int64 `xml:"RCDISK,attr"`
	FreeDisk   int64 `xml:"RADISK,attr"`

	Named          string `xml:"GRES,attr,omitempty"`
	FreeNamed      string `xml:"AGRES,attr,omitempty"`
	DedicatedNamed string `xml:"DEDGRES,attr,omitempty"`
}

func (t *nodeTable) xml(*request) *xmlData {
	return &xmlData{Nodes: mapped(t.Nodes, func(n nodeWithQueues) xmlNode {
		all, free := n.Capacity, n.Free
		x := xmlNode{
			Name: n.Name, State: n.Status, Partition: n.PartitionName(), Features: strings.Join(features(n.Node.Node), ","),
			Jobs: strings.Join(n.Jobs, ","), Load: decimal(n.Load, 6),
			Cores: all.Cores, FreeCores: free.Cores, Memory: megabytes(all.Memory), FreeMemory: megabytes(free.Memory),
			Swap: megabytes(all.Swap), FreeSwap: megabytes(free.Swap), Disk: megabytes(all.Disk), FreeDisk: megabytes(free.Disk),
			Named: genericResources(all), FreeNamed: genericResources(free), DedicatedNamed: genericResources(n.Dedicated),
		}
		if len(n.Queues) > 0 {
			x.Queues = bracketed(n.Queues)
		}
		return x
	})}
}

// genericResources writes the GPUs and the site's own resources as gpus=4;matlab=2.
func genericResources(r sched.Resources) string {
	var items []string
	for _, named := range append([]sched.Named{{Name: "gpus", Count: r.GPUs}}, r.Named...) {
		if named.Count > 0 {
			items = append(items, named.Name+"="+whole(named.Count))
		}
	}
	return strings.Join(items, ";")
}
