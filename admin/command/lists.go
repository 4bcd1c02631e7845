package command

import "slices"

// mapped returns what f makes of each item.
func mapped[From, To any](list []From, f func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = f(item)
	}
	return out
}

// distinct sorts names in place, and drops those that repeat.
func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// distinctInOrder drops, in place, each item that came earlier in the list.
func distinctInOrder[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool { return again(seen, item) })
}

// again notes an item, and reports whether it had been noted before.
func again[T comparable](seen map[T]bool, item T) bool {
	before := seen[item]
	seen[item] = true
	return before
}
