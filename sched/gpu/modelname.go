package gpu

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	brandWords  = []string{"nvidia", "tesla", "geforce", "quadro", "grid"}
	seriesWords = []string{"rtx", "gtx", "gt", "gts"}
	// These say how a card is packaged, and do not make it another model.
	packagingWord = regexp.MustCompile(`^(pcie|sxm\d*|hbm\d*e?|nvl|dgxs|fhhl|ls|generation|gpu|laptop|server|workstation|edition|max|q|with|design)$`)
	memoryWord    = regexp.MustCompile(`^\d{1,4}gb?$`)
	// A K40m or a K40c is a K40, and an RTX PRO 6000 Blackwell an RTX PRO 6000.
	variantSuffix = regexp.MustCompile(`^(k\d\dx?)[cmst]$|^(.+)blackwell$`)
)

// ModelNames returns the short names that a product answers to, the plainest
// first: "NVIDIA A100-SXM4-80GB" gives a100 and a100-80gb, and "NVIDIA GeForce
// RTX 2080 Ti" gives rtx2080ti. Each is valid as a Torque node property.
func ModelNames(product string) []string {
	model, size := productWords(product)
	if len(model) == 0 {
		return nil
	}
	full := strings.Join(model, "")
	var plain string
	switch {
	case !startsWithLetter(full) && strings.Contains(product, "Quadro"):
		plain, full = "quadro"+full, "quadro"+full
	case !startsWithLetter(full):
		plain, full = "gpu"+full, "gpu"+full
	case len(model) > 1 && slices.Contains(seriesWords, model[0]) && startsWithLetter(model[1]) && model[1] != "pro":
		plain = strings.Join(model[1:], "") // people call the "RTX A6000" an a6000
	default:
		plain = variantSuffix.ReplaceAllString(full, "$1$2")
	}
	names := slices.Compact([]string{plain, full})
	if size > 0 {
		names = append(names, fmt.Sprintf("%s-%dgb", plain, size))
	}
	return names
}

// productWords picks out the words that tell one model from another, and the GB that the name states.
func productWords(product string) (model []string, size int) {
	for _, word := range strings.FieldsFunc(strings.ToLower(product), func(c rune) bool { return !isAlphanumeric(c) }) {
		switch {
		case memoryWord.MatchString(word):
			size, _ = strconv.Atoi(strings.TrimRight(word, "gb"))
		case !slices.Contains(brandWords, word) && !packagingWord.MatchString(word):
			model = append(model, word)
		}
	}
	return model, size
}

func startsWithLetter(word string) bool {
	return word[0] >= 'a'
}

// ModelNames returns the names of the GPU's product. A GPU under MIG gives a job
// only a part of itself, so it answers to a100-mig and not to a100.
func (d Device) ModelNames() []string {
	names := ModelNames(d.Product)
	if d.MIG && len(names) > 0 {
		return []string{names[0] + "-mig"}
	}
	return names
}

// NominalMemoryMiB is the size that the GPU is sold as, which is what a job's
// least amount of GPU memory is compared with. The driver reports less, as it
// keeps some for itself and a sixteenth for ECC: 22919 MiB for a P40 of 24 GB.
func (d Device) NominalMemoryMiB() int {
	const gib = 1024
	if d.MemoryMiB == 0 && !d.MIG {
		_, size := productWords(d.Product)
		return size * gib
	}
	size := (d.MemoryMiB + gib - 1) / gib
	for _, sold := range eccSizes {
		if size < sold && d.MemoryMiB >= sold*gib*92/100 {
			return sold * gib
		}
	}
	return size * gib
}

// eccSizes are the sizes, in GB, of cards whose ECC can take a whole GB or more.
var eccSizes = []int{16, 24, 32, 48}
