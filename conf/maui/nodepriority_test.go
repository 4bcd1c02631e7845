package maui

import (
	"slices"
	"strings"
	"testing"

	"lanai/conf"
	"lanai/sched"
)

func TestAFormulaBecomesTheNearestStrategy(t *testing.T) {
	for formula, want := range map[string]sched.Strategy{
		"-1.0*JOBCOUNT":                sched.Spread,
		"'- JOBCOUNT'":                 sched.Spread,
		"JOBCOUNT":                     sched.Pack,
		"'APROCS - 10 * LOAD + SPEED'": sched.LeastLoad,
		"'0.01*AMEM - 2*APROCS'":       sched.Pack,
		"SPEED":                        sched.Pack,
	} {
		r := importText(t, "NODECFG[DEFAULT] PRIORITYF="+formula+"\nNODEALLOCATIONPOLICY PRIORITY\n")
		if got := r.Config.Policy.Placement.Strategy; got != want {
			t.Errorf("PRIORITYF=%s gives %s, want %s", formula, got, want)
		}
	}
}

func TestTheOfferedCommandGivesTheDefaultsAndKeepsTheRest(t *testing.T) {
	r := importText(t, "USERCFG[ann] MAXJOB=3\nQOSCFG[urgent] QFLAGS=PREEMPTOR\n")
	if p := r.Config.Policy.Placement; p.KeepCores != 0 || p.KeepMemory != 0 {
		t.Errorf("idle GPUs keep %d cores and %s, and under Maui nothing", p.KeepCores, p.KeepMemory)
	}
	lines := slices.DeleteFunc(strings.Split(r.TOML, "\n"), func(line string) bool { return strings.Contains(line, "# "+mauiDefault) })
	better, err := conf.Parse([]byte(strings.Join(lines, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	got, want := better.Policy, sched.DefaultPolicy()
	if got.Backfill != want.Backfill || got.Placement.KeepCores != want.Placement.KeepCores || got.Priority.Smallness != want.Priority.Smallness {
		t.Errorf("without Maui's defaults the policy is %+v", got)
	}
	if got.RuleFor(sched.Credential{Kind: sched.User, Name: "ann"}).Limits.Jobs.Hard != 3 || got.Preemption.Mode != sched.PreemptRequeue {
		t.Errorf("the site's own settings are lost: %+v", got)
	}
}
