package command_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"lanai/admin"
	"lanai/admin/metrics"
	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// siteWith is an empty site with more configuration.
func siteWith(t *testing.T, settings string) *site {
	s, err := newSite(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.close()) })
	text, err := os.ReadFile(s.path("lanai.toml"))
	must(t, err, os.WriteFile(s.path("lanai.toml"), append(text, settings...), 0o644))
	must(t, s.start(false))
	must(t, s.settle())
	return s
}

// outputFor is output for an ordinary user.
func (s *site) outputFor(t *testing.T, user, line string) string {
	t.Helper()
	stdout, stderr, code := s.call(admin.Caller{Name: user, User: user}, strings.Fields(line)...)
	if code != 0 {
		t.Fatalf("%s as %s: exit status %d\n%s", line, user, code, stderr)
	}
	return stdout
}

func (s *site) metrics(t *testing.T) string {
	server, err := metrics.Listen("127.0.0.1:0", s.daemon, nil)
	must(t, err)
	go func() { _ = server.Serve(t.Context()) }()
	response, err := http.Get("http://" + server.Addr() + "/metrics")
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, err, response.Body.Close())
	return strings.Join(regexp.MustCompile(`(?m)^lanai_.*\n`).FindAllString(string(body), -1), "")
}

// has wants a match for each pattern. In a pattern, ^ and $ are the ends of a line.
func has(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("no match for %s in:\n%s", pattern, text)
		}
	}
}

func lacks(t *testing.T, text, pattern string) {
	t.Helper()
	if regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		t.Errorf("a match for %s in:\n%s", pattern, text)
	}
}

// directory stands in for getent. It knows only gina, whose group is bio.
func directory(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "getent"), []byte(`#!/bin/sh
case "$1 $2" in
"passwd gina") echo 'gina:x:5001:6001::/home/gina:/bin/sh' ;;
"group 6001") echo 'bio:x:6001:' ;;
*) exit 2 ;;
esac
`), 0o755))
	t.Setenv("PATH", dir)
}

func TestAUserWithNoJobInTheQueueHasHerGroup(t *testing.T) {
	directory(t)
	s := emptySite(t)
	must(t, s.submit(pbssim.Job{User: "hal", Group: "bio", RunTime: time.Minute}), s.advance(time.Hour))
	s.output(t, "setres -g bio -d 10h ALL")
	for _, user := range []string{"gina", "hal"} {
		has(t, s.outputFor(t, user, "showbf"), "group: 'bio'", "procs available")
		has(t, s.outputFor(t, user, "showstart 1@600"), `Earliest start in +00:00:00`)
	}
	has(t, s.outputFor(t, "ivy", "showbf"), "no procs available")
}

func TestShowstatsRowsAddUpToTheTotal(t *testing.T) {
	s := busySite(t)
	has(t, s.output(t, "showstats -a"), `^grant1 +1 +16 +0 +0 +16\.00`, `^\[NONE\] +4 +15 +5 +0 +15\.00`, `^TOTAL +5 +31 +5 +0 +31\.00`)
	has(t, s.output(t, "showstats -a --csv"), `^\[NONE\],4,15,5,0,15\.00`)
	has(t, s.output(t, "showstats -g chem"), `^chem +3 +26 +4 +0 +26\.00`, `^TOTAL +3 +26 +4 +0 +26\.00`)
	lacks(t, s.output(t, "showstats -u"), "NONE")
}

func TestTopShowsReservations(t *testing.T) {
	s := emptySite(t)
	s.output(t, "setres -n maint -s +3h -d 12h ALL")
	has(t, s.output(t, "top"), `maint\.0 +in 3h, for 12h +n\[001-004\],gpu\[01-02\]`, `ops +now, for 11h +n004`)
}

func TestSharesAgreeWithinGroups(t *testing.T) {
	s := siteWith(t, "[fairshare]\nusers_within = \"group\"\n")
	for _, user := range []string{"alice", "bob", "carol"} {
		must(t, s.submit(pbssim.Job{User: user, Resources: "walltime=2:00:00"}))
	}
	must(t, s.advance(time.Hour))
	frame := s.output(t, "top --lines 40")
	has(t, frame, `chem +66\.7/`, `phys +33\.3/`, `chem/alice +50\.0/50\.0%`)
	lacks(t, frame, `100\.0/100`)

	var table struct {
		Shares []struct {
			Kind, Name, Within string
			Target             struct{ Percent float64 }
		}
	}
	must(t, json.Unmarshal([]byte(s.output(t, "diagnose -f --json")), &table))
	scrape := s.metrics(t)
	for _, row := range table.Shares {
		name := strings.TrimPrefix(row.Within+"/"+row.Name, "/")
		has(t, scrape, fmt.Sprintf(`^lanai_share_target_ratio\{kind=%q,name=%q\} %g$`, row.Kind, name, row.Target.Percent/100))
	}
	// Neither a queue's share nor a user's of the whole cluster enters a priority here.
	has(t, scrape, `target_ratio\{kind="queue",name="batch"\} 0$`, `target_ratio\{kind="user",name="alice"\} 0$`)
}

func TestTheRestOfAnExclusiveNodeIsNotFree(t *testing.T) {
	s := emptySite(t)
	must(t, s.submit(pbssim.Job{Queue: "gpu", Resources: "nodes=gpu01:ppn=1:gpus=1,naccesspolicy=singlejob,walltime=600"}))
	has(t, s.output(t, "diagnose -n -v"), `^----- +--- +48:64 .* 3:8`)
	has(t, s.output(t, "showgpus"), "1 held by jobs, 3 free")
	has(t, s.metrics(t), `^lanai_cores\{state="free"\} 48$`, `^lanai_gpus\{model="a100",state="free"\} 3$`)
	has(t, s.output(t, "top"), `gpu01 .* [#o]--- `)
}

func TestReservedGPUsAreNotFree(t *testing.T) {
	s := emptySite(t)
	s.output(t, "setres -u bob -d 1h --gpus 3 gpu01")
	s.output(t, "setres -u bob -s +2h -d 1h gpu02")
	must(t, s.submit(pbssim.Job{User: "bob", Queue: "gpu", Resources: "nodes=gpu01:ppn=1:gpus=1,walltime=600"}))
	has(t, s.output(t, "showbf -u dave -g phys"), ` 4 GPUs free`)
	has(t, s.output(t, "showgpus"), "1 held by jobs, 4 free, 2 reserved, 1 unavailable")
	has(t, s.output(t, "diagnose -n -v"), `^----- .* 4:8`)
	has(t, s.metrics(t), `^lanai_gpus\{model="a100",state="free"\} 4$`, `^lanai_gpus\{model="a100",state="reserved"\} 2$`)
	has(t, s.output(t, "top"), `gpu01 .* [#o]\.rr `)
}

func TestIdleGPUsClaimNoMoreHistoryThanIsKept(t *testing.T) {
	has(t, emptySite(t).output(t, "showgpus --idle --window 90d"), "in the last 30d")
}

func TestCheckjobNamesTheJobsThatMustEnd(t *testing.T) {
	has(t, busySite(t).output(t, "checkjob 6"), `It waits for these running jobs to end: 2, 1\.`)
}

// preemptingSite lets carol's jobs preempt dave's.
func preemptingSite(t *testing.T, mode string) *site {
	return siteWith(t, fmt.Sprintf("[preemption]\nmode = %q\n[user.dave]\npreemptible = true\n[user.carol]\npreemptor = true\npriority = 100000\n", mode))
}

// awaitStart returns once Torque runs the job.
func (s *site) awaitStart(id string) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := s.settle(); err != nil {
			return err
		}
		if status, _ := s.sim.Job(id); status.Get("job_state") == "R" {
			return nil
		}
	}
	return errors.New("job " + id + " did not start")
}

func TestCheckjobSaysThatAJobWasPreempted(t *testing.T) {
	for mode, done := range map[string]string{"requeue": "requeued", "cancel": "cancelled", "suspend": "suspended"} {
		t.Run(mode, func(t *testing.T) {
			s := preemptingSite(t, mode)
			must(t, s.submit(pbssim.Job{User: "dave", Resources: "nodes=3:ppn=8,walltime=11:00:00"}), s.advance(time.Hour))
			must(t, s.submit(pbssim.Job{User: "carol", Resources: "nodes=1:ppn=8,walltime=600"}), s.awaitStart("2.head"))
			want := `^Preempted: Mon Mar  1 10:00:00 by job 2 \(` + done + `\)$`
			has(t, s.output(t, "checkjob 1"), want)
			must(t, s.start(false), s.settle())
			has(t, s.output(t, "checkjob 1"), want)
			lacks(t, s.output(t, "checkjob 2"), "Preempted")
			must(t, s.sim.Set(pbsproto.Set("query_other_jobs", "False")), s.settle())
			has(t, s.outputFor(t, "dave", "checkjob 1"), "^Preempted: .* by another job")
		})
	}
}

func TestMetricsCleanUsersText(t *testing.T) {
	s := emptySite(t)
	must(t, s.submit(pbssim.Job{Account: "a\x1b[2J\rb\u202e"}))
	has(t, s.metrics(t), `kind="account",name="a\?\[2J\?b\?"`)
}

func TestMetricsNameNobodyWhereJobsArePrivate(t *testing.T) {
	scrape := privateSite(t).metrics(t)
	lacks(t, scrape, secret+"|erin|bob")
	has(t, scrape, `^lanai_jobs\{queue="batch",state="running"\} 2$`, `^lanai_gpu_idle_last_day_seconds\{user="\(other\)"\} [1-9]`)
}
