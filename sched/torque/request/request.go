// Package request reads what a Torque job asks for, and what it was given.
// It needs no server.
package request

import (
	"fmt"
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/rm"
)

// MaxLength is the most bytes that one resource's value may have.
const MaxLength = 1 << 20

// Setting is one name=value of a resource list.
type Setting struct{ Name, Value string }

// Spec is a request as Torque stores it.
type Spec struct {
	Resources []Setting // Resource_List
	Extension string    // x, from qsub -W x=
	Tasks     string    // L_Request, from qsub -L
	TaskInfo  []Setting // req_information: the server's own reading, which adds the queue's defaults to Tasks
	Exclusive bool      // node_exclusive, from qsub -n
	Defaults  Defaults
}

// Defaults are the queue's or the server's values for nodes=, ncpus= and gres=.
// A server may add them even to a job that gives its size in another way.
type Defaults struct {
	Nodes, CPUs, Gres string
	Most              Maximums
}

// Site is what the meaning of a request depends on. Without Hosts, only the
// first word of a part of nodes= can be a host, and arch and opsys match any node.
type Site struct {
	Policy    sched.RequestPolicy
	Resources map[string]bool // the named resources that MOMs report
	HasGPUs   bool

	Hosts map[string]Platform
	// Boards lists the nodes of each host that is divided into NUMA boards.
	Boards map[string][]string
	// CountsDisk is set if any node reports its disk. Without that, file= is only
	// the limit on a file's size that the MOM enforces.
	CountsDisk bool
	// Layouts has an entry for each node of a server that is built with cgroups.
	Layouts map[string]Layout
	Nested  []NestedNames // among those
}

// Platform is what a node's MOM reports as arch and opsys.
type Platform struct{ Arch, OS string }

// Parsed is a request in the core's terms, with the few things that go elsewhere.
type Parsed struct {
	rm.Terms
	Request sched.Request
	QOS     string
	Mode    string // of its GPUs: shared, default, exclusive_thread, exclusive_process or none
	Reset   bool   // reseterr: clear its GPUs' error counts at the start
	// AllProcs is set by lprocs=all: a task that has a whole node has a process for each of its cores.
	AllProcs bool
	// ServerBooksGPUs is set if a server with cgroups sees GPUs in the request, as it does only in nodes= and -L.
	ServerBooksGPUs bool
	// TakesRows is set if a server with cgroups looks for threads that stand together, as it does but for nodes= and procs=.
	TakesRows bool
	// MergedNodes, unless empty, is what nodes= must be changed to before a server with cgroups first reads it.
	MergedNodes string
}

// Parse reads a request. The error names the first thing that cannot be honoured.
// Even then the result holds all that could be read, and is safe to add up.
func Parse(spec Spec, site *Site) (Parsed, error) {
	p := parse(spec, site)
	return p.Parsed, p.err
}

func parse(spec Spec, site *Site) *parser {
	p := &parser{site: site, policy: policyOf(site), defaults: spec.Defaults}
	if spec.Exclusive {
		p.Request.Access = sched.Exclusive
	}
	// The server's order varies, and must not decide which fault is named.
	byName := func(a, b Setting) int { return strings.Compare(a.Name, b.Name) }
	for _, s := range slices.SortedStableFunc(slices.Values(spec.Resources), byName) {
		p.read(s.Name, s.Name+"=", s.Value, func(value string) error { return p.resource(s.Name, value) })
	}
	p.extensions(spec.Extension)
	if spec.Tasks != "" {
		p.read("-L", "", spec.Tasks, func(text string) error { return p.taskClauses(text, spec.TaskInfo) })
	}
	theirs := serverPartsIn(spec.TaskInfo)
	fixed := len(theirs) > 0
	if site.HasCgroups() && !fixed && len(p.tasks) == 0 {
		p.MergedNodes = p.mergedNodes()
		theirs = p.foreseenParts()
	}
	p.checkSignal()
	p.fail("nodes", p.shape())
	if err := p.size(); err != nil {
		p.fail("nodes", err)
		p.Request.Parts = []sched.Part{oneCore}
	}
	p.fail("resources_max", p.checkMaximums())
	if site.HasCgroups() && p.err == nil {
		p.fail("nodes", p.coverServerParts(theirs, fixed))
	}
	return p
}

// ParseText reads a request as typed after qsub -l, such as
// "nodes=2:ppn=8:gpus=4,walltime=4:00:00". It may be followed, or replaced, by
// qsub's options -l, -L, -n and -W x=.
func ParseText(text string, site *Site) (Parsed, error) {
	spec, err := specOf(text)
	if err != nil {
		return Parsed{Request: sched.Request{Parts: []sched.Part{oneCore}}}, err
	}
	return Parse(spec, site)
}

func specOf(text string) (Spec, error) {
	var spec Spec
	if len(text) > MaxLength {
		return spec, fmt.Errorf("the request is longer than the limit of %d bytes", MaxLength)
	}
	var extensions, clauses []string
	option := "-l"
	for word := range strings.FieldsSeq(text) {
		if len(word) >= 2 && word[0] == '-' {
			option, word = word[:2], word[2:]
		}
		switch extension, isExtension := strings.CutPrefix(word, "x="); {
		case option == "-n" && word == "":
			spec.Exclusive, option = true, "-l"
		case option != "-l" && option != "-L" && option != "-W":
			return spec, fmt.Errorf("%s is not one of -l, -L, -n and -W x=", quote(option+word))
		case word == "":
		case isExtension:
			extensions = append(extensions, strings.Trim(extension, `"'`))
		case option == "-L":
			clauses = append(clauses, "-L "+word)
		default:
			if err := spec.addResources(word); err != nil {
				return spec, err
			}
		}
	}
	spec.Extension, spec.Tasks = strings.Join(extensions, ";"), strings.Join(clauses, " ")
	return spec, nil
}

func (s *Spec) addResources(list string) error {
	for item := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		name, value, _ := strings.Cut(item, "=")
		if name == "" || value == "" {
			return fmt.Errorf("%s is not of the form name=value, as in nodes=2:ppn=8", quote(item))
		}
		// As with qsub, the last value counts.
		s.Resources = slices.DeleteFunc(s.Resources, func(old Setting) bool { return old.Name == name })
		s.Resources = append(s.Resources, Setting{name, value})
		if len(s.Resources) > maxNames {
			return fmt.Errorf("the request names more than the limit of %d resources", maxNames)
		}
	}
	return nil
}

// String writes the request in qsub's words, without what the server derives from it.
func (s Spec) String() string {
	var resources, words []string
	for _, r := range s.Resources {
		if !Derived(r.Name) {
			resources = append(resources, r.Name+"="+r.Value)
		}
	}
	if len(resources) > 0 {
		slices.Sort(resources)
		words = append(words, strings.Join(resources, ","))
	}
	if s.Tasks != "" {
		words = append(words, s.Tasks)
	}
	if s.Exclusive {
		words = append(words, "-n")
	}
	if s.Extension != "" {
		words = append(words, "-W x="+s.Extension)
	}
	return strings.Join(words, " ")
}

// Derived reports whether the server or a scheduler, not the user, sets this resource.
func Derived(name string) bool { return name == "neednodes" || name == "nodect" || name == "procct" }

var oneCore = sched.Part{Tasks: 1, Task: sched.Resources{Cores: 1}}

// parser gathers a request's resources, which mean something only all together.
type parser struct {
	sizeUncounted bool // some of its size comes from words that the server does not count
	Parsed
	site     *Site
	defaults Defaults
	policy   sched.RequestPolicy
	current  setting
	err      error
	blocking []string // see BlockingWords

	nodesText                string
	nodes, tasks             []sched.Part // from nodes= and from -L
	procs, ncpus, perNode    int64
	gpus                     int64    // asked for outside nodes=
	defaultCPUs, defaultGPUs bool     // ncpus and gpus are only the queue's defaults
	gpuProperties            []string // of every node that gives the job a GPU
	memory, swap, disk       amount
	wanted                   Platform
	gpuModel                 bool

	bareParts              []int // those of nodes= that give a count of nodes and no ppn
	exactNodes, singleTask bool
	genericGPUs            int64 // from a gres named gpu
	otherSize              otherSize
	first                  firstHost
}

// amount is a size asked for the whole job, for each core, or both.
type amount struct{ job, core sched.Bytes }
