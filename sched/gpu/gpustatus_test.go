package gpu

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sampleStatus = "gpu[2]=gpu_id=0000:06:00.0;gpu_utilization=N/A;gpu_mode=Unknown," +
	"gpu[1]=gpu_id=0000:05:00.0;gpu_product_name=Tesla K40m;gpu_memory_total=11519 MiB;gpu_mode=Prohibited;gpu_state=Unavailable;gpu_utilization=0 %," +
	"gpu[0]=gpu_id=0000:04:00.0;gpu_product_name=Tesla K40m;gpu_memory_total=11519 MB;gpu_memory_used=788 MB;gpu_mode=Exclusive_Process;" +
	"gpu_utilization=38%;gpu_double_bit_ecc_errors=4;gpu_display=Enabled,gpu_display=Enabled,driver_ver=340.29,timestamp=Sat Jan  2 12:00:00 2027\n"

func TestParseTorqueStatus(t *testing.T) {
	want := Report{Source: FromTorque, Time: noon, Driver: "340.29", Devices: []Device{
		{Index: 0, Product: "Tesla K40m", MemoryMiB: 11519, MemoryUsedMiB: 788, Mode: ExclusiveProcess, Use: 38, Processes: Unknown},
		{Index: 1, Product: "Tesla K40m", MemoryMiB: 11519, MemoryUsedMiB: Unknown, Mode: Prohibited, Processes: Unknown, Skipped: true},
		NewDevice(2),
	}}
	for i := range want.Devices {
		want.Devices[i].Location = Location{PCI: PCIID(0, uint32(4+i), 0), Minor: Unknown, Socket: Unknown}
	}
	got, err := ParseTorqueStatus(sampleStatus, noon)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for text, bad := range map[string]bool{"": false, "driver_ver=340.29": false, "gpu[-1]=": true, "gpu[x]=": true, "gpu[9999999]=": true} {
		if got, err := ParseTorqueStatus(text, noon); (err != nil) != bad || got.Source != NoSource {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestStatusFromRealSites(t *testing.T) {
	shared := os.Getenv("LANAI_SHARED")
	if shared == "" {
		t.Skip("LANAI_SHARED does not name the folder of public data")
	}
	paths, _ := filepath.Glob(filepath.Join(shared, "field", "torque-output", "pbsnodes-*"))
	found := map[string]int{}
	for _, path := range paths {
		for line := range strings.Lines(readSample(t, path)) {
			_, text, ok := strings.Cut(line, "gpu_status = ")
			r, err := ParseTorqueStatus(text, noon)
			if err != nil || ok && (r.Driver == "" || len(r.Devices) != strings.Count(text, "gpu[")) {
				t.Fatalf("%s: %q gave %+v, %v", path, text, r, err)
			}
			for _, d := range r.Devices {
				if d.Mode == ModeUnknown || d.Use == Unknown || d.MemoryUsedMiB == Unknown {
					t.Errorf("%s: %+v", path, d)
				}
				names := d.ModelNames()
				found[names[len(names)-1]] = d.NominalMemoryMiB() / 1024
			}
		}
	}
	want := map[string]int{"m2090": 6, "p100-16gb": 16, "p40": 24, "v100-32gb": 32, "a100-40gb": 40, "a100-80gb": 80}
	if diff := cmp.Diff(want, found); diff != "" {
		t.Errorf("models and their GB (-want +got):\n%s", diff)
	}
}

func readSample(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var reader io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if reader, err = gzip.NewReader(file); err != nil {
			t.Fatal(err)
		}
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func FuzzParseTorqueStatus(f *testing.F) {
	f.Add(sampleStatus)
	f.Fuzz(func(t *testing.T, text string) {
		r, _ := ParseTorqueStatus(text, noon)
		for i, d := range r.Devices {
			if i > 0 && d.Index <= r.Devices[i-1].Index || d.Use > 100 || d.NominalMemoryMiB() < d.MemoryMiB {
				t.Errorf("GPU %d is %+v", i, d)
			}
		}
	})
}
