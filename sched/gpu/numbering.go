package gpu

import (
	"cmp"
	"slices"
)

// Numbering says which card a job can open when it is given the GPU of some number.
type Numbering int

const (
	// ByBus holds where the number goes to CUDA. It counts the cards in the order of their bus ids.
	ByBus Numbering = iota
	// ByMinor holds where a device cgroup confines the job. The number is the N of /dev/nvidiaN.
	ByMinor
)

// renumber gives each card the same index in lanai's report and in Torque's: the one by
// which a job gets it. The two are joined by bus id. Where either lacks the ids, as the
// reports of older releases do, they are joined by bus order.
func (n Numbering) renumber(probe, torque Report) (Report, Report) {
	inBusOrder := busOrder(torque.Devices)
	twin := func(d Device, position int) (Device, bool) {
		at := slices.IndexFunc(inBusOrder, func(t Device) bool { return d.PCI != "" && t.PCI == d.PCI })
		if d.PCI == "" && len(inBusOrder) == len(probe.Devices) {
			at = position
		}
		if at < 0 {
			return Device{}, false
		}
		return inBusOrder[at], true
	}
	// Both maps lead from the index in a report to the new one.
	ofProbe, ofTorque := map[int]int{}, map[int]int{}
	for position, t := range inBusOrder {
		if n == ByBus && len(probe.Devices) == 0 {
			ofTorque[t.Index] = torque.Devices[position].Index
		}
	}
	for position, d := range probe.Devices {
		t, joined := twin(d, position)
		switch {
		case n == ByBus:
			ofProbe[d.Index] = d.Index
		case d.PCI != "" && d.Minor != Unknown:
			ofProbe[d.Index] = d.Minor
		case joined:
			ofProbe[d.Index] = t.Index
		}
		if joined {
			ofTorque[t.Index] = ofProbe[d.Index]
		}
	}
	return probe.withIndices(ofProbe), torque.withIndices(ofTorque)
}

// busOrder sorts GPUs by their bus ids, if all of them have one.
func busOrder(devices []Device) []Device {
	if slices.ContainsFunc(devices, func(d Device) bool { return d.PCI == "" }) {
		return devices
	}
	return slices.SortedStableFunc(slices.Values(devices), func(a, b Device) int {
		return cmp.Or(cmp.Compare(len(a.PCI), len(b.PCI)), cmp.Compare(a.PCI, b.PCI))
	})
}

// withIndices returns r with new indices. A GPU that is given none, such as a lost one,
// keeps its own if no other has taken it, and otherwise gets the lowest that is left.
func (r Report) withIndices(wanted map[int]int) Report {
	var placed, rest []Device
	taken := func(index int) bool {
		return slices.ContainsFunc(placed, func(d Device) bool { return d.Index == index })
	}
	for _, d := range r.Devices {
		if index, given := wanted[d.Index]; given && !taken(index) {
			d.Index = index
			placed = append(placed, d)
		} else {
			rest = append(rest, d)
		}
	}
	for _, d := range rest {
		for lowest := 0; taken(d.Index); lowest++ {
			d.Index = lowest
		}
		placed = append(placed, d)
	}
	slices.SortFunc(placed, func(a, b Device) int { return cmp.Compare(a.Index, b.Index) })
	r.Devices = placed
	return r
}
