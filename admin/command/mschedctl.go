package command

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
)

var mschedctlSpec = &spec{
	name:     "mschedctl",
	operands: "[ARGUMENT...]",
	summary:  "Pause, resume, reload or configure the scheduler, in Moab's words",
	details:  "Anyone may use -l.",
	examples: []string{"mschedctl -p", "mschedctl -l config", "mschedctl -m config 'USERCFG[bob] MAXPROC=4'"},
	role:     admin.Admin, reads: []string{"list"}, anytime: true, maxOperands: many,
	prepare: negativesAsOperands,
	define: func(flags *pflag.FlagSet) action {
		flags.BoolP("pause", "p", false, "as schedctl -s")
		flags.BoolP("pause-at", "s", false, "the same; with a number, from that cycle on")
		flags.BoolP("step", "S", false, "as schedctl -S")
		flags.BoolP("resume", "r", false, "as schedctl -r")
		flags.BoolP("reload", "R", false, "as reload")
		flags.BoolP("stop", "k", false, "as schedctl -k")
		flags.BoolP("list", "l", false, "with the word config, as showconfig")
		flags.BoolP("modify", "m", false, "with the word config and a setting, as changeparam")
		option := flags.String("flags", "", "--flags=verbose makes -l show the defaults too; no other `FLAG` is known")
		return func(r *request, operands []string) (result, error) {
			what, err := oneOf(flags, "pause", "pause-at", "step", "resume", "reload", "stop", "list", "modify")
			switch {
			case err != nil:
				return nil, err
			case strings.HasPrefix(strings.ToLower(*option), "pers"):
				return nil, errors.New("lanai never writes its configuration; to keep a change, put it in the file and reload")
			case *option != "" && !strings.EqualFold(*option, "verbose"):
				return nil, usagef("--flags takes only verbose, not %.80q", *option)
			}
			aboutConfig := len(operands) > 0 && strings.EqualFold(operands[0], "config")
			if aboutConfig && (what == "list" || what == "modify") {
				operands = operands[1:]
			}
			switch what {
			case "":
				return nil, usagef("say what to do, such as -p to pause or -r to resume")
			case "list":
				if !aboutConfig && len(operands) > 0 {
					return nil, usagef("-l lists only config, not %.80q", operands[0])
				}
				return r.showConfig(operands, *option != "")
			case "modify":
				return r.changeSetting(operands)
			}
			return r.controlScheduler(strings.TrimSuffix(what, "-at"), operands)
		}
	},
}
