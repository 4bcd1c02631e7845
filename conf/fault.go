package conf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fault is one thing wrong with a configuration.
type Fault struct {
	File    string // empty if it did not come from a file
	Line    int    // 0 if it is not on a line
	Key     string // dotted; empty for a fault of syntax
	Problem string // with how to mend it
}

func (f *Fault) Error() string {
	var parts []string
	switch {
	case f.Line > 0 && f.File != "":
		parts = append(parts, fmt.Sprintf("%s, line %d", f.File, f.Line))
	case f.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", f.Line))
	case f.File != "" && f.Key == "":
		parts = append(parts, f.File)
	}
	if f.Key != "" {
		parts = append(parts, f.Key)
	}
	return strings.Join(append(parts, f.Problem), ": ")
}

// Faults is all that is wrong with a configuration, in order of line.
type Faults []*Fault

// maxFaults is where reading stops, since a file with more is hardly a lanai.toml.
const maxFaults = 50

func (list Faults) Error() string {
	lines := make([]string, len(list))
	for i, f := range list {
		lines[i] = f.Error()
	}
	return strings.Join(lines, "\n")
}

// add records err, which may itself be Faults, against the entry that caused it.
func (list *Faults) add(e *entry, err error) {
	var inner Faults
	switch {
	case errors.As(err, &inner):
		*list = append(*list, inner...)
	case err != nil:
		*list = append(*list, &Fault{Line: e.line, Key: e.key, Problem: err.Error()})
	}
}

func (list Faults) orNil() error {
	if len(list) == 0 {
		return nil
	}
	return list
}

func (list Faults) in(file string) Faults {
	slices.SortStableFunc(list, func(a, b *Fault) int { return cmp.Compare(a.Line, b.Line) })
	for _, f := range list {
		f.File = file
	}
	return list
}

// Nearest returns the one of names that is spelled most like word.
func Nearest(word string, names []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	distance := func(name string) int {
		name = strings.ToLower(name)
		d := 2 * levenshtein.ComputeDistance(word, name)
		if len(word) > 2 && (strings.Contains(name, word) || strings.Contains(word, name)) {
			return min(d, 3)
		}
		return d
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
