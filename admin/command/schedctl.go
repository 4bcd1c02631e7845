package command

import (
	"cmp"
	"strconv"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched/units"
)

var schedctlSpec = &spec{
	name:     "schedctl",
	operands: "[ARGUMENT...]",
	summary:  "Pause, resume, step, reload or stop the scheduler",
	details:  "A pause lasts across restarts. Neither a pause nor a stop disturbs running jobs.",
	examples: []string{"schedctl -s", "schedctl -r", "schedctl -S 1"},
	role:     admin.Admin, anytime: true, maxOperands: many,
	prepare: negativesAsOperands,
	define: func(flags *pflag.FlagSet) action {
		flags.BoolP("pause", "s", false, "start no jobs; with a number, from that cycle on")
		flags.BoolP("step", "S", false, "schedule for a number of cycles, by default one, and then pause")
		flags.BoolP("resume", "r", false, "schedule again")
		flags.BoolP("stop", "k", false, "make the scheduler exit")
		flags.BoolP("reload", "R", false, "as reload")
		flags.BoolP("list", "l", false, "as showconfig -v")
		flags.BoolP("modify", "m", false, "as changeparam")
		flags.BoolP("nodes", "n", false, "as diagnose -n -v")
		return func(r *request, operands []string) (result, error) {
			what, err := oneOf(flags, "pause", "step", "resume", "stop", "reload", "list", "modify", "nodes")
			if err != nil {
				return nil, err
			}
			switch what {
			case "":
				return nil, usagef("say what to do, such as -s to pause or -r to resume")
			case "list":
				return r.showConfig(operands, true)
			case "modify":
				return r.changeSetting(operands)
			case "nodes":
				if err := r.needCluster(); err != nil {
					return nil, err
				}
				return diagnoseNodes(r, diagnoseOptions{names: operands, verbose: true})
			}
			return r.controlScheduler(what, operands)
		}
	},
}

func (r *request) controlScheduler(what string, operands []string) (result, error) {
	var number int64
	if len(operands) > 0 {
		n, err := strconv.ParseUint(operands[0], 10, 31)
		if number = int64(n); err != nil || len(operands) > 1 || n != 0 && what != "pause" && what != "step" {
			return nil, usagef("unexpected argument %.80q", operands[len(operands)-1])
		}
	}
	said := func(text string, err error) (result, error) {
		if err != nil {
			return nil, err
		}
		return &message{Message: text}, nil
	}
	step := func(cycles int64) (result, error) {
		return said("scheduling will stop after "+units.Count(cycles, "cycle"), r.daemon.Step(r.ctx, r.Caller.Name, int(cycles)))
	}
	switch what {
	case "pause":
		if ahead := number - r.view.Counters.Cycles; ahead > 0 {
			return step(ahead)
		}
		return said("scheduling is paused; schedctl -r resumes it", r.daemon.Pause(r.ctx, r.Caller.Name))
	case "step":
		return step(cmp.Or(number, 1))
	case "resume":
		return said("scheduling will resume immediately", r.daemon.Unpause(r.ctx, r.Caller.Name))
	case "stop":
		return said("scheduler will be shutdown immediately", r.daemon.Stop(r.ctx, r.Caller.Name))
	}
	return r.reload()
}
