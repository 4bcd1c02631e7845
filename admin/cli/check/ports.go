package check

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"lanai/conf"
	"lanai/pbsproto"
)

const stateListen = 10 // of a TCP socket, in /proc/net/tcp

// holder is a process that listens on a port.
type holder struct {
	name string // empty if this user may not see it
	pid  int
}

func (h *holder) isLanai() bool { return strings.HasPrefix(h.name, "lanai") }

func (h *holder) String() string {
	if h.name == "" {
		return "another user's process"
	}
	return fmt.Sprintf("%s (pid %d)", h.name, h.pid)
}

func (r *Report) checkPorts(config *conf.Config, monitor bool) {
	wake := cmp.Or(config.Torque.Wake, pbsproto.DefaultWakeAddr)
	switch h, err := holderOf(wake); {
	case err != nil:
		r.add(Warning, "scheduler", fmt.Sprintf("cannot tell whether another scheduler runs: %v", err))
	case h == nil:
		r.add(OK, "scheduler", "no scheduler listens on "+wake+" of this host")
	case h.isLanai() || monitor:
		r.add(OK, "scheduler", h.String()+" is scheduling")
	case h.name == "":
		r.add(Warning, "scheduler", "a scheduler listens on "+wake+". Run this as root, to see whether it is lanai")
	default:
		r.add(Fault, "scheduler", fmt.Sprintf("another scheduler is running: %s listens on %s. "+
			"Stop it, or watch beside it with lanai serve --monitor", h, wake))
	}
	for _, port := range []struct{ key, address string }{{"admin.listen", config.Admin.Listen}, {"metrics.listen", config.Metrics.Listen}} {
		if port.address == "" {
			continue
		}
		if h, _ := holderOf(port.address); h != nil && h.name != "" && !h.isLanai() {
			r.add(Fault, "ports", fmt.Sprintf("%s listens on %s. Set %s to another port", h, port.address, port.key))
		}
	}
}

// holderOf returns who listens at an address, or nil. It asks the kernel, because
// to bind the port could keep a scheduler from starting, and to call it would wake one.
func holderOf(address string) (*holder, error) {
	want, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	sockets, err := proc.NetTCP() //nolint:staticcheck // the replacement is raw netlink, whose speed is not needed here
	if err != nil {
		return nil, err
	}
	v6, _ := proc.NetTCP6() //nolint:staticcheck // likewise; absent where IPv6 is off
	for _, s := range append(sockets, v6...) {
		overlaps := want.IP == nil || want.IP.IsUnspecified() || s.LocalAddr.IsUnspecified() || s.LocalAddr.Equal(want.IP)
		if s.St == stateListen && s.LocalPort == uint64(want.Port) && overlaps {
			return ownerOf(proc, s.Inode), nil
		}
	}
	return nil, nil
}

func ownerOf(proc procfs.FS, inode uint64) *holder {
	socket := fmt.Sprintf("socket:[%d]", inode)
	processes, _ := proc.AllProcs()
	for _, p := range processes {
		if files, _ := p.FileDescriptorTargets(); slices.Contains(files, socket) {
			name, _ := p.Comm()
			return &holder{name, p.PID}
		}
	}
	return &holder{}
}
