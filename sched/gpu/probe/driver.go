//go:build nvml && cgo && linux

package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"lanai/sched/gpu"
	"lanai/sched/gpu/cache"
)

const (
	libraryName      = "libnvidia-ml.so.1"
	kernelModuleFile = "/proc/driver/nvidia/version"
)

// driver is the loaded NVML library.
type driver struct {
	library *dl.DynamicLibrary
}

// has reports whether the library has a function, in any of the versions that
// go-nvml chooses among. Calling one that it lacks would end the process.
func (d driver) has(versions ...string) bool {
	for _, name := range versions {
		if d.library.Lookup(name) == nil {
			return true
		}
	}
	return false
}

// readNode returns the report, and enters the GPUs' error counts in counts by bus id.
func readNode(counts map[string]cache.ECC) gpu.Report {
	// nvml.Init would load the library too, but not tell a missing one from a damaged one.
	d := driver{dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL)}
	if err := d.library.Open(); err != nil {
		return gpu.Report{Fault: loadFault(err)}
	}
	for _, name := range []string{"nvmlInit", "nvmlDeviceGetCount", "nvmlDeviceGetHandleByIndex"} {
		if !d.has(name+"_v2", name) {
			return gpu.Report{Fault: libraryName + " lacks " + name}
		}
	}
	// There is no Shutdown: exiting frees the same, and cannot lose the report to a hang.
	if ret := nvml.Init(); ret != nvml.SUCCESS {
		return gpu.Report{Fault: "NVML does not start (" + d.explain(ret) + ")"}
	}
	var report gpu.Report
	if d.has("nvmlSystemGetDriverVersion") {
		report.Driver, _ = nvml.SystemGetDriverVersion()
	}
	count, ret := nvml.DeviceGetCount()
	switch {
	case ret != nvml.SUCCESS:
		report.Fault = "NVML cannot count the GPUs (" + d.explain(ret) + ")"
	case count > gpu.MaxDevices:
		report.Fault = fmt.Sprintf("NVML counts %d GPUs and lanai takes at most %d", count, gpu.MaxDevices)
	default:
		readings := make([]*reading, count)
		for index := range readings {
			readings[index] = d.readDevice(index)
		}
		d.readGroups(readings)
		for _, r := range readings {
			if report.Devices = append(report.Devices, r.device); r.ecc != nil && r.device.PCI != "" {
				counts[r.device.PCI] = *r.ecc
			}
		}
	}
	return report
}

// loadFault says what is wrong with a library that would not load. It is empty
// on a node that simply has no driver.
func loadFault(err error) string {
	// Go never sets the C locale, so the loader's message is in English.
	if !strings.HasPrefix(err.Error(), libraryName+": cannot open shared object file: No such file") {
		return err.Error()
	}
	if _, err := os.Stat(kernelModuleFile); err == nil {
		return "the kernel module is loaded but " + libraryName + " is not on the library path"
	}
	return ""
}

func (d driver) explain(ret nvml.Return) string {
	if d.has("nvmlErrorString") {
		return ret.Error()
	}
	return fmt.Sprintf("error %d", int(ret))
}
