package command_test

import (
	"testing"
	"time"

	"lanai/pbsproto/pbssim"
)

func TestEligibleTimeStandsStillWhileAJobCannotRun(t *testing.T) {
	s := preemptingSite(t, "requeue")
	must(t, s.submit(pbssim.Job{User: "dave", Queue: "gpu", Resources: "nodes=1:nosuch,walltime=600"}), s.advance(time.Hour))
	has(t, s.outputFor(t, "dave", "checkjob 1"), `Total: 1:00:0\d +Eligible: 00:00:0\d`)
}
