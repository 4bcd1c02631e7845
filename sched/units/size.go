package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Bytes is an amount of memory or disk.
type Bytes int64

// Sizes, in Torque's sense: each is 1024 of the one before.
const (
	KB Bytes = 1 << (10 * (iota + 1))
	MB
	GB
	TB
)

// String writes b in the largest of Torque's units that keeps it readable.
func (b Bytes) String() string {
	switch {
	case b == 0:
		return "0"
	case b%TB == 0:
		return fmt.Sprintf("%dtb", b/TB)
	case b%GB == 0 || b >= 100*GB:
		return fmt.Sprintf("%dgb", b/GB)
	case b%MB == 0 || b >= 100*MB:
		return fmt.Sprintf("%dmb", b/MB)
	}
	return fmt.Sprintf("%dkb", (b+KB-1)/KB)
}

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgtp])(?:i?b)?|b)$`)

// ParseSize reads 512mb, 4gb or 1.5TiB. As in Torque, each unit is 1024 of the one before.
func ParseSize(s string) (Bytes, error) {
	text := strings.ToLower(strings.TrimSpace(s))
	if text == "0" {
		return 0, nil
	}
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf(`%.80q is not a size; write it with a unit, like "512mb" or "4gb"`, s)
	}
	n, _ := strconv.ParseFloat(match[1], 64) // digits only; too many give +Inf
	if match[2] != "" {
		n = math.Ldexp(n, 10*(1+strings.Index("kmgtp", match[2])))
	}
	if n > MaxAmount {
		return 0, fmt.Errorf("the size %.80q is too large", s)
	}
	return Bytes(n), nil
}
