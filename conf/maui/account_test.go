package maui

import (
	"slices"
	"strings"
	"testing"

	"lanai/conf"
	"lanai/sched"
)

func TestImportedAccountsStayOpenAndKeepTheirSettings(t *testing.T) {
	r, err := convert("maui.cfg", parseStatements("maui.cfg", `
ACCOUNTCFG[physics] FSTARGET=20
ACCOUNTCFG[chem] MAXPROC=16
SRCFG[lab] HOSTLIST=n1 PERIOD=INFINITY ACCOUNTLIST=bio
`), []string{"n1"})
	if err != nil {
		t.Fatal(err)
	}
	p := r.Config.Policy
	rule := func(name string) sched.Rule { return p.RuleFor(sched.Credential{Kind: sched.Account, Name: name}) }
	for _, name := range []string{"physics", "chem", "bio"} {
		if !slices.Equal(rule(name).Users, []string{sched.Everyone}) {
			t.Errorf("%s has the users %q", name, rule(name).Users)
		}
	}
	if rule("physics").Target == nil || rule("chem").Limits.Cores != sched.Limit(16) || len(p.Standing) != 1 {
		t.Errorf("a setting was dropped:\n%s", r.TOML)
	}
}

func TestChangeDoesNotOpenAnAccount(t *testing.T) {
	if _, err := Change(conf.Default(), "ACCOUNTCFG[physics]", "FSTARGET=20"); err == nil || !strings.Contains(err.Error(), "say who may use") {
		t.Errorf("a target for an open account: %v", err)
	}
}
