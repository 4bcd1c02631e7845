package command

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"lanai/sched"
)

// none fills an empty cell, since parsers count the fields of a row.
const none = "[NONE]"

// word makes text exactly one field of a row.
func word(text string) string {
	if text == "" {
		return none
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return '_'
		}
		return r
	}, text)
}

// bracketed writes a list as Maui does: [a][b].
func bracketed(list []string) string {
	if len(list) == 0 {
		return none
	}
	return word("[" + strings.Join(list, "][") + "]")
}

type integer interface{ ~int | ~int64 }

// whole writes a whole number.
func whole[N integer](n N) string { return strconv.FormatInt(int64(n), 10) }

// decimal writes f to so many places, and never as minus zero.
func decimal(f float64, places int) string {
	text := strconv.FormatFloat(f, 'f', places, 64)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

func hours(seconds float64) float64 { return seconds / float64(sched.Hour) }

func megabytes(b sched.Bytes) int64 { return int64(b / sched.MB) }

// some lists the first few names, and says how many more there are.
func some(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// mauiResources writes r as checknode and diagnose do: "PROCS: 8  MEM: 32G".
func mauiResources(r sched.Resources) string {
	var cells []string
	add := func(name string, n int64, text string) {
		if n != 0 {
			cells = append(cells, name+": "+text)
		}
	}
	size := func(b sched.Bytes) string { return strings.ToUpper(strings.TrimSuffix(b.String(), "b")) }
	add("PROCS", r.Cores, whole(r.Cores))
	add("MEM", int64(r.Memory), size(r.Memory))
	add("SWAP", int64(r.Swap), size(r.Swap))
	add("DISK", int64(r.Disk), size(r.Disk))
	add("GPUS", r.GPUs, whole(r.GPUs))
	for _, n := range r.Named {
		add(n.Name, n.Count, whole(n.Count))
	}
	if len(cells) == 0 {
		return none
	}
	return strings.Join(cells, "  ")
}

func shortID(j *sched.Job) string { return sched.ShortID(j.ID) }

// describePlacement reads as "n001 (8 cores, 2 GPUs), n002 (8 cores)".
func describePlacement(p sched.Placement) string {
	return some(mapped(p, func(s sched.Slot) string {
		return s.Node + " (" + sched.Resources{Cores: s.Held.Cores, GPUs: s.Held.GPUs}.String() + ")"
	}))
}

// sentence ends text with a full stop.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// marked puts a mark after an id, or a space in its place.
func marked(id, mark string, set bool) string {
	if set {
		return id + mark
	}
	return id + " "
}

// indentLast widens the gap before a row's last cell, which follows a column that is aligned right.
func indentLast(row []string) []string {
	row[len(row)-1] = " " + row[len(row)-1]
	return row
}
