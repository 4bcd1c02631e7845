package fairshare

import (
	"slices"

	"lanai/sched"
)

// Rate returns what a started job uses in each second. node finds a node by name,
// and may return nil for one that has gone.
func Rate(p *sched.Policy, j *sched.Job, node func(name string) *sched.Node) sched.Usage {
	owner, _ := p.OwnerOf(j)
	access, discount := p.AccessOf(owner).Stricter(j.Request.Access), 1.0
	for _, kind := range sched.Kinds {
		if name := owner.Name(kind); name != "" && len(p.Rules) > 0 {
			if rule := p.RuleFor(sched.Credential{Kind: kind, Name: name}); rule.Charge != nil {
				discount *= *rule.Charge
			}
		}
	}
	var rate sched.Usage
	for _, s := range j.Placement {
		n, held := node(s.Node), s.Held
		if n == nil {
			n = &sched.Node{Capacity: held}
		}
		if j.State == sched.Suspended {
			held = sched.Resources{GPUs: held.GPUs}
		}
		rate.CoreSeconds += float64(held.Cores)
		rate.GPUSeconds += float64(held.GPUs)
		if j.State != sched.Suspended {
			held = s.Withheld(n, access)
		}
		rate.Cost += discount * cost(&p.Fairshare, held, n)
	}
	return rate
}

// cost returns what holding part of a node costs, in cores.
func cost(p *sched.FairsharePolicy, held sched.Resources, n *sched.Node) float64 {
	cores, nodeCores := float64(held.Cores), float64(n.Capacity.Cores)
	if p.ChargeMemory && n.Capacity.Memory > 0 {
		cores = max(cores, nodeCores*min(float64(held.Memory)/float64(n.Capacity.Memory), 1))
	}
	if held.GPUs == 0 {
		return cores
	}
	// Where the cards differ, each kind has its own rate.
	counts, rest := held, held.GPUs
	if held.GPUs >= n.Capacity.GPUs {
		counts = n.Capacity
	}
	byDefault := nodeCores / float64(max(n.Capacity.GPUs, held.GPUs))
	for _, card := range n.Cards {
		count := counts.Count(card.Resource)
		cores, rest = cores+float64(count)*gpuRate(p, n, card.Models, byDefault), rest-count
	}
	return cores + float64(max(rest, 0))*gpuRate(p, n, nil, byDefault)
}

// gpuRate returns the cost of a GPU that answers to its node's names and to models.
func gpuRate(p *sched.FairsharePolicy, n *sched.Node, models []string, byDefault float64) float64 {
	for _, r := range p.GPURates {
		if r.Model == sched.Everyone || n.Has(r.Model) || slices.Contains(models, r.Model) {
			return r.Cores
		}
	}
	return byDefault
}
