package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched/report"
)

var mnodectlSpec = &spec{
	name:     "mnodectl",
	operands: "NODE...",
	summary:  "Drain nodes, or put them back in service, in Moab's words",
	details: `The states Drained, Draining and Down mark a node offline in Torque, as pbsnodes -o does,
and its running jobs go on. Idle and Up clear that mark. Anyone may use -q.
A NODE is a whole name, a range such as n[001-016], a regular expression or ALL.`,
	examples: []string{"mnodectl -m state=Drained n012", "mnodectl -m state=Idle 'n[010-014]'"},
	role:     admin.Operator, reads: []string{"query"}, minOperands: 1, maxOperands: many,
	complete: nodeNames,
	define: func(flags *pflag.FlagSet) action {
		modify := flags.StringP("modify", "m", "", "set `state=STATE`")
		query := flags.StringP("query", "q", "", "`WHAT`: diag, as diagnose -n -v")
		return func(r *request, operands []string) (result, error) {
			switch what, err := oneOf(flags, "modify", "query"); {
			case err != nil:
				return nil, err
			case what == "modify":
				return r.setNodeState(*modify, operands)
			case strings.EqualFold(*query, "diag"):
				return diagnoseNodes(r, diagnoseOptions{names: operands, verbose: true})
			}
			return nil, usagef("say what to do: -m state=STATE or -q diag")
		}
	},
}

type nodeChanges struct {
	heading
	Action string   `json:"action"`
	Nodes  []string `json:"nodes"`
}

func (c *nodeChanges) text(p *printer) {
	for _, name := range c.Nodes {
		p.line("node '%s' %s", name, c.Action)
	}
}

func (r *request) setNodeState(setting string, operands []string) (result, error) {
	state, isState := strings.CutPrefix(strings.ToLower(setting), "state=")
	offline := slices.Contains([]string{"drained", "draining", "drain", "down"}, state)
	if !isState || !offline && state != "idle" && state != "up" {
		return nil, usagef("-m takes state=Drained or state=Idle, not %.80q; pbsnodes and qmgr change the rest", setting)
	}
	// A slip such as n1 must not drain n10 to n19, so no node changes unless every name is clear.
	for _, expression := range operands {
		if _, note, _ := r.matchNodes(expression); note != "" { // selectNodes reports the error
			return nil, fmt.Errorf("nothing was changed: %s", note)
		}
	}
	nodes, err := r.selectNodes("", operands)
	if err != nil {
		return nil, err
	}
	changes := &nodeChanges{Action: "is no longer marked offline"}
	if offline {
		changes.Action = "is marked offline"
	}
	names := mapped(nodes, func(n *report.Node) string { return n.Name })
	for i, failure := range r.daemon.SetOffline(r.ctx, r.Caller.Name, names, offline) {
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("node %s: %w", names[i], failure))
		} else {
			changes.Nodes = append(changes.Nodes, names[i])
		}
	}
	if len(changes.Nodes) == 0 {
		return nil, err
	}
	return changes, err
}
