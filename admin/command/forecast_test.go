package command_test

import (
	"testing"

	"lanai/pbsproto/pbssim"
)

func TestAJobThatWaitsForMaintenanceSaysSo(t *testing.T) {
	s := emptySite(t)
	s.output(t, "setres -n maint -s +3h -d 12h ALL")
	must(t, s.submit(pbssim.Job{Resources: "walltime=6:00:00"}))
	has(t, s.output(t, "showq -i -v"), `^ +1\*? .*reservation maint`)
	has(t, s.output(t, "top"), `^1 +alice .*maint`)
	has(t, s.output(t, "showstart 1"), `Earliest start in +15:00:00`)
}

func TestAReservationWithNoEnd(t *testing.T) {
	s := siteWith(t, "[reservation.own]\nhosts = \"n001\"\nusers = [\"bob\"]\n")
	has(t, s.output(t, "showres own"), `^own\S* +User - +\S+ +INFINITY +INFINITY`)
	has(t, s.output(t, "diagnose -s own"), "In force, with no end")
	has(t, s.output(t, "top"), `own +now, with no end +n001`)
	must(t, s.submit(pbssim.Job{User: "bob", Extension: "ADVRES:own", Resources: "walltime=2400:00:00"}))
	has(t, s.output(t, "checkjob 1"), "State: Running")
}

func TestAJobOfOneGPUIsNotSaidToHaveParts(t *testing.T) {
	s := busySite(t)
	lacks(t, s.output(t, "checkjob 8"), "part of it")
	has(t, s.output(t, "showbf -v -u dave -g phys --gpus 1"), `^n.*,gpu01: less free than was asked for`)
}
