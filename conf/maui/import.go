// Package maui converts Maui's configuration and state, and Moab's configuration, to
// lanai's. It reads their files, and writes none: the caller saves what it returns.
package maui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lanai/conf"
)

// Result is an imported maui.cfg.
type Result struct {
	TOML        string
	Config      *conf.Config // the TOML, loaded
	Notes       []*Note      // at least one for each line that is not blank or a comment
	Differences []string     // of behaviour, that belong to no one line

	checkpointFile, statDir string // as maui.cfg names them, or empty
}

// Import converts the maui.cfg at path. The names of the cluster's nodes, if
// given, turn Maui's host expressions into exact lists.
func Import(path string, nodes []string) (*Result, error) {
	statements, err := readStatements(path)
	if err != nil {
		return nil, err
	}
	if len(statements) == 0 {
		return nil, fmt.Errorf("%s has no settings: is it the maui.cfg in use?", path)
	}
	return convert(path, statements, nodes)
}

// maxUnknown is how many unknown lines show that a file is not a maui.cfg.
const maxUnknown = 1000

// converter holds what has been made of the lines so far.
type converter struct {
	out   output
	notes []*Note
	nodes []string
	known int // lines that had one of Maui's names

	moab          bool
	otherManagers map[string]bool

	// These settings depend on others, and are written once all are read.
	deferred    map[string]written
	standing    map[string]*standingReservation
	standingIDs []string
	partitions  []partitionList
	qosNames    map[string]string // of the numbers that older files use
	oldLimits   map[oldLimitKey]oldLimit
	oldOrder    []oldLimitKey
}

// written is a value with the line that gave it. The zero value was not given.
type written struct {
	value string
	note  *Note
}

func newConverter(nodes []string) *converter {
	return &converter{
		out: output{byName: map[string]*table{}}, nodes: nodes,
		deferred: map[string]written{}, standing: map[string]*standingReservation{},
		qosNames: map[string]string{}, oldLimits: map[oldLimitKey]oldLimit{},
	}
}

func convert(path string, statements []statement, nodes []string) (*Result, error) {
	c := newConverter(nodes)
	c.moab, c.otherManagers = isMoab(path, statements), otherManagers(statements)
	for _, s := range statements {
		if s.name == "QOSNAME" {
			c.qosNames[s.index] = s.value
		}
	}
	for i, s := range statements {
		c.statement(s)
		if unknown := i + 1 - c.known; unknown > maxUnknown || unknown == len(statements) {
			return nil, fmt.Errorf("%s is full of lines that are not Maui's parameters: is it a maui.cfg?", path)
		}
	}
	c.finishLines()
	c.finishStanding()
	c.finishPartitions()
	c.finishAccounts()
	c.finishQOS()
	c.keepMauiDefaults()
	c.out.arrange()
	r := &Result{
		Notes: c.notes, Differences: c.differences(),
		checkpointFile: c.deferred["CHECKPOINTFILE"].value, statDir: c.deferred["STATDIR"].value,
	}
	if err := r.load(path, &c.out); err != nil {
		return nil, err
	}
	for _, warning := range r.Config.Warnings {
		r.Differences = append(r.Differences, "In the TOML, as in Maui, "+warning+".")
	}
	return r, nil
}

// load writes the TOML. A value that lanai refuses is left out and reported
// against its line, so that the result always loads.
func (r *Result) load(path string, out *output) error {
	const passes = 10
	for pass := 1; ; pass++ {
		var origins map[int]origin
		var err error
		r.TOML, origins = out.render(path)
		var faults conf.Faults
		if r.Config, err = conf.Parse([]byte(r.TOML)); !errors.As(err, &faults) {
			return err
		}
		for _, fault := range faults {
			at, found := origins[fault.Line]
			if !found || pass == passes {
				return fmt.Errorf("%s cannot be converted: %s", path, strings.TrimPrefix(fault.Key+": "+fault.Problem, ": "))
			}
			refused := []*setting{at.setting}
			// Without one of its keys a reservation could take more than was meant.
			if at.setting == nil || at.table.section == "reservation" {
				refused = slices.Clone(at.table.settings)
			}
			for _, s := range refused {
				at.table.remove(s)
				for _, n := range s.sources {
					n.unsupported("%s: %s", fault.Key, fault.Problem)
				}
			}
		}
	}
}

func (c *converter) note(at Position, text string) *Note {
	n := &Note{Position: at, Text: text, Verdict: Carried, ofMoab: c.moab}
	c.notes = append(c.notes, n)
	return n
}

// keep saves a value for when all lines are read.
func keep(values map[string]written, name, value string, n *Note) {
	if old := values[name].note; old != nil {
		old.notNeeded("replaced by line %d", n.Line)
	}
	values[name] = written{value, n}
}

func (c *converter) statement(s statement) {
	name := strings.ToUpper(s.name)
	if read := c.attributeReader(name, s.index); read != nil && s.value != "" {
		c.known++
		for _, a := range parseAttributes(s.value) {
			n := c.note(s.Position, strings.TrimSuffix(s.text, s.value)+a.text)
			if a.name == "" {
				n.unsupported("expected NAME=value; Maui ignored it too")
				continue
			}
			n.keyword(s.name)
			if a.name = n.keyword(a.name); a.spaced {
				n.differs("Maui misread it because of the blanks")
			}
			if a.name == "TRIGGER" {
				n.unsupported("%s", reasons["NOTIFICATIONPROGRAM"].text)
				continue
			}
			read(a, n)
		}
		return
	}
	n := c.note(s.Position, s.text)
	if s.name = n.keyword(s.name); c.parameter(s, n) {
		c.known++
	} else {
		n.unsupported("not a known parameter; the nearest is %s", conf.Nearest(name, parameterNames()))
	}
}

// attributeReader returns what reads the attributes of a line such as
// USERCFG[alice], or nil if the line is not of that form.
func (c *converter) attributeReader(name, index string) func(attribute, *Note) {
	kind, isCredential := credentialKinds[name]
	if index == "" && (isCredential || name == "NODECFG" || name == "SRCFG") {
		return func(_ attribute, n *Note) { n.unsupported("it names nothing; write %s[NAME]", name) }
	}
	switch {
	case isCredential:
		return func(a attribute, n *Note) { c.credential(kind, index, a, n) }
	case name == "NODECFG":
		return func(a attribute, n *Note) { c.node(index, a, n) }
	case name == "SRCFG":
		return func(a attribute, n *Note) { c.standingAttribute(index, a.name, a.value, n) }
	case name == "SYSCFG":
		return c.system
	case name == "ADMINCFG":
		return func(a attribute, n *Note) { c.adminLevel(index, a, n) }
	case name == "SCHEDCFG":
		return c.scheduler
	case name == "RMCFG" && c.otherManagers[index]:
		return func(_ attribute, n *Note) { n.unsupported("lanai works with Torque only") }
	case name == "RMCFG":
		return func(a attribute, n *Note) { c.resourceManager(a.name, a.value, n) }
	}
	return nil
}

func (c *converter) differences() []string {
	list := []string{
		"GPUs are scheduled, limited and charged.",
		"nodes=N:ppn=M means N different hosts wherever the cluster has that many; without EXACTNODE, Maui could use fewer.",
		"No job is deferred: it waits, with a reason in checkjob and qstat -s, and goes on ageing unless it can never run.",
		"A job with no walltime is endless, and does not start in front of a reservation.",
		"Requests that Maui ignored, such as -l qos=, advres= and gres=, are honoured; lanai check counts the past jobs that a word would now block (requests.ignore).",
		`Users have no showq or checkjob on login and compute nodes until you run "lanai init --client HEAD" on each, and here the "lanai admit" line that it prints.`,
	}
	if c.moab {
		list = append(list, moabDifferences...)
	}
	if !c.out.table("torque", "").has("cancel_overrun") {
		list = append(list, "Jobs past their walltime are left to the MOM; Maui cancelled them after 10 minutes (torque.cancel_overrun).")
	}
	if !c.out.table("placement", "").has("strategy") {
		list = append(list, "Jobs fill partly used nodes first; Maui took nodes from the end of the list (placement.strategy).")
	}
	return list
}
