package command

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched/units"
)

// Help prints a command's help if args ask for it, and reports whether they did.
// It needs no running scheduler.
func Help(args []string, out io.Writer) bool {
	s := find(args[0])
	if s == nil {
		return false
	}
	in := s.invoke()
	if in.parse(args[1:]) != nil || !in.help {
		return false
	}
	p := &printer{out: out}
	in.writeHelp(p)
	_ = p.flush() // nowhere to report it
	return true
}

func (s *spec) usage() string { return strings.TrimSpace(s.name + " [flags] " + s.operands) }

// audience says who may run the command.
func (s *spec) audience() string {
	switch {
	case s.ownJobs:
		return "users, on their own jobs; operators and admins, on any"
	case s.role == admin.Viewer:
		return "viewers, operators and admins"
	case s.role == admin.Operator:
		return "operators and admins"
	case s.role == admin.Admin:
		return "admins"
	}
	return "everyone"
}

func (in *invocation) writeHelp(p *printer) {
	p.line("%s.", in.summary)
	p.blank()
	p.line("Usage: %s", in.usage())
	if in.alias != "" {
		p.line("Also called: %s", in.alias)
	}
	p.line("For: %s", in.audience())
	if in.details != "" {
		p.blank()
		p.lines("", in.details)
	}
	p.blank()
	p.line("Flags:")
	p.lines("", flagList(in.flags))
	p.blank()
	p.line("%s:", units.Plural(len(in.examples), "Example"))
	for _, example := range in.examples {
		p.line("  %s", example)
	}
}

// flagList shows a switch without a value, and a default in words.
func flagList(flags *pflag.FlagSet) string {
	var list strings.Builder
	columns := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	flags.VisitAll(func(f *pflag.Flag) {
		short := "   "
		if f.Shorthand != "" {
			short = "-" + f.Shorthand + ","
		}
		value, usage := pflag.UnquoteUsage(f)
		if f.NoOptDefVal != "" {
			value = ""
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			usage += "; by default " + f.DefValue
		}
		fmt.Fprintf(columns, "  %s --%s %s\t%s\n", short, f.Name, value, usage)
	})
	_ = columns.Flush() // a Builder never fails
	return list.String()
}

// writeOverview lists the commands that the caller may run.
func writeOverview(p *printer, caller admin.Caller) {
	for _, s := range specs() {
		if s.allows(caller) {
			p.row(units.Columns{-16, 0}, strings.Join(s.names(), ", "), s.summary)
		}
	}
	p.blank()
	p.line(`Your role is %s. "help COMMAND" shows flags and examples; every command takes --json.`, caller.Role)
}

func unknownCommand(name string) error {
	return errors.Join(notFound("command", name, Names()), hint(`"help" lists the commands.`))
}
