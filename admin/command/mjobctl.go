package command

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched/planner"
	"lanai/sched/store"
)

var mjobctlSpec = &spec{
	name:     "mjobctl",
	operands: "JOB...",
	summary:  "Cancel, hold, suspend, resume, requeue or modify jobs",
	details: `After -h or -u a kind of hold may come before the jobs: user, system, batch or all.
Users may cancel, hold, release and query, and set QOS= as with setqos. The rest is for operators.`,
	examples: []string{"mjobctl -R 4012", "mjobctl -h user 4012", "mjobctl -m SysPrio=100 4012"},
	ownJobs:  true, reads: []string{"query"}, minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		flags.BoolP("cancel", "c", false, "as canceljob")
		flags.BoolP("hold", "h", false, "as sethold")
		flags.BoolP("unhold", "u", false, "as releasehold")
		flags.BoolP("suspend", "s", false, "stop running jobs where they are")
		flags.BoolP("resume", "r", false, "let suspended jobs go on, once their cores are free")
		flags.BoolP("requeue", "R", false, "send running jobs back to the queue")
		flags.BoolP("execute", "x", false, "as runjob")
		flags.BoolP("checkpoint", "C", false, "refused: checkpoint with qhold")
		modify := flags.StringP("modify", "m", "", "set `NAME=VALUE`: SysPrio=N, Priority=N (added) or QOS=NAME")
		priority := flags.StringP("priority", "p", "", "as setspri with `N`")
		query := flags.StringP("query", "q", "", "`WHAT`: diag as checkjob, or starttime as showstart")
		return func(r *request, operands []string) (result, error) {
			what, err := oneOf(flags, "cancel", "hold", "unhold", "suspend", "resume", "requeue", "execute", "checkpoint", "modify", "priority", "query")
			if err != nil {
				return nil, err
			}
			switch what {
			case "":
				return nil, usagef("say what to do, such as -c to cancel or -R to requeue")
			case "cancel":
				return r.cancel(operands)
			case "hold":
				return withHoldKind(r.hold, operands)
			case "unhold":
				return withHoldKind(r.release, operands)
			case "query":
				return r.queryJobs(*query, operands)
			case "modify":
				return r.modifyJobs(*modify, operands)
			case "priority":
				return r.modifyJobs("SysPrio="+*priority, operands)
			case "checkpoint":
				return nil, errors.New("lanai does not checkpoint jobs; qhold does, where the MOM can")
			}
			if err := r.need(admin.Operator, "mjobctl -"+flags.Lookup(what).Shorthand); err != nil {
				return nil, err
			}
			switch what {
			case "suspend":
				return r.controlJobs(operands, "suspended", r.daemon.Suspend)
			case "resume":
				return r.controlJobs(operands, "resumed", r.daemon.Resume)
			case "requeue":
				return r.controlJobs(operands, "requeued", r.daemon.Requeue)
			}
			return r.runJobs(operands, planner.Force{})
		}
	},
}

func withHoldKind(do func([]store.HoldKind, []string) (result, error), operands []string) (result, error) {
	switch kind := store.HoldKind(strings.ToLower(operands[0])); {
	case len(operands) > 1 && kind == "all":
		return do(nil, operands[1:])
	case len(operands) > 1 && slices.Contains(holdKinds, kind):
		return do([]store.HoldKind{kind}, operands[1:])
	}
	return do(nil, operands)
}

func (r *request) queryJobs(what string, operands []string) (result, error) {
	switch what {
	case "diag":
		return r.checkJobs(operands, checkOptions{})
	case "starttime":
		jobs, err := r.selectJobs(operands)
		if len(jobs) == 0 {
			return nil, err
		}
		return &startList{Starts: mapped(jobs, r.startOf)}, err
	}
	return nil, usagef("-q takes diag or starttime, not %.80q", what)
}

func (r *request) modifyJobs(setting string, operands []string) (result, error) {
	name, value, _ := strings.Cut(setting, "=")
	switch name = strings.ToLower(name); name {
	case "qos":
		return r.setQOS(value, operands)
	case "sysprio", "priority":
		if err := r.need(admin.Operator, "changing a priority"); err != nil {
			return nil, err
		}
		return r.setPriority(value, name == "priority", operands)
	}
	return nil, usagef("-m takes SysPrio=N, Priority=N or QOS=NAME, not %.80q; qalter changes the rest", setting)
}
