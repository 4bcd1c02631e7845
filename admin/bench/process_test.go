package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// process is a running program, watched from outside through Linux's /proc.
type process struct {
	b   *testing.B
	pid int
}

func (p process) file(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, name))
	return string(text)
}

// cpu returns the processor time that all its threads have used.
func (p process) cpu() time.Duration {
	const scheduledTime = 2 // the clock that clock_getcpuclockid names
	var t unix.Timespec
	must(p.b, unix.ClockGettime(int32(^p.pid<<3|scheduledTime), &t))
	return time.Duration(t.Nano())
}

// peakMB returns the most memory that it has had resident.
func (p process) peakMB() float64 {
	_, rest, _ := strings.Cut(p.file("status"), "VmHWM:")
	var kB float64
	_, err := fmt.Sscan(rest, &kB)
	must(p.b, err)
	return kB / 1024
}

// awaitRest waits until it has all but stopped working.
func (p process) awaitRest() {
	const look = 300 * time.Millisecond
	await(p.b, "the work is done", 0, func() bool {
		before := p.cpu()
		time.Sleep(look)
		return p.cpu()-before < look/100
	})
}

// neighbour finds a live process by name among those that share a namespace with pid.
func neighbour(b *testing.B, pid, name string) (p process, found bool) {
	namespace, err := os.Readlink("/proc/" + pid + "/ns/pid")
	must(b, err)
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if theirs, _ := os.Readlink(folder + "/ns/pid"); theirs != namespace {
			continue
		}
		id, _ := strconv.Atoi(filepath.Base(folder))
		if p = (process{b, id}); strings.Contains(p.file("stat"), "("+name+")") && p.file("cmdline") != "" {
			return p, true
		}
	}
	return process{}, false
}
