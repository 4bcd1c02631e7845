package pbsproto

import (
	"fmt"
	"slices"
	"strings"
)

// GPUMode is a GPU compute mode, as qsub spells it.
type GPUMode string

// The modes. The empty one names none.
const (
	GPUShared           GPUMode = "shared"
	GPUDefault          GPUMode = "default"
	GPUExclusiveThread  GPUMode = "exclusive_thread"
	GPUExclusiveProcess GPUMode = "exclusive_process"
)

// Host is a job's share of one node. The server chooses which cores and GPUs.
type Host struct {
	Name  string // as the server's node list spells it
	Cores int    // at least 1
	GPUs  int
	// Part counts the parts of the job's request from 0. Only a server with cgroups
	// takes more than one, and it must be told which hosts are for which.
	Part int
}

// Destination says where a job is to run.
type Destination struct {
	// Hosts names each node once. The first runs the script.
	Hosts []Host
	// Mode counts only if the job named none; SetNeedNodes overrides the job's.
	// Leave it empty for a 2.5 server built without NVIDIA support.
	Mode GPUMode
	// ResetErrors passes on a job's "reseterr", which the server does not copy by itself.
	ResetErrors bool
}

// On returns the destination made of the given shares, with those on the same node summed.
func On(hosts ...Host) Destination {
	var d Destination
	position := make(map[string]int, len(hosts))
	for _, h := range hosts {
		if i, seen := position[h.Name]; seen {
			d.Hosts[i].Cores += h.Cores
			d.Hosts[i].GPUs += h.GPUs
		} else {
			position[h.Name] = len(d.Hosts)
			d.Hosts = append(d.Hosts, h)
		}
	}
	return d
}

// HasGPUs reports whether any host is to give GPUs.
func (d Destination) HasGPUs() bool {
	return slices.ContainsFunc(d.Hosts, func(h Host) bool { return h.GPUs > 0 })
}

// String returns the form that the server takes, such as "n1:ppn=2:gpus=1+n2:ppn=4".
// A | stands in place of the + between two parts.
func (d Destination) String() string {
	var b strings.Builder
	for i, h := range d.Hosts {
		if i > 0 && h.Part != d.Hosts[i-1].Part {
			b.WriteByte('|')
		} else if i > 0 {
			b.WriteByte('+')
		}
		fmt.Fprintf(&b, "%s:ppn=%d", h.Name, h.Cores)
		if h.GPUs > 0 {
			fmt.Fprintf(&b, ":gpus=%d", h.GPUs)
			if d.Mode != "" {
				b.WriteString(":" + string(d.Mode))
			}
			if d.ResetErrors {
				b.WriteString(":reseterr")
			}
		}
	}
	return b.String()
}

// Check returns ErrUnsafe for a destination that must not reach the server. An
// empty one can leak cores, and a host named twice leaves a 6.1 job stuck for good.
func (d Destination) Check() error {
	if len(d.Hosts) == 0 {
		return fmt.Errorf("%w: the destination names no host", ErrUnsafe)
	}
	if !slices.Contains([]GPUMode{"", GPUShared, GPUDefault, GPUExclusiveThread, GPUExclusiveProcess}, d.Mode) {
		return fmt.Errorf("%w: unknown GPU mode %q", ErrUnsafe, d.Mode)
	}
	seen := make(map[string]bool, len(d.Hosts))
	for i, h := range d.Hosts {
		name := strings.ToLower(h.Name)
		switch {
		case !plainName(name) || strings.Trim(name, "0123456789") == "": // a number would be a node count
			return fmt.Errorf("%w: %q is not a node's name", ErrUnsafe, h.Name)
		case h.Cores < 1 || h.GPUs < 0:
			return fmt.Errorf("%w: %d cores and %d GPUs on %s", ErrUnsafe, h.Cores, h.GPUs, h.Name)
		case i == 0 && h.Part != 0, i > 0 && h.Part != d.Hosts[i-1].Part && h.Part != d.Hosts[i-1].Part+1:
			return fmt.Errorf("%w: %s is out of the order of the parts", ErrUnsafe, h.Name)
		case seen[name]:
			return fmt.Errorf("%w: the destination names %s twice", ErrUnsafe, h.Name)
		}
		seen[name] = true
	}
	return nil
}
