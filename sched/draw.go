package sched

// draw is how much a job takes from each of its pools.
type draw [measures]int64

// footprint is what a job keeps from other jobs: resources, and a number of hosts.
type footprint struct {
	cores, gpus, memory, hosts int64
}

func (f *footprint) add(r Resources) {
	f.cores, f.gpus, f.memory, f.hosts = f.cores+r.Cores, f.gpus+r.GPUs, f.memory+int64(r.Memory), f.hosts+1
}

// over returns what a job with this footprint draws if it has so long to run.
func (f footprint) over(left Duration) draw {
	return draw{1, f.cores, f.gpus, f.memory, f.hosts, f.cores * int64(left), f.gpus * int64(left)}
}

// within reports whether no measure of f exceeds that of most.
func (f footprint) within(most footprint) bool {
	return f.cores <= most.cores && f.gpus <= most.gpus && f.memory <= most.memory && f.hosts <= most.hosts
}

// footprintOf returns what a job keeps from others on a placement.
func (l *layout) footprintOf(d *demand, p Placement) (f footprint) {
	for i := range p {
		held := p[i].Held
		if l.mayBeAlone(d) {
			if host, known := l.byName[p[i].Node]; known {
				held = p[i].Withheld(l.hosts[host].Node, d.access)
			}
		}
		f.add(held)
	}
	return f
}

// footprintOn is footprintOf for the result of a search.
func (b *book) footprintOn(d *demand, picks []pick) footprint {
	if len(picks) > 0 && b.mayBeAlone(d) {
		return b.footprintOf(d, b.placement(d, picks))
	}
	return footprint{d.total.Cores, d.total.GPUs, int64(d.total.Memory), int64(hostsIn(picks))}
}

// mayBeAlone reports whether the job's footprint depends on which nodes it gets.
func (l *layout) mayBeAlone(d *demand) bool { return d.access == Exclusive || l.anyExclusive }

// drawWith returns what a waiting job's limits are checked against for a footprint.
// It is never less than d.draw, by which searches skip ahead in time.
func (d *demand) drawWith(f footprint) draw {
	w := f.over(d.length)
	for measure := range w {
		w[measure] = max(w[measure], d.draw[measure])
	}
	return w
}

// largestFootprint returns the most that the job's hard limits let it keep from others.
func (d *demand) largestFootprint() footprint {
	most := footprint{Unlimited, Unlimited, Unlimited, Unlimited}
	tighten := func(value *int64, b Bound, per Duration) {
		if b.Set && b.Hard < Unlimited {
			*value = min(*value, b.Hard/int64(per))
		}
	}
	for i := range d.quotas {
		bounds := &d.quotas[i].bounds
		tighten(&most.cores, bounds[useCores], 1)
		tighten(&most.cores, bounds[useCoreSeconds], d.length)
		tighten(&most.gpus, bounds[useGPUs], 1)
		tighten(&most.gpus, bounds[useGPUSeconds], d.length)
		tighten(&most.memory, bounds[useMemory], 1)
		tighten(&most.hosts, bounds[useNodes], 1)
	}
	return most
}

// allowance is largestFootprint as far as the choice of nodes can decide whether
// the job stays within it. Jobs with the same allowance can share a shape.
func (l *layout) allowance(d *demand) footprint {
	most := d.largestFootprint()
	if !l.mayBeAlone(d) {
		most.cores, most.gpus, most.memory = Unlimited, Unlimited, Unlimited
	}
	return most
}

// strain says how much of the job's allowance it would use up by having a host, in
// thousandths of the scarcest measure. A host that it shares with others counts as none.
func (d *demand) strain(h *host) int64 {
	if d.access != Exclusive && h.Access != Exclusive {
		return 0
	}
	most := d.shape.allowance
	part := func(has, allowed int64) float64 { return float64(has) / (float64(allowed) + 1e-3) }
	largest := max(part(h.Capacity.Cores, most.cores), part(h.Capacity.GPUs, most.gpus), part(int64(h.Capacity.Memory), most.memory))
	return 1 + int64(1000*min(largest, 1000))
}
