package torque

import (
	"testing"

	"lanai/pbsproto"
)

func TestGPUQuirksGoByTheExactRelease(t *testing.T) {
	type gpuQuirks struct{ forgets, stacks, byReserved bool }
	for release, want := range map[string]gpuQuirks{
		"2.5.13": {forgets: true, stacks: true}, "4.2.10": {forgets: true, stacks: true}, "5.1.3": {forgets: true},
		"6.0.1": {forgets: true, stacks: true}, "6.0.3": {forgets: true}, "6.0.4": {byReserved: true},
		"6.1.0": {forgets: true}, "6.1.1.1": {forgets: true, byReserved: true},
		"6.1.2": {byReserved: true}, "6.1.3.h5": {byReserved: true},
	} {
		q := quirksOf(pbsproto.ParseVersion(release))
		if got := (gpuQuirks{q.forgetsGPUs, q.stacksSharedJobs, q.confinesByReserved}); got != want {
			t.Errorf("%s: got %+v, want %+v", release, got, want)
		}
	}
}
