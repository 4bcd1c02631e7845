package sched

import "math"

// topPriority is the most that a job can earn. An administrator's rank counts from there.
const topPriority = 1e9

const coreYear = float64(365 * Day)

func (w Weight) of(value float64) float64 {
	if w.Cap > 0 && value > w.Cap {
		value = w.Cap
	}
	return w.Weight * value
}

func (w Weight) plus(extra float64) Weight { return Weight{w.Weight + extra, w.Cap} }

func weigh(component Weight, weights []Weight, values []float64) float64 {
	var sum float64
	for i, w := range weights {
		sum += w.of(values[i])
	}
	return component.of(sum)
}

func (p *PriorityPolicy) credentialWeights() []Weight {
	return []Weight{p.User, p.Group, p.Account, p.Queue, p.QOS}
}

func (p *PriorityPolicy) shareWeights() []Weight {
	return []Weight{p.UserShare, p.GroupShare, p.AccountShare, p.QueueShare, p.QOSShare}
}

func (p *PriorityPolicy) serviceWeights(o *owner) []Weight {
	return []Weight{p.Wait.plus(o.qos.WaitWeight), p.Expansion.plus(o.qos.ExpansionWeight)}
}

func (p *PriorityPolicy) sizeWeights() []Weight {
	return []Weight{p.Nodes, p.Cores, p.GPUs, p.Memory, p.Equivalents, p.Walltime, p.CoreSeconds, p.Smallness}
}

// fixedTerms is the part of a priority that does not change while the job waits.
type fixedTerms struct {
	credential, size, smallness float64
}

func (l *layout) fixedTermsOf(d *demand) fixedTerms {
	p, size := &l.policy.Priority, l.sizeValues(d)
	return fixedTerms{
		credential: weigh(p.Credential, p.credentialWeights(), d.owner.priorities[:]),
		size:       weigh(p.Size, p.sizeWeights(), size[:]),
		smallness:  size[len(size)-1],
	}
}

// equivalents returns the largest part of the cluster that a job takes, in cores.
func (l *layout) equivalents(d *demand) float64 {
	part := func(asked, all int64) float64 {
		if all <= 0 {
			return 0
		}
		return float64(asked) * float64(l.total.Cores) / float64(all)
	}
	return max(float64(d.total.Cores), part(d.total.GPUs, l.total.GPUs), part(int64(d.total.Memory), int64(l.total.Memory)))
}

func (l *layout) sizeValues(d *demand) [8]float64 {
	t, walltime := d.total, float64(d.length)
	cores, equivalents := float64(t.Cores), l.equivalents(d)
	smallness := max(0, math.Log2(coreYear/(max(equivalents, 1)*walltime)))
	return [...]float64{
		float64(d.job.Request.Hostcount()), cores, float64(t.GPUs), float64(t.Memory / MB),
		equivalents, walltime, cores * walltime, smallness,
	}
}

func (c *cycle) serviceValues(d *demand) [2]float64 {
	waited := float64(d.job.Age(c.now))
	shortest := max(d.length, c.policy.Priority.ShortestWalltime)
	return [...]float64{waited / float64(Minute), (waited + float64(d.length)) / float64(shortest)}
}

// Backfill takes small jobs first. On its own that leaves middling jobs to queue
// for a promise one by one, so those that are overdue climb fast.
const (
	backfillSmallness = 360 // points for each halving of size
	overdue           = 36 * Hour
	overdueClimb      = 4 // points a minute
)

// priorityOf returns a job's priority and its place in backfill order.
func (c *cycle) priorityOf(d *demand) (priority, urgency float64) {
	priority, urgency = c.ownPoints(d)
	return c.withFairshare(priority, urgency, c.sharePoints(d.owner))
}

// ownPoints is priorityOf but for fairshare, which is known only once all jobs have been seen.
func (c *cycle) ownPoints(d *demand) (priority, urgency float64) {
	if rank := d.job.Override.Rank; rank > 0 {
		return topPriority + float64(rank), topPriority + float64(rank)
	}
	p, service := &c.policy.Priority, c.serviceValues(d)
	standing := d.terms.credential + float64(d.job.Override.Boost)
	priority = standing + d.terms.size + weigh(p.Service, p.serviceWeights(d.owner), service[:])
	minutesOverdue := max(service[0]-float64(overdue/Minute), 0)
	return min(priority, topPriority), min(standing+backfillSmallness*d.terms.smallness+overdueClimb*minutesOverdue, topPriority)
}

func (c *cycle) withFairshare(priority, urgency, fairshare float64) (float64, float64) {
	if priority > topPriority {
		return priority, urgency
	}
	if priority = min(priority+fairshare, topPriority); c.policy.Priority.AtLeastOne {
		priority = max(priority, 1)
	}
	if c.policy.Backfill.Order != BackfillSmallest {
		return priority, priority
	}
	return priority, min(urgency+fairshare, topPriority)
}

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
func (p *Plan) Priority(j *Job) PriorityTerms {
	c, done := p.ask()
	defer done()
	d, weights := c.demandOf(j), &c.policy.Priority
	var terms PriorityTerms
	terms.Total, _ = c.priorityOf(d)
	add := func(name string, weight Weight, names []string, weights []Weight, values []float64) {
		component := Component{Name: name, Weight: weight.Weight, Points: weigh(weight, weights, values)}
		for i, w := range weights {
			component.Factors = append(component.Factors, Factor{names[i], values[i], w.Weight, weight.Weight * w.of(values[i])})
		}
		terms.Components = append(terms.Components, component)
	}
	kinds := []string{"user", "group", "account", "queue", "qos"}
	shares, service, size := c.shareValues(d.owner), c.serviceValues(d), c.sizeValues(d)
	add("credential", weights.Credential, kinds, weights.credentialWeights(), d.owner.priorities[:])
	add("fairshare", weights.Fairshare, kinds, weights.shareWeights(), shares[:])
	add("service", weights.Service, []string{"wait", "expansion"}, weights.serviceWeights(d.owner), service[:])
	add("size", weights.Size, []string{"nodes", "cores", "gpus", "memory", "equivalents", "walltime", "core_seconds", "smallness"},
		weights.sizeWeights(), size[:])
	if o, one := j.Override, (Weight{Weight: 1}); o.Rank > 0 {
		add("override", one, []string{"rank"}, []Weight{one}, []float64{terms.Total})
	} else if o.Boost != 0 {
		add("override", one, []string{"boost"}, []Weight{one}, []float64{float64(o.Boost)})
	}
	return terms
}
