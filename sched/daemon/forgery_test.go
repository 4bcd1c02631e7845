package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/torque/accounting"
)

// madeUp returns a line of the log that says a job of that user began or ended a run.
func madeUp(kind, id, user, hosts string, start, end time.Time) string {
	stamp, tail := start, ""
	if kind == "E" {
		stamp, tail = end, fmt.Sprintf("session=1 end=%d Exit_status=0", end.Unix())
	}
	return fmt.Sprintf("%s;%s;%s;user=%s group=users jobname=j queue=batch ctime=%[5]d qtime=%[5]d etime=%[5]d start=%[5]d owner=%[4]s@head exec_host=%[6]s %[7]s",
		stamp.Format("01/02/2006 15:04:05"), kind, id, user, start.Unix(), hosts, tail)
}

// chargedTo returns each user's stored core-seconds, at any time.
func chargedTo(t *testing.T, d *Daemon) map[string]float64 {
	t.Helper()
	lines, _, err := d.Usage(t.Context(), sched.User, sched.Window{End: sched.Never})
	must(t, err)
	charged := map[string]float64{}
	for _, line := range lines {
		if line.CoreSeconds != 0 {
			charged[line.Credential.Name] = line.CoreSeconds
		}
	}
	return charged
}

// runByHand runs a job of one core for so long, whether the scheduler is up or not.
func (s *site) runByHand(job pbssim.Job, length time.Duration, isUp bool) {
	job.Resources = "nodes=1"
	id := s.submitJob(job)
	must(s.t, s.sim.Run(id, "n1:ppn=1"))
	if isUp {
		s.cycle()
	}
	s.pass(length)
	must(s.t, s.sim.End(id, 0))
}

func other(value string) pbsproto.Attrs { return pbsproto.Attrs{pbsproto.SetResource("other", value)} }

// Bob's job runs throughout, and Alice's first job is honest. Her second carries the text.
func TestUsersTextChangesNoCharge(t *testing.T) {
	const year = 365 * 24 * time.Hour
	type carrier func(s *site, bobs string) pbssim.Job
	inAccount := func(lines ...string) pbssim.Job {
		return pbssim.Job{Account: "x\n" + strings.Join(lines, "\n") + "\ny"}
	}
	for name, carry := range map[string]carrier{
		"an end at the end of time": func(*site, string) pbssim.Job { return pbssim.Job{Attrs: other("x end=9223372036854775807\ny")} },
		"an end before the start":   func(*site, string) pbssim.Job { return pbssim.Job{Attrs: other("x end=1\ny")} },
		"a start in the future":     func(*site, string) pbssim.Job { return pbssim.Job{Attrs: other("x start=4000000000")} },
		"a start after a wide space": func(*site, string) pbssim.Job {
			return pbssim.Job{Attrs: other("x\u2003start=4000000000\texec_host=none/0")}
		},
		"other hosts": func(s *site, _ string) pbssim.Job {
			return pbssim.Job{Attrs: other(fmt.Sprintf("x queue=batch start=%d exec_host=none/0-99", s.time()+900))}
		},
		"a newline in the name": func(*site, string) pbssim.Job { return pbssim.Job{Name: "a\nb"} },
		"a run of someone who submitted nothing": func(s *site, _ string) pbssim.Job {
			return inAccount(madeUp("E", "999.head", "carol", "n1/0-7", s.began, s.now()))
		},
		"the same with its start": func(s *site, _ string) pbssim.Job {
			return inAccount(madeUp("S", "999.head", "carol", "n1/0-7", s.began, s.now()), madeUp("E", "999.head", "carol", "n1/0-7", s.began, s.now()))
		},
		"the same in a resource": func(s *site, _ string) pbssim.Job {
			return pbssim.Job{Attrs: append(other("x\n"+madeUp("E", "999.head", "carol", "n1/0-7", s.began, s.now())+"\ny"), pbsproto.SetResource("walltime", "1:00:00"))}
		},
		"the end of a running job": func(s *site, bobs string) pbssim.Job {
			return inAccount(madeUp("E", bobs, "bob", "n1/0-1", s.began, s.now()))
		},
		"a cheaper run of a running job": func(s *site, bobs string) pbssim.Job {
			return pbssim.Job{Attrs: other("x\n" + strings.Join([]string{
				madeUp("E", bobs, "bob", "n1/0-1", s.began, s.began), madeUp("S", bobs, "carol", "n1/0", s.now(), s.now()), "y",
			}, "\n"))}
		},
		"a run a year ahead": func(s *site, _ string) pbssim.Job {
			return inAccount(madeUp("E", "999.head", "alice", "n1/0", s.now().Add(year), s.now().Add(year+time.Second)))
		},
		"the same past the record's end": func(s *site, _ string) pbssim.Job {
			return pbssim.Job{Attrs: other("x\n" + madeUp("E", "999.head", "alice", "n1/0", s.now().Add(year), s.now().Add(year+time.Second)) + "\ny")}
		},
	} {
		for _, isUp := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", up ", isUp), func(t *testing.T) {
				s := newSiteOf(t, "4.2.10", node("n1", 8)) // it lists no finished jobs
				s.options.Monitor = true
				s.up()
				bobs := s.submitJob(pbssim.Job{User: "bob", Resources: "nodes=1:ppn=2"})
				must(t, s.sim.Run(bobs, "n1:ppn=2"))
				s.runByHand(pbssim.Job{}, time.Hour, true)
				if s.cycle(); !isUp {
					s.stop()
				}
				s.pass(time.Hour)
				s.runByHand(carry(s, bobs), 100*time.Second, isUp)
				s.pass(time.Hour)
				const alice, bob = 3700, 2 * (3*3600 + 100)
				for range 2 {
					if isUp {
						s.cycle()
					} else {
						s.up()
					}
					s.used(alice + bob)
					if got := chargedTo(t, s.Daemon); len(got) != 2 || got["alice"] != alice || got["bob"] != bob {
						t.Errorf("charged %v", got)
					}
					isUp = false
				}
			})
		}
	}
}

// A forger who completes the broken records leaves nothing to tell the lines by.
func flawless(s *site, id string, lines ...string) pbssim.Job {
	own := madeUp("S", id, "alice", "n1/0", s.now(), s.now())
	head, rest, _ := strings.Cut(own, "jobname=j")
	return pbssim.Job{Name: "j" + rest + "end=" + fmt.Sprint(s.time()) + "\n" + strings.Join(lines, "\n") + "\n" + head + "jobname=j"}
}

func TestAFlawlessForgeryIsRefusedWhileWatching(t *testing.T) {
	s := newSite(t, node("n1", 8))
	s.options.Monitor = true
	s.up()
	s.pass(time.Hour)
	s.cycle()
	s.runByHand(flawless(s, "1.head",
		madeUp("S", "999.head", "carol", "n1/0-7", s.began.Add(time.Minute), s.now()),
		madeUp("E", "999.head", "carol", "n1/0-7", s.began.Add(time.Minute), s.now())), 100*time.Second, true)
	s.used(100)
	s.says("were not believed")
}

func TestAFlawlessForgeryWhileDownIsBoundedAndReported(t *testing.T) {
	s := newSite(t, node("n1", 8))
	s.up()
	s.stop()
	s.pass(time.Hour)
	var lines []string
	for i := range 5 {
		for _, kind := range []string{"S", "E"} {
			lines = append(lines, madeUp(kind, fmt.Sprint(900+i, ".head"), "carol", "n1/0-999999+nowhere/0-999", s.began, s.now()))
		}
	}
	s.runByHand(flawless(s, "1.head", lines...), 0, false)
	s.up()
	if got := chargedTo(t, s.Daemon)["carol"]; got > 8*3600 {
		t.Errorf("carol is charged %v core-seconds, which is more than the cluster had", got)
	}
	if !slices.Contains(s.audited(), `lanai unconfirmed charge "carol"`) {
		t.Errorf("the audit log has %q", s.audited())
	}
	if !s.warns("accounting log alone") {
		t.Errorf("the warnings are %q", s.View().Warnings)
	}
	s.pass(25 * time.Hour)
	if s.cycle(); s.warns("accounting log alone") {
		t.Error("the warning is still there after a day")
	}
}

func TestAnEndForgedWhileDownGivesWayToTheTrueOne(t *testing.T) {
	s := newSiteOf(t, "4.2.10", node("n1", 8))
	s.up()
	id := s.run("nodes=1:ppn=4")
	s.stop()
	s.pass(time.Minute)
	s.runByHand(pbssim.Job{Attrs: other("x\n" + madeUp("E", id, "alice", "n1/0-3", s.began, s.now()) + "\ny")}, 0, false)
	s.pass(time.Hour)
	must(t, s.sim.End(id, 0))
	s.pass(time.Hour)
	s.up()
	s.used(4 * 3660)
}

// Each record makes lanai ask the server about its job.
func TestAMadeUpJobIDStopsNothing(t *testing.T) {
	s := newSite(t, node("n1", 64))
	s.up()
	for _, id := range []string{"all", "batch", "@head", "1", "1[].head", "1.head@elsewhere", "a b", "\x00", strings.Repeat("9", 5000) + ".head", "7.head," + "8.head"} {
		line := s.now().Format("01/02/2006 15:04:05") + ";Q;" + id + ";queue=batch"
		carrier := s.submitJob(pbssim.Job{Resources: "nodes=1", Attrs: other("x\n" + line + "\ny")})
		s.reaches(carrier, "R")
		s.reaches(s.submit("nodes=1"), "R")
	}
	if n := s.View().Counters.ReadErrors; n > 0 {
		t.Errorf("%d reads failed", n)
	}
}

// forge writes lines into the log as a flawless forgery would leave them.
func (s *site) forge(lines ...string) {
	name := filepath.Join(accounting.Dir(filepath.Join(s.dir, "torque")), s.now().Format("20060102"))
	file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(s.t, err)
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	must(s.t, err, file.Close())
}

func TestNoForgeryChargesAnyoneWhileLanaiIsUp(t *testing.T) {
	for _, victim := range []string{"no job", "a waiting job", "a job whose start failed"} {
		t.Run(victim, func(t *testing.T) {
			s := newSite(t, pbssim.Node{Name: "n1", Cores: 8, MOMDead: true})
			id := "999.head"
			if victim != "no job" {
				id = s.submitJob(pbssim.Job{User: "carol", Resources: "nodes=1:ppn=8", Hold: victim == "a waiting job"})
			}
			s.up()
			s.rest()
			must(t, s.Pause(t.Context(), "root"))
			s.cycle()
			from := s.now()
			s.pass(10 * time.Minute) // less than a poll
			s.forge(madeUp("S", id, "carol", "n1/0-7", from, s.now()), madeUp("E", id, "carol", "n1/0-7", from, s.now()))
			s.used(0)
			s.says("were not believed")
		})
	}
}

func TestAForgedExitStatusClosesNoNode(t *testing.T) {
	s := newSite(t, node("n1", 1))
	must(t, s.sim.Set(pbsproto.Set("keep_completed", "0")))
	var ids []string
	for _, user := range []string{"bob", "carol", "dave"} {
		ids = append(ids, s.submitJob(pbssim.Job{User: user, Resources: "nodes=1"}))
	}
	// Each job is over before lanai can look at it, and its true end comes after a forged one.
	s.sim.Before(func(pbssim.Request, string) {
		for _, id := range s.sim.JobIDs("R") {
			user, _, _ := strings.Cut(s.attr(id, "Job_Owner"), "@")
			s.forge(strings.Replace(madeUp("E", id, user, "n1/0", s.now(), s.now()), "Exit_status=0", "Exit_status=-2", 1))
			_ = s.sim.End(id, 0) // another request may have ended it
		}
	})
	s.up()
	s.rest()
	s.wantStates("", ids...)
	s.neverSaid("start failed", "node backed off")
}

func TestForgedRunsAreBoundedInGPUsAndCost(t *testing.T) {
	s := newSite(t, pbssim.Node{Name: "n1", Cores: 32, GPUs: 4})
	s.up()
	s.stop()
	s.pass(time.Hour)
	var lines []string
	for i := range 30 {
		for _, kind := range []string{"S", "E"} {
			lines = append(lines, madeUp(kind, fmt.Sprint(900+i, ".head"), "carol", "n1/0 Resource_List.nodes=1:ppn=1:gpus=4 Resource_List.naccesspolicy=singlejob", s.began, s.now()))
		}
	}
	s.runByHand(flawless(s, "1.head", lines...), 0, false)
	s.up()
	_, total, err := s.Usage(t.Context(), sched.User, sched.Window{End: sched.Never})
	must(t, err)
	if total.GPUSeconds > 4*3660 || total.Cost > 64*3660 {
		t.Errorf("charged %+v; the node had %d GPU-seconds and %d of cost", total, 4*3600, 64*3600)
	}
}

// The job is over before lanai reads it as running, so the log is the first to tell of its end.
func TestAForgedEndGivesWayToTheServersOfARunNeverShown(t *testing.T) {
	s := newSiteOf(t, "2.5.13", node("n1", 1))
	must(t, s.sim.Set(pbsproto.Set("keep_completed", "36000")))
	s.up()
	forged := other("x\n" + strings.Replace(madeUp("E", "999.head", "bob", "n1/0", s.now(), s.now()), ";E;", ";R;", 1) + "\ny")
	id := s.submitJob(pbssim.Job{Resources: "nodes=1", Attrs: forged, RunTime: 10 * time.Minute, Hold: true})
	must(t, s.sim.UpdateNode("n1", func(n *pbssim.Node) { n.PrologueTime = 10 * time.Minute }))
	must(t, s.sim.Release(id))
	s.cycle()
	eventually(t, "the job starts", func() bool { return s.attr(id, "job_state") == "R" })
	s.cycle()
	s.pass(10 * time.Minute)
	s.reaches(id, "C")
	s.used(600)
}

func TestAForgedStartWipesNoJobsTotal(t *testing.T) {
	s := newSite(t, node("n1", 8))
	s.options.Monitor = true
	s.up()
	id := s.submitJob(pbssim.Job{User: "carol", Resources: "nodes=1"})
	run := func(length time.Duration) {
		must(t, s.sim.Run(id, "n1:ppn=1"))
		s.cycle()
		s.pass(length)
	}
	run(100 * time.Second)
	must(t, s.sim.Rerun(id))
	s.cycle()
	s.pass(time.Minute)
	s.runByHand(flawless(s, "2.head", madeUp("S", id, "carol", "n1/0", s.now(), s.now())), 0, true)
	s.cycle()
	s.pass(time.Minute)
	run(50 * time.Second)
	must(t, s.sim.End(id, 0))
	s.cycle()
	s.used(150)
	runs, err := s.Finished(t.Context(), id)
	if err != nil || len(runs) != 1 || runs[0].Used.CoreSeconds != 150 {
		t.Errorf("the job ran for 150 s in all, and its record is %+v (%v)", runs[0].Used, err)
	}
}
