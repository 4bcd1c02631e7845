package gpu

import (
	"fmt"
	"slices"
)

// Location says which card a GPU is, and what it is near.
type Location struct {
	PCI    string `json:"pci,omitempty"`    // its bus id, such as 0000:3b:00.0
	Minor  int    `json:"minor"`            // the N of /dev/nvidiaN, or Unknown
	Socket int    `json:"socket"`           // the processor socket that it hangs from, or Unknown
	NVLink int    `json:"nvlink,omitempty"` // GPUs that NVLink joins have the same number here; 0 for none
	Switch int    `json:"switch,omitempty"` // likewise for those behind one PCIe switch
}

// nowhere is the Location of a GPU that has not told of one.
var nowhere = Location{Minor: Unknown, Socket: Unknown}

// PCIID writes a GPU's bus id as Linux does. A GPU is always function 0 of its device.
func PCIID(domain, bus, device uint32) string {
	return fmt.Sprintf("%04x:%02x:%02x.0", domain, bus, device)
}

// pciAddress packs a bus id into one number, by which ids sort in bus order. Drivers
// differ in the case and the number of digits that they write.
func pciAddress(id string) (address uint64, ok bool) {
	var domain uint32
	var bus, device uint8
	_, err := fmt.Sscanf(id, "%x:%x:%x", &domain, &bus, &device)
	return uint64(domain)<<16 | uint64(bus)<<8 | uint64(device), err == nil
}

// pciAt is the reverse of pciAddress.
func pciAt(address uint64) string {
	return PCIID(uint32(address>>16), uint32(address>>8&0xff), uint32(address&0xff))
}

// Groups numbers the groups into which some kind of link joins count GPUs, directly or by
// way of others. The numbers begin at 1, and a GPU that is joined to no other gets 0.
func Groups(count int, linked func(a, b int) bool) []int {
	groups, last := make([]int, count), 0
	for first := range count {
		if groups[first] != 0 {
			continue
		}
		members := []int{first}
		for i := 0; i < len(members); i++ {
			for other := first + 1; other < count; other++ {
				if groups[other] == 0 && !slices.Contains(members, other) && linked(members[i], other) {
					members = append(members, other)
				}
			}
		}
		if len(members) > 1 {
			last++
			for _, member := range members {
				groups[member] = last
			}
		}
	}
	return groups
}
