package command_test

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/admin"
	"lanai/pbsproto/pbssim"
)

// An element is XML as a reader that knows none of lanai's types sees it.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []element  `xml:",any"`
}

// values joins some attributes with spaces, and gives a dash for one that is missing.
func (e element) values(names string) string {
	var values []string
	for name := range strings.FieldsSeq(names) {
		value := "-"
		if i := slices.IndexFunc(e.Attributes, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
			value = e.Attributes[i].Value
		}
		values = append(values, value)
	}
	return strings.Join(values, " ")
}

// rows gives those values for each element of a kind, at any depth.
func (e element) rows(kind, names string) (rows []string) {
	for _, child := range e.Children {
		if child.XMLName.Local == kind {
			rows = append(rows, child.values(names))
		}
		rows = append(rows, child.rows(kind, names)...)
	}
	return rows
}

// xmlFor allows nothing on standard error, which Ganglia parses together with the XML.
func (s *site) xmlFor(t *testing.T, caller admin.Caller, line string) (data element) {
	t.Helper()
	stdout, stderr, code := s.call(caller, strings.Fields(line)...)
	if code != 0 || stderr != "" {
		t.Fatalf("%s: exit status %d\n%s", line, code, stderr)
	}
	must(t, xml.Unmarshal([]byte(stdout), &data))
	equal(t, "the root", data.XMLName.Local, "Data")
	return data
}

var bob = admin.Caller{Name: "bob", User: "bob"}

func TestMoabsReaders(t *testing.T) {
	s := busySite(t)
	s.output(t, "schedctl -s")
	s.output(t, "changeparam resources.matlab 4")
	must(t, s.sim.End("5.head", 3), s.settle(), s.advance(time.Minute), s.submit(pbssim.Job{User: "bob", Depend: "afterok:1.head"}))
	s.output(t, "canceljob 10")

	t.Run("Nextflow", func(t *testing.T) {
		data := s.xmlFor(t, bob, "showq --xml -w user=bob")
		equal(t, "queues", data.rows("queue", "option count"), []string{"active 1", "eligible 1", "blocked 2"})
		equal(t, "jobs", slices.Sorted(slices.Values(data.rows("job", "JobID State"))), []string{"12 SystemHold", "2 Running", "7 Idle", "9 UserHold"})
	})
	t.Run("Rocoto", func(t *testing.T) {
		const fields = "JobID State JobName User ReqProcs Class SubmissionTime StartTime "
		equal(t, "running", s.xmlFor(t, bob, "showq --noblock --xml -u bob").rows("job", fields)[0], "2 Running fold bob 6 batch 1803891600 1803891600")
		equal(t, "idle", s.xmlFor(t, bob, "showq -i --xml -u bob").rows("job", "StartPriority"), columnsOf(s.lines(t, "showq -i -u bob")[2:3], 2))
		equal(t, "ended", s.xmlFor(t, root, "showq -c --noblock --xml -u dave").rows("job", fields+"CompletionTime AWDuration CompletionCode"), []string{
			"5 Completed probe dave 3 short 1803891600 1803891600 1803895200 3600 3",
			"10 Removed huge dave 64 batch 1803891600 0 1803895260 - CNCLD",
		})
	})
	t.Run("Ganglia and OSC", func(t *testing.T) {
		data := s.xmlFor(t, bob, "showq -s --xml --timeout=30")
		equal(t, "nodes", data.rows("cluster", "LocalActiveNodes LocalIdleNodes LocalUpNodes LocalConfigNodes"), []string{"5 1 6 6"})
		equal(t, "cores", data.rows("cluster", "LocalAllocProcs LocalIdleProcs LocalUpProcs"), []string{"28 36 64"})
		equal(t, "queues", data.rows("queue", "option count"), []string{"active 4", "eligible 5", "blocked 3"})
		equal(t, "jobs", data.rows("job", "JobID"), nil)
		has(t, data.values("Notices"), "paused")
		equal(t, "licences", s.xmlFor(t, bob, "mdiag -n GLOBAL --xml").rows("node", "GRES AGRES DEDGRES"), []string{"matlab=4 matlab=4 -"})
	})
	t.Run("vsc-jobs", func(t *testing.T) {
		data := s.xmlFor(t, root, "mdiag -n --format=xml n003 gpu01")
		equal(t, "children", len(data.Children), 2)
		equal(t, "nodes", slices.Sorted(slices.Values(data.rows("node", "NODEID NODESTATE RCPROC RAPROC DEDGRES"))), []string{"gpu01 Running 16 12 gpus=4", "n003 Running 8 2 -"})
		lacks(t, strings.Join(data.rows("node", "RCMEM RCDISK"), " "), "-")
		has(t, strings.Join(s.xmlFor(t, root, "showq --xml").rows("job", "DRMJID MasterHost BlockReason"), "\n"), "^2.head n003 -$", "^7.head - -$", `^9.head - held$`)
		equal(t, "all jobs", len(s.xmlFor(t, root, "checkjob --xml -vvv all").rows("req", "TCReqMin")), 12)
		equal(t, "an ended job", s.xmlFor(t, root, "checkjob --xml 5").rows("job", "User CompletionCode"), []string{"dave 3"})
	})
	t.Run("text", func(t *testing.T) {
		has(t, s.output(t, "checkjob 5"), `^Completion Code: 3  Time: Mon Mar  1 10:00:00$`)
		equal(t, "showq -c", columnsOf(s.lines(t, "showq -c")[3:5], 1, 2, 3, 8, 11, 12), []string{"5 C 3 dave 3 1:00:00", "10 V CNCLD dave 64 00:00:00"})
		has(t, s.output(t, "showq -s"), "^active jobs: 4  eligible jobs: 5  blocked jobs: 3$", "^Total jobs:  12$")
		has(t, s.output(t, "showq -n"), "^melt +alice +Running")
		has(t, s.output(t, "showq --blocking -w acct=grant1"), "^Total Jobs: 1 ")
		has(t, s.output(t, "showq -w class=gpu,group=chem"), "^Total Jobs: 2 ")
		equal(t, "a watchdog's fields", fields(s.lines(t, "diagnose -n n003")[3], 1, 2, 3, 13, 15, 16), "n003 Running 2:8 [batch_2:8][short_2:8] [cpu]")
		for _, job := range []string{"1", "6", "7", "9"} {
			equal(t, "lines with start for job "+job, len(slices.DeleteFunc(s.lines(t, "showstart -e all "+job), func(line string) bool { return !strings.Contains(line, "start") })), 1)
		}
	})
	must(t, s.advance(25*time.Hour))
	lacks(t, s.output(t, "showq -c"), "^5 ")
}

func TestUsersTextStaysTextInXML(t *testing.T) {
	s := emptySite(t)
	const name = `"/><job JobID='9'>&amp;]]>`
	must(t, s.submit(pbssim.Job{User: "bob", Name: name, Account: "a\u009b\xffb"}))
	for _, line := range []string{"showq --xml", "checkjob --xml 1"} {
		equal(t, line, s.xmlFor(t, root, line).rows("job", "JobID JobName Account"), []string{"1 " + name + " a??b"})
	}
}

func TestMoabsFormsHideOthersJobs(t *testing.T) {
	s := privateSite(t)
	const private = "DRMJID JobName Group Account Class QOS ReqGPUs StartPriority MasterHost PAL BlockReason Description"
	equal(t, "erin's rows", s.xmlFor(t, bob, "showq --xml -w user=erin").rows("job", private), slices.Repeat([]string{"- - - - - - - - - - - -"}, 4))
	for _, line := range []string{"showq -c", "showq -c -u erin", "showq -w class=gpu", "showq -w acct=hushaccount", "showq -w group=hushgroup", "checkjob ALL"} {
		lacks(t, s.outputFor(t, "bob", line), "erin")
	}
	has(t, s.outputFor(t, "erin", "showq -c"), "^1 completed job$")
}

func TestMoabsControls(t *testing.T) {
	s := busySite(t)
	has(t, s.output(t, "mrsvctl -c -a USER==alice,CLASS==short -a QOS=high -s +2:00:00:00 -d 4:00:00 -h r:n[001-002] -F ignstate -D why"),
		`'alice.0' created on 2 nodes`, "^Admits: .*alice.*short.*high", `\(4:00:00 later\)`)
	has(t, s.output(t, "mrsvctl -c -n whole -s +9d -t 3"), "created on 3 nodes")
	has(t, s.output(t, "mrsvctl -c -n part -s +3d -d 1h -t 4 -R PROCS=2 -f gpu -E"), `on 1 node \(8 tasks\)`)
	has(t, s.outputFor(t, "bob", "mrsvctl -q ALL"), `^alice.0 +User`)
	lacks(t, s.output(t, "mrsvctl -l"), " Job ")
	has(t, s.output(t, "mrsvctl -r whole"), "released")

	has(t, s.output(t, "mschedctl -p"), "paused")
	equal(t, "paused", s.daemon.View().Paused, true)
	has(t, s.output(t, "mschedctl -m config USERCFG[bob] MAXPROC=4"), "user.bob.max_cores: unset -> 4")
	has(t, s.outputFor(t, "bob", "mschedctl -l config --flags=verbose"), "^user.bob.max_cores = 4$", "# default")
	s.output(t, "mschedctl -r")
	equal(t, "paused", s.daemon.View().Paused, false)

	s.output(t, "mnodectl -m state=Drained n[001-002]")
	has(t, s.output(t, "diagnose -n"), "^n001 +Draining", "^n002 +Draining")
	s.output(t, "mnodectl -m state=idle n001")
	has(t, s.output(t, "mnodectl -q diag n001"), "^n001 +Busy")
	has(t, s.output(t, "audit"), " drain +n002", " undrain +n001")

	for line, want := range map[string]string{
		"mrsvctl -c":                             "needs hosts",
		"mrsvctl -c -t 0":                        "at least 1",
		"mrsvctl -c -h n001 -E":                  "running jobs are in the way",
		"mrsvctl -c -h n001 -a USER!=bob":        "is not like",
		"mrsvctl -c -h n001 -a USER==!bob":       "not a plain name",
		"mschedctl -m config X --flags=pers":     "never writes",
		"mschedctl -l trigger":                   "only config",
		"mnodectl -m state=Drained n00":          "nothing was changed",
		"mnodectl -m state=Drained n003 nosuch9": "no node",
		"mnodectl -m power=off n003":             "state=Drained",
		"showq -w colour=red":                    "-w takes",
		"showq -w user=":                         "-w takes",
		"showq --xml --json":                     "together",
		"diagnose -f --xml":                      "only -n",
	} {
		if stdout, stderr, code := s.call(root, strings.Fields(line)...); code == 0 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit status %d\n%s%s", line, code, stdout, stderr)
		}
	}
	// A flag that only reads must not let a user change anything beside it.
	for _, line := range []string{"mrsvctl -q -r alice.0", "mschedctl -l -p", "mnodectl -q diag -m state=down n003"} {
		if _, _, code := s.call(bob, strings.Fields(line)...); code == 0 {
			t.Errorf("%s succeeded for a user", line)
		}
	}
	has(t, s.output(t, "diagnose -n"), "^n003 +Running")
}
