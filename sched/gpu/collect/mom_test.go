package collect

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto/pbslab"
	"lanai/sched/gpu"
)

// buildLanai builds the program as the Makefile does, leaving nothing in the source tree.
func buildLanai(t *testing.T) string {
	t.Helper()
	standIn(t, "NEW", "")
	embedded, err := filepath.Abs("probe-" + runtime.GOARCH)
	must(t, err)
	overlay, program := filepath.Join(buildDir, "overlay.json"), filepath.Join(buildDir, "lanai")
	must(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, embedded, filepath.Join(buildDir, "probe")), 0o644))
	_, err = output("env", "CGO_ENABLED=0", "go", "build", "-tags=gpuprobe", "-overlay", overlay, "-o", program, "lanai")
	must(t, err)
	return program
}

func TestReportTravelsThroughARealMOM(t *testing.T) {
	pbslab.Prefixes(t)
	program := buildLanai(t)
	options := pbslab.Options{
		Nodes:     []string{"n001 np=8 gpus=8"},
		MOMConfig: "$status_update_time 1\n$varattr 1 echo before=1\n$varattr 1 /mnt/report\n$varattr 1 echo after=2",
	}
	pbslab.Each(t, options, func(t *testing.T, lab *pbslab.Lab) {
		lanai := lab.Install(program)
		libraries := filepath.Dir(lab.Install(filepath.Join(buildDir, "NEW", libraryName)))
		lab.WriteFile("/mnt/report", fmt.Sprintf(
			"#!/bin/sh\nLD_LIBRARY_PATH=%s STANDIN=$(cat /mnt/state) STANDIN_GATE=/mnt/gate exec %s gpu-report\n", libraries, lanai))
		var report gpu.Report
		await := func(state string, arrived func() bool) {
			lab.WriteFile("/mnt/state", state)
			lab.Eventually("a report of the state "+state, func() bool {
				var err error
				report, err = gpu.ParseVarattr(lab.Run("pbsnodes", "-a"))
				must(t, err)
				return arrived()
			})
		}
		safe := func() []int {
			return gpu.Merge(report, gpu.Report{}, gpu.ByBus, time.Now(), gpu.DefaultMaxAge).Assess(make([]gpu.Occupancy, 8)).Next
		}

		await("eight", func() bool { return len(report.Devices) == 8 })
		if !slices.Contains(report.Devices[7].ModelNames(), "a100-80gb") || len(safe()) != 4 {
			t.Errorf("with a stray process on GPU 4, %v are safe of %+v", safe(), report)
		}
		await("failing", func() bool { return report.Devices[6].Cause == "lost (fallen off the bus)" })

		// The probe hangs, yet the MOM starts jobs, and Torque picks the GPUs that were foreseen.
		gate := lab.WriteFile("/mnt/gate", "")
		lab.Eventually("the probe to hang", func() bool { return lab.Run("cat", gate) != "" })
		job := lab.Qsub("alice", "sort $PBS_GPUFILE >gpus.new; mv gpus.new gpus", "-l", fmt.Sprintf("nodes=1:gpus=%d", len(safe())))
		lab.Run("qrun", job)
		var given []byte
		lab.Eventually("the job to run", func() bool {
			given, _ = os.ReadFile(lab.Path("/home/alice/gpus"))
			return given != nil
		})
		if want := []string{lab.Nodes[0] + "-gpu0", lab.Nodes[0] + "-gpu1"}; !slices.Equal(strings.Fields(string(given)), want) {
			t.Errorf("the job got %q, want %v", given, want)
		}
		if probes := strings.Fields(lab.Run("cat", gate)); len(probes) != 1 {
			t.Errorf("probes %v are in the driver, want one", probes)
		}

		lab.Run("rm", gate)
		await("eight", func() bool { return report.Devices[6].Health == gpu.Healthy })
	})
}
