//go:build nvml && cgo && linux

package main

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"lanai/sched/gpu"
)

// readLocation finds the GPU's bus id and its minor number.
func (r *reading) readLocation() {
	const pci = "nvmlDeviceGetPciInfo"
	if r.has(pci+"_v3", pci+"_v2", pci) {
		if info, ret := r.handle.GetPciInfo(); r.answered(ret) {
			r.device.PCI = gpu.PCIID(info.Domain, info.Bus, info.Device)
		}
	}
	if r.has("nvmlDeviceGetMinorNumber") {
		if minor, ret := r.handle.GetMinorNumber(); r.answered(ret) && minor < gpu.MaxDevices {
			r.device.Minor = minor
		}
	}
}

// readGroups finds which GPUs are joined by NVLink, and which by PCIe switches. An error
// here does not say which of two GPUs is at fault, so it only keeps them apart.
func (d driver) readGroups(readings []*reading) {
	groups := func(function string, linked func(a, b nvml.Device) bool) []int {
		return gpu.Groups(len(readings), func(a, b int) bool {
			first, second := readings[a], readings[b]
			return first.device.PCI != "" && second.device.PCI != "" && d.has(function) && linked(first.handle, second.handle)
		})
	}
	nvlinks := groups("nvmlDeviceGetP2PStatus", func(a, b nvml.Device) bool {
		status, ret := a.GetP2PStatus(b, nvml.P2P_CAPS_INDEX_NVLINK)
		return ret == nvml.SUCCESS && status == nvml.P2P_STATUS_OK
	})
	switches := groups("nvmlDeviceGetTopologyCommonAncestor", func(a, b nvml.Device) bool {
		level, ret := a.GetTopologyCommonAncestor(b)
		return ret == nvml.SUCCESS && level < nvml.TOPOLOGY_HOSTBRIDGE
	})
	for i, r := range readings {
		r.device.NVLink, r.device.Switch = nvlinks[i], switches[i]
	}
}
