package sim

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"lanai/conf"
	"lanai/sched"
)

func readText(text string, nodes []*sched.Node) (*Trace, error) {
	r := newReader(nodes)
	if err := r.read("t", strings.NewReader(text)); err != nil {
		return nil, err
	}
	return r.trace("t")
}

func mustRead(t *testing.T, text string, nodes ...string) *Trace {
	t.Helper()
	trace, err := readText(text, mustNodes(t, nodes...))
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var samples = []string{"small.swf", "small.csv", "small.log"}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func describeJobs(trace *Trace) []string {
	var lines []string
	for _, j := range trace.Jobs {
		line := fmt.Sprintf("%s %s at %d runs %d of %d:", j.ID, j.User, j.arrival()-trace.Origin, j.Run, j.Request.Walltime)
		for _, p := range j.Request.Parts {
			line += fmt.Sprintf(" %d x (%s)", p.Tasks, p.Task)
		}
		lines = append(lines, line)
	}
	return lines
}

func describeNodes(nodes []*sched.Node) []string {
	var lines []string
	for _, n := range nodes {
		lines = append(lines, fmt.Sprint(n.Name, ": ", n.Capacity, " ", n.Properties, n.GPUModels, n.Partition))
	}
	return lines
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestSWF(t *testing.T) {
	trace := mustRead(t, sample(t, "small.swf"))
	same(t, describeJobs(trace), []string{
		"1 1 at 0 runs 100 of 100: 3 x (1 core)",
		"2 2 at 10 runs 50 of 60: 4 x (1 core)",
		"3 3 at 20 runs 70 of 70: 1 x (1 core)",
		"4 3 at 30 runs 40 of 200: 1 x (1 core)",
		"6 1 at 50 runs 10 of 10: 8 x (1 core)",
	})
	same(t, describeNodes(trace.Nodes), []string{"pool: 4 cores [] []"})
	same(t, trace.LeftOut, []LeftOut{{"no run time", 1, "t:9"}})
	same(t, trace.Origin, 1700000000)
}

func TestCSV(t *testing.T) {
	same(t, describeJobs(mustRead(t, sample(t, "small.csv"), "2:ppn=32:gpus=8:mem=256gb")), []string{
		"train alice at 0 runs 3600 of 7200: 1 x (32 cores, 8 GPUs, 128gb memory)",
		"tune bob at 60 runs 1801 of 3600: 2 x (12 cores, 6 GPUs, 32gb memory)",
		"prep bob at 1200 runs 600 of 3600: 1 x (4 cores, 8gb memory)",
		"probe carol at 1300 runs 90 of 600: 1 x (1 core, 1 GPU)",
	})
}

func TestCSVRowsThatAreNoJobsAreCounted(t *testing.T) {
	trace := mustRead(t, "# title\njob,submit,run,gpus\na,0,5,1\n#2,0,5,1\n,,,\nTotal,0,10,2")
	same(t, describeJobs(trace), []string{"a nobody at 0 runs 5 of 5: 1 x (1 core, 1 GPU)"})
	same(t, trace.LeftOut, []LeftOut{{"begins with #", 1, "t:4"}, {"a row of totals", 1, "t:6"}})
}

func TestCSVTimes(t *testing.T) {
	for text, want := range map[string]sched.Time{
		"submit,run,gpus\n5.9,1,1":                                5,
		"submit_ms,run,gpus\n5000,1,1":                            5,
		"arrival_s;service_sec;gpu_count\n5.0;1;1":                5,
		"tenant,submit_time,num_chips,duration_s\nv,5000000,1,1":  5,
		"submit\trun\tgpus\n1709287200\t1\t1":                     1709287200,
		"submit_time,run,gpus\n2024-03-01 10:00:00,1,1":           1709287200,
		"Submit, Run, GPUs\n\"2024-03-01T11:00:00+01:00\", 1, 1,": 1709287200,
	} {
		trace := mustRead(t, text)
		if got := trace.Jobs[0].Submitted - trace.Origin; got != want {
			t.Errorf("%q: submitted at %d, want %d", text, got, want)
		}
	}
}

func TestCSVWithoutAClusterGetsOneAndSaysSo(t *testing.T) {
	trace := mustRead(t, "submit,run,gpus\n0,10,20\n100000,10,1")
	same(t, Capacity(trace.Nodes).GPUs, 24)
	if !strings.Contains(strings.Join(trace.Notes, " "), "--nodes 3:ppn=64:gpus=8") {
		t.Errorf("notes are %q", trace.Notes)
	}
}

func TestDividingAJobKeepsItsSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := wish{nodes: rapid.Int64Range(0, 9).Draw(t, "nodes")}
		w.total.GPUs, w.total.Cores = rapid.Int64Range(0, 70).Draw(t, "gpus"), rapid.Int64Range(9, 300).Draw(t, "cores")
		node := sched.Resources{Cores: 48, GPUs: 8}
		r := sched.Request{Parts: w.parts(node)}
		if !r.Total().Equal(w.total) || r.Hostcount() != w.hosts(node) {
			t.Fatalf("%+v became %+v", w, r.Parts)
		}
		for _, p := range r.Parts {
			if p.Task.Cores < 1 || w.nodes == 0 && (p.Task.Cores > node.Cores || p.Task.GPUs > node.GPUs) {
				t.Fatalf("%+v has the task %s", w, p.Task)
			}
		}
	})
}

func TestAccountingLog(t *testing.T) {
	trace := mustRead(t, sample(t, "small.log")+"torn line\n")
	same(t, describeJobs(trace), []string{
		"1.head alice at 1709287200 runs 600 of 3600: 2 x (8 cores)",
		"3.head bob at 1709287810 runs 600 of 1800: 1 x (2 cores, 2 GPUs)",
		"4.head carol at 1709287900 runs 560 of 0: 1 x (1 core, 1 GPU)",
	})
	same(t, describeNodes(trace.Nodes), []string{"g1: 12 cores, 3 GPUs [] []", "n1: 8 cores [fast] []", "n2: 8 cores [fast] []"})
	same(t, trace.LeftOut, []LeftOut{{"ended without having run", 1, "t:4"}, {"not an accounting record", 1, "t:7"}})
}

func TestOnlyTheLastRunOfAJobCounts(t *testing.T) {
	record := "03/01/2024 10:00:00;E;1.h;user=a queue=q ctime=1709287200 start=%d exec_host=n/0 Resource_List.nodes=1 end=%d\n"
	first, second := fmt.Sprintf(record, 1709287200, 1709287210), fmt.Sprintf(record, 1709287300, 1709287350)
	for _, text := range []string{first + second, second + first} {
		same(t, describeJobs(mustRead(t, text)), []string{"1.h a at 1709287200 runs 50 of 0: 1 x (1 core)"})
	}
}

func TestAFolderIsOneTrace(t *testing.T) {
	folder := t.TempDir()
	lines := strings.SplitAfter(sample(t, "small.log"), "\n")
	for name, text := range map[string]string{
		"20240301.gz": zipped(strings.Join(lines[:3], "")), "20240302": strings.Join(lines[3:], ""), "20240303": "", ".hidden": "junk",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	trace, err := Read([]string{folder}, nil)
	if err != nil {
		t.Fatal(err)
	}
	same(t, describeJobs(trace), describeJobs(mustRead(t, sample(t, "small.log"))))
	if _, err := Read([]string{folder, "testdata/small.swf"}, nil); err == nil || !strings.Contains(err.Error(), "one format at a time") {
		t.Errorf("mixed formats gave %v", err)
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	for _, name := range samples {
		text := sample(t, name)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{windows, zipped(windows), wide, strings.TrimSpace(text), "\n" + strings.ReplaceAll(text, "\n", " \n\n")} {
			same(t, describeJobs(mustRead(t, saved)), describeJobs(mustRead(t, text)))
		}
	}
}

func TestBadTracesNameTheCause(t *testing.T) {
	const record = " 0 -1 9 1 -1 -1 1 9 -1 1 1 1 -1 -1 -1 -1 -1\n"
	whole := zipped(sample(t, "small.csv"))
	for text, want := range map[string]string{
		"":                                  "t holds no job",
		"hello":                             `t:1: "hello" begins neither`,
		"1" + record:                        "no MaxProcs",
		"; MaxProcs: many":                  `t:1: MaxProcs is "many"`,
		"; MaxProcs: 4\n1 0 -1 9":           "t:2: an SWF record has 18 fields, and this has 4",
		";\n1" + record + "1" + record:      `t:3: job "1" is already at t:2`,
		"; Log\n1 NaN" + record[2:]:         `t:2: field 2 is "NaN"`,
		"a,b\n1,2":                          "t:1: the first row must name the columns",
		"submit,run,duration,gpus":          "run and duration mean the same",
		"submit,run,gpus\n1,2":              "t:2: the header has 3 columns, and this row has 2",
		"submit,run,gpus\n,2,1":             `t:2: submit is "": every job needs one`,
		"submit,run,gpus\n1,2,0":            "first at t:2: no cores and no GPUs",
		"submit,run,gpus\n1,2,0.5":          "expected a whole number",
		"submit,run,gpus\n1,-2,1":           "not negative",
		"submit,run,gpus\n1,10:30,1":        "write HH:MM:SS",
		"submit,run,gpus\n01/02/2024,2,1":   "write a date",
		"submit,run,gpus\n1709287200000,2,": "is it in the column's unit",
		"submit,run,gpus\n1,\"2,1":          "quotation mark",
		"submit;run;gpus\n1;3.600;1":        "may part thousands",
		"submit_time,run,gpus\n5000,2,1":    "rename the column submit_s, submit_ms or submit_us",
		"submit,run,gpus,mem\n1,2,1,16":     "give the unit",
		whole[:len(whole)-20]:               "cut short",
		strings.Repeat("x", MaxLineBytes+1): "t:1: the line is longer than 16mb",

		"submit,run,gpus\n1,2,1\n2024-03-01 10:00,2,1": "t:3: some submit times are dates",
		"submit,run,gpus,model\n1,2,1,a\n1,2,1,b":      "several GPU models",
	} {
		if _, err := readText(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}

func TestNodes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nodes")
	if err := os.WriteFile(file, []byte("# rack 1\r\nr[1-2] np=16 gpus=2 mom_service_port=15002 ib # new\r\nold\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	same(t, describeNodes(mustNodes(t, "1:ppn=32:gpus=8:mem=256gb:model=a100+big:ppn=64:fat:partition=smp", file)), []string{
		"node001: 32 cores, 8 GPUs, 256gb memory [] [a100]", "big: 64 cores [fat] []smp",
		"r1: 16 cores, 2 GPUs [ib] []", "r2: 16 cores, 2 GPUs [ib] []", "old: 1 core [] []",
	})
	for spec, want := range map[string]string{
		"16": "neither a nodes file", "ppn=4": "begin with a count", "4:gpus=8": "give ppn", "0:ppn=1": "from 1 to",
		"4:ppn=4:gpu=1": `"gpu=1": expected`, "4:ppn=4:mem=4": "give the unit", "a:ppn=1+a:ppn=2": "given twice",
	} {
		if _, err := ParseNodes([]string{spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", spec, err, want)
		}
	}
}

func TestPublicTracesAreRead(t *testing.T) {
	for name, want := range map[string]struct {
		jobs int
		days sched.Duration // between the first and the last arrival
	}{
		"helios-venus-2vc-sept.csv":        {1867, 25},
		"helios-venus-all-gpu-jobs.csv.gz": {125_303, 193},
	} {
		trace := publicTrace(t, name)
		same(t, len(trace.Jobs), want.jobs)
		same(t, sched.Duration(trace.Jobs[len(trace.Jobs)-1].Submitted-trace.Jobs[0].Submitted)/sched.Day, want.days)
	}
	// Every job in the log did run, so each must run on the cluster that it implies.
	trace := publicTrace(t, "torque-accounting-2016-06.log.gz")
	records := len(trace.Jobs)
	for _, l := range trace.LeftOut {
		records += l.Count
	}
	same(t, records, 11_157)
	same(t, mustReplay(t, trace.Jobs, trace.Nodes, sched.DefaultPolicy()).All.Jobs, len(trace.Jobs))
}

func FuzzRead(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := readText(text, nil)
		if err != nil || len(trace.Nodes) > 100 {
			return
		}
		run, err := Variant{"fuzz", conf.Default()}.Replay(t.Context(), trace, Options{For: 30 * sched.Day})
		if err != nil {
			t.Fatal(err)
		}
		if run.All.Jobs+run.CannotRun+run.Unstarted != len(trace.Jobs) {
			t.Errorf("jobs were lost: %+v", run.Result)
		}
		var out strings.Builder
		if err := NewReport(trace, []*Run{run}).WriteText(&out); err != nil || strings.ContainsAny(out.String(), "\x1b\r") {
			t.Errorf("the report is %q, %v", out.String(), err)
		}
	})
}

func FuzzNodes(f *testing.F) {
	f.Add("2:ppn=32:gpus=8:mem=256gb:model=a100:ib")
	f.Add("n[1-3]:np=4")
	f.Fuzz(func(t *testing.T, group string) {
		c := cluster{names: map[string]bool{}}
		if c.addGroup(strings.Split(group, ":")) == nil && (len(c.nodes) == 0 || c.nodes[0].Capacity.Cores < 1) {
			t.Errorf("%q gave %q", group, describeNodes(c.nodes))
		}
	})
}
