package sched

import (
	"fmt"
	"slices"
	"strings"

	"lanai/sched/units"
)

// Bytes is an amount of memory or disk.
type Bytes = units.Bytes

// Common sizes.
const (
	KB = units.KB
	MB = units.MB
	GB = units.GB
	TB = units.TB
)

// Named is a count of a resource that the site defines, such as a licence.
type Named struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Resources is what a node has, or what a job or a reservation holds.
type Resources struct {
	Cores  int64   `json:"cores"`
	GPUs   int64   `json:"gpus"`
	Memory Bytes   `json:"memory"`
	Swap   Bytes   `json:"swap,omitempty"` // virtual memory: vmem against the MOM's totmem
	Disk   Bytes   `json:"disk,omitempty"`
	Named  []Named `json:"named,omitempty"` // each name once
}

// Plus returns r with times × o added.
func (r Resources) Plus(o Resources, times int64) Resources {
	r.Cores += times * o.Cores
	r.GPUs += times * o.GPUs
	r.Memory += Bytes(times) * o.Memory
	r.Swap += Bytes(times) * o.Swap
	r.Disk += Bytes(times) * o.Disk
	if len(o.Named) > 0 {
		r.Named = slices.Clone(r.Named)
	}
	for _, n := range o.Named {
		if i := indexNamed(r.Named, n.Name); i >= 0 {
			r.Named[i].Count += times * n.Count
		} else {
			r.Named = append(r.Named, Named{n.Name, times * n.Count})
		}
	}
	return r
}

// Count returns how much r has of a named resource.
func (r Resources) Count(name string) int64 {
	if i := indexNamed(r.Named, name); i >= 0 {
		return r.Named[i].Count
	}
	return 0
}

func indexNamed(list []Named, name string) int {
	return slices.IndexFunc(list, func(n Named) bool { return n.Name == name })
}

// Equal reports whether r and o are the same.
func (r Resources) Equal(o Resources) bool {
	return r.Cores == o.Cores && r.GPUs == o.GPUs && r.Memory == o.Memory && r.Swap == o.Swap &&
		r.Disk == o.Disk && slices.Equal(r.Named, o.Named)
}

// IsZero reports whether r holds nothing.
func (r Resources) IsZero() bool { return r.Equal(Resources{}) }

// String lists what r holds, as in "4 cores, 1 GPU, 16gb memory".
func (r Resources) String() string {
	var words []string
	if r.Cores != 0 {
		words = append(words, units.Count(r.Cores, "core"))
	}
	if r.GPUs != 0 {
		words = append(words, units.Count(r.GPUs, "GPU"))
	}
	for i, size := range []Bytes{r.Memory, r.Swap, r.Disk} {
		if size != 0 {
			words = append(words, size.String()+" "+[]string{"memory", "virtual memory", "disk"}[i])
		}
	}
	for _, n := range r.Named {
		words = append(words, fmt.Sprintf("%d %s", n.Count, n.Name))
	}
	if len(words) == 0 {
		return "nothing"
	}
	return strings.Join(words, ", ")
}
