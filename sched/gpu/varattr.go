package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The line that travels through the MOM is
//
//	lanai_gpus=1|TIME|DRIVER|FAULT|GPU|GPU...|end
//
// and each GPU is
//
//	INDEX:PRODUCT:MEMORY:USED:MODE:MIG:USE:PROCESSES:PID/PID:HEALTH:CAUSE:PCI:MINOR:SOCKET:NVLINK:SWITCH
//
// PCI is the bus id as one hexadecimal number. It and the fields after it are left out
// for a GPU whose id is unknown, and older releases neither send nor read them.
//
// The line has no comma, semicolon, quote, backslash or space, which Torque alters or
// uses as separators. Later releases may add fields at the end of a GPU.
const (
	varattrKey   = "lanai_gpus="
	lineVersion  = "1"
	lineEnd      = "end"
	headerFields = 4
	deviceFields = 11 // without the location
	placeFields  = 5
	ditto        = "=" // the same product as the GPU before

	// MaxLineBytes is a length that every version of Torque carries whole.
	MaxLineBytes = 4000
	maxText      = 120
	maxLinePIDs  = 3
)

// A mode or a state of health travels as its position in these lists.
var (
	modeCodes   = []Mode{ModeUnknown, ModeDefault, ExclusiveThread, ExclusiveProcess, Prohibited}
	healthCodes = []Health{HealthUnknown, Healthy, Sick}
)

// Varattr encodes r as one line for the MOM's $varattr. Texts and process ids
// are shortened as far as is needed to stay within MaxLineBytes.
func (r Report) Varattr() string {
	for textLimit := maxText; ; textLimit /= 2 {
		if line := r.encode(textLimit); len(line) <= MaxLineBytes || textLimit == 0 {
			return line
		}
	}
}

func (r Report) encode(textLimit int) string {
	fault := encodeText(r.Fault, maxText)
	if fault == "" && r.Fault != "" {
		fault = "unreadable"
	}
	fields := []string{
		varattrKey + lineVersion, strconv.FormatInt(r.Time.Unix(), 10),
		encodeText(r.Driver, maxText), fault,
	}
	for i, d := range r.Devices {
		product := encodeText(d.Product, textLimit)
		if i > 0 && d.Product == r.Devices[i-1].Product {
			product = ditto
		}
		mig := 0
		if d.MIG {
			mig = 1
		}
		pids := d.PIDs[:min(len(d.PIDs), maxLinePIDs, textLimit/10)]
		fields = append(fields, fmt.Sprintf("%d:%s:%d:%d:%d:%d:%d:%d:%s:%d:%s%s",
			d.Index, product, d.MemoryMiB, d.MemoryUsedMiB, slices.Index(modeCodes, d.Mode), mig,
			d.Use, d.Processes, joinInts(pids, "/"), slices.Index(healthCodes, d.Health), encodeText(d.Cause, textLimit),
			d.encode(textLimit > 0)))
	}
	return strings.Join(append(fields, lineEnd), "|")
}

// encode gives a GPU's last fields. With no room for its neighbours, it still says which card it is.
func (l Location) encode(withNeighbours bool) string {
	address, known := pciAddress(l.PCI)
	switch {
	case !known:
		return ""
	case !withNeighbours:
		return fmt.Sprintf(":%x:%d:::", address, l.Minor)
	}
	return fmt.Sprintf(":%x:%d:%d:%d:%d", address, l.Minor, l.Socket, l.NVLink, l.Switch)
}

func encodeText(text string, limit int) string {
	text = plainText(text)
	return strings.ReplaceAll(text[:min(len(text), limit)], " ", "+")
}

// plainText keeps what is safe both in a node's status and on a terminal, and
// turns each run of anything else into one space.
func plainText(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(c rune) bool {
		return !isAlphanumeric(c) && !strings.ContainsRune("._-/()", c)
	}), " ")
	return strings.TrimSpace(text[:min(len(text), maxText)])
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// ParseVarattr finds lanai's line in a node's varattr value, or in the whole of
// its status attribute. Without such a line, and on an error, it returns the
// zero Report.
func ParseVarattr(text string) (Report, error) {
	_, line, found := strings.Cut(text, varattrKey)
	if !found {
		return Report{}, nil
	}
	if end := strings.IndexAny(line, ",; \t\r\n"); end >= 0 {
		line = line[:end]
	}
	r, err := parseLine(line)
	if err != nil {
		return Report{}, fmt.Errorf("GPU report: %w", err)
	}
	return r, nil
}

func parseLine(line string) (Report, error) {
	if len(line) > 2*MaxLineBytes {
		return Report{}, fmt.Errorf("longer than %d bytes", 2*MaxLineBytes)
	}
	fields := strings.Split(line, "|")
	last := len(fields) - 1
	switch {
	case fields[0] != lineVersion:
		return Report{}, fmt.Errorf("format %.10q is unknown: run the same lanai on the node and the head node", fields[0])
	case last < headerFields || fields[last] != lineEnd:
		return Report{}, errors.New("cut short: the node's $varattr scripts may print too much")
	}
	seconds, err := strconv.ParseUint(fields[1], 10, 36)
	if err != nil {
		return Report{}, fmt.Errorf("bad time %.20q", fields[1])
	}
	r := Report{Source: FromProbe, Time: time.Unix(int64(seconds), 0), Driver: plainText(fields[2]), Fault: plainText(fields[3])}
	previous := NewDevice(Unknown)
	for _, field := range fields[headerFields:last] {
		d, ok := parseDevice(field, previous)
		if !ok {
			return Report{}, fmt.Errorf("bad GPU entry %.80q", field)
		}
		r.Devices, previous = append(r.Devices, d), d
	}
	return r, nil
}

func parseDevice(text string, previous Device) (Device, bool) {
	f := strings.Split(text, ":")
	if len(f) < deviceFields {
		return Device{}, false
	}
	ok := true
	number := func(field string, least, most int) int {
		n, err := strconv.Atoi(field)
		if err != nil || n < least || n > most {
			ok = false
			return least
		}
		return n
	}
	d := Device{
		Index:         number(f[0], previous.Index+1, MaxDevices-1),
		Location:      nowhere,
		Product:       plainText(f[1]),
		MemoryMiB:     number(f[2], 0, maxNumber),
		MemoryUsedMiB: number(f[3], Unknown, maxNumber),
		Mode:          modeCodes[number(f[4], 0, len(modeCodes)-1)],
		MIG:           number(f[5], 0, 1) == 1,
		Use:           number(f[6], Unknown, 100),
		Processes:     number(f[7], Unknown, maxNumber),
		Health:        healthCodes[number(f[9], 0, len(healthCodes)-1)],
		Cause:         plainText(f[10]),
	}
	if place := f[deviceFields:]; len(place) >= placeFields {
		address, err := strconv.ParseUint(place[0], 16, 48)
		ok = ok && err == nil
		d.Location = Location{
			PCI:    pciAt(address),
			Minor:  number(place[1], Unknown, MaxDevices-1),
			Socket: number(cmp.Or(place[2], "-1"), Unknown, MaxSockets-1),
			NVLink: number(cmp.Or(place[3], "0"), 0, MaxDevices),
			Switch: number(cmp.Or(place[4], "0"), 0, MaxDevices),
		}
	}
	if f[1] == ditto {
		d.Product = previous.Product
	}
	if f[8] != "" {
		for pid := range strings.SplitSeq(f[8], "/") {
			d.PIDs = append(d.PIDs, number(pid, 0, maxNumber))
		}
	}
	return d, ok
}

// maxNumber bounds sizes, counts and process ids, so that sums cannot overflow.
const maxNumber = 1<<31 - 1
