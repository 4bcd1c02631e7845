package gpu

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var noon = time.Unix(1_800_000_000, 0)

func healthy(n int) Report {
	r := Report{Source: FromProbe, Time: noon, Driver: "580.65.06"}
	for i := range n {
		r.Devices = append(r.Devices, Device{Index: i, Location: nowhere, Product: "NVIDIA A100-SXM4-80GB", MemoryMiB: 81920, Mode: ModeDefault, Health: Healthy})
	}
	return r
}

// Nodes and the head node are upgraded at different times, so this line must stay readable.
const sampleLine = "lanai_gpus=1|1800000000|580.65.06||0:NVIDIA+A100-SXM4-80GB:81920:0:1:0:97:2:41/42:1:|1:=:81920:0:3:1:-1:0::2:row+remap+failed|end"

func TestVarattrAmongOtherOutput(t *testing.T) {
	want := healthy(2)
	d := want.Devices
	d[0].Use, d[0].Processes, d[0].PIDs = 97, 2, []int{41, 42}
	d[1].Mode, d[1].MIG, d[1].Use, d[1].Health, d[1].Cause = ExclusiveProcess, true, Unknown, Sick, "row remap failed"
	if got := want.Varattr(); got != sampleLine {
		t.Errorf("got  %s\nwant %s", got, sampleLine)
	}
	for _, text := range []string{
		sampleLine, sampleLine + "\r\n", "scratch=1 GB;" + sampleLine + ";a=b|c",
		"rectime=5,varattr=" + sampleLine + ",message=ERROR a, b", strings.Replace(sampleLine, "|end", ":later|end", 1),
	} {
		got, err := ParseVarattr(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	for _, text := range []string{"", " ", "? 15205", "scratch=1"} {
		if got, err := ParseVarattr(text); err != nil || got.Source != NoSource {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestLocationTravelsAfterTheOlderFields(t *testing.T) {
	want := healthy(1)
	want.Devices[0].Location = Location{PCI: "0001:3b:00.0", Minor: 2, Socket: 1, NVLink: 3, Switch: 4}
	line := want.Varattr()
	if older := healthy(1).Varattr(); line != strings.Replace(older, "|end", ":13b00:2:1:3:4|end", 1) {
		t.Errorf("%s does not extend %s", line, older)
	}
	got, err := ParseVarattr(line)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, bad := range []string{":x:2:1:3:4|", ":13b00:64:1:3:4|", ":13b00:2:-2:3:4|", ":13b00:2:1:-1:4|"} {
		if _, err := ParseVarattr(strings.Replace(line, ":13b00:2:1:3:4|", bad, 1)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestBadVarattrIsNoReport(t *testing.T) {
	lines := []string{varattrKey + strings.Repeat("|", 1<<20)}
	for end := len(varattrKey); end < len(sampleLine); end++ {
		lines = append(lines, sampleLine[:end])
	}
	for _, change := range [][2]string{
		{"=1|", "=2|"}, {"1800000000", "-5"}, {"|1:=", "|0:="}, {"|1:=", "|64:="}, {":97:", ":101:"},
		{":0:3:", ":0:9:"}, {"41/42", "41/x"}, {"::2:row", ":row"},
	} {
		lines = append(lines, strings.Replace(sampleLine, change[0], change[1], 1))
	}
	for _, line := range lines {
		if got, err := ParseVarattr(line); err == nil || got.Source != NoSource {
			t.Errorf("%.200q gave %+v, %v", line, got, err)
		}
	}
}

func TestAnyReportFitsThroughTorque(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		letters := []rune("abcXYZ019 ,;\"\\|:=+%\n\x1bé")
		out := make([]rune, random.IntN(300))
		for i := range out {
			out[i] = letters[random.IntN(len(letters))]
		}
		return string(out)
	}
	for range 100 {
		r := healthy(random.IntN(MaxDevices + 1))
		r.Driver, r.Fault = text(), text()
		for i := range r.Devices {
			r.Devices[i] = Device{
				Index: i, Location: Location{PCI: PCIID(0x10000, uint32(255-i), 31), Minor: 63 - i, Socket: 10, NVLink: 32, Switch: 32},
				Product: text(), MemoryMiB: 999999, MemoryUsedMiB: 999999, Use: 100, Processes: 1000,
				PIDs: []int{4000001, 4000002, 4000003, 4000004}, Health: healthCodes[random.IntN(3)], Cause: text(),
			}
		}
		line := r.Varattr()
		got, err := ParseVarattr(line)
		if err != nil || len(line) > MaxLineBytes || strings.ContainsAny(line, " ,;\"\\%\n\x1bé") || len(got.Devices) != len(r.Devices) {
			t.Fatalf("%v: %d bytes: %q", err, len(line), line)
		}
		for i, d := range got.Devices {
			if d.Health != r.Devices[i].Health || d.Processes != 1000 || d.PCI != r.Devices[i].PCI || d.Minor != 63-i {
				t.Fatalf("GPU %d became %+v", i, d)
			}
		}
	}
}

func TestFaultSurvivesInAnyScript(t *testing.T) {
	if got, _ := ParseVarattr(Broken(noon, "故障").Varattr()); got.Fault == "" {
		t.Error("the fault was lost")
	}
}

func FuzzParseVarattr(f *testing.F) {
	f.Add(sampleLine)
	f.Add(Broken(noon, "no answer").Varattr())
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseVarattr(text)
		if err != nil || r.Source == NoSource {
			return
		}
		again, err := ParseVarattr(r.Varattr())
		slots := make([]Occupancy, 8)
		if err != nil || r.Assess(slots).Capacity != again.Assess(slots).Capacity {
			t.Errorf("%+v became %+v, %v", r, again, err)
		}
	})
}
