package collect

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"lanai/sched/gpu"
)

func a100s(n int, change func([]gpu.Device)) []gpu.Device {
	devices := make([]gpu.Device, n)
	for i := range devices {
		devices[i] = gpu.Device{Index: i, Product: "NVIDIA A100-SXM4-80GB", MemoryMiB: 81920, Mode: gpu.ModeDefault, Health: gpu.Healthy}
	}
	change(devices)
	return devices
}

func TestDrivers(t *testing.T) {
	const driver = "580.65.06"
	pids := []int{5000001, 5000002, 5000003}
	for _, tc := range []struct {
		kind, state string
		want        gpu.Report
	}{
		{"NEW", "eight", gpu.Report{Driver: driver, Devices: a100s(8, func(d []gpu.Device) {
			d[4].Use, d[4].MemoryUsedMiB, d[4].Processes, d[4].PIDs = 97, 4096, 3, pids
			d[5].Mode, d[6].Mode, d[7].Mode = gpu.ExclusiveProcess, gpu.ExclusiveThread, gpu.Prohibited
		})}},
		{"NEW", "failing", gpu.Report{Driver: driver, Devices: a100s(8, func(d []gpu.Device) {
			d[6], d[7] = gpu.NewDevice(6), gpu.NewDevice(7)
			for i, cause := range []string{
				"uncorrected ECC errors (2)", "" /* a pending row remap */, "row remap failed",
				"page retirement pending", "lost (fallen off the bus)", "cannot be opened (Unknown Error)",
			} {
				if cause != "" {
					d[2+i].Health, d[2+i].Cause = gpu.Sick, cause
				}
			}
		})}},
		{"NEW", "mig", gpu.Report{Driver: driver, Devices: a100s(2, func(d []gpu.Device) {
			d[0].MIG, d[0].MemoryMiB = true, 9728
			d[1].MIG, d[1].Health, d[1].Cause = true, gpu.Sick, "MIG is on but has no instance"
		})}},
		{"NEW", "consumer", gpu.Report{Driver: driver, Devices: []gpu.Device{{
			Product: "NVIDIA GeForce RTX 2080 Ti", MemoryMiB: 11264, Mode: gpu.ModeDefault,
			Use: gpu.Unknown, Processes: gpu.Unknown, Health: gpu.Healthy,
		}}}},
		{"NEW", "forbidden", gpu.Report{Driver: driver, Devices: []gpu.Device{gpu.NewDevice(0)}}},
		{"NEW", "empty", gpu.Report{Driver: driver}},
		{"NEW", "mismatch", gpu.Report{Fault: "NVML does not start (Driver/library version mismatch)"}},
		{"OLD", "busy", gpu.Report{Driver: "304.54", Devices: []gpu.Device{{
			Product: "Tesla M2090", MemoryMiB: 5375, MemoryUsedMiB: 645, Mode: gpu.ModeDefault,
			Use: 97, Processes: 3, PIDs: pids, Health: gpu.Healthy,
		}}}},
		{"BARE", "idle", gpu.Report{Devices: []gpu.Device{{
			MemoryUsedMiB: gpu.Unknown, Use: gpu.Unknown, Processes: gpu.Unknown, Health: gpu.Healthy,
		}}}},
		{"BARE", "mismatch", gpu.Report{Fault: "NVML does not start (error 18)"}},
	} {
		t.Run(tc.kind+"/"+tc.state, func(t *testing.T) {
			c := standIn(t, tc.kind, tc.state)
			t.Setenv("LD_BIND_NOW", "1")
			got := mustReport(t, c)
			for i := range tc.want.Devices {
				l := gpu.NewDevice(i).Location
				if tc.kind == "NEW" && tc.want.Devices[i].Product != "" {
					l.PCI, l.Minor = gpu.PCIID(0, uint32(0x3a+i), 0), i^1
				}
				if tc.state == "eight" {
					l.NVLink, l.Switch = 1+i/4, 1+i/2
				}
				tc.want.Devices[i].Location = l
			}
			tc.want.Source, tc.want.Time = gpu.FromProbe, got.Time
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("report (-want +got):\n%s", diff)
			}
			carried, err := gpu.ParseVarattr(got.Varattr())
			must(t, err)
			tc.want.Time = carried.Time
			if diff := cmp.Diff(tc.want, carried); diff != "" {
				t.Errorf("through $varattr (-want +got):\n%s", diff)
			}
		})
	}
}

func TestNoDriver(t *testing.T) {
	got := mustReport(t, standIn(t, "none", ""))
	if got.Driver != "" || strings.Contains(got.Fault, "NVML") {
		t.Skip("this machine has an NVIDIA driver")
	}
	if !got.Current() || got.Fault != "" || len(got.Devices) != 0 {
		t.Errorf("got %+v, want no GPUs and no fault", got)
	}
}

func TestDamagedLibraryIsAFault(t *testing.T) {
	c := standIn(t, "NEW", "")
	dir := t.TempDir()
	t.Setenv("LD_LIBRARY_PATH", dir)
	library := filepath.Join(dir, libraryName)
	must(t, os.WriteFile(library, nil, 0o644))
	if got := mustReport(t, c); !strings.Contains(got.Fault, library) {
		t.Errorf("an empty file gave the fault %q", got.Fault)
	}
	_, err := output("cc", "-shared", "-o", library, "-x", "c", os.DevNull)
	must(t, err)
	if got := mustReport(t, c); !strings.Contains(got.Fault, "lacks nvmlInit") {
		t.Errorf("a library of nothing gave the fault %q", got.Fault)
	}
}

func TestFailedGPUsKeepTheirModelAndRecover(t *testing.T) {
	c := standIn(t, "NEW", "eight")
	mustReport(t, c)
	for _, step := range []struct {
		state, fault string
		health       gpu.Health
	}{
		{"failing", "", gpu.Sick},
		{"crash", "the probe died in the driver", gpu.HealthUnknown},
		{"mismatch", "NVML does not start", gpu.HealthUnknown},
		{"eight", "", gpu.Healthy},
	} {
		t.Setenv("STANDIN", step.state)
		got := mustReport(t, c)
		d, _ := got.Device(6)
		if fault, _, _ := strings.Cut(got.Fault, " ("); fault != step.fault || d.Health != step.health || !slices.Contains(d.ModelNames(), "a100") || d.Minor != 7 {
			t.Errorf("%s: fault %q, GPU 6 %+v", step.state, got.Fault, d)
		}
	}
}

func TestFaultOutlastsItsCounterUntilItIsForgotten(t *testing.T) {
	c := standIn(t, "NEW", "failing")
	t.Setenv("STANDIN_NO_PERSISTENCE", "1")
	mustReport(t, c)
	for _, state := range []string{"crash", "eight", "eight"} {
		t.Setenv("STANDIN", state)
		mustReport(t, c)
	}
	carried, err := gpu.ParseVarattr(mustReport(t, c).Varattr())
	must(t, err)
	for _, d := range carried.Devices {
		if sick := d.Index == 2; sick != (d.Health == gpu.Sick) || sick != strings.Contains(d.Cause, "gpu-report --forget 2") {
			t.Errorf("GPU %d is %s: %s", d.Index, d.Health, d.Cause)
		}
	}
	if c.Forget(3) == nil || c.Forget(99) == nil {
		t.Error("a fault that never was has been forgotten")
	}
	must(t, c.Forget(2))
	if d := mustReport(t, c).Devices[2]; d.Health != gpu.Healthy {
		t.Errorf("once forgotten, it is %s: %s", d.Health, d.Cause)
	}
}

func TestSockets(t *testing.T) {
	c, sys := standIn(t, "NEW", "eight"), fstest.MapFS{}
	for cpu := range 16 {
		sys["devices/system/cpu/cpu"+strconv.Itoa(cpu)+"/topology/physical_package_id"] = &fstest.MapFile{Data: []byte(strconv.Itoa(cpu/4%2) + "\n")}
	}
	for i, near := range []string{"0-3,8-11\n", "4-7,12-15\n", "5\n", "0-15\n", "\n", "99\n"} {
		sys["bus/pci/devices/"+gpu.PCIID(0, uint32(0x3a+i), 0)+"/local_cpulist"] = &fstest.MapFile{Data: []byte(near)}
	}
	c.Sys = sys
	var got []int
	for _, d := range mustReport(t, c).Devices {
		got = append(got, d.Socket)
	}
	if want := []int{0, 1, 1, -1, -1, -1, -1, -1}; !slices.Equal(got, want) {
		t.Errorf("sockets %v, want %v", got, want)
	}
}

func TestMPSServerIsNotAProcess(t *testing.T) {
	c := standIn(t, "NEW", "busy")
	program := filepath.Join(t.TempDir(), "nvidia-cuda-mps-server")
	must(t, os.WriteFile(program+".c", []byte("#include <unistd.h>\nint main(void) { return sleep(60); }\n"), 0o644))
	_, err := output("cc", "-o", program, program+".c")
	must(t, err)
	server := exec.Command(program)
	must(t, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	t.Setenv("STANDIN_MPS_SERVER", strconv.Itoa(server.Process.Pid))

	got, want := mustReport(t, c).Devices[0].PIDs, []int{5000002, 5000003, 6000000}
	if !slices.Equal(got, want) {
		t.Errorf("processes %v, want %v", got, want)
	}
}

func TestProbeNeedsNoGlibcNewerThanEL7(t *testing.T) {
	file, err := elf.NewFile(bytes.NewReader(standIn(t, "NEW", "").Probe))
	must(t, err)
	symbols, err := file.ImportedSymbols()
	must(t, err)
	for _, symbol := range symbols {
		if release, ok := strings.CutPrefix(symbol.Version, "GLIBC_2."); ok {
			release, _, _ = strings.Cut(release, ".")
			if minor, err := strconv.Atoi(release); err != nil || minor > 17 {
				t.Errorf("%s needs %s: bind it in probe/glibc.go", symbol.Name, symbol.Version)
			}
		}
	}
	libraries, err := file.ImportedLibraries()
	must(t, err)
	if want := []string{"libpthread.so.0", "libdl.so.2", "libc.so.6"}; !slices.Equal(libraries, want) {
		t.Errorf("the probe loads %v, want %v in that order", libraries, want)
	}
}
