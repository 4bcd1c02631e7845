package planner

import "lanai/sched"

// PriorityTerms shows how a job's priority comes about.
type PriorityTerms struct {
	Total      float64     `json:"total"`
	Components []Component `json:"components"` // credential, fairshare, service, size, and any override
}

// Component is one group of factors. Points is what it adds to the priority.
type Component struct {
	Name    string   `json:"name"`
	Weight  float64  `json:"weight"`
	Points  float64  `json:"points"`
	Factors []Factor `json:"factors"`
}

// Factor is one term. Points is its capped Value times both weights.
type Factor struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
	Points float64 `json:"points"`
}

// Priority shows each term of a job's priority.
func (p *Plan) Priority(from *sched.Job) PriorityTerms {
	j, r := p.ask().jobOf(from), &p.cycle.ranking
	terms := PriorityTerms{Total: r.priorityOf(j)}
	add := func(name string, weight sched.Weight, names []string, factors []sched.Weight, values []float64) {
		component := Component{Name: name, Weight: weight.Weight, Points: weigh(weight, factors, values)}
		for i, w := range factors {
			component.Factors = append(component.Factors, Factor{names[i], values[i], w.Weight, weight.Weight * w.Of(values[i])})
		}
		terms.Components = append(terms.Components, component)
	}
	kinds := []string{"user", "group", "account", "queue", "qos"}
	shares, service, size := r.scores.Of(&j.owner.sharers), r.serviceValues(j), sizeValues(j, p.cycle.jobs.index.Total())
	add("credential", r.weights.Credential, kinds, credentialWeights(r.weights), j.owner.priorities[:])
	add("fairshare", r.weights.Fairshare, kinds, r.weights.ShareWeights(), shares[:])
	add("service", r.weights.Service, []string{"wait", "expansion"}, serviceWeights(r.weights, j.owner), service[:])
	add("size", r.weights.Size, []string{"nodes", "cores", "gpus", "memory", "equivalents", "walltime", "core_seconds", "smallness"},
		sizeWeights(r.weights), size[:])
	if o, one := from.Override, (sched.Weight{Weight: 1}); o.Rank > 0 {
		add("override", one, []string{"rank"}, []sched.Weight{one}, []float64{terms.Total})
	} else if o.Boost != 0 {
		add("override", one, []string{"boost"}, []sched.Weight{one}, []float64{float64(o.Boost)})
	}
	return terms
}
