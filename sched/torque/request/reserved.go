package request

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxIndex bounds the numbers of GPUs, threads and NUMA nodes in a list.
const maxIndex = 8191

// Entries reads an attribute such as gpus_reserved or memset_string: "n1:0-1,3+n2:0".
// A host has one list for each time that it is named.
func Entries(text string) map[string][][]int {
	if text == "" {
		return nil
	}
	entries := map[string][][]int{}
	for entry := range strings.SplitSeq(text, "+") {
		host, list, _ := strings.Cut(entry, ":")
		entries[host] = append(entries[host], indicesIn(list))
	}
	return entries
}

// seenByMOM returns the GPUs that a host's MOM finds in gpus_reserved. It takes what follows
// the first occurrence of its name, even within another host's.
func seenByMOM(reserved, host string) []int {
	_, rest, _ := strings.Cut(reserved, host)
	list, _, _ := strings.Cut(rest[min(1, len(rest)):], "+")
	return slices.Compact(indicesIn(list))
}

// indicesIn reads "0-1,3", as far as it can be read. The result is sorted, and keeps any repeats.
func indicesIn(list string) (indices []int) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parseCount(from, 0, maxIndex)
		last, lastErr := parseCount(to, 0, maxIndex)
		if firstErr != nil || lastErr != nil || len(indices) > maxIndex {
			break
		}
		for index := first; index <= last; index++ {
			indices = append(indices, int(index))
		}
	}
	slices.Sort(indices)
	return indices
}

// ReservedText writes gpus_reserved so that each MOM finds its own entry: no name comes after
// a longer one. A host without GPUs needs an entry too, or it might take another's.
func ReservedText(gpus map[string][]int) string {
	hosts := slices.Sorted(maps.Keys(gpus))
	slices.SortStableFunc(hosts, func(a, b string) int { return len(a) - len(b) })
	entries := make([]string, len(hosts))
	for i, host := range hosts {
		numbers := make([]string, len(gpus[host]))
		for k, index := range gpus[host] {
			numbers[k] = strconv.Itoa(index)
		}
		entries[i] = host + ":" + strings.Join(numbers, ",")
	}
	return strings.Join(entries, "+")
}
