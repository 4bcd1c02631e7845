package fit

import (
	"cmp"
	"slices"

	"lanai/sched"
	"lanai/sched/timeline"
)

// On a node with mixed cards, each kind is a dimension of the timeline beside the GPUs as
// a whole. A job needs enough of the kinds that suit it, and its booking says which it has.

// card is one kind of GPU on a node.
type card struct {
	sched.Card
	dim int
}

// cardsOf returns a node's kinds, in the order in which they are given to a job that has a
// choice: the smallest first, and then the commonest.
func (x *NodeIndex) cardsOf(n *sched.Node) (cards []card) {
	for _, c := range n.Cards {
		if dim, known := x.namedDims[c.Resource]; known {
			cards = append(cards, card{c, dim})
		}
	}
	slices.SortStableFunc(cards, func(a, b card) int {
		return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(x.total.Count(b.Resource), x.total.Count(a.Resource)))
	})
	return cards
}

// choosesCards reports whether a part's GPUs on the node could be of several kinds.
func (n *node) choosesCards(p *sched.Part) bool { return len(n.cards) > 0 && p.Task.GPUs > 0 }

// suits reports whether a part's GPUs may be of this kind.
func (c *card) suits(n *node, r *sched.Request, p *sched.Part) bool {
	return unmet(r, p, c.Memory, func(name string) bool { return n.Has(name) || slices.Contains(c.Models, name) }) == ""
}

// cardsFree returns how many GPUs of the kinds that suit a part are free throughout a window.
func cardsFree(free *timeline.Timeline, n *node, j *JobInfo, p *sched.Part, during sched.Window) (gpus int64) {
	for i := range n.cards {
		if c := &n.cards[i]; c.suits(n, &j.Job.Request, p) {
			gpus += max(free.Least(during.Start, during.End, c.dim), 0)
		}
	}
	return gpus
}

// assignCards says in a placement of which kinds the GPUs are. The picks are served in
// the order in which room was found for them, so each finds what was counted for it.
func (p *Profile) assignCards(j *JobInfo, picks []pick, during sched.Window, placement sched.Placement) {
	for _, k := range picks {
		n := &p.index.nodes[k.node]
		if !n.choosesCards(&k.part.Part) {
			continue
		}
		held := &placement[slices.IndexFunc(placement, func(s sched.Slot) bool { return s.Node == n.Name })].Held
		left := func(c card) int64 {
			if !c.suits(n, &j.Job.Request, &k.part.Part) {
				return 0
			}
			return max(p.nodes[k.node].free.Least(during.Start, during.End, c.dim)-held.Count(c.Resource), 0)
		}
		// GPUs of one kind work better together, so a job has them mixed only if it must.
		wanted, kinds := k.tasks*k.part.Task.GPUs, n.cards
		if i := slices.IndexFunc(kinds, func(c card) bool { return left(c) >= wanted }); i >= 0 {
			kinds = kinds[i : i+1]
		}
		for _, c := range kinds {
			if taken := min(left(c), wanted); taken > 0 {
				*held, wanted = held.Plus(sched.Resources{Named: []sched.Named{{Name: c.Resource, Count: taken}}}, 1), wanted-taken
			}
		}
	}
}

// namesItsCards is false for a placement that was made before its node was known to have mixed cards.
func (x *NodeIndex) namesItsCards(placement sched.Placement) bool {
	return !x.anyCards || !slices.ContainsFunc(placement, func(s sched.Slot) bool {
		return s.Held.GPUs > 0 && len(s.Held.Named) == 0 && len(x.nodes[x.byName[s.Node]].cards) > 0
	})
}
