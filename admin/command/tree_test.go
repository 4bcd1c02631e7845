package command_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anmitsu/go-shlex"
	"pgregory.net/rapid"

	"lanai/admin"
	"lanai/admin/command"
	"lanai/pbsproto/pbssim"
)

// samples has, for each command, lines that succeed on a busy site in this order.
var samples = []struct {
	least admin.Role // over SSH, where a caller owns no job
	lines []string
}{
	{admin.Viewer, []string{
		"showq", "showq -r", "showq -i", "showq -b", "checkjob 3 6 11[]", "showstart 6", "showbf", "checknode gpu01", "showgpus", "top", "showstate",
		"diagnose -p", "diagnose -f", "diagnose -n", "diagnose -j", "diagnose -q", "diagnose -r", "diagnose -s", "diagnose -u", "diagnose -g",
		"diagnose -a", "diagnose -c", "diagnose -Q", "diagnose -t", "diagnose -m", "diagnose -R", "mdiag -S",
		"showstats", "showstats -u", "showres", "showplan", "showconfig", "audit",
		"showq -c", "showq -s", "mrsvctl -q", "mschedctl -l config", "mnodectl -q diag n001",
	}},
	{admin.Operator, []string{
		"sethold 7", "releasehold 7", "setqos high 7", "setspri 1 7", "mjobctl -h 7", "canceljob 7", "runjob -f 8", "setres -n x -s +9d n001", "releaseres x",
		"mrsvctl -c -n y -s +9d -h n001", "mrsvctl -r y", "mnodectl -m state=Drained n001",
	}},
	{admin.Admin, []string{"schedctl -s", "changeparam backfill.depth 2", "reload", "mschedctl -r"}},
}

func TestEveryCommandChecksTheRoleAndPrintsJSON(t *testing.T) {
	s := busySite(t)
	untried := command.Names()
	for _, group := range samples {
		for _, line := range group.lines {
			args := append(strings.Fields(line), "--json")
			untried = slices.DeleteFunc(untried, func(name string) bool { return name == args[0] })
			for role := admin.Viewer; role < group.least; role++ {
				if stdout, stderr, code := s.call(admin.Caller{Name: "key", Role: role}, args...); code == 0 || stdout != "" || !strings.Contains(stderr, "your role is") {
					t.Errorf("%s as %s: exit status %d\n%s%s", line, role, code, stdout, stderr)
				}
			}
			stdout, stderr, code := s.call(admin.Caller{Name: "key", Role: group.least}, args...)
			var result struct{ Time int64 }
			if err := json.Unmarshal([]byte(stdout), &result); code != 0 || err != nil || result.Time != s.now().Unix() {
				t.Errorf("%s as %s: exit status %d, %v\n%s%s", line, group.least, code, err, stdout, stderr)
			}
		}
	}
	equal(t, "commands with no sample", untried, []string{})
}

func TestACallerWithNoLoginOwnsNothing(t *testing.T) {
	s := busySite(t)
	for _, line := range []string{"canceljob 7", "sethold ALL", "releasehold ALL", "setqos DEFAULT 7", "mjobctl -c 7"} {
		if _, _, code := s.call(admin.Caller{Name: "uid 4242"}, strings.Fields(line)...); code == 0 {
			t.Errorf("%s succeeded", line)
		}
	}
}

func TestReleaseholdSaysThatADependencyRemains(t *testing.T) {
	s := busySite(t)
	must(t, s.submit(pbssim.Job{User: "bob", Depend: "afterok:1.head"}))
	if _, stderr, code := s.call(root, "releasehold", "12"); code == 0 || !strings.Contains(stderr, "afterok:1") || strings.Contains(stderr, "qrls") {
		t.Errorf("exit status %d: %s", code, stderr)
	}
}

func TestCompletion(t *testing.T) {
	s := busySite(t)
	for line, want := range map[string]string{
		"showst":              "showstart showstate showstats",
		"help rel":            "releasehold releaseres reload",
		"showq --b":           "--blocked --blocking",
		"showq -u ":           "alice bob carol dave",
		"showq ":              "",
		"checkjob 11":         "11[1] 11[2] 11[3]",
		"checkjob -n g":       "gpu01 gpu02",
		"checknode -v g":      "gpu01 gpu02",
		"diagnose -g ":        "chem phys",
		"mdiag -n n00":        "n001 n002 n003 n004",
		"releaseres ":         "ops",
		"setqos ":             "high urgent",
		"setqos high 10":      "10",
		"setspri ":            "",
		"setres --feature a":  "a100 a100-40gb",
		"setres -d ":          "",
		"changeparam user.al": "user.alice.max_gpus user.alice.qos",
		"nosuch ":             "",
	} {
		equal(t, line, strings.Join(s.tree.Complete(root, strings.Split(line, " ")), " "), want)
	}
	equal(t, "a user's commands", s.tree.Complete(admin.Caller{User: "bob"}, []string{"set"}), []string{"sethold", "setqos"})
}

func TestColourOnlyOnATerminal(t *testing.T) {
	s := emptySite(t)
	for _, c := range []struct {
		terminal *admin.Terminal
		want     bool
	}{{nil, false}, {&admin.Terminal{NoColor: true}, false}, {&admin.Terminal{}, true}} {
		var out strings.Builder
		s.tree.Run(t.Context(), admin.Call{Caller: root, Args: []string{"showq"}, Stdout: &out, Stderr: &out, Terminal: c.terminal})
		equal(t, fmt.Sprint("colour on ", c.terminal), strings.Contains(out.String(), "\x1b["), c.want)
	}
}

func TestReasonsAreWrappedOnATerminal(t *testing.T) {
	s := busySite(t)
	var out strings.Builder
	terminal := &admin.Terminal{NoColor: true, Size: admin.Size{Width: 60, Height: 24}}
	s.tree.Run(t.Context(), admin.Call{Caller: root, Args: []string{"checkjob", "6"}, Stdout: &out, Stderr: &out, Terminal: terminal})
	for line := range strings.SplitSeq(out.String(), "\n") {
		if len(line) > terminal.Size.Width {
			t.Errorf("too wide: %q", line)
		}
	}
	equal(t, "words", strings.Fields(out.String()), strings.Fields(s.output(t, "checkjob 6")))
}

func TestAnyLineSucceedsOrSaysWhyNot(t *testing.T) {
	s := busySite(t)
	must(t, s.submit(pbssim.Job{User: "bob", Name: "\x1b]0;x\a", Account: "a\u009b\rb"}))
	words := strings.Fields(`-a -b -c -d -e -f -g -i -j -l -m -n -p -q -r -s -t -u -v -x -A -M -Q -S --json --xml -w --csv --gpus --from -- - ALL TASKS==3
		0 1 6 12 -5 99999999999999999999 11[] 11[1-9] [ ( , = n001 gpu* cpu ops alice high +1h 12:00 INFINITY PROCS=2 MEM=9pb nodes=2 SysPrio=1 >=`)
	words = append(words, "", " ", "\x1b[2J\n")
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			args := append([]string{rapid.SampledFrom(command.Names()).Draw(t, "command")}, rapid.SliceOfN(rapid.SampledFrom(words), 0, 5).Draw(t, "args")...)
			s.tree.Complete(root, args)
			stdout, stderr, code := s.call(admin.Caller{Name: "key", Role: admin.Operator}, args...)
			if code != 0 && !strings.Contains(stderr, "ERROR: ") || code == 0 && stdout == "" || strings.ContainsAny(stdout+stderr, "\x1b\a\r\u009b") {
				t.Fatalf("%q: exit status %d\n%q\n%q", args, code, stdout, stderr)
			}
		}
	})
}

func TestManualIsTrue(t *testing.T) {
	const path, marker = "../../docs/commands.md", "<!-- The rest is written by: go test ./admin/command -run Manual -update -->\n"
	text, err := os.ReadFile(path)
	must(t, err)
	want, _, _ := strings.Cut(string(text), marker)
	want += marker + "\n| Command | Does |\n|---|---|\n"
	var sections string
	for _, name := range command.Names() {
		var help strings.Builder
		command.Help([]string{name, "--help"}, &help)
		summary, rest, _ := strings.Cut(help.String(), "\n\n")
		if !strings.HasPrefix(rest, "Usage: "+name) {
			continue // a second name
		}
		want += fmt.Sprintf("| [`%s`](#%[1]s) | %s |\n", name, summary)
		sections += fmt.Sprintf("\n### %s\n\n%s\n\n```text\n%s```\n", name, summary, rest)

		examples := strings.Split(captures(t, `(?s)\nExamples?:\n(.+)\n`, rest)[0], "\n")
		for _, example := range examples {
			args, err := shlex.Split(example, true)
			if err != nil || args[0] != name || !command.Help(append(args, "--help"), io.Discard) {
				t.Errorf("the example %q cannot be parsed", example)
			}
		}
	}
	if want += sections; *update {
		must(t, os.WriteFile(path, []byte(want), 0o644))
	} else {
		equal(t, path, string(text), want)
	}
}

func BenchmarkWith50000Jobs(b *testing.B) {
	s, err := newSite(b.TempDir())
	must(b, err)
	b.Cleanup(func() { must(b, s.close()) })
	for i := range 50_000 {
		must(b, s.submit(pbssim.Job{User: fmt.Sprint("user", i%200), Resources: fmt.Sprintf("nodes=1:ppn=%d,walltime=%d", 1+i%8, 600+i)}))
		s.passed.Add(1e9)
	}
	must(b, s.start(true), s.settle())
	for _, line := range []string{"showq", "showq -v", "showq -i", "showq -u user7", "showq --json", "checkjob 49000", "showstart 49000", "showbf",
		"diagnose -p", "diagnose -j", "diagnose -f", "diagnose -n", "showres", "showstats -u"} {
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				if s.tree.Run(context.Background(), admin.Call{Caller: root, Args: strings.Fields(line), Stdout: io.Discard, Stderr: io.Discard}) != 0 {
					b.Fatal("it failed")
				}
			}
		})
	}
}
