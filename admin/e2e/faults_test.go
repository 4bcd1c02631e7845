package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// refused runs a command that must fail, and checks what it says.
func (s *site) refused(command string, patterns ...string) {
	s.t.Helper()
	out, err := s.trySSH("/mnt/admin", command)
	if err == nil {
		s.t.Errorf("%s was not refused", command)
	}
	s.t.Logf("$ %s\n%s", command, out)
	s.expect(out, patterns...)
}

// hasRunOnce lets the jobs end, and checks that none was started twice.
func (s *site) hasRunOnce(ids ...string) {
	s.t.Helper()
	s.finish(ids...)
	for _, id := range ids {
		if n := s.beginnings(id); n != 1 {
			s.t.Errorf("job %s began %d times", id, n)
		}
	}
}

func TestFaultsOfTheServer(t *testing.T) {
	const staleView = `This view is \w+ old`
	eachTorque(t, clusterSpec{nodes: []string{"n001 np=2"}, config: "[torque]\npoll = \"1s\"\nserver = \"head:" + proxyPort + "\"\n"}, func(s *site) {
		proxy := s.startProxy()
		s.serve()

		// outage checks that commands work through a fault, and that scheduling then resumes unasked.
		outage := func(s *site, begin, end func()) {
			first := s.runs(s.submit("alice", "-l nodes=1:ppn=2")).ID
			next := s.submit("bob", "-l nodes=1:ppn=2")
			s.waits(next)
			begin()
			s.shows("showq", staleView, "^"+number(first)+" +alice +Running", "^"+number(next)+" +bob +Idle")
			s.ssh("setspri 7 %s", number(next))
			s.refused("canceljob "+number(next), "not answering")
			end()
			s.hasRunOnce(first)
			s.hasRunOnce(s.runs(next).ID)
			s.Eventually("the view is fresh", func() bool { return s.lacks(s.ssh("showq"), []string{staleView}) != "" })
		}
		s.check("frozen", func(s *site) {
			defer s.SignalServer(syscall.SIGCONT)
			outage(s, func() { s.SignalServer(syscall.SIGSTOP) }, func() { s.SignalServer(syscall.SIGCONT) })
		})
		s.check("every reply cut short", func(s *site) {
			outage(s, func() { proxy.cutEvery.Store(1) }, func() { proxy.cutEvery.Store(0) })
		})
		s.check("some replies cut short", func(s *site) {
			before := proxy.cuts.Load()
			proxy.cutEvery.Store(23)
			defer proxy.cutEvery.Store(0)
			for range 4 {
				ids := s.submitMany(2, "alice", "-l nodes=1")
				s.hasRunOnce(s.runs(ids[0]).ID, s.runs(ids[1]).ID)
			}
			cuts := proxy.cuts.Load() - before
			if s.t.Logf("%d replies were cut", cuts); cuts == 0 {
				s.t.Fail()
			}
		})
		s.check("restarted", func(s *site) { outage(s, s.StopServer, s.StartServer) })
	})
}

func TestFaultsOfAMOM(t *testing.T) {
	eachTorque(t, clusterSpec{nodes: []string{"n001 np=1", "n002 np=1", "n003 np=2"}, config: "[placement]\nstrategy = \"first\"\n"}, func(s *site) {
		if len(s.Nodes) == 1 {
			s.t.Skip("this Torque has one MOM on a host")
		}
		scheduler := s.serve()
		defer func() { s.t.Log(scheduler.Output()) }()
		runsOnTheLast := func(s *site, id string) {
			s.t.Helper()
			s.until(id, "runs on n003", func(j job) bool { return j.State == "R" && j.host() == "n003" && s.beginnings(id) > 0 })
		}

		s.check("frozen, and then dead", func(s *site) {
			beside := s.runs(s.submit("alice", "-l nodes=n002")).ID
			s.SignalMOM("n001", syscall.SIGSTOP)
			stuck := s.submit("alice", "-l nodes=1")
			s.until(stuck, "is being sent to n001", func(j job) bool { return slices.Contains(j.cores(), "n001") })
			if s.beginnings(stuck) > 0 {
				s.t.Fatal("a frozen MOM has started a job")
			}
			other := s.submit("bob", "-l nodes=1")
			runsOnTheLast(s, other)
			if strings.Contains(scheduler.Output(), "job="+stuck) {
				s.t.Error("the other job had to wait until Torque gave up on the frozen MOM")
			}
			s.SignalMOM("n001", syscall.SIGKILL)
			runsOnTheLast(s, stuck)
			s.hasRunOnce(beside, stuck, other)
		})
		s.check("dead", func(s *site) {
			s.SignalMOM("n002", syscall.SIGKILL)
			id := s.submit("alice", "-l nodes=1")
			runsOnTheLast(s, id)
			s.hasRunOnce(id)
			s.shows("checknode n002", "(?i)down|failed to start")
		})
	})
}

func TestFaultsOfTheStateFolder(t *testing.T) {
	eachTorque(t, clusterSpec{nodes: []string{"n001 np=2"}}, func(s *site) {
		must(s.t, os.Mkdir(s.Path("/mnt/state"), 0o700))
		s.Run("mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "state", "/mnt/state") // only the cluster sees it
		fill := func(s *site) {
			out, _ := s.Command("root", "sh", "-c", "LC_ALL=C cat /dev/zero >>/mnt/state/filler").CombinedOutput()
			s.expect(string(out), "No space left")
		}
		active := s.serve()
		logs := func(s *site, output func() string, text string) {
			s.t.Helper()
			s.Eventually("lanai logs "+text, func() bool { return strings.Contains(output(), text) })
		}

		// takeOver kills the scheduler, and waits for its standby, which outlasts the subtest.
		spawn := s.Spawn
		takeOver := func(s *site) {
			standby := spawn("root", lanai, "serve", "--config", configFile, "--standby")
			logs(s, standby.Output, "standing by")
			active.Signal(syscall.SIGKILL)
			logs(s, standby.Output, "reading Torque")
			active = standby
		}

		s.check("a second lanai", func(s *site) {
			out, err := s.Command("root", lanai, "serve", "--config", configFile).CombinedOutput()
			if err == nil {
				s.t.Error("it did not fail")
			}
			s.expect(string(out), `another lanai \(pid \d+ on head\)`, "--standby")
		})
		s.check("a standby", func(s *site) {
			first := s.runs(s.submit("alice", "-l nodes=1:ppn=2")).ID
			held, next := s.submit("bob", "-l nodes=1:ppn=2"), s.submit("carol", "-l nodes=1:ppn=2")
			s.waits(next)
			s.ssh("sethold %s", number(held))
			s.ssh("setres -n maint -s +1d -d 1h ALL")
			takeOver(s)
			s.hasRunOnce(first)
			s.hasRunOnce(s.runs(next).ID)
			s.shows("checkjob "+number(held), "set in lanai")
			s.shows("showres", `maint\.0`)
		})
		s.check("a full disk", func(s *site) {
			first := s.runs(s.submit("dave", "-l nodes=1:ppn=2")).ID
			next := s.submit("dave", "-l nodes=1:ppn=2")
			s.waits(next)
			fill(s)
			s.refused("sethold "+number(next), "nothing was changed", "the disk is full")
			s.hasRunOnce(first)
			s.hasRunOnce(s.runs(next).ID)
			s.shows("showq", "the disk is full")

			// What was only in memory is recovered from the accounting log.
			takeOver(s)
			s.hasRunOnce(s.runs(s.submit("dave", "-l nodes=1")).ID)
			s.Run("rm", "/mnt/state/filler")
			logs(s, active.Output, "nothing was lost")
			s.shows("showstats -u", `^dave +0 +0 +0 +3 `)
		})
		s.check("a disk that is full at the start", func(s *site) {
			active.Signal(syscall.SIGTERM)
			must(s.t, active.Wait())
			fill(s)
			out, err := s.Command("root", "timeout", "60", lanai, "serve", "--config", configFile).CombinedOutput()
			if err == nil {
				s.t.Error("it did not fail")
			}
			s.expect(string(out), `lanai\.db: the disk is full`)
			s.Run("rm", "/mnt/state/filler")
			s.serve()
			s.shows("showres", `maint\.0`)
		})
	})
}
