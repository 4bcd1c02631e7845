package store

import "lanai/sched"

// Totals is what was used in a span of time, and how the jobs fared that
// finished in it. All fields are sums.
type Totals struct {
	sched.Usage

	Jobs      float64 `json:"jobs"`
	Waited    float64 `json:"waited_seconds"`
	Ran       float64 `json:"ran_seconds"`
	Expansion float64 `json:"expansion"` // (waited + ran) / ran
	// What those jobs used in all, and what their walltimes asked for. A job
	// without a walltime asks for what it used.
	JobCoreSeconds   float64 `json:"job_core_seconds"`
	JobGPUSeconds    float64 `json:"job_gpu_seconds"`
	AskedCoreSeconds float64 `json:"asked_core_seconds"`
	AskedGPUSeconds  float64 `json:"asked_gpu_seconds"`
}

// fields lists the figures in the order of totalColumns.
func (t *Totals) fields() []*float64 {
	return []*float64{&t.Cost, &t.CoreSeconds, &t.GPUSeconds, &t.Jobs, &t.Waited, &t.Ran, &t.Expansion,
		&t.JobCoreSeconds, &t.JobGPUSeconds, &t.AskedCoreSeconds, &t.AskedGPUSeconds}
}

var totalColumns = []string{"cost", "core_seconds", "gpu_seconds", "jobs", "waited", "ran", "expansion",
	"job_core_seconds", "job_gpu_seconds", "asked_core_seconds", "asked_gpu_seconds"}

// Plus returns the sum of t and o.
func (t Totals) Plus(o Totals) Totals {
	others := o.fields()
	for i, f := range t.fields() {
		*f += *others[i]
	}
	return t
}

// CredentialTotals is one credential's line in a report.
type CredentialTotals struct {
	Credential sched.Credential `json:"credential"`
	Totals
}

// Minus returns what is left of t without o.
func (t Totals) Minus(o Totals) Totals {
	others := o.fields()
	for i, f := range t.fields() {
		*f = max(*f-*others[i], 0)
	}
	return t
}
