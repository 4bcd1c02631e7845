package maui

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMoab(t *testing.T) {
	r := mustImport(t, "testdata/moab.cfg", "n001", "g001")
	wantSettings(t, r.Config, `
		admin.admins = ["root", "ann", "ben"]
		admin.operators = ["olga", "omar"]
		admin.viewers = ["*"]
		torque.server = "head"
		preemption.mode = "cancel"
		resources.matlab = 4
		no node."*".max_jobs
		user."*".max_gpus = 8
		user."*".max_nodes = 4
		account.grant.users = ["ann", "ben"]
		queue.batch.per_user.max_cores = 32
		reservation.w.days = ["sat"]
		reservation.w.start = "00:00"
		reservation.w.duration = "23h"
		reservation.w.users = ["ann"]
		reservation.cards.cores = 4
		reservation.cards.gpus = 2`)

	wantSettings(t, r.Config, "queue.batch.max_cores_per_node = 4")
	var attention []string
	for _, n := range r.Notes {
		if n.Verdict == Unsupported || n.Verdict == Differs {
			attention = append(attention, n.Text)
		}
	}
	if diff := cmp.Diff([]string{
		`SCHEDCFG[Moab] TRIGGER=AType=exec,Action="notify -f y MODE=TEST",EType=start`,
		"ADMINCFG[2] SERVICES=mjobctl",
		"RMCFG[licences] SERVER=flex", "RMCFG[licences] PORT=27000", "RMCFG[licences] TYPE=NATIVE",
		"JOBCFG[big] TASKS=64",
		`NODECFG[DEFAULT] TRIGGER=AType=exec,Action="page 'on call' MAXJOB=1`,
		"USERCFG[ann] MAXGRES[matlab]=1",
		`SRCFG[w] TRIGGER=EType=start,AType=exec,Action='wall "going down" soon'`,
	}, attention); diff != "" {
		t.Errorf("lines that need attention (-want +got):\n%s", diff)
	}
}

func TestTheFileSaysWhoseItIs(t *testing.T) {
	text, err := os.ReadFile("testdata/moab.cfg")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"copy.cfg": "23h", "Moab.cfg.old": "23h", "maui.cfg": "7d"} {
		r := mustImport(t, writeFile(t, t.TempDir(), name, string(text)))
		wantSettings(t, r.Config, `reservation.w.duration = "`+want+`"`)
		if warned := strings.Contains(r.TOML, "all seven days"); warned != (want == "7d") {
			t.Errorf("%s: warned of a whole week: %v", name, warned)
		}
	}
}
