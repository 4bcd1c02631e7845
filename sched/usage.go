package sched

// Usage is what jobs have used, or as a rate what they use in a second.
type Usage struct {
	Cost        float64 `json:"cost"` // in core-seconds; what fairshare counts
	CoreSeconds float64 `json:"core_seconds"`
	GPUSeconds  float64 `json:"gpu_seconds"`
}

// Plus returns the sum of u and o.
func (u Usage) Plus(o Usage) Usage {
	return Usage{u.Cost + o.Cost, u.CoreSeconds + o.CoreSeconds, u.GPUSeconds + o.GPUSeconds}
}

// Times returns u scaled by f.
func (u Usage) Times(f float64) Usage { return Usage{u.Cost * f, u.CoreSeconds * f, u.GPUSeconds * f} }
