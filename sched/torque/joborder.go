package torque

import (
	"cmp"
	"slices"
	"strings"
)

// jobOrder sorts ids as the server hands them out: by number, then by array index.
type jobOrder struct {
	number, index uint64
	id            string
}

func orderOf(id string) jobOrder {
	order := jobOrder{id: id}
	var rest string
	order.number, rest = leadingNumber(id)
	if rest, isElement := strings.CutPrefix(rest, "["); isElement {
		order.index, _ = leadingNumber(rest)
	}
	return order
}

func leadingNumber(text string) (number uint64, rest string) {
	for text != "" && text[0] >= '0' && text[0] <= '9' {
		number, text = number*10+uint64(text[0]-'0'), text[1:]
	}
	return number, text
}

func (a jobOrder) compare(b jobOrder) int {
	if c := cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.index, b.index)); c != 0 {
		return c
	}
	return strings.Compare(a.id, b.id)
}

func findJob(jobs []*Job, order jobOrder) (int, bool) {
	return slices.BinarySearchFunc(jobs, order, func(j *Job, o jobOrder) int { return j.order.compare(o) })
}
