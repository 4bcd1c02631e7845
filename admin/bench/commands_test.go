package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/admin/command"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/store"
)

// scripts are run in turn. In each, JOB is a job from the end of the queue that
// no other has used, and only the first line is timed: the rest undo it.
var scripts = []string{
	"showq", "showq -i", "showq -v", "showq -u u7", "showq --json",
	"checkjob JOB", "showstart JOB", "showstart nodes=2:ppn=8:gpus=4,walltime=4:00:00", "showbf", "showbf -S",
	"checknode n7", "showgpus", "showgpus --idle --window 30d", "showstate", "top", "showres", "showres -n", "showplan", "showconfig",
	"diagnose -p", "diagnose -f", "diagnose -n", "diagnose -j", "diagnose -q", "diagnose -r", "diagnose -u", "diagnose -S", "mdiag -t",
	"showstats", "showstats -u --from -365d", "checkjob 9000007", "audit", "audit --since -365d",
	"sethold -b JOB; releasehold -b JOB", "releasehold -a JOB", "setspri -r 1 JOB", "setqos high JOB", "mjobctl -h user JOB", "canceljob JOB",
	"setres -n maint.0 -s +30:00:00:00 -d 1h ALL; releaseres maint.0", "releaseres spare.0; setres -n spare.0 -s +40:00:00:00 -d 1h n1",
	"changeparam user.u7.max_jobs 100000", "reload", "schedctl -s; schedctl -r",
	"mrsvctl -q ALL", "mschedctl -l config", "mnodectl -m state=Drained n7; mnodectl -m state=Idle n7",
	"runjob -f JOB",
}

func TestEveryCommandIsTimed(t *testing.T) {
	for _, name := range command.Names() {
		if name != "help" && !slices.ContainsFunc(scripts, func(s string) bool { return strings.Fields(s)[0] == name }) {
			t.Errorf("no script times %s", name)
		}
	}
}

// BenchmarkCommands times start-up and each admin command, on a full GPU cluster with a year of history.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []struct {
		name                    string
		nodes, jobs, recentRuns int
	}{{"small", 16, 500, 10_000}, {"large", 5000, 100_000, 100_000}} {
		b.Run(size.name, func(b *testing.B) {
			s := newSite(b, size.nodes)
			writeHistory(b, s.path("state"), size.recentRuns)
			s.submit(distinct.jobs(size.jobs, training))
			s.start()
			s.awaitFull()
			waiting := s.server.JobIDs("Q")
			report(b, row{what: "queue", unit: "jobs", lanai: float64(len(waiting))})
			b.Run("start-up", func(b *testing.B) {
				report(b, row{unit: "ms", lanai: medianOf(3, func() float64 { s.stop(); return timed(s.start) })})
				report(b, row{what: "memory", unit: "MB", lanai: process{b, s.daemon.Process.Pid}.peakMB()})
			})
			lanai(b, append(strings.Fields("setres -n spare.0 -s +40:00:00:00 -d 1h n1"), s.overSocket()...)...)
			for _, script := range scripts {
				first, _, _ := strings.Cut(script, ";")
				b.Run(first, func(b *testing.B) {
					over := func(route []string) float64 {
						return medianOf(3, func() float64 {
							id := waiting[len(waiting)-1]
							waiting = waiting[:len(waiting)-1]
							return s.run(b, script, id, route)
						})
					}
					report(b, row{unit: "ms", lanai: over(s.overSocket()), peer: "over SSH", theirs: over(s.overSSH())})
				})
			}
		})
	}
}

// awaitFull waits until lanai has started all that fits.
func (s *site) awaitFull() {
	last := 0
	await(s.b, "the cluster is full", 2*time.Second, func() bool {
		before := last
		last = len(s.server.JobIDs("R"))
		return last > 0 && last == before
	})
}

func (s *site) run(b *testing.B, script, id string, route []string) float64 {
	switch strings.Fields(script)[0] {
	case "runjob":
		id = s.jobWithRoom(b)
	case "releasehold":
		lanai(b, "sethold", "-b", id, s.overSocket()[0])
	}
	var times []float64
	for line := range strings.SplitSeq(strings.ReplaceAll(script, "JOB", id), ";") {
		times = append(times, lanai(b, append(strings.Fields(line), route...)...))
	}
	return times[0]
}

// jobWithRoom submits a job that only a limit keeps from starting.
func (s *site) jobWithRoom(b *testing.B) string {
	id, err := s.server.Submit(pbssim.Job{User: "limited", Resources: "nodes=1,walltime=60"})
	must(b, err)
	await(b, "lanai knows the job", 50*time.Millisecond, func() bool {
		return exec.Command(s.daemon.Path, "checkjob", id, s.overSocket()[0]).Run() == nil
	})
	return id
}

// writeHistory records a year in which 100 users ran jobs for two hours a day. Only the last 90 days' runs are kept.
func writeHistory(b *testing.B, dir string, runs int) {
	const year, shift = 365 * sched.Day, sched.Time(2 * sched.Hour)
	db, err := store.Open(dir)
	must(b, err)
	defer db.Close()
	now := sched.Time(time.Now().Unix())
	ago := func(span sched.Duration, i, of int) sched.Time {
		return now - sched.Time(span)*sched.Time(of-i)/sched.Time(of)
	}
	owner := func(i int) sched.Owner {
		return sched.Owner{User: fmt.Sprint("u", i%users), Group: fmt.Sprint("g", i%10), Queue: "batch"}
	}
	batch := store.NewBatch()
	batch.Progress = &store.Progress{Since: now - sched.Time(year), Seen: now}
	for i := range users {
		for at := batch.Progress.Since + sched.Time(i%12)*shift; at+shift <= now; at += sched.Time(sched.Day) {
			batch.Charge(owner(i), sched.Usage{Cost: 16, CoreSeconds: 8, GPUSeconds: 1}, at, at+shift)
		}
	}
	held := sched.Resources{Cores: 8, GPUs: 1}
	for i := range runs {
		o, end := owner(i), ago(store.RunRetention, i, runs)
		run := &store.Run{Owner: o, Outcome: store.Completed, Ended: end, Charged: end, Counted: true, Job: sched.Job{
			ID: fmt.Sprint(9_000_000+runs-i, ".head"), User: o.User, Group: o.Group, Queue: o.Queue, Submitted: end - 4000, Started: end - 3600,
			Request:   sched.Request{Parts: []sched.Part{{Tasks: 1, Task: held}}, Walltime: 2 * sched.Hour},
			Placement: sched.Placement{{Node: "n1", Held: held}},
		}}
		batch.Runs[run.Job.ID] = run
		batch.Count(run)
		if now-end < sched.Time(store.IdleGPURetention) {
			batch.AddIdle(end, store.IdleGPUs{Job: run.Job.ID, User: o.User, IdleSeconds: float64(i % 3600), HeldSeconds: 3600})
		}
		if i%10 == 0 {
			batch.Audit = append(batch.Audit, store.Entry{Time: ago(year, i, runs), Actor: "root", Action: "hold", Target: run.Job.ID})
		}
	}
	must(b, db.Commit(batch))
}
