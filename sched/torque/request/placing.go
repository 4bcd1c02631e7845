package request

import (
	"strings"

	"lanai/sched"
)

// placing is what a -L clause says of the hardware that each task has to itself.
type placing struct {
	useCores                                  bool
	nodes, sockets, numaNodes, cores, threads int64
}

// place reads the value of place=, such as "socket" or "core=4".
func (p *placing) place(text string) (err error) {
	kind, count, counted := strings.Cut(text, "=")
	field := p.field(kind)
	if field == nil {
		return errNotHonoured
	}
	if *field = 1; counted {
		*field, err = parseCount(count, 1, sched.MaxTaskCount)
	}
	return err
}

// field returns where the count of a kind of place is kept, or nil for an unknown kind.
func (p *placing) field(kind string) *int64 {
	switch kind {
	case "node":
		return &p.nodes
	case "socket":
		return &p.sockets
	case "numanode":
		return &p.numaNodes
	case "core":
		return &p.cores
	case "thread":
		return &p.threads
	}
	return nil
}

// whole returns what a server with cgroups sets aside for a task of so many processes.
func (p *placing) whole(procs int64) sched.Whole {
	switch {
	case p.nodes > 0:
		return sched.Whole{Unit: sched.UnitNode, Count: 1}
	case p.sockets > 0:
		return sched.Whole{Unit: sched.UnitSocket, Count: p.sockets}
	case p.numaNodes > 0:
		return sched.Whole{Unit: sched.UnitNUMANode, Count: p.numaNodes}
	case p.cores > 0 || p.useCores:
		return sched.Whole{Unit: sched.UnitCore, Count: max(p.cores, p.threads, procs)}
	case p.threads > procs:
		return sched.Whole{Unit: sched.UnitThread, Count: p.threads}
	}
	return sched.Whole{}
}

// placingWord returns the word of -L that an item of req_information stands for, if it is about placing.
func placingWord(key, value string) string {
	switch {
	case key == "thread_usage_policy" && value == "usecores":
		return value
	case key == "node":
		return "place=node"
	case new(placing).field(key) != nil:
		return "place=" + key + "=" + value
	}
	return ""
}
