package planner

import (
	"math"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// weigh returns the points of one component of the priority.
func weigh(component sched.Weight, factors []sched.Weight, values []float64) float64 {
	var sum float64
	for i, w := range factors {
		sum += w.Of(values[i])
	}
	return component.Of(sum)
}

func credentialWeights(p *sched.PriorityPolicy) []sched.Weight {
	return []sched.Weight{p.User, p.Group, p.Account, p.Queue, p.QOS}
}

func serviceWeights(p *sched.PriorityPolicy, o *owner) []sched.Weight {
	return []sched.Weight{{Weight: p.Wait.Weight + o.waitWeight, Cap: p.Wait.Cap}, {Weight: p.Expansion.Weight + o.expansionWeight, Cap: p.Expansion.Cap}}
}

func sizeWeights(p *sched.PriorityPolicy) []sched.Weight {
	return []sched.Weight{p.Nodes, p.Cores, p.GPUs, p.Memory, p.Equivalents, p.Walltime, p.CoreSeconds, p.Smallness}
}

// sizeValues returns what sizeWeights weigh.
func sizeValues(j *job, cluster sched.Resources) [8]float64 {
	cores, walltime, equivalents := float64(j.Total.Cores), float64(j.Length), equivalentCores(j, cluster)
	smallness := max(0, math.Log2(coreYear/(max(equivalents, 1)*walltime)))
	return [...]float64{
		float64(j.Job.Request.Hostcount()), cores, float64(j.Total.GPUs), float64(j.Total.Memory / sched.MB),
		equivalents, walltime, cores * walltime, smallness,
	}
}

// equivalentCores returns the largest part of the cluster's cores, GPUs or memory that a job takes, in cores.
func equivalentCores(j *job, cluster sched.Resources) float64 {
	part := func(asked, all int64) float64 {
		if all <= 0 {
			return 0
		}
		return float64(asked) * float64(cluster.Cores) / float64(all)
	}
	return max(float64(j.Total.Cores), part(j.Total.GPUs, cluster.GPUs), part(int64(j.Total.Memory), int64(cluster.Memory)))
}

// fixedPoints is the part of a priority that does not change while the job waits.
type fixedPoints struct {
	credential, size float64
	smallness        float64 // not weighted; backfill has a weight of its own for it
}

func fixedPointsOf(j *job, p *sched.PriorityPolicy, cluster sched.Resources) fixedPoints {
	size := sizeValues(j, cluster)
	return fixedPoints{
		credential: weigh(p.Credential, credentialWeights(p), j.owner.priorities[:]),
		size:       weigh(p.Size, sizeWeights(p), size[:]),
		smallness:  size[len(size)-1],
	}
}

// ranking gives jobs their priorities at one moment.
type ranking struct {
	weights *sched.PriorityPolicy
	now     sched.Time
	scores  fairshare.Scores
}

// priorityOf returns the priority of any job. A cycle takes the two halves apart, to
// work out fairshare only once for each owner.
func (r *ranking) priorityOf(j *job) float64 {
	return r.withFairshare(r.beforeFairshare(j), r.fairsharePoints(j.owner))
}

func (r *ranking) beforeFairshare(j *job) float64 {
	if rank := j.Job.Override.Rank; rank > 0 {
		return topPriority + float64(rank)
	}
	service := r.serviceValues(j)
	return min(j.grantedPoints()+j.points.size+weigh(r.weights.Service, serviceWeights(r.weights, j.owner), service[:]), topPriority)
}

func (r *ranking) withFairshare(priority, points float64) float64 {
	if priority > topPriority {
		return priority
	}
	if priority = min(priority+points, topPriority); r.weights.AtLeastOne {
		return max(priority, 1)
	}
	return priority
}

// grantedPoints is what the site gives a job: its credentials' priorities, and an administrator's boost.
func (j *job) grantedPoints() float64 { return j.points.credential + float64(j.Job.Override.Boost) }

// serviceValues returns the minutes that a job has waited, and its expansion factor.
func (r *ranking) serviceValues(j *job) [2]float64 {
	waited := float64(j.Job.Age(r.now))
	return [...]float64{waited / float64(sched.Minute), (waited + float64(j.Length)) / float64(max(j.Length, r.weights.ShortestWalltime))}
}

func (r *ranking) fairsharePoints(o *owner) float64 {
	values := r.scores.Of(&o.sharers)
	return weigh(r.weights.Fairshare, r.weights.ShareWeights(), values[:])
}

// onArrival returns the priority that a job would have if it had just been submitted.
func (r *ranking) onArrival(j *job) float64 { return r.after(j, -j.Job.Age(r.now)) }

// after returns the priority that a job will have when it has waited so much longer, if usage stays as it is.
func (r *ranking) after(j *job, wait sched.Duration) float64 {
	then := *r
	then.now = wait.After(r.now)
	return then.priorityOf(j)
}
