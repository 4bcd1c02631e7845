package command

import (
	"slices"

	"github.com/spf13/pflag"
)

// An invocation is a command with its flags declared.
type invocation struct {
	*spec
	flags      *pflag.FlagSet
	act        action
	json, help bool
	moabFlags  moabFlags
}

func (s *spec) invoke() *invocation {
	in := &invocation{spec: s, flags: pflag.NewFlagSet(s.name, pflag.ContinueOnError)}
	in.flags.SortFlags = false
	in.flags.Usage = func() {}
	in.act = s.define(in.flags)
	if s.moab {
		in.moabFlags.declare(in.flags)
	}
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
