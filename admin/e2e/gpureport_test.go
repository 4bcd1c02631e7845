package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// reporter runs gpu-report over the stand-in driver, in the state chosen for the
// node. The MOMs share one configuration, so it finds its node in its MOM's arguments.
const reporter = `#!/bin/sh
pid=$PPID
until [ "$(cat /proc/$pid/comm)" = pbs_mom ]; do pid=$(cut -d' ' -f4 /proc/$pid/stat); done
node=$(tr '\0' ' ' </proc/$pid/cmdline | sed -n 's/.*-A \([^ ]*\).*/\1/p')
state=/mnt/driver/${node:=head}
if [ -s $state ]; then export LD_LIBRARY_PATH=/mnt/bin STANDIN=$(cat $state); fi
exec ` + lanai + ` gpu-report --timeout 20s --cache-dir /run/gpus-$node
`

const reportingMOM = "$varattr 1 /mnt/report\n"

// Some states of the stand-in driver.
const (
	eightA100s   = "eight"    // with a stray process on GPU 4, and GPU 7 prohibited
	failingA100s = "failing"  // all but GPUs 0, 1 and 3 are sick
	oneRTX2080Ti = "consumer" // of 11 GB
)

// installDrivers gives the first nodes a driver each, in these states, and the others none.
func (s *site) installDrivers(states ...string) {
	s.t.Helper()
	s.Install(built(s.t, driverLibrary))
	for i, state := range states[:min(len(states), len(s.Nodes))] {
		s.WriteFile("/mnt/driver/"+s.Nodes[i], state)
	}
	s.WriteFile("/mnt/report", reporter)
}

func TestGPUReports(t *testing.T) {
	eachTorque(t, clusterSpec{
		nodes:  []string{"n001 np=8 gpus=8", "n002 np=8 gpus=1", "n003 np=8"},
		mom:    reportingMOM,
		config: "[torque]\npoll = \"2s\"\n",
	}, func(s *site) {
		s.installDrivers(eightA100s, oneRTX2080Ti)
		s.serve()

		s.check("EightGPUsReachTheScheduler", func(s *site) {
			var rows []string
			for i := range 8 {
				rows = append(rows, fmt.Sprintf(`(?i)^n001\W+%d .*a100`, i))
			}
			s.shows("showgpus", append(rows, `^n001\W+4 .*97.*stray`)...)
		})

		s.check("JobLandsOnItsModel", func(s *site) {
			lands := map[string]string{"-W x=gpumodel:a100": "n001", "-W x=gpumem:40gb": "n001", "-l feature=a100-80gb": "n001"}
			if len(s.Nodes) > 1 {
				s.shows("showgpus n002", "(?i)2080")
				lands["-W x=gpumodel:rtx2080ti"], lands["-l feature=rtx2080ti"] = "n002", "n002"
			}
			for option, node := range lands {
				j := s.runs(s.submit("alice", "-l nodes=1:gpus=1 "+option))
				s.expect(option+" "+j.holdings(), " "+node+":1:1$")
				s.finish(j.ID)
			}
			s.expect(s.waits(s.submit("alice", "-l nodes=1:gpus=1 -W x=gpumodel:h100")), "h100")
		})

		s.check("SickGPUIsAvoidedUntilItRecovers", func(s *site) {
			s.installDrivers(failingA100s)
			s.shows("showgpus --faults", `^n001\W+2 .*sick.*ECC`, `^n001\W+6 .*sick.*lost`)
			ids := s.submitMany(4, "bob", "-l nodes=n001:gpus=1")
			sound := slices.Concat(s.runs(ids[0]).gpus(), s.runs(ids[1]).gpus(), s.runs(ids[2]).gpus())
			s.expect(strings.Join(sound, " "), "n001-gpu0", "n001-gpu1", "n001-gpu3")
			s.shows("showgpus --faults", `^n001\W+2 .*placeholder job`)
			s.expect(s.waits(ids[3]), "GPU")
			s.shows("checkjob "+ids[3], "GPU")
			s.shows("checknode n001", "ECC")
			s.runs(s.submit("carol", "-l nodes=n001:ppn=2"))
			s.waits(ids[3])

			s.installDrivers(eightA100s)
			s.expect(strings.Join(s.runs(ids[3]).gpus(), " "), "^n001-gpu2$")
		})
	})
}
