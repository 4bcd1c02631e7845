package command_test

import (
	"testing"
	"time"

	"lanai/pbsproto/pbssim"
)

func TestAPreemptorIsToldWhatItWouldGet(t *testing.T) {
	s := preemptingSite(t, "requeue")
	must(t, s.submit(pbssim.Job{User: "dave", Queue: "gpu", Resources: "nodes=2:ppn=16:gpus=3,walltime=11:00:00"}), s.advance(time.Hour))
	const request = "nodes=1:ppn=8:gpus=2,walltime=600"
	has(t, s.outputFor(t, "bob", "showstart -c gpu "+request), `Earliest start in +10:00:00`)
	has(t, s.outputFor(t, "bob", "showbf -c gpu"), "no GPUs free")
	has(t, s.outputFor(t, "carol", "showstart -c gpu "+request), `Earliest start in +00:00:0\d`)
	has(t, s.outputFor(t, "carol", "showbf -c gpu"), "7 GPUs free")
	must(t, s.submit(pbssim.Job{User: "carol", Queue: "gpu", Resources: request}), s.awaitStart("2.head"))
}
