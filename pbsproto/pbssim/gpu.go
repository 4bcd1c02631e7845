package pbssim

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Values of a job's gpu_flags.
const (
	flagShared           = 0
	flagExclusiveThread  = 1
	flagExclusiveProcess = 3
	flagResetErrors      = 1000
)

var modeFlags = map[string]int{
	"shared": flagShared, "default": flagShared, "exclusive": flagExclusiveThread,
	"exclusive_thread": flagExclusiveThread, "exclusive_process": flagExclusiveProcess,
}

type gpu struct {
	mode    string // as last reported
	counted []*job // who has it, as far as the server knows
	users   []*job // who really has it
}

// GPUStatus makes a MOM's report of one GPU for each mode given, such as
// "Default", "Exclusive_Process" or "Prohibited".
func GPUStatus(model string, memoryMB int, modes ...string) string {
	var b strings.Builder
	for i, mode := range slices.Backward(modes) {
		state := "Unallocated"
		if mode == "Prohibited" {
			state = "Unavailable"
		}
		fmt.Fprintf(&b, "gpu[%d]=gpu_id=0000:%02x:00.0;gpu_product_name=%s;gpu_memory_total=%d MB;gpu_memory_used=0 MB;"+
			"gpu_mode=%s;gpu_state=%s;gpu_utilization=0 %%;gpu_memory_utilization=0 %%;gpu_ecc_mode=Enabled;"+
			"gpu_single_bit_ecc_errors=0;gpu_double_bit_ecc_errors=0;gpu_temperature=31 C,", i, 4+i, model, memoryMB, mode, state)
	}
	return b.String() + "driver_ver=340.29"
}

// GPUJobs returns, for each GPU of a node, the running or suspended jobs that
// really have it. It returns nil for an unknown node.
func (s *Server) GPUJobs(name string) [][]string {
	defer s.lock()()
	n := s.byName[name]
	if n == nil {
		return nil
	}
	ids := make([][]string, len(n.gpus))
	for i, g := range n.gpus {
		for _, j := range g.users {
			ids[i] = append(ids[i], j.id)
		}
	}
	return ids
}

var reportedGPU = regexp.MustCompile(`gpu\[(\d+)\]=(?:[^,]*?gpu_mode=(\w+))?`)

func reportedModes(status string) map[int]string {
	modes := map[int]string{}
	for _, match := range reportedGPU.FindAllStringSubmatch(status, -1) {
		index, _ := strconv.Atoi(match[1])
		modes[index] = match[2]
	}
	return modes
}

func (n *node) reported() bool { return n.GPUStatus != "" }

// forgetsGPUs reports whether the server, on finding a job already running, counts only its cores.
func (s *Server) forgetsGPUs(n *node) bool {
	return !s.version.Since(6, 0, 4) && !s.version.AtLeast(6, 1, 2) && !n.reported()
}

// stacksSharedJobs reports whether a job in shared mode may be given a GPU that is in use.
func (s *Server) stacksSharedJobs() bool {
	return !s.version.Since(5, 1, 3) && !s.version.AtLeast(6, 0, 2)
}

// usableGPUs counts those that the server would ever hand out.
func (n *node) usableGPUs() int {
	count := 0
	for _, g := range n.gpus {
		if g.mode != "Prohibited" {
			count++
		}
	}
	return count
}

// availableGPUs lists, lowest first, the GPUs that the server would give to a job with these flags.
func (s *Server) availableGPUs(n *node, flags int) []int {
	allocations := flags%flagResetErrors == flagShared && s.stacksSharedJobs()
	var available []int
	for i, g := range n.gpus {
		if g.mode != "Prohibited" && (len(g.counted) == 0 || allocations && g.mode == "Default") {
			available = append(available, i)
		}
	}
	return available
}

// modeIn returns the flag for the mode in the first GPU part of a node specification.
func modeIn(spec string) (flag int, found bool) {
	_, rest, _ := strings.Cut(spec, ":gpus=")
	part, _, _ := strings.Cut(rest, "+")
	for word := range strings.SplitSeq(part, ":") {
		if flag, ok := modeFlags[word]; ok {
			return flag, true
		}
	}
	return flagExclusiveThread, false
}

// gpuFlags prefers the job's own mode to the destination's.
func gpuFlags(j *job, destination string) int {
	flags, found := modeIn(j.attrs.Resource(resourceList, "neednodes"))
	if !found {
		flags, _ = modeIn(destination)
	}
	if strings.Contains(destination, ":reseterr") {
		flags += flagResetErrors
	}
	return flags
}
