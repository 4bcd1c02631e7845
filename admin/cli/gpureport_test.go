package cli

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lanai/sched/gpu"
)

func sampleGPUReport() gpu.Report {
	lost := gpu.NewDevice(1)
	lost.Health, lost.Cause = gpu.Sick, "lost"
	return gpu.Report{
		Source: gpu.FromProbe, Time: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), Driver: "580.65.06",
		Devices: []gpu.Device{{
			Location: gpu.Location{PCI: "0000:3b:00.0", Minor: 1, Switch: 2},
			Product:  "Tesla T4", MemoryMiB: 15360, MemoryUsedMiB: 512, Mode: gpu.ModeDefault,
			Use: 97, Processes: 1, PIDs: []int{42}, Health: gpu.Healthy,
		}, lost},
	}
}

func TestGPUReportTable(t *testing.T) {
	sample := sampleGPUReport()
	for want, report := range map[string]gpu.Report{
		`Driver 580.65.06, read at 2027-01-02 12:00:00
GPU  PCI           MINOR  SOCKET  NVLINK  SWITCH  PRODUCT   MODEL  MEMORY     USED     MODE     MIG  USE  PROCESSES           HEALTH
0    0000:3b:00.0  1      0       -       2       Tesla T4  t4     15360 MiB  512 MiB  default  off  97%  1 process (pid 42)  healthy
1    -             -      -       -       -       -         -      -          -        -        off  -    -                   sick: lost
`: sample,
		"No GPUs: this node has no NVIDIA driver.\n":  {},
		"No GPUs: driver 580 finds none.\n":           {Driver: "580"},
		"Driver fault at 2027-01-02 12:00:00: hung\n": gpu.Broken(sample.Time, "hung"),
	} {
		var got strings.Builder
		if err := writeGPUReportTable(&got, report); err != nil || got.String() != want {
			t.Errorf("%v; got\n%swant\n%s", err, &got, want)
		}
	}
}

func TestGPUReportJSON(t *testing.T) {
	var out strings.Builder
	var got gpu.Report
	if err := writeGPUReportJSON(&out, sampleGPUReport()); err != nil {
		t.Fatal(err)
	}
	err := json.Unmarshal([]byte(out.String()), &got)
	if diff := cmp.Diff(sampleGPUReport(), got); err != nil || diff != "" || !strings.Contains(out.String(), `"t4"`) {
		t.Errorf("%v\n%s\n%s", err, diff, &out)
	}
	out.Reset()
	if err := writeGPUReportJSON(&out, gpu.Report{}); err != nil || !strings.Contains(out.String(), `"gpus": []`) {
		t.Errorf("with no GPUs: %v\n%s", err, &out)
	}
}

func TestGPUReportErrors(t *testing.T) {
	for args, want := range map[string]string{
		"--table":        "probe is missing",
		"--timeout=0s":   "more than zero",
		"--json --table": "[json table]",
	} {
		cmd := newGPUReportCommand()
		cmd.SetArgs(append(strings.Fields(args), "--cache-dir", t.TempDir()))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
