package gpu

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// board makes GPUs in groups of these sizes, with 0 for no groups of a kind.
func board(count, perNVLink, perSwitch, perSocket int) (devices []Device) {
	group := func(index, size int) int {
		if size == 0 {
			return 0
		}
		return 1 + index/size
	}
	for i := range count {
		devices = append(devices, Device{Index: i, Location: Location{NVLink: group(i, perNVLink), Switch: group(i, perSwitch), Socket: group(i, perSocket) - 1}})
	}
	return devices
}

func without(devices []Device, indices ...int) []Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return slices.Contains(indices, d.Index) })
}

func TestChoose(t *testing.T) {
	pairs := board(8, 2, 4, 4)
	for name, tc := range map[string]struct {
		free          []Device
		n             int
		sockets, want []int
	}{
		"nothing is known":                {without(board(4, 0, 0, 0), 0), 2, nil, []int{1, 2}},
		"too few":                         {pairs[:1], 2, nil, nil},
		"a whole pair":                    {without(pairs, 0), 2, nil, []int{2, 3}},
		"a pair on the job's socket":      {pairs, 2, []int{1}, []int{4, 5}},
		"a far pair before two near GPUs": {without(pairs, 0, 2), 2, []int{0}, []int{4, 5}},
		"the rest of a broken pair":       {without(pairs, 6), 1, nil, []int{7}},
		"one GPU near the job":            {without(pairs, 6), 1, []int{0}, []int{0}},
		"two pairs behind one switch":     {without(pairs, 0), 4, []int{0}, []int{4, 5, 6, 7}},
		"a switch among sixteen GPUs":     {without(board(16, 0, 4, 8), 0, 9), 4, []int{1}, []int{12, 13, 14, 15}},
		"a pair and the rest of another":  {without(pairs, 4), 3, nil, []int{5, 6, 7}},
	} {
		if got := Choose(tc.free, tc.n, tc.sockets); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func randomBoard(random *rand.Rand) []Device {
	sizes := []int{0, 2, 4, 8}
	devices := board(8, sizes[random.IntN(4)], sizes[random.IntN(3)], []int{0, 4, 8}[random.IntN(3)])
	for i, index := range random.Perm(len(devices)) {
		devices[i].Index = index
	}
	return devices
}

// spread counts the NVLink groups, the switches and the sockets that GPUs lie in, and then those that are not on the socket.
func spread(devices []Device, socket int) []int {
	counts, seen := make([]int, 4), map[[2]int]bool{}
	for _, d := range devices {
		for kind, group := range []int{d.NVLink, d.Switch, d.Socket + 1} {
			if group == 0 || !seen[[2]int{kind, group}] {
				counts[kind]++
			}
			seen[[2]int{kind, group}] = true
		}
		if d.Socket != socket {
			counts[3]++
		}
	}
	return counts
}

func TestNoOtherChoiceIsCloserTogether(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 3000 {
		free := without(randomBoard(random), random.Perm(8)[:random.IntN(6)]...)
		n, socket := 1+random.IntN(len(free)), random.IntN(2)
		got := Choose(free, n, []int{socket})
		chosen := slices.DeleteFunc(slices.Clone(free), func(d Device) bool { return !slices.Contains(got, d.Index) })
		random.Shuffle(len(free), func(a, b int) { free[a], free[b] = free[b], free[a] })
		if len(got) != n || len(chosen) != n || !slices.IsSorted(got) || !slices.Equal(got, Choose(free, n, []int{socket})) {
			t.Fatalf("%d of %+v: got %v", n, free, got)
		}
		for set := range uint(1) << len(free) {
			if bits.OnesCount(set) != n {
				continue
			}
			var other []Device
			for i, d := range free {
				if set>>i&1 == 1 {
					other = append(other, d)
				}
			}
			if slices.Compare(spread(other, socket), spread(chosen, socket)) < 0 {
				t.Fatalf("%d of %+v near socket %d: got %v, spread %v; another has %v", n, free, socket, got, spread(chosen, socket), spread(other, socket))
			}
		}
	}
}

func TestSingleGPUJobsBreakUpOneGroupAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 500 {
		all := randomBoard(random)
		for free := all; len(free) > 0; {
			free = without(free, Choose(free, 1, nil)...)
			for kind, b := range bonds {
				broken, whole := 0, len(b.groups(all)[0])
				for _, group := range b.groups(free) {
					if len(group) < whole {
						broken++
					}
				}
				if broken > 1 {
					t.Fatalf("%d groups of kind %d are broken in %+v", broken, kind, free)
				}
			}
		}
	}
}

func TestChooseAmongTheMostGPUs(t *testing.T) {
	got := Choose(without(board(MaxDevices, 2, 4, 32), 0), 32, nil)
	if len(got) != 32 || got[0] != 32 {
		t.Errorf("got %v, want the second socket's", got)
	}
}
