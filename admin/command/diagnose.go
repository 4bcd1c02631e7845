package command

import (
	"slices"

	"github.com/spf13/pflag"

	"lanai/sched"
	"lanai/sched/daemon"
)

// A topic is one of the things that diagnose can show.
type topic struct {
	name, letter, summary string
	complete              completer // nil if it takes no names
	anytime               bool
	run                   func(r *request, o diagnoseOptions) (result, error)
}

type diagnoseOptions struct {
	names     []string
	partition string
	verbose   bool
}

var topics = []topic{
	{name: "priority", letter: "p", summary: "the priority of each idle job, term by term", complete: jobIDs, run: diagnosePriority},
	{name: "fairshare", letter: "f", summary: "shares and recent usage, in core-hours and GPU-hours", complete: credentialNames(sched.User), run: diagnoseFairshare},
	{name: "nodes", letter: "n", summary: "nodes, with their free cores and memory", complete: nodeNames, run: diagnoseNodes},
	{name: "jobs", letter: "j", summary: "jobs and their requests", complete: jobIDs, run: diagnoseJobs},
	{name: "blocked", letter: "q", summary: "why each blocked job is blocked", complete: jobIDs, run: diagnoseBlocked},
	{name: "reservations", letter: "r", summary: "reservations, running jobs and promises", complete: reservationNames, run: diagnoseReservations},
	{name: "standing", letter: "s", summary: "standing reservations", complete: reservationNames, run: diagnoseStanding},
	credentialTopic("users", "u", sched.User),
	credentialTopic("groups", "g", sched.Group),
	credentialTopic("accounts", "a", sched.Account),
	credentialTopic("queues", "c", sched.QueueKind),
	credentialTopic("qos", "Q", sched.QOS),
	{name: "partitions", letter: "t", summary: "partitions; with -n or -p, keep to the one named first", complete: partitionNames, run: diagnosePartitions},
	{name: "hardware", letter: "m", summary: "the kinds of node, in place of Maui's frames", run: diagnoseHardware},
	{name: "torque", letter: "R", summary: "the connection to pbs_server", anytime: true, run: diagnoseScheduler},
	{name: "scheduler", letter: "S", summary: "the scheduler's own state", anytime: true, run: diagnoseScheduler},
}

var diagnoseSpec = &spec{
	name:     "diagnose",
	alias:    "mdiag",
	operands: "[NAME...]",
	summary:  "Report on priorities, fairshare, nodes, jobs, reservations or limits",
	details: "One flag chooses the report. Names keep it to those jobs, nodes, users and so on.\n" +
		"Only -n has XML. There the node GLOBAL holds the resources of the whole cluster, and -v adds GPUs.",
	moab:     true,
	examples: []string{"diagnose -f", "diagnose -n 'gpu[01-08]'", "diagnose -p -t gpu"},
	anytime:  true, maxOperands: many,
	complete: func(v *daemon.View, flags *pflag.FlagSet) []string {
		if t, err := chosenTopic(flags); err == nil && t.complete != nil {
			return t.complete(v, flags)
		}
		return nil
	},
	define: func(flags *pflag.FlagSet) action {
		for _, t := range topics {
			flags.BoolP(t.name, t.letter, false, t.summary)
		}
		verbose := flags.BoolP("verbose", "v", false, "show more")
		level := policyLevelFlag(flags)
		return func(r *request, operands []string) (result, error) {
			t, err := chosenTopic(flags)
			if err == nil {
				err = level()
			}
			if err == nil && r.xml && t.name != "nodes" {
				err = usagef("only -n has XML; the other reports have --json")
			}
			if err == nil && !t.anytime {
				err = r.needCluster()
			}
			if err != nil {
				return nil, err
			}
			o := diagnoseOptions{names: operands, verbose: *verbose}
			if t.name != "partitions" && flags.Changed("partitions") {
				if len(operands) == 0 {
					return nil, usagef("-t needs a partition's name here")
				}
				if o.partition, err = r.partition(operands[0]); err != nil {
					return nil, err
				}
				o.names = operands[1:]
			}
			if t.complete == nil && len(o.names) > 0 {
				return nil, usagef("-%s takes no names", t.letter)
			}
			return t.run(r, o)
		}
	},
}

func chosenTopic(flags *pflag.FlagSet) (topic, error) {
	names := mapped(topics, func(t topic) string { return t.name })
	if flags.Changed("nodes") || flags.Changed("priority") {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "partitions" })
	}
	name, err := oneOf(flags, names...)
	if err != nil {
		return topic{}, err
	}
	if name == "" {
		return topic{}, usagef("choose a report, such as -p for priorities, -f for fairshare or -n for nodes")
	}
	return topics[slices.IndexFunc(topics, func(t topic) bool { return t.name == name })], nil
}

// named reports whether a report that was given these names includes name.
func (o diagnoseOptions) named(name string) bool {
	return len(o.names) == 0 || slices.Contains(o.names, name)
}
