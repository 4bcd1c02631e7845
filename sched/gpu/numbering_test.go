package gpu

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Each card has its own memory size in lanai's report and its own mode in Torque's, so a
// wrong join shows.
func TestEachCardKeepsOneIdentity(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	modes := []Mode{ModeDefault, ExclusiveThread, ExclusiveProcess}
	for round := range 2000 {
		count := 1 + random.IntN(8)
		minors, lost := random.Perm(count), random.IntN(2*count)
		numbering, olderNode, torqueByMinor := Numbering(random.IntN(2)), random.IntN(3) == 0, random.IntN(2) == 0
		if olderNode {
			lost, torqueByMinor = count, true // or nothing would tell the minor numbers
		}
		probe := healthy(count)
		var status []string
		for bus, minor := range minors {
			d := &probe.Devices[bus]
			d.MemoryMiB, d.Mode = 1000+bus, ModeUnknown
			if bus == lost {
				d.Health = Sick
				continue
			}
			if !olderNode {
				d.PCI, d.Minor = PCIID(0, uint32(0x9c+bus), 0), minor
			}
			index := map[bool]int{false: bus, true: minor}[torqueByMinor]
			status = append(status, fmt.Sprintf("gpu[%d]=gpu_id=00000000:%X:00.0;gpu_mode=%s", index, 0x9c+bus, modes[bus%3]))
		}
		torque, _ := ParseTorqueStatus(strings.Join(status, ","), noon)
		probe, _ = ParseVarattr(probe.Varattr())
		merged := Merge(probe, torque, numbering, noon, DefaultMaxAge)
		for bus, minor := range minors {
			d, _ := merged.Device(map[Numbering]int{ByBus: bus, ByMinor: minor}[numbering])
			if d.MemoryMiB != 1000+bus || (d.Health == Sick) != (bus == lost) || bus != lost && (d.Mode != modes[bus%3] || d.PCI != PCIID(0, uint32(0x9c+bus), 0)) {
				t.Fatalf("round %d: card %d of minors %v became %+v", round, bus, minors, d)
			}
		}
	}
}

func TestTorquesOwnReportIsPutInBusOrder(t *testing.T) {
	torque, _ := ParseTorqueStatus("gpu[0]=gpu_id=0000:84:00.0;gpu_mode=Prohibited,gpu[1]=gpu_id=0000:04:00.0;gpu_mode=Default", noon)
	for numbering, want := range map[Numbering]string{ByBus: "0000:04:00.0 prohibited sick", ByMinor: "0000:84:00.0 prohibited usable"} {
		r := Merge(Report{}, torque, numbering, noon, DefaultMaxAge)
		v := r.Assess(make([]Occupancy, 2)).Verdicts
		if got := fmt.Sprint(r.Devices[0].PCI, " ", v[0].Condition, " ", v[1].Condition); got != want {
			t.Errorf("numbering %d: %s, want %s", numbering, got, want)
		}
	}
}
