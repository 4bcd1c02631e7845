package fit

import (
	"fmt"

	"lanai/sched"
	"lanai/sched/units"
)

// The measures: the things that a limit can count. A limit counter's timeline has one amount for each.
const (
	useJobs = iota
	useCores
	useGPUs
	useMemory
	useNodes
	useCoreSeconds
	useGPUSeconds
	measures
)

// measureTable says of each measure which setting bounds it, and how an amount of it reads.
// footprint.usageFor says how much of it a job takes.
var measureTable = [measures]struct {
	bound    func(*sched.Limits) sched.Bound
	describe func(n int64) string
}{
	useJobs:        {func(l *sched.Limits) sched.Bound { return l.Jobs }, countOf("running job")},
	useCores:       {func(l *sched.Limits) sched.Bound { return l.Cores }, countOf("core")},
	useGPUs:        {func(l *sched.Limits) sched.Bound { return l.GPUs }, countOf("GPU")},
	useMemory:      {func(l *sched.Limits) sched.Bound { return l.Memory }, func(n int64) string { return sched.Bytes(n).String() + " of memory" }},
	useNodes:       {func(l *sched.Limits) sched.Bound { return l.Nodes }, countOf("node")},
	useCoreSeconds: {func(l *sched.Limits) sched.Bound { return l.CoreSeconds }, hoursOf("core")},
	useGPUSeconds:  {func(l *sched.Limits) sched.Bound { return l.GPUSeconds }, hoursOf("GPU")},
}

func countOf(noun string) func(int64) string {
	return func(n int64) string { return units.Count(n, noun) }
}

func hoursOf(noun string) func(int64) string {
	return func(seconds int64) string {
		return fmt.Sprintf("%.6g %s-hours outstanding", float64(seconds)/float64(sched.Hour), noun)
	}
}

func measured(measure int, n int64) string { return measureTable[measure].describe(n) }
