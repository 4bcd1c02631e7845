package collect

import (
	"io/fs"
	"strconv"
	"strings"

	"lanai/sched/gpu"
)

// socketOf asks Linux which socket a PCI device hangs from. NVML does not say: its NUMA
// node is only for GPUs that are themselves such nodes. A device that is as near to
// several sockets has none.
func socketOf(sys fs.FS, pci string) int {
	read := func(path string) string {
		text, _ := fs.ReadFile(sys, path) // what is missing is no number below
		return strings.TrimSpace(string(text))
	}
	socket := gpu.Unknown
	// The ends of each range, in a list such as 0-3,8-11, stand for the rest.
	for cpu := range strings.FieldsFuncSeq(read("bus/pci/devices/"+pci+"/local_cpulist"), func(c rune) bool { return c == ',' || c == '-' }) {
		own, err := strconv.Atoi(read("devices/system/cpu/cpu" + cpu + "/topology/physical_package_id"))
		if err != nil || own < 0 || own >= gpu.MaxSockets || socket != gpu.Unknown && own != socket {
			return gpu.Unknown
		}
		socket = own
	}
	return socket
}
