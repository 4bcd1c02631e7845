package gpu

import (
	"cmp"
	"slices"
	"time"
)

// DefaultMaxAge outlasts several of the MOM's 45-second status updates.
const DefaultMaxAge = 5 * time.Minute

// Merge joins lanai's report of a node with Torque's own. Either may be the
// zero Report. Lanai's has precedence, since only it tells of health and processes.
// The GPUs of the result have the indices by which jobs are given them.
//
// A report whose time is further than maxAge from now is stale. It still says
// what the GPUs are, but their use and health become unknown.
func Merge(probe, torque Report, numbering Numbering, now time.Time, maxAge time.Duration) Report {
	merged, other := numbering.renumber(probe.aged(now, maxAge), torque.aged(now, maxAge))
	if merged.Source == NoSource || merged.Stale && other.Current() {
		merged, other = other, merged
	}
	merged = merged.Recalling(other)
	for i := range merged.Devices {
		d := &merged.Devices[i]
		second, _ := other.Device(d.Index)
		d.Mode = cmp.Or(d.Mode, second.Mode)
		// The server passes over a number of its own, whichever card a job would get by it.
		// It acts on its last report, however old.
		slot, _ := torque.Device(d.Index)
		d.Skipped = slot.Skipped
	}
	return merged
}

// Recalling returns r with the products, sizes and locations that it lacks taken from
// another report of the node. A lost GPU or a broken driver names no product,
// yet a job that asks for the model should wait for it, not find that none exists.
func (r Report) Recalling(other Report) Report {
	r.Devices = slices.Clone(r.Devices)
	if len(r.Devices) == 0 && (r.Fault != "" || r.Stale) {
		for _, d := range other.Devices {
			r.Devices = append(r.Devices, d.identity())
		}
	}
	for i := range r.Devices {
		d := &r.Devices[i]
		known, _ := other.Device(d.Index)
		if d.Product == "" {
			d.Product, d.MIG = known.Product, d.MIG || known.MIG
		}
		d.MemoryMiB = cmp.Or(d.MemoryMiB, known.MemoryMiB)
		if d.PCI == "" && !slices.ContainsFunc(r.Devices, func(e Device) bool { return e.PCI == known.PCI }) {
			d.Location = known.Location
		}
	}
	return r
}

// aged returns r without whatever has gone out of date.
func (r Report) aged(now time.Time, maxAge time.Duration) Report {
	if r.Source == NoSource || now.Sub(r.Time).Abs() <= maxAge {
		return r
	}
	stale := Report{Source: r.Source, Time: r.Time, Stale: true, Driver: r.Driver}
	return stale.Recalling(r)
}

// identity returns what stays true of a GPU as its report grows old.
func (d Device) identity() Device {
	kept := NewDevice(d.Index)
	kept.Location, kept.Product, kept.MemoryMiB, kept.MIG = d.Location, d.Product, d.MemoryMiB, d.MIG
	return kept
}
