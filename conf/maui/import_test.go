package maui

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"lanai/conf"
)

var update = flag.Bool("update", false, "rewrite testdata/site.report")

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustImport(t testing.TB, path string, nodes ...string) *Result {
	t.Helper()
	r, err := Import(path, nodes)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func importText(t testing.TB, text string, nodes ...string) *Result {
	t.Helper()
	return mustImport(t, writeFile(t, t.TempDir(), "maui.cfg", text), nodes...)
}

func settings(c *conf.Config) (lines []string) {
	for _, s := range c.Settings() {
		lines = append(lines, s.Key+" = "+s.Value)
	}
	return lines
}

func wantSettings(t *testing.T, c *conf.Config, want string) {
	t.Helper()
	have := settings(c)
	for line := range strings.Lines(strings.TrimSpace(want)) {
		line = strings.TrimSpace(line)
		if key, absent := strings.CutPrefix(line, "no "); absent {
			if i := slices.IndexFunc(have, func(s string) bool { return strings.HasPrefix(s, key) }); i >= 0 {
				t.Errorf("unwanted: %s", have[i])
			}
		} else if !slices.Contains(have, line) {
			t.Errorf("missing: %s", line)
		}
	}
}

func TestSite(t *testing.T) {
	r := mustImport(t, "testdata/site.cfg")
	wantSettings(t, r.Config, `
		torque.server = "head:15001"
		torque.poll = "20s"
		admin.admins = ["root", "maui"]
		admin.viewers = ["*"]
		priority.credential = 2
		priority.wait = 2
		priority.expansion = 10
		priority.expansion_cap = 50
		priority.user_share = 0
		priority.group_share = 3
		priority.account_share = 0
		fairshare.curve = "ratio"
		fairshare.charge_memory = true
		fairshare.window = "1d"
		fairshare.windows = 8
		fairshare.decay = 0.75
		backfill.depth = 4
		placement.strategy = "load"
		placement.node_sets = ["ib1", "ib2"]
		placement.mix_node_sets = true
		preemption.mode = "requeue"
		resources.matlab = 4
		resources.ansys = 1
		node."*".max_load = 20
		node."n[01-02,04]".partition = "cpu"
		node.g1.max_jobs = 4
		node."g[1-3]*".properties = ["reserved-weekend"]
		user."*".max_jobs = { soft = 4, hard = 8 }
		user."*".max_core_time = "100h"
		no user."*".max_cores
		user."j.doe".max_jobs = "unlimited"
		user."j.doe".max_memory = "64gb"
		no user."j.doe".max_cores
		group."*".max_jobs = { soft = 20, hard = 30 }
		group."*".partitions = ["cpu"]
		group."*".qos = ["low"]
		group.chem.target = "at least 40%"
		group.chem.partitions = ["gpu", "cpu"]
		group.chem.qos = ["high", "low"]
		queue.cuda.node_access = "exclusive"
		queue.cuda.per_user.max_jobs = 1
		queue.cuda.partitions = ["gpu"]
		queue.short.max_walltime = "2h"
		qos.high.user_limits.max_jobs = "unlimited"
		qos.high.user_limits.max_cores = 64
		qos.low.priority = -100
		reservation.night.days = ["mon", "tue"]
		reservation.night.end = "06:00"
		reservation.night.hosts = "n[01-02]"
		reservation.night.cores = 4
		reservation.night.memory = "2gb"
		reservation.night.users = ["alice", "bob"]
		reservation.night.max_walltime = "1h"
		reservation.weekend.days = ["fri"]
		reservation.weekend.start = "18:00"
		reservation.weekend.duration = "62h"
		reservation.weekend.properties = ["reserved-weekend"]
		reservation.weekend.by_name = true
		reservation.debug.nodes = 2
		reservation.debug.properties = ["ib1"]
		reservation.debug.max_walltime = "30m"`)

	var report strings.Builder
	if err := r.WriteReport(&report); err != nil {
		t.Fatal(err)
	}
	if *update {
		writeFile(t, "testdata", "site.report", report.String())
	}
	want, err := os.ReadFile("testdata/site.report")
	if diff := cmp.Diff(string(want), report.String()); diff != "" || err != nil {
		t.Errorf("report (-want +got): %v\n%s", err, diff)
	}
}

func TestLines(t *testing.T) {
	for _, test := range []struct {
		cfg     string
		verdict Verdict // of the first setting
		want    string
	}{
		{"LOGLEVEL 3", NotNeeded, `priority.fairshare = 0
			priority.user = 0
			priority.wait = 1
			priority.smallness = 0
			priority.at_least_one = true
			backfill.order = "priority"
			backfill.slack = "0s"
			preemption.mode = "off"
			torque.cancel_overrun = false`},
		{"FSWEIGHT 10", NotNeeded, "priority.fairshare = 0"},
		{"FSPOLICY PSDEDICATED", Differs, "priority.fairshare = 1\nfairshare.window = \"12h\"\nfairshare.decay = 1"},
		{"USERCFG[a] FSTARGET=5\nFSPOLICY DEDICATEDPS", Carried, "priority.user_share = 0"},
		{"UFSWEIGHT 4\nUSERCFG[a] FSTARGET=5-", Carried, "priority.user_share = 4\nuser.a.target = \"at most 5%\""},
		{"USERCFG[a] FSTARGET=500", Unsupported, "no user.a"},
		{"FSDECAY 80", Differs, "fairshare.decay = 0.8"},
		{"PROCWEIGHT 010", Carried, "priority.cores = 8"},
		{"PROCWEIGHT 0.5", Carried, "priority.cores = 0"},
		{"PROCWEIGHT lots", Unsupported, "priority.cores = 0"},
		{`PROCWEIGHT="3"`, Carried, "priority.cores = 3"},
		{"procweight 3", Differs, "priority.cores = 3"},
		{"SERVICEWCAP 7", Carried, "priority.service_cap = 7"},
		{"FSINTERVAL 10:00", Carried, `fairshare.window = "10h"`},
		{"RMPOLLINTERVAL 5m", Differs, `torque.poll = "5m"`},
		{"RMPOLLINTERVAL 0", Unsupported, "no user"},
		{"JOBMAXOVERRUN -1", Carried, "torque.cancel_overrun = false"},
		{"ENABLENEGJOBPRIORITY on", Carried, "priority.at_least_one = true"},
		{"RESERVATIONPOLICY NEVER\nRESERVATIONDEPTH 5", Carried, "backfill.depth = 0"},
		{"BACKFILLPOLICY NONE", Carried, `backfill.order = "off"`},
		{"NODEACCESSPOLICY DEDICATED", Differs, `placement.node_access = "exclusive"`},
		{"ADMIN1 ALL", Unsupported, "admin.admins = []"},
		{"USERCFG[a] MAXJOB = 3 MAXPROC=2, 4", Differs, "user.a.max_jobs = 3\nuser.a.max_cores = { soft = 2, hard = 4 }"},
		{"USERCFG[a] PLIST= MAXJOB=3", NotNeeded, "user.a.max_jobs = 3"},
		{"USERCFG[a] MAXJOB=3\nUSERCFG[a] MAXJOB=0", NotNeeded, "no user.a"},
		{"USERCFG[a] MAXPROC=8 MAXPE=4", Carried, "user.a.max_cores = 8"},
		{"USERCFG[a] MAXPS=2:00:00", Differs, `user.a.max_core_time = "2h"`},
		{"USERCFG[a] QTWEIGHT=2", Unsupported, "no user.a"},
		{"USERCFG[a*] MAXJOB=2", Unsupported, "no user"},
		{"CLASSCFG[q] MAXPROC[USER]=2", Differs, "queue.q.per_user.max_cores = 2"},
		{"CLASSCFG[q] MAXPROC[USER:a]=2", Unsupported, "no queue"},
		{"CLASSCFG[q] JOBFLAGS=DEDICATEDNODE", Carried, `queue.q.node_access = "exclusive"`},
		{"QOSCFG[DEFAULT] PRIORITY=9 MAXJOB=2", Carried, "qos.DEFAULT.priority = 9\nqos.\"*\".max_jobs = 2\nqueue.\"*\".default_qos = \"DEFAULT\""},
		{"USERCFG[a] PLIST=p\nNODECFG[n] PARTITION=p", NotNeeded, "no user.a"},
		{"SRCFG[r] USERLIST=a", NotNeeded, "no reservation"},
		{"SRCFG[r] HOSTLIST=n1 STARTTIME=soon", Unsupported, "no reservation"},
		{"SRCFG[r] HOSTLIST=n1 PARTITION=none", Unsupported, "no reservation"},
		{"SRCFG[r] HOSTLIST=n[0-9]+x", Unsupported, "no reservation"},
		{"SRCFG[r] MAXTIME=60 USERLIST=a,!b HOSTLIST=n1", Unsupported, "reservation.r.users = [\"a\"]\nno reservation.r.max"},
		{"FSWIEGHT 1\nLOGLEVEL 1", Unsupported, "no user"},
	} {
		t.Run(test.cfg, func(t *testing.T) {
			r := importText(t, test.cfg)
			if r.Notes[0].Verdict != test.verdict {
				t.Errorf("want %q, got %s", test.verdict, r.Notes[0])
			}
			wantSettings(t, r.Config, test.want)
		})
	}
}

func TestNodesMakeHostListsExact(t *testing.T) {
	nodes, err := ReadNodes(writeFile(t, t.TempDir(), "nodes", "# rack 1\nn1 np=8\nn2 np=8 gpus=2\nn[10-11] np=4\ng1\n"))
	if err != nil {
		t.Fatal(err)
	}
	wantSettings(t, importText(t, "SRCFG[r] HOSTLIST=N1,^g", nodes...).Config, `reservation.r.hosts = "n[1,10-11],g1"`)
}

func TestWildcardsMatchWhatMauiDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expression := rapid.StringMatching(`\^?n(\[0-2\]|\[13\]|\(1\|20\)|-|\.\*|1\?){1,3}\$?`).Draw(t, "expression")
		host := rapid.StringMatching(`g?n[0-3-]{0,4}`).Draw(t, "host")
		patterns, err := guessHosts(expression)
		if err != nil {
			t.Fatal(err)
		}
		_, err = matchHosts(expression, []string{host})
		if got := slices.ContainsFunc(patterns, func(p string) bool { ok, _ := path.Match(p, host); return ok }); got != (err == nil) {
			t.Fatalf("%v matches: %v; Maui: %v", patterns, got, err)
		}
	})
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[torque]\npoll = '1m'":                      "is it a maui.cfg?",
		"LOGLEVEL 1\n" + strings.Repeat("x\n", 2000): "is it a maui.cfg?",
		"# nothing":                         "has no settings",
		"\x7fELF\x00":                       "not a text file",
		strings.Repeat("#", conf.MaxSize+1): "larger than 4 MB",
	} {
		if _, err := Import(writeFile(t, t.TempDir(), "f", text), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestChange(t *testing.T) {
	for _, test := range [][3]string{
		{"backfill.depth", "7", "backfill.depth = 7"},
		{"RESERVATIONDEPTH", "7", "backfill.depth = 7"},
		{"FSWEIGHT", "7", "priority.fairshare = 7"},
		{"USERCFG[j.doe]", "MAXJOB=1 MAXPROC=2,4", `user."j.doe".max_cores = { soft = 2, hard = 4 }`},
		{"USERCFG[DEFAULT]", "MAXJOB=1", `user."*".max_jobs = 1`},
		{"USERCFG[bob]", "MAXJOB=1 MAXWC=4", "MAXWC=4: unsupported"},
		{"DEFERTIME", "0", "never defers"},
		{"FSWIEGHT", "1", "the nearest is FSWEIGHT"},
		{"FSDEPTH", "0", "fairshare.windows: expected a whole number"},
		{"SRCFG[r]", "HOSTLIST=n1", "use one of the dotted keys"},
		{"#INCLUDE", "testdata/old.cfg", "give one parameter"},
	} {
		c, err := Change(conf.Default(), test[0], test[1])
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join(settings(c), "\n")
		}
		if !strings.Contains(got, test[2]) {
			t.Errorf("%s %s: want %s in:\n%s", test[0], test[1], test[2], got)
		}
	}
}

// checkFile imports a file as it is and as people save it.
func checkFile(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	clean := string(data)
	r := importText(t, clean)
	noted := map[int]bool{}
	for _, n := range r.Notes {
		noted[n.Line] = true
	}
	continued := false
	for i, line := range strings.Split(clean, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" && !continued && !noted[i+1] {
			t.Errorf("line %d is not accounted for: %s", i+1, line)
		}
		continued = strings.HasSuffix(line, `\`)
	}
	for name, text := range map[string]string{
		"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
		"tabs":    strings.ReplaceAll(clean, " ", "\t"),
		"BOM":     "\ufeff" + clean,
		"UTF-8":   strings.ReplaceAll(strings.ReplaceAll(clean, "\n", " # größe 日本\n"), `\ # größe 日本`, `\`),
		"Latin-1": strings.ReplaceAll(clean, "\n", " # gr\xf6\xdfe caf\xe9\n"),
	} {
		if diff := cmp.Diff(r.TOML, importText(t, text).TOML); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) { checkFile(t, "testdata/site.cfg") }

func shared(t *testing.T, pattern string) []string {
	t.Helper()
	root := os.Getenv("LANAI_SHARED")
	if root == "" {
		t.Skip("LANAI_SHARED does not name a folder with real sites' files")
	}
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func TestRealFiles(t *testing.T) {
	for _, path := range append(shared(t, "field/maui-cfg/*"), shared(t, "maui/outputs/*.cfg")...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			checkFile(t, path)
			for _, n := range mustImport(t, path).Notes {
				if strings.Contains(n.String(), "not a known parameter") {
					t.Error(n)
				}
			}
		})
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range []string{"testdata/site.cfg", "testdata/old.cfg"} {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) { checkAnyText(t, text) })
}

// checkAnyText does not follow includes, so that it opens no files.
func checkAnyText(t rapid.TB, text string) {
	statements := parseStatements("maui.cfg", "LOGLEVEL 1\n"+text)
	r, err := convert("maui.cfg", statements, nil)
	if err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	if err := r.WriteReport(&report); err != nil || strings.Contains(report.String()+r.TOML, "\x1b") {
		t.Errorf("%v, or an escape code in %q", err, report.String()+r.TOML)
	}
	for _, s := range statements {
		if !slices.ContainsFunc(r.Notes, func(n *Note) bool { return n.Line == s.Line }) {
			t.Errorf("not accounted for: %s", s.text)
		}
	}
	for _, n := range r.Notes {
		if len(n.Keys)+len(n.Details) == 0 {
			t.Errorf("neither a key nor a reason: %s", n)
		}
	}
}

func TestAnyLinesImport(t *testing.T) {
	word := func(words string) *rapid.Generator[string] { return rapid.SampledFrom(strings.Split(words, " ")) }
	values := word(" 0 1 -1 7 2,4 4,2 , 0.5 99999999999999 25+ 5% 1:00:00 30:00:00 5m 60* a a:b a& & * ALL n1 n[1-3] ^n.* ( \x1b \"" +
		" TRUE WEEK INFINITY MON PROCS:2 MEM=1 DEDICATED PREEMPTOR:IGNUSER BYNAME ONEOF FEATURE DEDICATEDPS NEVER")
	attributes := word("PRIORITY FSTARGET QDEF QLIST PLIST QTWEIGHT QFLAGS MAX.WCLIMIT MAXJOB MAXPE MAXPS MAXMEM MAXIJOB OMAXJOB MAXJOBPERUSER " +
		"GRES PARTITION FEATURES MAXLOAD NAME PERIOD DAYS STARTTIME ENDTIME WSTARTTIME WENDTIME HOSTLIST HOSTLIST TASKCOUNT TPN " +
		"RESOURCES NODEFEATURES MAXTIME FLAGS USERLIST HOST PORT EPORT")
	plain := rapid.SampledFrom(append(parameterNames(), strings.Fields("MAXJOBPERUSERCOUNT SMAXJOBPERUSERCOUNT MAXJOBPERUSERPOLICY SMAXJOBPERUSERPOLICY SRHOSTLIST QOSNAME QOSFLAGS")...))
	line := rapid.Custom(func(t *rapid.T) string {
		if rapid.Bool().Draw(t, "plain") {
			return plain.Draw(t, "name") + " " + values.Draw(t, "value")
		}
		text := word("SRCFG SRCFG USERCFG GROUPCFG CLASSCFG QOSCFG NODECFG SYSCFG RMCFG").Draw(t, "name") + word("[a] [n1] [DEFAULT] [GLOBAL] [*] [a,] ").Draw(t, "index")
		for range 4 {
			text += " " + attributes.Draw(t, "attribute") + "=" + values.Draw(t, "value")
		}
		return text
	})
	rapid.Check(t, func(t *rapid.T) { checkAnyText(t, strings.Join(rapid.SliceOfN(line, 1, 25).Draw(t, "lines"), "\n")) })
}

func BenchmarkImportLargeSite(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "USERCFG[u%d] FSTARGET=1 MAXJOB=4,8\nNODECFG[n%d] PARTITION=p%d\n", i, i, i%2)
	}
	path := writeFile(b, b.TempDir(), "maui.cfg", text.String())
	for b.Loop() {
		mustImport(b, path)
	}
}

func TestAHostWithBoardsIsReadAsItsBoards(t *testing.T) {
	nodes, err := ReadNodes(writeFile(t, t.TempDir(), "nodes", "g1 np=8 num_node_boards=2\nn1\nc1 num_node_boards=1\n"))
	if got := strings.Join(nodes, " "); err != nil || got != "g1-0 g1-1 n1 c1-0" {
		t.Errorf("got %s, %v", got, err)
	}
}
