package gpu

import (
	"cmp"
	"slices"
)

// mostToTryAll is the most GPUs among which every choice is tried. A larger pool is
// first narrowed group by group, which may miss the best choice by a little.
const mostToTryAll = 8

// Choose picks n of a node's free GPUs for one job, and returns their indices in rising
// order. It returns nil if there are too few. sockets lists those that the job's cores
// are on, and may be empty. The order of free does not matter.
//
// Each of these aims outranks those after it:
//
//  1. The GPUs share an NVLink group, or else a PCIe switch, or else a socket.
//  2. They are on the job's sockets.
//  3. They come from the groups that have the fewest free, which keeps whole groups for larger jobs.
//  4. They have low indices.
func Choose(free []Device, n int, sockets []int) []int {
	if n <= 0 || n > len(free) {
		return nil
	}
	free = slices.SortedFunc(slices.Values(free), func(a, b Device) int { return cmp.Compare(a.Index, b.Index) })
	c := chooser{free: free, sockets: sockets}
	var indices []int
	for _, d := range c.take(free, n, 0) {
		indices = append(indices, d.Index)
	}
	slices.Sort(indices)
	return indices
}

// A bond gives the number of a GPU's group of one kind, or 0 if it is in none.
type bond func(Device) int

// bonds are the ways in which GPUs can be near each other, the fastest first.
var bonds = []bond{
	func(d Device) int { return d.NVLink },
	func(d Device) int { return d.Switch },
	func(d Device) int { return d.Socket - Unknown },
}

// groups splits GPUs by the bond, keeping their order. One that is in no group stands alone.
func (b bond) groups(devices []Device) (groups [][]Device) {
	for _, d := range devices {
		at := slices.IndexFunc(groups, func(g []Device) bool { return b(d) != 0 && b(g[0]) == b(d) })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], d)
	}
	return groups
}

type chooser struct {
	free    []Device
	sockets []int
}

// take picks n GPUs from a pool, heeding the bonds from bonds[level] on.
func (c chooser) take(pool []Device, n, level int) []Device {
	if len(pool) <= mostToTryAll {
		return c.cheapest(subsets(pool, n))
	}
	if n == 1 || n == len(pool) || level == len(bonds) {
		return slices.SortedStableFunc(slices.Values(pool), func(a, b Device) int {
			return slices.Compare(c.cost([]Device{a}), c.cost([]Device{b}))
		})[:n]
	}
	// The pool is tried by the slower bonds alone, by each group that is large enough, and
	// by filling up from the largest groups, which spans the fewest.
	choices := [][]Device{c.take(pool, n, level+1)}
	groups := bonds[level].groups(pool)
	for _, group := range groups {
		if len(group) >= n {
			choices = append(choices, c.take(group, n, level+1))
		}
	}
	slices.SortStableFunc(groups, func(a, b []Device) int { return cmp.Or(len(b)-len(a), c.remote(a)-c.remote(b)) })
	if largest := groups[0]; len(largest) > 1 && len(largest) < n {
		rest := slices.Concat(groups[1:]...)
		choices = append(choices, slices.Concat(largest, c.take(rest, n-len(largest), level)))
	}
	return c.cheapest(choices)
}

// subsets lists every way of taking n GPUs from a pool.
func subsets(pool []Device, n int) (all [][]Device) {
	if n == 0 {
		return [][]Device{nil}
	}
	for i := n - 1; i < len(pool); i++ {
		for _, earlier := range subsets(pool[:i], n-1) {
			all = append(all, append(earlier, pool[i]))
		}
	}
	return all
}

func (c chooser) cheapest(choices [][]Device) (best []Device) {
	var least []int
	for _, choice := range choices {
		if cost := c.cost(choice); best == nil || slices.Compare(cost, least) < 0 {
			best, least = choice, cost
		}
	}
	return best
}

// cost measures a choice against each aim of Choose in turn. Less is better.
func (c chooser) cost(chosen []Device) (cost []int) {
	for _, b := range bonds {
		cost = append(cost, len(b.groups(chosen)))
	}
	cost = append(cost, c.remote(chosen))
	for _, b := range bonds {
		disturbed := 0
		for _, d := range c.free {
			if slices.ContainsFunc(chosen, func(e Device) bool { return e.Index == d.Index || b(d) != 0 && b(e) == b(d) }) {
				disturbed++
			}
		}
		cost = append(cost, disturbed)
	}
	indices := 0
	for _, d := range chosen {
		indices += d.Index
	}
	return append(cost, indices)
}

// remote counts the GPUs that are not on one of the job's sockets.
func (c chooser) remote(devices []Device) (count int) {
	for _, d := range devices {
		if !slices.Contains(c.sockets, d.Socket) {
			count++
		}
	}
	return count
}
