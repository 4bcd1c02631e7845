// Package collect gets a GPU report on a compute node, in bounded time, by
// running the NVML probe as a child.
package collect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"lanai/sched/gpu"
	"lanai/sched/gpu/cache"
)

const (
	// DefaultWait is short because the MOM does nothing else while it waits.
	DefaultWait = 2 * time.Second
	// DefaultHangLimit leaves time for a driver that must first wake its GPUs.
	DefaultHangLimit = time.Minute

	lockName = "probe.lock"
	lockPoll = 50 * time.Millisecond
)

// ErrNoProbe is the error of a lanai that was built without the probe.
var ErrNoProbe = errors.New("the GPU probe is missing from this build: use a release, or build dist/lanai with make")

// Collector runs the probe. At most one probe runs for each Dir, however often
// Report is called and however long the driver hangs.
type Collector struct {
	Probe     []byte        // the program
	Dir       string        // holds the last report, the remembered faults and the lock
	Wait      time.Duration // the longest that Report waits for the driver
	HangLimit time.Duration // how long a probe may take before the driver counts as hung
	Sys       fs.FS         // Linux's /sys, which tells each GPU's socket; nil to leave that unknown
}

// New returns a Collector with the embedded probe and the default settings.
func New() Collector {
	return Collector{Probe: embeddedProbe, Dir: defaultDir(), Wait: DefaultWait, HangLimit: DefaultHangLimit, Sys: os.DirFS("/sys")}
}

// Report reads the node's GPUs. If the driver takes longer than Wait, the probe
// goes on in the background, and the last report is returned with its own time.
// A fault of the driver is in the report; an error means that lanai could not look.
func (c Collector) Report() (gpu.Report, error) {
	r, err := c.read()
	for i, d := range r.Devices {
		if c.Sys != nil && d.PCI != "" {
			r.Devices[i].Socket = socketOf(c.Sys, d.PCI)
		}
	}
	return r, err
}

// Forget drops the fault that is remembered of the GPU with this index.
func (c Collector) Forget(index int) error {
	lock, err := c.openLock()
	if err != nil {
		return err
	}
	defer lock.Close()
	for deadline := time.Now().Add(c.Wait); unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; time.Sleep(lockPoll) {
		if time.Now().After(deadline) {
			return errors.New("the GPUs are being read just now: try again, or give a longer --timeout")
		}
	}
	return cache.Forget(c.Dir, index)
}

// openLock opens the file whose lock allows a change to the folder. The probe inherits
// the locked file, so the lock lasts as long as the probe does, even one stuck in the
// kernel. The file's time is when it started.
func (c Collector) openLock() (*os.File, error) {
	if err := makePrivateDir(c.Dir); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(c.Dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
}

func (c Collector) read() (gpu.Report, error) {
	if len(c.Probe) == 0 {
		return gpu.Report{}, ErrNoProbe
	}
	lock, err := c.openLock()
	if err != nil {
		return gpu.Report{}, err
	}
	defer lock.Close()

	deadline := time.Now().Add(c.Wait)
	for {
		err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return c.probe(lock, deadline)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return gpu.Report{}, fmt.Errorf("locking %s: %w", lock.Name(), err)
		}
		time.Sleep(lockPoll)
		info, err := lock.Stat()
		if err != nil {
			return gpu.Report{}, err
		}
		if running := time.Since(info.ModTime()); running > c.Wait || time.Now().After(deadline) {
			return c.lastReport(running), nil
		}
	}
}

func (c Collector) probe(lock *os.File, deadline time.Time) (gpu.Report, error) {
	began := time.Now()
	if err := errors.Join(lock.Truncate(0), os.Chtimes(lock.Name(), began, began)); err != nil {
		return gpu.Report{}, err
	}
	child, err := startFromMemory(c.Probe, lock, c.Dir, c.HangLimit.String())
	if err != nil {
		return gpu.Report{}, fmt.Errorf("starting the GPU probe, which needs glibc, /proc and memfd_create: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	select {
	case <-time.After(time.Until(deadline)):
		return c.lastReport(time.Since(began)), nil
	case err = <-ended:
	}

	var exit *exec.ExitError
	switch {
	case err == nil:
	case errors.As(err, &exit) && exit.ExitCode() != 1:
		crash := fmt.Sprintf("the probe died in the driver (%v) %s", err, firstLine(lock))
		if err := cache.Save(c.Dir, gpu.Broken(began, crash)); err != nil {
			return gpu.Report{}, err
		}
	default:
		return gpu.Report{}, fmt.Errorf("the GPU probe failed (%w): %s", err, firstLine(lock))
	}
	return cache.Load(c.Dir)
}

// lastReport is the answer while a probe is still running: the last report if that
// is recent, and otherwise one that says that the driver hangs.
func (c Collector) lastReport(running time.Duration) gpu.Report {
	last, err := cache.Load(c.Dir)
	if err == nil && running < c.HangLimit && time.Since(last.Time).Abs() < gpu.DefaultMaxAge {
		return last
	}
	return gpu.Hung(time.Now(), running).Recalling(last)
}

// firstLine returns the start of what the probe printed.
func firstLine(output io.ReaderAt) string {
	text, _ := io.ReadAll(io.NewSectionReader(output, 0, 200))
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return string(line)
}
