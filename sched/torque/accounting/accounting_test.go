package accounting

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/sched"
)

const (
	fields = "user=alice group=chem account=p1 jobname=train queue=gpu ctime=100 qtime=100 etime=110 start=%d owner=alice@head " +
		"exec_host=a/0-1+b/0+b/1 Resource_List.nodes=2:ppn=2:gpus=1 Resource_List.mem=4gb Resource_List.walltime=00:10:00 "
)

func line(second int, kind Kind, job, fields string) string {
	return fmt.Sprintf("%s;%s;%s;%s\n", time.Unix(int64(second), 0).UTC().Format("01/02/2006 15:04:05"), kind, job, fields)
}

func summary(t *testing.T, log string) (runs []string, skipped int) {
	t.Helper()
	finished, skipped, err := ReadRuns(strings.NewReader(log), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range finished {
		runs = append(runs, fmt.Sprintf("%s %s/%s %d-%d exit %d requeued %v: %s", r.Job.ID, r.Job.User, r.Job.Queue, r.Job.Started, r.End, r.ExitStatus, r.Requeued, r.Job.Placement.Total()))
	}
	return runs, skipped
}

func TestRuns(t *testing.T) {
	end := line(901, Ended, "7.head", fmt.Sprintf(fields, 500)+"end=900 Exit_status=271")
	log := line(100, Queued, "7.head", "queue=gpu") +
		line(200, Started, "7.head", fmt.Sprintf(fields, 200)) + line(300, Rerun, "7.head", "") +
		line(500, Started, "7.head", fmt.Sprintf(fields, 500)) + line(890, Deleted, "7.head", "requestor=root@head") + end + end +
		line(950, Rerun, "7.head", "") + "not a record\n\n" +
		line(960, Ended, "8.head", "user=bob start=0 end=960") +
		line(970, Ended, "9.head", "user=bob jobname=a user=carol Resource_List.gres=gpus:9 queue=q start=965 exec_host=a/0-3 "+
			"Resource_Request_2.0=-L tasks=2:gpus=1 -L tasks=2 end=970")
	want := []string{
		"7.head alice/gpu 200-300 exit 0 requeued true: 4 cores, 2 GPUs, 4gb memory",
		"7.head alice/gpu 500-900 exit 271 requeued false: 4 cores, 2 GPUs, 4gb memory",
		"9.head bob/q 965-970 exit 0 requeued false: 4 cores, 2 GPUs",
	}
	for name, text := range map[string]string{
		"clean": log, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"), "no last newline": strings.TrimSpace(log),
	} {
		if got, skipped := summary(t, text); !slices.Equal(got, want) || skipped != 1 {
			t.Errorf("%s: %d skipped, and\n%s", name, skipped, strings.Join(got, "\n"))
		}
	}
	if got, skipped := summary(t, strings.Repeat("x", MaxLine+1)+"\n"+end); len(got) != 1 || skipped != 1 {
		t.Errorf("after a huge line: %v, %d skipped", got, skipped)
	}
}

func TestNamesWithSpaces(t *testing.T) {
	for text, want := range map[string]string{
		"account==a b c=d jobname=my job": "=a b c=d/my job",
		"jobname=x account=theirs":        "/x account=theirs",
	} {
		run, _ := new(Runs).Add(Record{Kind: Ended, Job: "1.head", Fields: "user=u group=g " + text + " queue=q start=1 exec_host=a/0"})
		if got := run.Job.Account + "/" + run.Job.Name; got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func write(t *testing.T, log Log, day, text string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(log.Dir, day), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func TestReadingAcrossDays(t *testing.T) {
	const day = 86400
	log := Log{Dir: t.TempDir(), Zone: time.UTC, Now: func() time.Time { return time.Unix(3*day, 0) }}
	var at Position
	read := func(want string) {
		t.Helper()
		var got string
		var err error
		at, err = log.Read(at, func(r Record) error { got += r.Job; return nil })
		if got != want || err != nil {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
	}
	write(t, log, "19700101", line(10, Queued, "a", "")+line(20, Queued, "b", ""))
	write(t, log, "19700103", line(2*day, Queued, "c", "")+"01/03/1970 00:00:01;Q;d")
	write(t, log, "19700102.gz", "other")
	write(t, log, "20380101", line(10, Queued, "future", ""))
	at = log.At(time.Unix(15, 0))
	read("bc")
	read("")
	write(t, log, "19700103", ";\n")
	write(t, log, "19700104", line(3*day, Queued, "e", ""))
	read("de")
	if end, err := log.End(); end != at || err != nil {
		t.Errorf("the end is %v, %v; want %v", end, err, at)
	}
	at.Offset += 1000
	read("e")
	at = Position{Day: "20380101", Offset: 5}
	read("e")
	if _, err := (Log{Dir: filepath.Join(log.Dir, "absent")}).Read(Position{}, nil); err == nil {
		t.Error("a missing folder reads as an empty log")
	}
}

func TestAClockSetAcrossMidnightHidesNothing(t *testing.T) {
	const day = 86400
	// Each digit is the day on which a record is written. The first is the true one.
	for _, days := range []string{"4544", "4545545", "43344", "35445", "4744", "41144"} {
		for _, start := range []func(Log) (Position, error){Log.End, func(Log) (Position, error) { return Position{}, nil }} {
			var now time.Time
			log := Log{Dir: t.TempDir(), Zone: time.UTC, Now: func() time.Time { return now }}
			var at Position
			for i, digit := range days {
				now = time.Unix(int64(digit-'0')*day, 0).UTC()
				job, seen := fmt.Sprint("job", i), false
				var err error
				if i == 2 {
					at, err = start(log)
				}
				write(t, log, now.Format(dayLayout), fmt.Sprintf("%s;Q;%s;\n", now.Format("01/02/2006 15:04:05"), job))
				if err == nil {
					at, err = log.Read(at, func(r Record) error { seen = seen || r.Job == job; return nil })
				}
				if !seen || err != nil {
					t.Errorf("on days %s, record %d was not read: %v", days, i, err)
				}
				if _, err := log.Read(at, func(r Record) error { return fmt.Errorf("%s is read again", r.Job) }); err != nil {
					t.Errorf("on days %s: %v", days, err)
				}
			}
		}
	}
}

func TestWatch(t *testing.T) {
	log := Log{Dir: t.TempDir(), Zone: time.UTC}
	ctx, stop := context.WithCancel(t.Context())
	jobs, done := make(chan string), make(chan error)
	write(t, log, "19700101", line(1, Queued, "old", ""))
	go func() {
		var at Position
		done <- log.Watch(ctx, func() {
			at, _ = log.Read(at, func(r Record) error { jobs <- r.Job; return nil })
		})
	}()
	if got := <-jobs; got != "old" {
		t.Fatalf("the first record is of %s", got)
	}
	for _, day := range []string{"19700101", "19700102"} {
		write(t, log, day, line(2, Queued, day, ""))
		if got := <-jobs; got != day {
			t.Fatalf("got %s, want %s", got, day)
		}
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestASitesLog(t *testing.T) {
	file, err := os.Open(filepath.Join(os.Getenv("LANAI_SHARED"), "field/traces/torque-accounting-2016-06.log.gz"))
	if err != nil {
		t.Skip("set LANAI_SHARED to the folder of public data")
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unpacked)
	runs, skipped, err := ReadRuns(bytes.NewReader(text), time.UTC)
	if err != nil || skipped != 0 {
		t.Fatal(skipped, err)
	}
	// The server's own counts, which the parser does not read. A job with start=0 never ran.
	counts := map[string]string{}
	for _, m := range regexp.MustCompile(`;E;([^;]+);.* start=([1-9]\d*) .*total_execution_slots=(\d+) unique_node_count=(\d+)`).FindAllStringSubmatch(string(text), -1) {
		counts[m[1]+" "+m[2]] = m[3] + " " + m[4]
	}
	if len(runs) != len(counts) {
		t.Errorf("%d runs of %d", len(runs), len(counts))
	}
	for _, r := range runs {
		j := r.Job
		if got, want := fmt.Sprint(j.Placement.Total().Cores, len(j.Placement)), counts[fmt.Sprint(j.ID, " ", j.Started)]; got != want {
			t.Errorf("job %s has cores and nodes %s, want %s", j.ID, got, want)
		}
	}
}

func FuzzReadRuns(f *testing.F) {
	f.Add(line(200, Started, "7.head", fmt.Sprintf(fields, 200)) + line(300, Rerun, "7.head", ""))
	f.Add(line(970, Ended, "9[1].head", "start=965 exec_host=a/0-3 Resource_Request_2.0=-L tasks=2:gpus=1"))
	f.Fuzz(func(t *testing.T, log string) {
		runs, _, _ := ReadRuns(strings.NewReader(log), time.UTC)
		for _, r := range runs {
			if held := r.Job.Placement.Total(); r.End < r.Job.Started || held.Cores < 1 || held.Memory > sched.MaxJobSize {
				t.Fatalf("a run of %s from %d to %d", held, r.Job.Started, r.End)
			}
		}
	})
}
