package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ParseTorqueStatus reads a node's gpu_status attribute. Its own timestamp has
// no time zone, so the caller gives the time: rectime, from the node's status.
// With no GPU in the text, and on an error, it returns the zero Report.
//
// Health stays unknown. Torque's ECC counts cover a card's whole life, and say
// nothing of whether it works today. Its gpu_state lags, and is not read either.
func ParseTorqueStatus(text string, received time.Time) (Report, error) {
	r := Report{Source: FromTorque, Time: received}
	for item := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		if key == "driver_ver" {
			r.Driver = plainText(value)
		}
		digits, isDevice := strings.CutPrefix(key, "gpu[")
		if !isDevice {
			continue
		}
		index, err := strconv.Atoi(strings.TrimSuffix(digits, "]"))
		if err != nil || index < 0 || index >= MaxDevices {
			return Report{}, fmt.Errorf("gpu_status: %.20q is not a GPU index from 0 to %d", key, MaxDevices-1)
		}
		if _, seen := r.Device(index); !seen {
			r.Devices = append(r.Devices, parseTorqueDevice(index, value))
		}
	}
	if len(r.Devices) == 0 {
		return Report{}, nil
	}
	slices.SortFunc(r.Devices, func(a, b Device) int { return cmp.Compare(a.Index, b.Index) })
	return r, nil
}

func parseTorqueDevice(index int, text string) Device {
	d := NewDevice(index)
	for pair := range strings.SplitSeq(text, ";") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "gpu_id":
			if address, ok := pciAddress(value); ok {
				d.PCI = pciAt(address)
			}
		case "gpu_product_name":
			d.Product = plainText(value)
		case "gpu_memory_total":
			d.MemoryMiB = max(0, quantity(value, "MB", maxNumber))
		case "gpu_memory_used":
			d.MemoryUsedMiB = quantity(value, "MB", maxNumber)
		case "gpu_utilization":
			d.Use = quantity(value, "%", 100)
		case "gpu_mode":
			d.Mode = torqueMode(value)
			d.Skipped = d.Mode == Prohibited
		}
	}
	return d
}

// quantity reads "11519 MB", "0 %" or "38%". Anything else, such as "N/A", is Unknown.
func quantity(text, unit string, most int) int {
	// Some drivers write MiB and others MB, for the same unit.
	text = strings.Replace(strings.TrimSpace(text), "MiB", "MB", 1)
	n, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(text, unit)))
	if err != nil || n < 0 || n > most {
		return Unknown
	}
	return n
}

func torqueMode(text string) Mode {
	switch mode := Mode(strings.ToLower(strings.TrimSpace(text))); mode {
	case ModeDefault, ExclusiveThread, ExclusiveProcess, Prohibited:
		return mode
	case "normal":
		return ModeDefault
	case "exclusive":
		return ExclusiveThread
	}
	return ModeUnknown
}
