package collect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"lanai/sched/gpu"
)

const libraryName = "libnvidia-ml.so.1"

// buildDir holds the probe, and a folder for each kind of stand-in driver.
var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "lanai-probe"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

func output(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

var build = sync.OnceValues(func() ([]byte, error) {
	module, err := output("go", "list", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml/pkg/nvml")
	if err != nil {
		return nil, err
	}
	for _, kind := range []string{"NEW", "OLD", "BARE"} {
		if err := os.Mkdir(filepath.Join(buildDir, kind), 0o755); err != nil {
			return nil, err
		}
		if _, err := output("cc", "-shared", "-fPIC", "-D"+kind, "-I", module,
			"-o", filepath.Join(buildDir, kind, libraryName), "testdata/driver.c"); err != nil {
			return nil, err
		}
	}
	// Reading the probe's folder lets a change to it void the test's cached result.
	if _, err := os.ReadDir("../probe"); err != nil {
		return nil, err
	}
	probe := filepath.Join(buildDir, "probe")
	if _, err := output("env", "CGO_CFLAGS=-O2 -g -Wno-deprecated-declarations",
		"go", "build", "-tags=nvml", "-buildvcs=false", "-ldflags=-s -w -extldflags=-Wl,-z,lazy", "-o", probe, "../probe"); err != nil {
		return nil, err
	}
	return os.ReadFile(probe)
})

// standIn returns a Collector whose real probe loads a stand-in driver.
func standIn(t *testing.T, kind, state string) Collector {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		t.Skip("the probe and the stand-in driver need Linux and a C compiler")
	}
	if cgo, _ := output("go", "env", "CGO_ENABLED"); cgo != "1" {
		t.Skip("the probe needs cgo")
	}
	probe, err := build()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(buildDir, kind))
	t.Setenv("STANDIN", state)
	return Collector{Probe: probe, Dir: filepath.Join(t.TempDir(), "cache"), Wait: time.Minute, HangLimit: time.Hour}
}

func mustReport(t *testing.T, c Collector) gpu.Report {
	t.Helper()
	report, err := c.Report()
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
