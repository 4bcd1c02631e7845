package gpu

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// node draws a node with a letter for each GPU: . sound, s sick, p running a
// process, x prohibited as Torque knows, y prohibited unknown to Torque, - missing.
// A capital, or H for a sound one, is held by a job.
func node(picture string) (Report, []Occupancy) {
	r, slots := healthy(len(picture)), make([]Occupancy, len(picture))
	for i, c := range picture {
		slots[i].Held = 'A' <= c && c <= 'Z'
		switch d := &r.Devices[i]; c {
		case 's', 'S':
			d.Health = Sick
		case 'p', 'P':
			d.Processes = 1
		case 'x', 'y':
			d.Mode, d.Skipped = Prohibited, c == 'x'
		}
	}
	r.Devices = slices.DeleteFunc(r.Devices, func(d Device) bool { return picture[d.Index] == '-' })
	return r, slots
}

func TestAssess(t *testing.T) {
	for _, tc := range []struct {
		picture    string
		next       []int
		capacity   int
		conditions string
	}{
		{"P..", []int{1, 2}, 3, "usable usable usable"},
		{"..s", []int{0, 1}, 2, "usable usable sick"},
		{"s.H", nil, 0, "sick stranded usable"},
		{"S..", []int{1, 2}, 0, "sick usable usable"},
		{".p.", []int{0}, 1, "usable stray stranded"},
		{"x..", []int{1, 2}, 2, "prohibited usable usable"},
		{"y..", nil, 0, "sick stranded stranded"},
		{"H.-", []int{1}, 2, "usable usable sick"},
	} {
		r, slots := node(tc.picture)
		got := r.Assess(slots)
		var conditions []string
		for _, v := range got.Verdicts {
			conditions = append(conditions, string(v.Condition))
			if (v.Cause == "") != (v.Condition == Usable) {
				t.Errorf("%s: verdict %+v", tc.picture, v)
			}
		}
		if !slices.Equal(got.Next, tc.next) || got.Capacity != tc.capacity || strings.Join(conditions, " ") != tc.conditions {
			t.Errorf("%s: got %+v, want %+v", tc.picture, got, tc)
		}
	}
}

func TestNextIsAllThatTorqueCanSafelyGive(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		const letters = "......HHsSpPxy-"
		picture := make([]byte, random.IntN(9))
		var given []int // by Torque, to a job that asked for every free GPU
		for i := range picture {
			picture[i] = letters[random.IntN(len(letters))]
			if !strings.ContainsRune("HSPx", rune(picture[i])) {
				given = append(given, i)
			}
		}
		if bad := slices.IndexFunc(given, func(i int) bool { return picture[i] != '.' }); bad >= 0 {
			given = given[:bad]
		}
		r, slots := node(string(picture))
		if got := r.Assess(slots).Next; !slices.Equal(got, given) {
			t.Fatalf("%s: got %v, want %v", picture, got, given)
		}
	}
}

func TestProcessOfAnEndedJobIsNoStray(t *testing.T) {
	r, slots := node("p")
	for endedAfterReport, want := range map[time.Duration]Condition{time.Minute: Usable, 0: Usable, -time.Second: Usable, -time.Minute: Stray} {
		slots[0].Released = r.Time.Add(endedAfterReport)
		if got := r.Assess(slots).Verdicts[0].Condition; got != want {
			t.Errorf("job ended %v after the report: %s, want %s", endedAfterReport, got, want)
		}
	}
}

func TestAllowingStraysStillAvoidsTheSick(t *testing.T) {
	r, _ := node("ps")
	if got := r.Assess([]Occupancy{{AllowStray: true}, {AllowStray: true}}).Next; !slices.Equal(got, []int{0}) {
		t.Errorf("got %v, want GPU 0 alone", got)
	}
}

func TestMerge(t *testing.T) {
	torque, _ := ParseTorqueStatus(sampleStatus, noon) // GPU 1 of 3 is prohibited
	sick, slots := node("..s")
	at := func(r Report, offset time.Duration) Report {
		r.Time = noon.Add(offset)
		return r
	}
	for _, tc := range []struct {
		name          string
		probe, torque Report
		next          []int
		model         string
		health        Health
	}{
		{"a bare gpus=3", Report{}, Report{}, []int{0, 1, 2}, "", HealthUnknown},
		{"lanai alone", sick, Report{}, []int{0, 1}, "a100", Sick},
		{"Torque alone", Report{}, torque, []int{0, 2}, "k40", HealthUnknown},
		{"both", sick, torque, []int{0}, "a100", Sick},
		{"stale", at(sick, -time.Hour), Report{}, []int{0, 1, 2}, "a100", HealthUnknown},
		{"from the future", at(sick, time.Hour), Report{}, []int{0, 1, 2}, "a100", HealthUnknown},
		{"only Torque is fresh", at(sick, -time.Hour), torque, []int{0, 2}, "k40", HealthUnknown},
		{"Torque still skips when stale", sick, at(torque, -time.Hour), []int{0}, "a100", Sick},
		{"driver fault", Broken(noon, "hung"), torque, nil, "k40", HealthUnknown},
		{"stale driver fault", Broken(noon.Add(-time.Hour), "hung"), Report{}, []int{0, 1, 2}, "", HealthUnknown},
		{"no driver", healthy(0), Report{}, nil, "", HealthUnknown},
	} {
		r := Merge(tc.probe, tc.torque, ByBus, noon, DefaultMaxAge)
		first, _ := r.Device(0)
		last, _ := r.Device(2)
		model := append(first.ModelNames(), "")[0]
		if next := r.Assess(slots).Next; !slices.Equal(next, tc.next) || model != tc.model || last.Health != tc.health {
			t.Errorf("%s: next %v of %+v", tc.name, next, r)
		}
	}
	if sick.Devices[1].Skipped || sick.Devices[2].Health != Sick {
		t.Error("Merge changed its argument")
	}
}
