package sched

// courtesy is the room that jobs without GPUs have if they leave each idle GPU as
// many cores as GPU jobs now use with one. What the policy keeps is a minimum,
// and one core is of little use to a job that wants four.
type courtesy struct {
	coresPerGPU int64
	room        []int64 // cores, by host; empty if the policy keeps as much anyway
	gpuJobsWait bool
}

// longJob is the walltime above which a job may not strand GPUs while GPU jobs
// wait. Shorter jobs are many, and give the cores back soon.
const longJob = 2 * Day

func (c *cycle) measureCourtesy() {
	c.courtesy = courtesy{room: c.courtesy.room[:0]}
	if c.total.GPUs == 0 || c.policy.Placement.KeepCores == 0 {
		return
	}
	var used idle
	count := func(job idle) bool {
		if job.gpus > 0 {
			used = idle{used.cores + job.cores, used.gpus + job.gpus}
		}
		return job.gpus > 0
	}
	for _, d := range c.started {
		count(idle{d.total.Cores, d.total.GPUs})
	}
	for i := range c.entries {
		if e := &c.entries[i]; e.reason.Cause == "" && count(e.wants) {
			c.courtesy.gpuJobsWait = true
		}
	}
	c.courtesy.coresPerGPU = (used.cores + used.gpus/2) / max(used.gpus, 1)
	if c.courtesy.coresPerGPU > c.policy.Placement.KeepCores {
		for _, free := range c.idle {
			c.courtesy.room = append(c.courtesy.room, free.cores-c.courtesy.coresPerGPU*max(free.gpus, 0))
		}
	}
}

// useCourtesy counts a start. Like all else in a cycle, the room only shrinks.
func (b *book) useCourtesy(p Placement) {
	if len(b.courtesy.room) > 0 {
		for _, s := range p {
			b.courtesy.room[b.byName[s.Node]] -= max(s.Held.Cores-b.courtesy.coresPerGPU*s.Held.GPUs, 0)
		}
	}
}

func (b *book) canBeCourteous(d *demand) bool {
	return len(b.courtesy.room) > 0 && d.shape.keeps && !d.fewHosts && !d.shape.mixed
}

// mustBeCourteous holds until the job's promise is due, or it has waited a day.
func (b *book) mustBeCourteous(d *demand) bool {
	return b.courtesy.gpuJobsWait && d.length > longJob && b.canBeCourteous(d) &&
		d.job.Age(b.now) < starving && d.job.Override.Rank == 0
}

// placeNow finds hosts for a job to start on, courteously if it can or must.
func (b *book) placeNow(d *demand) []pick {
	if b.canBeCourteous(d) {
		if picks := b.place(d, search{at: b.now, courteous: true}); picks != nil || b.mustBeCourteous(d) {
			return picks
		}
	}
	return b.place(d, search{at: b.now, fewHosts: d.fewHosts})
}

// fitNow is placeNow within the job's hard limits.
func (b *book) fitNow(d *demand) []pick { return b.withinLimitsNow(d, b.placeNow(d), hard) }

// withinLimitsNow is withinLimits for the picks of placeNow.
func (b *book) withinLimitsNow(d *demand, picks []pick, l level) []pick {
	return b.withinLimits(d, picks, search{at: b.now, courteous: b.mustBeCourteous(d)}, l)
}

// wastesGPUs reports whether a job without GPUs would shut other jobs out of a GPU node.
func (d *demand) wastesGPUs(h *host) bool {
	return d.shape.keeps && h.Capacity.GPUs > 0 && (d.tenancy(h) == fullTenancy || d.private(h))
}

// withoutKeeps returns the job as one that may take what idle GPUs keep.
func (d *demand) withoutKeeps() *demand {
	if !d.shape.keeps {
		return d
	}
	waived, shape := *d, *d.shape
	waived.shape, shape.keeps = &shape, false
	return &waived
}
