package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestOneGPUNode(t *testing.T) {
	eachTorque(t, clusterSpec{nodes: []string{"n001 np=8 gpus=3"}}, func(s *site) {
		scheduler := s.serve()
		s.check("FourJobsTakeTurnsOnThreeGPUs", func(s *site) {
			ids := s.submitMany(4, "alice", "-l nodes=1:ppn=2:gpus=1")
			var used []string
			for _, id := range ids[:3] {
				j := s.runs(id)
				s.checkFiles(j)
				s.expect(j.holdings(), "^n001:2:1$")
				used = append(used, j.gpus()...)
			}
			s.expect(strings.Join(slices.Sorted(slices.Values(used)), " "), "^n001-gpu0 n001-gpu1 n001-gpu2$")
			s.waits(ids[3])

			s.finish(ids[1])
			fourth := s.runs(ids[3])
			s.checkFiles(fourth)
			if !slices.Equal(fourth.gpus(), used[1:2]) {
				s.t.Errorf("the fourth job has %v, and %s was the one set free", fourth.gpus(), used[1])
			}
		})

		s.check("OpenSSHShowsTheJobs", func(s *site) {
			ids := s.submitMany(4, "bob", "-l nodes=1:ppn=2:gpus=1")
			rows := []string{`^Total Jobs: 4 +Active Jobs: 3 +Idle Jobs: 1 +Blocked Jobs: 0`, `3 of +3 GPUs`, "^" + number(ids[3]) + ` +bob +Idle +2 `}
			for _, id := range ids[:3] {
				rows = append(rows, "^"+number(id)+` +bob +Running +2 `)
			}
			s.shows("showq", rows...)
			s.shows("diagnose -n", "^n001 ")

			s.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/mnt/unlisted")
			if out, err := s.trySSH("/mnt/unlisted", "showq"); err == nil || !strings.Contains(out, "Permission denied (publickey)") {
				s.t.Errorf("with a key that is not listed: %v\n%s", err, out)
			}
		})

		s.check("QstatShowsTheReason", func(s *site) {
			holder := s.runs(s.submit("alice", "-l nodes=1:gpus=3"))
			id := s.submit("bob", "-l nodes=1:gpus=1")
			s.waits(id)
			s.expect(s.RunAs("bob", "qstat", "-s", id), `lanai: .*GPU`)
			s.finish(holder.ID)
			s.until(id, "runs without the reason", func(j job) bool { return j.State == "R" && !strings.Contains(j.Comment, "lanai:") })
		})

		s.check("StopsCleanlyAndCarriesOn", func(s *site) {
			running := s.runs(s.submit("alice", "-l nodes=1:gpus=2"))
			s.ssh("setres -n kept -s +2d -d 1h ALL")
			scheduler.Signal(syscall.SIGTERM)
			if err := scheduler.Wait(); err != nil {
				s.t.Errorf("after SIGTERM: %v", err)
			}
			s.expect(scheduler.Output(), `msg=stopped\n\z`)
			for line := range strings.Lines(scheduler.Output()) {
				if !strings.Contains(line, "level=INFO") && !strings.Contains(line, "SSH login refused") {
					s.t.Errorf("a complaint in a run without faults: %s", line)
				}
			}
			s.Run("test", "!", "-e", "/run/lanai/lanai.sock")

			meanwhile := s.submit("bob", "-l nodes=1:gpus=1")
			s.serve()
			s.expect(strings.Join(s.runs(meanwhile).gpus(), " "), "^n001-gpu2$")
			if j := s.qstat(running.ID)[0]; j.State != "R" || s.beginnings(j.ID) != 1 {
				s.t.Errorf("the running job was disturbed: %+v", j)
			}
			s.shows("showres", "^kept") // OpenSSH would refuse a new host key
		})
	})
}

func TestTwoKindsOfNode(t *testing.T) {
	eachTorque(t, clusterSpec{
		nodes:  []string{"n001 np=8 gpunode", "n002 np=8 cpunode"},
		mom:    "cuda 1",
		qmgr:   []string{newQueue("whole"), newQueue("gpu"), newQueue("listed")},
		config: "[queue.whole]\nnode_access = \"exclusive\"\n",
	}, func(s *site) {
		s.serve()
		s.check("CudaJobsRunOneToANode", func(s *site) {
			s.oneToANode(slices.Concat(
				s.submitMany(2, "alice", "-l gres=cuda"),
				s.submitMany(1, "bob", "-W x=GRES:cuda"),
				s.submitMany(1, "bob", "-l nodes=1:ppn=2,software=cuda")))
		})
		s.check("ExclusiveJobsNeverShareANode", func(s *site) {
			s.oneToANode(s.submitMany(8, "alice", "-q whole -l nodes=1:ppn=1"))
		})

		s.check("QueuesKeepToTheirNodes", func(s *site) {
			s.Qmgr("set queue gpu resources_default.neednodes = gpunode", "set queue batch resources_default.neednodes = cpunode")
			s.keepsTo("gpu", "n001")
			s.keepsTo("batch", "n002")
		})
		s.check("QueuesFollowAChangeOfNeednodes", func(s *site) {
			s.Qmgr("set queue gpu resources_default.neednodes = cpunode", "set queue batch resources_default.neednodes = gpunode")
			s.keepsTo("gpu", "n002")
			s.keepsTo("batch", "n001")
		})
		s.check("QueuesFollowAChangeOfACLHosts", func(s *site) {
			for _, node := range []string{"n001", "n002", "n001"} {
				if !slices.Contains(s.Nodes, s.here(node)) {
					node = "localhost" // a host, as qmgr demands, and no node
				}
				s.Qmgr(s.here("set queue listed acl_hosts = " + node))
				s.keepsTo("listed", node)
			}
		})
		s.check("WaitingJobFollowsItsQueue", func(s *site) {
			s.Qmgr("set queue gpu resources_default.neednodes = cpunode")
			if len(s.Nodes) > 1 {
				s.runs(s.submit("alice", "-q gpu -l nodes=1:ppn=8"))
			}
			id := s.submit("bob", "-q gpu -l nodes=1:ppn=2")
			s.waits(id)
			s.Qmgr("set queue gpu resources_default.neednodes = gpunode")
			s.expect(s.runs(id).holdings(), "^n001:2:0$")
		})
	})
}

// oneToANode checks that the jobs use every node, and that no two are ever on the same one.
func (s *site) oneToANode(ids []string) {
	s.t.Helper()
	byNode := map[string][]job{}
	for _, j := range s.drain(ids) {
		byNode[j.host()] = append(byNode[j.host()], j)
	}
	for _, node := range s.Nodes {
		if most := s.mostAtOnce(byNode[node]); most != 1 {
			s.t.Errorf("%s ran %d jobs at once, want 1", node, most)
		}
	}
}

// keepsTo gives a queue more work than its node holds, while the other node is
// idle, and checks that all runs there. If the cluster lacks the node, all must wait.
func (s *site) keepsTo(queue, node string) {
	s.t.Helper()
	defer s.clear()
	var ids []string
	for _, request := range []string{"", "-l nodes=1:ppn=5", "-l nodes=1:ppn=5", "-l procs=4"} {
		ids = append(ids, s.submit("alice", "-q "+queue+" "+request))
	}
	if node = s.here(node); !slices.Contains(s.Nodes, node) {
		for _, id := range ids {
			s.waits(id)
		}
		return
	}
	for _, j := range s.drain(ids) {
		if slices.ContainsFunc(j.cores(), func(host string) bool { return host != node }) {
			s.t.Errorf("job %s of queue %s ran on %s, want only %s", j.ID, queue, j.Hosts, node)
		}
	}
}

func TestRefusesToScheduleBesidePBSSched(t *testing.T) {
	eachTorque(t, clusterSpec{}, func(s *site) {
		s.WriteFile("/var/spool/torque/sched_priv/sched_config", "")
		other := s.Spawn("root", "env", "PBSDEBUG=1", "pbs_sched") // which keeps it in the foreground
		s.Eventually("pbs_sched listens", func() bool {
			out, _ := s.Command("root", lanai, "check", "--config", configFile).CombinedOutput()
			return strings.Contains(string(out), "another scheduler is running: pbs_sched")
		})

		out, err := s.Command("root", "timeout", "120", lanai, "serve", "--config", configFile).CombinedOutput()
		s.t.Logf("%s", out)
		if err == nil {
			s.t.Error("lanai serve reported success")
		}
		s.expect(string(out), "another scheduler is running", "--monitor")

		monitor := s.serve("--monitor")
		s.shows("showq", "(?i)monitor")
		monitor.Signal(syscall.SIGTERM)
		must(s.t, monitor.Wait())

		other.Signal(syscall.SIGKILL)
		_ = other.Wait()
		s.serve()
		s.runs(s.submit("alice", ""))
	})
}
