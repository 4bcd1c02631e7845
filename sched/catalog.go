package sched

// catalog remembers what has been worked out about jobs under one layout. Each
// entry has a number, by which a cycle keeps its own state for it.
type catalog struct {
	*layout
	demands     map[*Job]*demand
	owners      map[ownerKey]*owner
	shapes      map[string]*shape
	classes     map[string]*class
	passes      map[string]*pass
	sets        map[string]*nodeSet // by their nodes
	setsByOffer map[string]*nodeSet // by what selects those nodes
	pools       map[Credential]*pool
	sharers     map[Credential]*sharer

	known planIDs // empty, but in the catalog of a question

	// Books with nothing on them, which tell "not yet" from "never".
	upNodes, allNodes *book
	key               []byte // scratch
}

func newCatalog(l *layout) *catalog {
	return &catalog{
		layout: l, demands: map[*Job]*demand{}, owners: map[ownerKey]*owner{}, shapes: map[string]*shape{},
		classes: map[string]*class{}, passes: map[string]*pass{}, sets: map[string]*nodeSet{}, setsByOffer: map[string]*nodeSet{},
		pools: map[Credential]*pool{}, sharers: map[Credential]*sharer{},
	}
}

// spareEntries is how many entries may outlive their jobs, beyond one for each job.
const spareEntries = 20_000

// outgrown reports whether so much of the catalog is of jobs long gone that it
// should be started afresh.
func (c *catalog) outgrown(jobs int) bool {
	return len(c.shapes)+len(c.owners)+len(c.pools) > 4*jobs+spareEntries
}

// forgetAllBut drops the demands of jobs that have gone, once they are the majority.
func (c *catalog) forgetAllBut(jobs []*Job) {
	if len(c.demands) < 2*len(jobs)+1000 {
		return
	}
	kept := make(map[*Job]*demand, 2*len(jobs))
	for _, j := range jobs {
		if d := c.demands[j]; d != nil {
			kept[j] = d
		}
	}
	c.demands = kept
}

// grown returns list with an entry at index, adding zero values as needed.
func grown[S ~[]E, E comparable](list S, index int) S {
	if index < len(list) {
		return list
	}
	return append(list, make(S, index+1-len(list))...)
}
