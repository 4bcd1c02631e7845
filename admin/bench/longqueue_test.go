package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
)

// BenchmarkLongQueue measures a cycle, showq and memory while jobs wait for one full node.
func BenchmarkLongQueue(b *testing.B) {
	for _, kind := range queueKinds {
		b.Run(string(kind), func(b *testing.B) {
			setting(b, "MAUI_PREFIX")
			c := newCluster(b, 1, 8)
			filler := c.Qsub("alice", "sleep 86400", "-l", "nodes=1:ppn=8,walltime=24:00:00")
			must(b, c.Client().RunJob(b.Context(), filler, pbsproto.On(pbsproto.Host{Name: c.Nodes[0], Cores: 8})))
			queued := 0
			for _, size := range []struct {
				jobs                 int
				cycle, showq, memory float64 // the targets
			}{{4000, 0, 0, 4}, {50_000, 50, 30, 2}} {
				b.Run(fmt.Sprint(size.jobs), func(b *testing.B) {
					c := cluster{c.For(b), b}
					c.submit(kind.jobs(size.jobs, oneNode)[queued:], "")
					queued = size.jobs
					ours, theirs := lanaiWithQueue(c, queued), mauiWithQueue(c)
					report(b, row{what: "cycle", unit: "ms", lanai: ours.cycle, peer: "Maui", theirs: theirs.cycle, times: size.cycle})
					report(b, row{what: "of which reading", unit: "ms", lanai: ours.reading})
					report(b, row{what: "first cycle", unit: "ms", lanai: ours.first, peer: "Maui", theirs: theirs.cycle})
					report(b, row{what: "showq", unit: "ms", lanai: ours.showq, peer: "Maui", theirs: theirs.showq, times: size.showq})
					report(b, row{what: "showq again", unit: "ms", lanai: ours.showq, peer: "paused Maui", theirs: theirs.showqAtRest})
					report(b, row{what: "memory", unit: "MB", lanai: ours.memory, peer: "Maui", theirs: theirs.memory, times: size.memory})
				})
			}
		})
	}
}

type queueFigures struct{ cycle, reading, first, showq, showqAtRest, memory float64 }

// showqPause is no whole number of seconds, so that calls meet every part of a cycle.
const showqPause = 370 * time.Millisecond

func lanaiWithQueue(c cluster, jobs int) (f queueFigures) {
	s := c.startLanai("torque.poll = '1s'\n", "--log-level", "debug", "--log-json")
	defer s.stop()
	var cycles []float64
	await(c.b, "lanai has cycled for a while", time.Second, func() bool {
		cycles = slowestCycles(s.child.Output(), jobs+1)
		return len(cycles) > 10
	})
	f.first, f.cycle = cycles[0], median(cycles[1:])
	f.reading = medianOf(7, func() float64 {
		time.Sleep(time.Second)
		var status struct {
			Last struct{ Read float64 } `json:"last_cycle_ms"`
		}
		must(c.b, json.Unmarshal([]byte(c.Run(c.lanai(), "diagnose", "-S", "--json")), &status))
		return status.Last.Read
	})
	var lines int
	if f.showq, lines = s.timeShowq(9, showqPause); lines < jobs {
		c.b.Fatalf("showq printed %d lines for %d jobs", lines, jobs)
	}
	f.memory = s.peakMB()
	return f
}

// slowestCycles returns each second's slowest cycle over so many jobs, since
// the quick ones between polls read only a few.
func slowestCycles(log string, jobs int) (list []float64) {
	slowest := map[int64]time.Duration{}
	for line := range strings.Lines(log) {
		var entry struct {
			Time time.Time
			Msg  string
			Took time.Duration
			Jobs int
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "cycle" && entry.Jobs == jobs {
			slowest[entry.Time.Unix()] = max(slowest[entry.Time.Unix()], entry.Took)
		}
	}
	for _, second := range slices.Sorted(maps.Keys(slowest)) {
		list = append(list, ms(slowest[second]))
	}
	return list
}

func mauiWithQueue(c cluster) (f queueFigures) {
	s := c.startMaui(1, "")
	defer s.stop()
	f.cycle = medianOf(3, func() float64 { return mauiCycle(s.process) })
	f.showq, _ = s.timeShowq(3, 3*showqPause)
	c.Run(c.maui("bin/schedctl", "-s")...)
	s.awaitRest()
	f.showqAtRest, _ = s.timeShowq(5, showqPause)
	f.memory = s.peakMB()
	return f
}

// BenchmarkIdle counts the processor time that an empty cluster's scheduler and
// pbs_server use together. Three clusters run at once: one has no scheduler.
func BenchmarkIdle(b *testing.B) {
	const watch = time.Minute
	setting(b, "MAUI_PREFIX")
	ours, theirs, bare := newCluster(b, 8, 8), newCluster(b, 8, 8), newCluster(b, 8, 8)
	watched := []process{
		ours.startLanai("").process, ours.process("pbs_server"),
		theirs.startMaui(30, "").process, theirs.process("pbs_server"),
		bare.process("pbs_server"),
	}
	time.Sleep(5 * time.Second)
	percent := make([]float64, len(watched))
	add := func(sign float64) {
		for i, p := range watched {
			percent[i] += sign * 100 * p.cpu().Seconds() / watch.Seconds()
		}
	}
	add(-1)
	time.Sleep(watch)
	add(+1)
	report(b, row{what: "with pbs_server", unit: "%", lanai: percent[0] + percent[1], peer: "Maui", theirs: percent[2] + percent[3], bound: 0.5})
	report(b, row{what: "scheduler alone", unit: "%", lanai: percent[0], peer: "Maui", theirs: percent[2]})
	report(b, row{what: "pbs_server alone", unit: "%", lanai: percent[1], peer: "no scheduler", theirs: percent[4]})
}
