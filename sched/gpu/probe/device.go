//go:build nvml && cgo && linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"lanai/sched/gpu"
	"lanai/sched/gpu/cache"
)

const mib = 1 << 20

var modes = map[nvml.ComputeMode]gpu.Mode{
	nvml.COMPUTEMODE_DEFAULT:           gpu.ModeDefault,
	nvml.COMPUTEMODE_EXCLUSIVE_THREAD:  gpu.ExclusiveThread,
	nvml.COMPUTEMODE_PROHIBITED:        gpu.Prohibited,
	nvml.COMPUTEMODE_EXCLUSIVE_PROCESS: gpu.ExclusiveProcess,
}

// failures are the errors, from any call, that mean that the GPU itself has failed.
var failures = map[nvml.Return]string{
	nvml.ERROR_GPU_IS_LOST:        "lost (fallen off the bus)",
	nvml.ERROR_RESET_REQUIRED:     "needs a reset",
	nvml.ERROR_INSUFFICIENT_POWER: "power cables not attached",
	nvml.ERROR_IRQ_ISSUE:          "interrupt fault",
}

// reading gathers what one GPU will tell. Whatever the driver lacks or the card
// refuses stays unknown.
type reading struct {
	driver
	handle nvml.Device
	device gpu.Device
	causes []string
	ecc    *cache.ECC // nil if it counts no errors
}

func (d driver) readDevice(index int) *reading {
	r := &reading{driver: d, device: gpu.NewDevice(index)}
	handle, ret := nvml.DeviceGetHandleByIndex(index)
	if r.essential(ret, "cannot be opened") {
		r.handle, r.device.Health = handle, gpu.Healthy
		r.readIdentity()
		r.readLocation()
		r.readMemory(handle)
		r.readMIG()
		r.readUse()
		r.readProcesses()
		r.readECC()
		r.readMemoryHealth()
	}
	if len(r.causes) > 0 {
		r.device.Health, r.device.Cause = gpu.Sick, strings.Join(r.causes, " and ")
	}
	return r
}

func (r *reading) sick(cause string) {
	if !slices.Contains(r.causes, cause) {
		r.causes = append(r.causes, cause)
	}
}

// answered reports whether a call succeeded, and notes a failed GPU.
func (r *reading) answered(ret nvml.Return) bool {
	if cause, failed := failures[ret]; failed {
		r.sick(cause)
	}
	return ret == nvml.SUCCESS
}

// essential is like answered, for a call that a working GPU may refuse but never fails.
// Any other error marks the GPU sick.
func (r *reading) essential(ret nvml.Return, failure string) bool {
	if r.answered(ret) {
		return true
	}
	refused := ret == nvml.ERROR_NO_PERMISSION || ret == nvml.ERROR_NOT_SUPPORTED || ret == nvml.ERROR_FUNCTION_NOT_FOUND
	if !refused && len(r.causes) == 0 {
		r.sick(failure + " (" + r.explain(ret) + ")")
	}
	return false
}

func (r *reading) readIdentity() {
	if r.has("nvmlDeviceGetName") {
		if name, ret := r.handle.GetName(); r.answered(ret) {
			r.device.Product = name
		}
	}
	if r.has("nvmlDeviceGetComputeMode") {
		if mode, ret := r.handle.GetComputeMode(); r.answered(ret) {
			r.device.Mode = modes[mode]
		}
	}
}

func (r *reading) readMemory(of nvml.Device) {
	// The first version counts the driver's own reserve as used; nvidia-smi does not.
	if r.has("nvmlDeviceGetMemoryInfo_v2") {
		if memory, ret := of.GetMemoryInfo_v2(); r.answered(ret) {
			r.device.MemoryMiB, r.device.MemoryUsedMiB = int(memory.Total/mib), int(memory.Used/mib)
			return
		}
	}
	if r.has("nvmlDeviceGetMemoryInfo") {
		if memory, ret := of.GetMemoryInfo(); r.essential(ret, "memory cannot be read") {
			r.device.MemoryMiB, r.device.MemoryUsedMiB = int(memory.Total/mib), int(memory.Used/mib)
		}
	}
}

func (r *reading) readMIG() {
	if !r.has("nvmlDeviceGetMigMode") {
		return
	}
	current, _, ret := r.handle.GetMigMode()
	r.device.MIG = r.answered(ret) && current == nvml.DEVICE_MIG_ENABLE
	if !r.device.MIG || !r.has("nvmlDeviceGetMaxMigDeviceCount") || !r.has("nvmlDeviceGetMigDeviceHandleByIndex") {
		return
	}
	places, ret := r.handle.GetMaxMigDeviceCount()
	if !r.answered(ret) {
		return
	}
	for place := range places {
		instance, ret := r.handle.GetMigDeviceHandleByIndex(place)
		if r.answered(ret) {
			r.readMemory(instance) // CUDA gives a process the first instance
		}
		if ret != nvml.ERROR_NOT_FOUND {
			return
		}
	}
	r.sick("MIG is on but has no instance")
}

func (r *reading) readUse() {
	if r.has("nvmlDeviceGetUtilizationRates") {
		if rates, ret := r.handle.GetUtilizationRates(); r.answered(ret) && rates.Gpu <= 100 {
			r.device.Use = int(rates.Gpu)
		}
	}
}

func (r *reading) readProcesses() {
	const compute, mps = "nvmlDeviceGetComputeRunningProcesses", "nvmlDeviceGetMPSComputeRunningProcesses"
	if !r.has(compute+"_v3", compute+"_v2", compute) {
		return
	}
	processes, ret := r.handle.GetComputeRunningProcesses()
	if !r.answered(ret) {
		return
	}
	// An MPS server outlives the jobs that it serves, so its clients count in its place.
	if slices.ContainsFunc(processes, isMPSServer) {
		processes = slices.DeleteFunc(processes, isMPSServer)
		if r.has(mps+"_v3", mps+"_v2", mps) {
			if clients, ret := r.handle.GetMPSComputeRunningProcesses(); r.answered(ret) {
				processes = append(processes, clients...)
			}
		}
	}
	for _, process := range processes {
		r.device.PIDs = append(r.device.PIDs, int(process.Pid))
	}
	slices.Sort(r.device.PIDs)
	r.device.PIDs = slices.Compact(r.device.PIDs)
	r.device.Processes = len(r.device.PIDs)
}

// isMPSServer looks at the link to the program, since reading the command line
// of a process that is stuck in the driver can block.
func isMPSServer(process nvml.ProcessInfo) bool {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", process.Pid))
	return strings.HasPrefix(filepath.Base(program), "nvidia-cuda-mps-server")
}

func (r *reading) readECC() {
	if !r.has("nvmlDeviceGetTotalEccErrors") {
		return
	}
	// The volatile count starts again when the GPU is reset, so a mended GPU comes back.
	volatile, ret := r.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)
	if !r.answered(ret) {
		return
	}
	if volatile > 0 {
		r.sick(fmt.Sprintf("uncorrected ECC errors (%d)", volatile))
	}
	lifetime, ret := r.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.AGGREGATE_ECC)
	if !r.answered(ret) {
		return
	}
	r.ecc = &cache.ECC{Volatile: volatile, Lifetime: lifetime}
	if r.has("nvmlDeviceGetPersistenceMode") {
		mode, ret := r.handle.GetPersistenceMode()
		r.ecc.Persistent = r.answered(ret) && mode == nvml.FEATURE_ENABLED
	}
}

func (r *reading) readMemoryHealth() {
	if r.has("nvmlDeviceGetRemappedRows") {
		// A remap that is only pending does no harm, since the driver keeps work off the row.
		if _, _, _, failed, ret := r.handle.GetRemappedRows(); r.answered(ret) && failed {
			r.sick("row remap failed")
		}
	}
	if r.has("nvmlDeviceGetRetiredPagesPendingStatus") {
		if pending, ret := r.handle.GetRetiredPagesPendingStatus(); r.answered(ret) && pending == nvml.FEATURE_ENABLED {
			r.sick("page retirement pending")
		}
	}
}
