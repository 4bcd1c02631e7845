package cache

import (
	"os"
	"path/filepath"
	"testing"

	"lanai/sched/gpu"
)

func TestWhichFaultsAreRemembered(t *testing.T) {
	const pci = "0000:3b:00.0"
	for name, tc := range map[string]struct {
		readings []ECC
		want     bool
	}{
		"errors of long ago":             {[]ECC{{0, 9, false}, {0, 9, false}}, false},
		"the driver unloads after a job": {[]ECC{{0, 9, false}, {2, 11, false}, {0, 11, false}, {0, 11, true}}, true},
		"errors between two readings":    {[]ECC{{0, 9, false}, {0, 10, false}, {0, 10, false}}, true},
		"a job clears the count":         {[]ECC{{0, 9, true}, {0, 10, true}}, true},
		"a reset in persistence mode":    {[]ECC{{0, 9, true}, {2, 11, true}, {0, 11, true}}, false},
		"the lifetime count is cleared":  {[]ECC{{2, 11, false}, {0, 0, false}}, false},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, faultsName), []byte("{damaged"), 0o600); err != nil {
			t.Fatal(err)
		}
		var r gpu.Report
		for _, counts := range tc.readings {
			r.Devices = []gpu.Device{{Location: gpu.Location{PCI: pci}, Health: gpu.Healthy}}
			if err := Remember(dir, r, map[string]ECC{pci: counts}); err != nil {
				t.Fatal(err)
			}
		}
		if got := r.Devices[0].Health == gpu.Sick; got != tc.want {
			t.Errorf("%s: remembered is %t", name, got)
		}
	}
}
