package command

import (
	"slices"

	"github.com/spf13/pflag"

	"lanai/admin"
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
		mrsvctlSpec,
		mschedctlSpec,
		mnodectlSpec,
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
	reads   []string   // the flags that make it read-only, and so open to every role
	// anytime marks a command that works before Torque has been read once.
	anytime bool
	// moab gives a command the flags that Moab's tools pass. Its result must be an xmlResult.
	moab bool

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
