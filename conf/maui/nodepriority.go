package maui

import (
	"regexp"
	"strconv"
	"strings"

	"lanai/conf"
)

// Under NODEALLOCATIONPOLICY PRIORITY, Maui takes the nodes for which a sum of weighted terms,
// the PRIORITYF, is highest. lanai has no formula, and takes the strategy that is nearest to it.

var formulaTerm = regexp.MustCompile(`([+-]?)(?:([\d.]+)\*)?([A-Z]+)`)

// strategiesByTerm gives the strategy that a term amounts to if its weight is positive, and if it is negative.
var strategiesByTerm = map[string]struct{ positive, negative string }{
	"JOBCOUNT": {"pack", "spread"},
	"LOAD":     {"pack", "load"},
	"APROCS":   {"spread", "pack"},
	"AMEM":     {"spread", "pack"},
	"ASWAP":    {"spread", "pack"},
}

// strategyOf returns the strategy of the weightiest term that depends on a node's use, or "", and how many terms there are.
func strategyOf(formula string) (strategy string, terms int) {
	var heaviest float64
	all := formulaTerm.FindAllStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(formula), "")), -1)
	for _, term := range all {
		weight, err := strconv.ParseFloat(term[2], 64)
		if err != nil {
			weight = 1
		}
		if options, known := strategiesByTerm[term[3]]; known && weight > heaviest {
			if heaviest, strategy = weight, options.positive; term[1] == "-" {
				strategy = options.negative
			}
		}
	}
	return strategy, len(all)
}

func (c *converter) allocationPolicy(value string, n *Note) {
	if keep(c.deferred, "NODEALLOCATIONPOLICY", value, n); !strings.EqualFold(value, "PRIORITY") {
		c.out.table("placement", "").choose("strategy", value, allocationPolicies, n)
	}
}

func (c *converter) finishNodePriority() {
	policy, formula := c.deferred["NODEALLOCATIONPOLICY"], c.deferred["PRIORITYF"]
	if !strings.EqualFold(policy.value, "PRIORITY") {
		if formula.note != nil {
			formula.note.notNeeded("it counts only under NODEALLOCATIONPOLICY PRIORITY")
		}
		return
	}
	strategy, terms := strategyOf(formula.value)
	if strategy == "" {
		c.out.table("placement", "").choose("strategy", policy.value, allocationPolicies, policy.note)
		if formula.note != nil {
			formula.note.unsupported("lanai ranks nodes only by how much of them is in use")
		}
		return
	}
	if terms > 1 {
		formula.note.differs("only its weightiest term for a node's use is followed")
	}
	c.out.table("placement", "").set("strategy", conf.Quote(strategy), policy.note, formula.note)
}
