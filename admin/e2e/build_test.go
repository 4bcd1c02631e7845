package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "lanai/admin/cli" // so that a change to the product voids cached results
	"lanai/pbsproto/pbslab"
)

const driverLibrary = "libnvidia-ml.so.1"

var buildDir string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(buildDir)
}

// rules extend the Makefile, so that the program is built by the release's own recipe.
const rules = `
$(OUT)/lanai: $(PROBE)-$(HOST_ARCH)
	$(call build,$(HOST_ARCH),$@)
$(OUT)/` + driverLibrary + `: sched/gpu/collect/testdata/driver.c
	$(CC) -shared -fPIC -I "$$($(GO) list -f '{{.Dir}}' github.com/NVIDIA/go-nvml/pkg/nvml)" -o $@ $<
`

var build = sync.OnceValue(func() (err error) {
	if buildDir, err = os.MkdirTemp("", "lanai-e2e"); err != nil {
		return err
	}
	cmd := exec.Command("make", "-C", "../..", "-f", "Makefile", "-f", "-", "OUT="+buildDir,
		filepath.Join(buildDir, "lanai"), filepath.Join(buildDir, driverLibrary))
	cmd.Stdin = strings.NewReader(rules)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make: %w\n%s", err, out)
	}
	return nil
})

// built returns the path of the program or of the stand-in driver.
func built(t *testing.T, name string) string {
	t.Helper()
	pbslab.PrefixesOf(t, pbslab.AnyBuild)
	must(t, build())
	return filepath.Join(buildDir, name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestProgramIsStatic(t *testing.T) {
	program, err := elf.Open(built(t, "lanai"))
	must(t, err)
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("the program has a %v segment", segment.Type)
		}
	}
}
