package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"lanai/sched/gpu"
)

const faultsName = "faults.json"

// ECC is what a GPU says of its uncorrected memory errors.
type ECC struct {
	Volatile uint64 // since the driver was loaded or the GPU was reset
	Lifetime uint64
	// Persistent is set in persistence mode. Without it the driver is unloaded between
	// jobs, and Volatile starts again each time.
	Persistent bool
}

// history is what is kept of one GPU from each reading to the next.
type history struct {
	Lifetime uint64 `json:"lifetime_errors"`
	// Faulty is set once the GPU has had errors that its volatile count cannot be relied on to go on showing.
	Faulty bool `json:"faulty"`
}

// after returns the history once the GPU has been read again.
func (h history) after(now ECC) history {
	if now.Lifetime < h.Lifetime {
		h.Faulty = false // somebody has cleared the card's counts, or changed the card
	}
	missed := now.Lifetime > h.Lifetime && now.Volatile == 0
	return history{Lifetime: now.Lifetime, Faulty: h.Faulty || missed || now.Volatile > 0 && !now.Persistent}
}

// Remember notes the error counts of a node's GPUs, which are given by bus id. It marks as
// sick, in the report, those whose errors no longer show. Only one process may call it at a time.
func Remember(dir string, r gpu.Report, counts map[string]ECC) error {
	histories := loadHistories(dir)
	for i := range r.Devices {
		d := &r.Devices[i]
		now, counted := counts[d.PCI]
		h, known := histories[d.PCI]
		if counted {
			if !known {
				h.Lifetime = now.Lifetime // errors from before the first reading may be years old
			}
			h = h.after(now)
			histories[d.PCI] = h
		}
		if h.Faulty && now.Volatile == 0 {
			cause := fmt.Sprintf("earlier uncorrected ECC errors (remembered until lanai gpu-report --forget %d)", d.Index)
			d.Health, d.Cause = gpu.Sick, strings.TrimPrefix(d.Cause+" and "+cause, " and ")
		}
	}
	return writeJSON(filepath.Join(dir, faultsName), histories)
}

// Forget drops the fault that is remembered of the GPU with this index in the last report.
// It must not run at the same time as Remember.
func Forget(dir string, index int) error {
	last, err := Load(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d, _ := last.Device(index)
	histories := loadHistories(dir)
	h := histories[d.PCI]
	if !h.Faulty {
		return fmt.Errorf("no fault of GPU %d is remembered in %s", index, dir)
	}
	h.Faulty = false
	histories[d.PCI] = h
	return writeJSON(filepath.Join(dir, faultsName), histories)
}

// loadHistories starts afresh if the file is missing or damaged, since a report matters more.
func loadHistories(dir string) map[string]history {
	histories, err := readJSON[map[string]history](filepath.Join(dir, faultsName))
	if err != nil || histories == nil {
		return map[string]history{}
	}
	return histories
}
