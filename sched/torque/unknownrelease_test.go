package torque_test

import (
	"testing"

	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/torque"
)

func TestGPUJobsStayRunningWhateverTheServerCallsItself(t *testing.T) {
	// The last has no exec_gpus, so lanai cannot ask which GPUs a job got.
	for _, o := range []pbssim.Options{{Version: "6.1.0", VersionText: "master"}, {Version: "6.1.3", VersionText: "6.1-dev"}, {Version: "2.5.3"}} {
		t.Run(o.Version, func(t *testing.T) {
			server, err := pbssim.Start(o)
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			s := &simulated{server: server, scheduler: newScheduler(t, server.Config(), torque.Options{})}
			s.must(server.AddNode(pbssim.Node{Name: "g1", Cores: 4, GPUs: 2}))
			id := s.submit("nodes=1:gpus=1")
			s.wantStarted(id)
			if j := s.read().Job(id); j.State != sched.Running || server.Requests()[pbssim.RerunJob] > 0 {
				t.Errorf("the job is %s, after these requests: %v", j.State, server.Requests())
			}
		})
	}
}
