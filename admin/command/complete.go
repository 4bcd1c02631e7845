package command

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/units"
)

// CompleteCommand, followed by words, prints what [Tree.Complete] gives for
// them. It is how a shell's completion reaches the scheduler.
const CompleteCommand = "complete-words"

// A completer lists the operands that a command could take next.
type completer func(v *daemon.View, flags *pflag.FlagSet) []string

// valueCompleters go by the word that a flag's help has in backquotes.
var valueCompleters = map[string]completer{
	"USER":        credentialNames(sched.User),
	"GROUP":       credentialNames(sched.Group),
	"ACCOUNT":     credentialNames(sched.Account),
	"QUEUE":       credentialNames(sched.QueueKind),
	"QOS":         credentialNames(sched.QOS),
	"NODE":        nodeNames,
	"HOSTS":       nodeNames,
	"FEATURE":     featureNames,
	"PARTITION":   partitionNames,
	"RESERVATION": reservationNames,
}

// Complete lists, in order, the words that could replace the last of words.
func (t *Tree) Complete(caller admin.Caller, words []string) []string {
	if len(words) == 0 {
		return nil
	}
	typed := words[len(words)-1]
	choices := slices.DeleteFunc(t.choices(caller, words[:len(words)-1], typed), func(choice string) bool {
		return !strings.HasPrefix(choice, typed) || units.Printable(choice) != choice
	})
	slices.Sort(choices)
	return slices.Compact(choices)
}

func (t *Tree) choices(caller admin.Caller, before []string, typed string) []string {
	if len(before) == 0 || len(before) == 1 && before[0] == "help" {
		return append(slices.DeleteFunc(Names(), func(name string) bool { return !find(name).allows(caller) }), "help")
	}
	s := find(before[0])
	if s == nil || !s.allows(caller) {
		return nil
	}
	in := s.invoke()
	if flag := awaitingValue(in.flags, before[len(before)-1]); flag != nil {
		if name, _ := pflag.UnquoteUsage(flag); valueCompleters[name] != nil {
			return valueCompleters[name](t.viewFor(caller), in.flags)
		}
		return nil
	}
	if strings.HasPrefix(typed, "-") {
		return flagNames(in.flags)
	}
	_ = in.parse(before[1:]) // an unfinished line is seldom a valid one
	if s.complete == nil || in.flags.NArg() == s.maxOperands {
		return nil
	}
	return s.complete(t.viewFor(caller), in.flags)
}

// awaitingValue returns the flag that word names, if the next word is its value.
func awaitingValue(flags *pflag.FlagSet, word string) *pflag.Flag {
	var flag *pflag.Flag
	if name, long := strings.CutPrefix(word, "--"); long {
		flag = flags.Lookup(name)
	} else if len(word) == 2 && word[0] == '-' {
		flag = flags.ShorthandLookup(word[1:])
	}
	if flag == nil || flag.NoOptDefVal != "" {
		return nil
	}
	return flag
}

func flagNames(flags *pflag.FlagSet) []string {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) {
		if names = append(names, "--"+f.Name); f.Shorthand != "" {
			names = append(names, "-"+f.Shorthand)
		}
	})
	return names
}

func jobIDs(v *daemon.View, _ *pflag.FlagSet) []string { return mapped(v.Snapshot.Jobs, shortID) }

// thenJobIDs completes the first operand with first, if any, and the rest with job ids.
func thenJobIDs(first completer) completer {
	return func(v *daemon.View, flags *pflag.FlagSet) []string {
		switch {
		case flags.NArg() > 0:
			return jobIDs(v, flags)
		case first != nil:
			return first(v, flags)
		}
		return nil
	}
}

func nodeNames(v *daemon.View, _ *pflag.FlagSet) []string {
	return mapped(v.Snapshot.Nodes, nodeName)
}

func nodeName(n *sched.Node) string { return n.Name }

func partitionNames(v *daemon.View, _ *pflag.FlagSet) []string {
	return distinct(mapped(v.Snapshot.Nodes, (*sched.Node).PartitionName))
}

func featureNames(v *daemon.View, _ *pflag.FlagSet) []string {
	var names []string
	for _, n := range v.Snapshot.Nodes {
		names = append(names, features(n)...)
	}
	return distinct(names)
}

func reservationNames(v *daemon.View, _ *pflag.FlagSet) []string {
	return mapped(v.Plan.Reservations, func(r *sched.Reservation) string { return r.Name })
}

func settingNames(v *daemon.View, _ *pflag.FlagSet) []string {
	var names []string
	for _, s := range v.Config.Settings() {
		names = append(names, s.Key)
	}
	return names
}

// credentialNames lists those of one kind that have a rule or a job.
func credentialNames(kind sched.Kind) completer {
	return func(v *daemon.View, _ *pflag.FlagSet) []string {
		seen := map[string]bool{"": true, sched.Everyone: true}
		var names []string
		add := func(name string) {
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
		for c := range v.Policy.Rules {
			if c.Kind == kind {
				add(c.Name)
			}
		}
		switch kind {
		case sched.QOS: // one without a rule does not exist
		case sched.QueueKind:
			for _, q := range v.Snapshot.Queues {
				add(q.Name)
			}
		default:
			for _, j := range v.Snapshot.Jobs {
				add(sched.Owner{User: j.User, Group: j.Group, Account: j.Account}.Name(kind))
			}
		}
		return distinct(names)
	}
}
