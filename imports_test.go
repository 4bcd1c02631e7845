package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// mayImport lists, for each package, the other packages of lanai that its code may import.
// Tests may import anything. Any package outside pbsproto may import sched and sched/units.
// docs/architecture.md draws the same.
var mayImport = map[string]string{
	"pbsproto/dis":           "",
	"pbsproto/internal/wire": "",
	"pbsproto":               "pbsproto/dis pbsproto/internal/wire",
	"pbsproto/pbssim":        "pbsproto pbsproto/dis pbsproto/internal/wire",
	"pbsproto/pbslab":        "pbsproto",

	"sched/units":       "",
	"sched/timeline":    "",
	"sched":             "sched/timeline",
	"sched/fairshare":   "",
	"sched/planner/fit": "sched/timeline",
	"sched/planner":     "sched/planner/fit sched/fairshare",

	"sched/gpu":   "",
	"sched/gpu/*": "sched/gpu sched/gpu/cache",
	"sched/rm":    "sched/gpu",
	"sched/store": "sched/fairshare sched/rm",
	"conf":        "",
	"conf/maui":   "conf sched/store",

	"sched/torque/*": "sched/rm sched/torque/request",
	"sched/torque":   "sched/torque/* sched/rm sched/gpu pbsproto conf",
	"sched/sim":      "sched/planner sched/fairshare sched/torque/accounting sched/torque/request conf",

	"sched/daemon/*": "sched/rm sched/fairshare sched/store",
	"sched/daemon":   "sched/daemon/* sched/rm sched/planner sched/fairshare sched/gpu sched/store conf",
	"sched/report":   "sched/daemon sched/planner sched/fairshare sched/gpu",

	"admin":               "",
	"admin/internal/wire": "admin",
	"admin/client":        "admin admin/internal/wire",
	"admin/shell":         "admin admin/internal/wire",
	"admin/server":        "admin admin/internal/wire admin/shell",
	"admin/command/top":   "admin sched/report sched/gpu",
	"admin/command":       "admin admin/command/top sched/report sched/daemon sched/planner sched/fairshare sched/gpu sched/store conf",
	"admin/metrics":       "sched/report sched/daemon sched/gpu sched/store",
}

// wiring is the packages that put the program together, and so may import any other.
var wiring = []string{"lanai", "admin/cli", "admin/cli/*"}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return name == pattern || path.Dir(name)+"/*" == pattern })
}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-tags=nvml", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		name := strings.TrimPrefix(words[0], "lanai/")
		if matchesAny(wiring, name) {
			continue
		}
		rule, listed := mayImport[name]
		if !listed {
			rule = mayImport[path.Dir(name)+"/*"]
		}
		allowed := strings.Fields(rule)
		if !strings.HasPrefix(name, "pbsproto") {
			allowed = append(allowed, "sched", "sched/units")
		}
		for _, word := range words[1:] {
			if imported, ours := strings.CutPrefix(word, "lanai/"); ours && !matchesAny(allowed, imported) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
	}
}
