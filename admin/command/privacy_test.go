package command_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/admin"
	"lanai/admin/command"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// Every text of erin's jobs begins with secret. They are array elements, so that
// their ids end in a number that occurs nowhere else.
const secret, secretIndex = "hush", "7701"

// privateSite has query_other_jobs off. Of erin's jobs, 1 has finished, 2 and 3 run,
// 4 is promised a start and 5 is held. Of bob's, 6 runs and 7 waits behind hers.
func privateSite(t *testing.T) *site {
	s := emptySite(t)
	erin := func(j pbssim.Job) error {
		j.User, j.Name, j.Group, j.Account, j.Array = "erin", secret+"name", secret+"group", secret+"account", secretIndex
		return s.submit(j)
	}
	must(t, s.sim.Set(pbsproto.Set("query_other_jobs", "False")),
		erin(pbssim.Job{Resources: "walltime=600", RunTime: time.Minute}), s.advance(time.Hour),
		erin(pbssim.Job{Queue: "gpu", Resources: "nodes=1:ppn=4:gpus=4,walltime=8:00:00"}),
		erin(pbssim.Job{Resources: "nodes=2:ppn=8,walltime=6:00:00"}),
		erin(pbssim.Job{Resources: "nodes=3:ppn=8,walltime=4:00:00"}), s.advance(time.Hour),
		erin(pbssim.Job{Resources: "nodes=1:" + secret + "feature", Hold: true}),
		s.submit(pbssim.Job{User: "bob", Name: "mine", Account: "grant2", Resources: "walltime=3:00:00"}),
		s.submit(pbssim.Job{User: "bob", Name: "later", Resources: "nodes=1:ppn=5,walltime=48:00:00"}), s.advance(time.Hour))
	return s
}

// everyLine combines each command with no flag, one or a switch and another, and with each kind of operand.
func everyLine() (lines [][]string) {
	flagLine := regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[\w-]+) (\S*)`)
	for _, name := range command.Names() {
		var help strings.Builder
		command.Help([]string{name, "--help"}, &help)
		choices := [][]string{nil}
		for _, flag := range flagLine.FindAllStringSubmatch(help.String(), -1) {
			if flag[2] == "" {
				choices = append(choices, flag[1:2])
				continue
			}
			for _, value := range []string{"erin", "gpu", "n003", "diag", "starttime", "200", "user=erin"} {
				choices = append(choices, []string{flag[1], value})
			}
		}
		extras := [][]string{nil, {"--json"}}
		if strings.Contains(help.String(), "--verbose") {
			extras = append(extras, []string{"--verbose"})
		}
		if strings.Contains(help.String(), "--xml") {
			extras = append(extras, []string{"--xml"})
		}
		for _, choice := range choices {
			for _, extra := range extras {
				for _, operands := range []string{"", "1 2 3 4 5", "7", "ALL", "erin", "nodes=1:ppn=8,walltime=20:00:00"} {
					lines = append(lines, slices.Concat([]string{name}, choice, extra, strings.Fields(operands)))
				}
			}
		}
	}
	return lines
}

// A new command or flag is tried here without being listed.
func TestNoCommandTellsAUserOfOthersJobs(t *testing.T) {
	s := privateSite(t)
	// Bob skips the lines that would change his jobs, and so what later lines see.
	callers := []admin.Caller{{Name: "uid 4242"}, {Name: "bob", User: "bob"}}
	changes := []string{"canceljob", "sethold", "releasehold", "setqos", "mjobctl"}
	leaks, seenByViewer := map[string]bool{}, map[string]bool{}
	for _, args := range everyLine() {
		tells := func(caller admin.Caller) string {
			stdout, stderr, _ := s.call(caller, args...)
			text := stdout + stderr + strings.Join(s.tree.Complete(caller, append(slices.Clone(args), "")), " ")
			listsJobs := args[0] == "showq" || args[0] == "top"
			if strings.Contains(text, secret) || !listsJobs && strings.Contains(text, "["+secretIndex) {
				return text
			}
			return ""
		}
		for _, caller := range callers {
			if caller.User == "bob" && slices.Contains(changes, args[0]) && (slices.Contains(args, "7") || slices.Contains(args, "ALL")) {
				continue
			}
			if text := tells(caller); text != "" && !leaks[args[0]] {
				leaks[args[0]] = true
				t.Errorf("%q tells %s:\n%.600s", args, caller.Name, text)
			}
		}
		if !seenByViewer[args[0]] {
			seenByViewer[args[0]] = tells(admin.Caller{Name: "key", Role: admin.Viewer}) != ""
		}
	}
	for _, name := range []string{"showq", "checkjob", "checknode", "showgpus", "top", "diagnose", "showstats", "showres", "showplan"} {
		equal(t, "a viewer sees them in "+name, seenByViewer[name], true)
	}
}

func TestAUserGetsThePlainRowOfOthersJobs(t *testing.T) {
	s := privateSite(t)
	equal(t, "plain showq", s.outputFor(t, "bob", "showq"), s.output(t, "showq"))
	equal(t, "the totals", s.outputFor(t, "bob", "showstats"), s.output(t, "showstats"))
	equal(t, "the queues", s.outputFor(t, "bob", "showstats -c"), s.output(t, "showstats -c"))
	equal(t, "the nodes", s.outputFor(t, "bob", "diagnose -n"), s.output(t, "diagnose -n"))

	plain := []string{"id", "user", "state", "cores", "walltime", "submitted", "started", "remaining", "end", "blocked", "private"}
	for _, line := range []string{"showq --json", "top --json"} {
		var lists struct {
			Active, Idle, Running, Waiting []map[string]json.RawMessage
			Blocked                        json.RawMessage // rows in showq, and a count in top
		}
		must(t, json.Unmarshal([]byte(s.outputFor(t, "bob", line)), &lists))
		var blocked []map[string]json.RawMessage
		if line == "showq --json" {
			must(t, json.Unmarshal(lists.Blocked, &blocked))
		}
		rows := slices.DeleteFunc(slices.Concat(lists.Active, lists.Idle, lists.Running, lists.Waiting, blocked), func(row map[string]json.RawMessage) bool {
			return string(row["user"]) != `"erin"`
		})
		equal(t, "erin's rows in "+line, len(rows), 4)
		for _, row := range rows {
			for key, value := range row {
				if !slices.Contains(plain, key) && !slices.Contains([]string{`""`, "0", "false"}, string(value)) {
					t.Errorf("%s: job %s has %s %s", line, row["id"], key, value)
				}
			}
		}
	}
	for _, line := range []string{"showq --gpus", "showq --queue gpu", "showq -p gpu", "showq -r", "showq -i", "showq -b", "showstats -u", "diagnose -f", "showgpus"} {
		lacks(t, s.outputFor(t, "bob", line), "erin")
	}

	has(t, s.outputFor(t, "bob", "showq -v"), "mine")
	has(t, s.outputFor(t, "bob", "showq -u erin"), "^Total Jobs: 4 ")
	has(t, s.outputFor(t, "bob", "showstate"), "3 active jobs")
	has(t, s.outputFor(t, "bob", "showgpus"), "No job of yours", "4 held by jobs")
	has(t, s.outputFor(t, "bob", "checkjob 7"), "JobName: later", "another user's job")
	has(t, s.outputFor(t, "bob", "showstats -a"), "grant2")
	has(t, s.outputFor(t, "erin", "checkjob 1 2"), "State: Completed", secret+"name")
	_, stderr, _ := s.call(admin.Caller{User: "bob"}, "checkjob", "2")
	has(t, stderr, "query_other_jobs")

	must(t, s.submit(pbssim.Job{User: "bob", Account: secret + "account", Hold: true}))
	lacks(t, s.outputFor(t, "bob", "showstats -a"), secret)

	must(t, s.sim.Set(pbsproto.Set("query_other_jobs", "True")), s.settle())
	has(t, s.outputFor(t, "bob", "checkjob 2"), secret+"name")
}
