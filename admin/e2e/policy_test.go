package e2e

import (
	"slices"
	"testing"
	"time"
)

const policyConfig = `
[user.carol]
max_gpus = 2

[preemption]
mode = "requeue"
min_run_time = "1s"

[queue.scavenge]
preemptible = true

[queue.urgent]
preemptor = true
priority = 100000
`

func TestPolicy(t *testing.T) {
	eachTorque(t, clusterSpec{
		nodes:  []string{"n001 np=8 gpus=4"},
		qmgr:   []string{newQueue("scavenge"), newQueue("urgent")},
		config: policyConfig,
	}, func(s *site) {
		s.serve()

		// By cores alone, or by order of submission, alice would go first.
		s.check("GPUUserYieldsToCoreUser", func(s *site) {
			cores := s.runs(s.submit("bob", "-l nodes=1:ppn=2"))
			gpus := s.runs(s.submit("alice", "-l nodes=1:ppn=1:gpus=3"))
			s.Eventually("the jobs have run long enough to be compared", func() bool {
				return time.Now().Unix() > gpus.Started+5+2*(gpus.Started-cores.Started)
			})
			s.finish(gpus.ID, cores.ID)

			s.Qmgr("set queue batch started = false")
			first, second := s.submit("alice", "-l nodes=1:ppn=8"), s.submit("bob", "-l nodes=1:ppn=8")
			s.waits(first)
			s.waits(second)
			s.Qmgr("set queue batch started = true")
			s.shows("diagnose -f", "alice", "bob")
			if order := s.drain([]string{first, second}); order[0].ID != second {
				s.t.Errorf("alice's job ran before bob's")
			}
		})

		s.check("GPULimitHolds", func(s *site) {
			ids := s.submitMany(4, "carol", "-l nodes=1:gpus=1")
			s.runs(ids[0])
			s.runs(ids[1])
			s.expect(s.waits(ids[2]), "carol", "GPU")
			s.finish(s.runs(s.submit("dave", "-l nodes=1:gpus=2")).ID)
			if most := s.mostAtOnce(s.drain(ids)); most != 2 {
				s.t.Errorf("carol held %d GPUs at once, with a limit of 2", most)
			}
		})

		s.check("SystemPriorityOutranksAPromise", func(s *site) {
			holder := s.runs(s.submit("alice", "-l nodes=1:gpus=4"))
			promised := s.submit("dave", "-l nodes=1:gpus=4")
			s.expect(s.waits(promised), "starts by")
			boosted := s.submit("bob", "-l nodes=1:gpus=4,walltime=9:00:00")
			s.waits(boosted)
			s.ssh("setspri 10 %s", boosted)
			s.finish(holder.ID)
			s.Eventually("one of the two has started", func() bool { return s.beginnings(boosted)+s.beginnings(promised) > 0 })
			if s.beginnings(promised) > 0 {
				s.t.Error("the boosted job did not go first")
			}
		})

		s.check("PreemptorStartsAndVictimIsRequeued", func(s *site) {
			bystander := s.runs(s.submit("bob", "-l nodes=1:gpus=1"))
			victim := s.runs(s.submit("alice", "-q scavenge -r y -l nodes=1:gpus=3"))
			preemptor := s.runs(s.submit("dave", "-q urgent -l nodes=1:gpus=2"))
			s.checkFiles(preemptor)
			s.waits(victim.ID)
			if slices.Contains(preemptor.gpus(), bystander.gpus()[0]) {
				s.t.Errorf("the preemptor has %v, and another job %v", preemptor.gpus(), bystander.gpus())
			}

			s.finish(preemptor.ID)
			again := s.until(victim.ID, "runs again", func(j job) bool { return j.State == "R" && s.beginnings(j.ID) == 2 })
			s.expect(again.holdings(), "^n001:1:3$")
			if j := s.qstat(bystander.ID)[0]; j.State != "R" || s.beginnings(j.ID) != 1 {
				s.t.Errorf("a job that is not preemptible was disturbed: %+v", j)
			}
		})

		s.check("VictimIsSuspendedAndResumed", func(s *site) {
			s.ssh("changeparam preemption.mode suspend")
			s.ssh("changeparam preemption.min_run_time 5s") // so that the preemptor first waits with a promise
			victim := s.runs(s.submit("alice", "-q scavenge -l nodes=1:ppn=8"))
			preemptor := s.runs(s.submit("dave", "-q urgent -l nodes=1:ppn=4"))
			if j := s.qstat(victim.ID)[0]; j.State != "S" {
				s.t.Fatalf("beside the preemptor, the victim is in state %s", j.State)
			}
			s.shows("showq", "^"+number(victim.ID)+" +alice +Suspended")
			s.finish(preemptor.ID)
			s.runs(victim.ID)
			s.finish(victim.ID) // which its script can do only if it goes on
			if n := s.beginnings(victim.ID); n != 1 {
				s.t.Errorf("the victim's script began %d times", n)
			}
		})
	})
}
