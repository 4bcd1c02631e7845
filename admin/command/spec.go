package command

import (
	"slices"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
)

// specs lists the commands in the order of the help and the manual.
func specs() []*spec {
	return []*spec{
		showqSpec,
		checkjobSpec,
		showstartSpec,
		showbfSpec,
		checknodeSpec,
		showgpusSpec,
		topSpec,
		showstateSpec,
		diagnoseSpec,
		showstatsSpec,
		showresSpec,
		showplanSpec,
		showconfigSpec,
		auditSpec,
		setholdSpec,
		releaseholdSpec,
		setqosSpec,
		canceljobSpec,
		mjobctlSpec,
		setspriSpec,
		runjobSpec,
		setresSpec,
		releaseresSpec,
		schedctlSpec,
		changeparamSpec,
		reloadSpec,
	}
}

// A spec describes one command.
type spec struct {
	name     string
	alias    string
	operands string // as the usage line shows them
	summary  string
	details  string
	examples []string

	role    admin.Role // the least that may run it
	ownJobs bool       // below Operator, it acts only on the caller's jobs
	reads   string     // a flag that makes it read-only, and so open to every role
	// anytime marks a command that works before Torque has been read once.
	anytime bool

	minOperands, maxOperands int // maxOperands may be many
	// complete offers the next operand, given the flags and operands so far.
	complete completer
	// prepare rewrites the arguments before they are parsed, so that an operand
	// such as -500 is not taken for flags.
	prepare func(args []string) []string

	// define declares the command's flags, and returns the action that reads them.
	define func(flags *pflag.FlagSet) action
}

const many = -1

// An action runs a command. It may return both a result and an error when it
// did part of its work, and neither when it has drawn its own screen.
type action func(r *request, operands []string) (result, error)

// A result is printed by its text method, or marshalled as JSON.
type result interface {
	text(p *printer)
	head() *heading
}

// heading is embedded in every result. The tree fills it in after the action has run.
type heading struct {
	Time    sched.Time `json:"time"`
	Notices []string   `json:"notices,omitempty"`
}

func (h *heading) head() *heading { return h }

// message is the result of a command that has one thing to say.
type message struct {
	heading
	Message string `json:"message"`
}

func (m *message) text(p *printer) { p.line("%s", m.Message) }

func find(name string) *spec {
	all := specs()
	if i := slices.IndexFunc(all, func(s *spec) bool { return slices.Contains(s.names(), name) }); i >= 0 {
		return all[i]
	}
	return nil
}

func (s *spec) names() []string {
	if s.alias != "" {
		return []string{s.name, s.alias}
	}
	return []string{s.name}
}

// Names lists the commands, second names included.
func Names() []string {
	var names []string
	for _, s := range specs() {
		names = append(names, s.names()...)
	}
	return names
}

// LinkNames lists the commands that are worth a link in the PATH. It leaves out
// those whose names other programs have.
func LinkNames() []string {
	return slices.DeleteFunc(Names(), func(name string) bool {
		return name == "top" || name == "audit" || name == "reload"
	})
}

// Summary says in one line what a command does.
func Summary(name string) string {
	if s := find(name); s != nil {
		return s.summary
	}
	return ""
}

// An invocation is a command with its flags declared.
type invocation struct {
	*spec
	flags      *pflag.FlagSet
	act        action
	json, help bool
}

func (s *spec) invoke() *invocation {
	in := &invocation{spec: s, flags: pflag.NewFlagSet(s.name, pflag.ContinueOnError)}
	in.flags.SortFlags = false
	in.flags.Usage = func() {}
	in.act = s.define(in.flags)
	in.flags.BoolVar(&in.json, "json", false, "print JSON")
	shorthand := "h"
	if in.flags.ShorthandLookup(shorthand) != nil {
		shorthand = ""
	}
	in.flags.BoolVarP(&in.help, "help", shorthand, false, "print this help")
	return in
}

func (in *invocation) parse(args []string) error {
	if in.prepare != nil {
		args = in.prepare(args)
	}
	if err := in.flags.Parse(args); err != nil {
		return usageError{err}
	}
	switch operands := in.flags.Args(); {
	case in.help:
	case len(operands) < in.minOperands:
		return usagef("%s needs %s", in.name, in.operands)
	case in.maxOperands != many && len(operands) > in.maxOperands:
		return usagef("unexpected argument %q", operands[in.maxOperands])
	}
	return nil
}

// oneOf returns which of some flags was given: none, or exactly one.
func oneOf(flags *pflag.FlagSet, names ...string) (string, error) {
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !flags.Changed(name) })
	switch len(given) {
	case 0:
		return "", nil
	case 1:
		return given[0], nil
	}
	return "", usagef("-%s and -%s cannot be used together", flags.Lookup(given[0]).Shorthand, flags.Lookup(given[1]).Shorthand)
}
