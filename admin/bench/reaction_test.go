package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const reactions = 21

// BenchmarkReaction times the way from an event to the first line of a job's script.
func BenchmarkReaction(b *testing.B) {
	for _, event := range []struct {
		name    string
		measure func(cluster) float64
		times   float64
	}{{"qsub", afterQsub, 3}, {"end", afterEnd, 2}} {
		b.Run(event.name, func(b *testing.B) {
			c := newCluster(b, 1, 1)
			under := func(s scheduler) float64 {
				defer s.stop()
				c.Qsub("alice", "true")
				idle := func() bool { return c.count("QRE") == 0 }
				c.Eventually("the first job has run", idle)
				defer c.Eventually("all jobs have run", idle)
				return event.measure(c)
			}
			report(b, row{unit: "ms", lanai: under(c.startLanai("")), peer: "pbs_sched", theirs: under(c.startPBSSched()), times: event.times})
		})
	}
}

// uneven returns pauses in seconds that spread the events evenly over the server's 250 ms wake-up loop.
func uneven(i int) float64 {
	return (400*time.Millisecond + time.Duration(i*8%reactions)*250*time.Millisecond/reactions).Seconds()
}

func afterQsub(c cluster) float64 {
	returned, started := c.stampFile("returned"), c.stampFile("started")
	script := c.WriteFile("/mnt/job", bash+stamp(started))
	var session string
	for i := range reactions {
		session += fmt.Sprintf("sleep %g\nqsub -o /dev/null -e /dev/null %s\n%s", uneven(i), script, stamp(returned))
	}
	c.RunAs("alice", "bash", "-ec", session)
	delays := c.stamps(started, reactions)
	for i, at := range c.stamps(returned, reactions) {
		delays[i] -= at
	}
	return median(delays)
}

func afterEnd(c cluster) float64 {
	file := c.stampFile("runs")
	for i := range reactions + 1 {
		pause := uneven(i)
		if i == 0 {
			pause += 2 // while the rest are queued
		}
		c.submit([]job{{nodes: 1, cores: 1, walltime: 60}}, fmt.Sprintf("%s%ssleep %g\n%s", bash, stamp(file), pause, stamp(file)))
	}
	return median(gaps(c.stamps(file, 2*(reactions+1))[1:]))
}

// BenchmarkStarts counts the starts a second when many jobs can start at once.
func BenchmarkStarts(b *testing.B) {
	b.Run("torque", func(b *testing.B) {
		setting(b, "MAUI_PREFIX")
		var ours, theirs []float64
		for range 3 {
			b.Run("lanai", func(b *testing.B) {
				ours = append(ours, startRate(b, func(c cluster) { c.startLanai("") }))
			})
			b.Run("maui", func(b *testing.B) {
				theirs = append(theirs, startRate(b, func(c cluster) { c.startMaui(1, "RESDEPTH 128\n") }))
			})
		}
		if len(ours) > 0 && len(theirs) > 0 {
			report(b, row{unit: perSecond, lanai: median(ours), peer: "Maui", theirs: median(theirs), times: 1})
		}
	})
	for _, kind := range queueKinds {
		b.Run("stand-in/"+string(kind), func(b *testing.B) {
			report(b, row{unit: perSecond, lanai: standInStartRate(b, kind), bound: 2000})
		})
	}
}

// startRate runs from the first script to the last, so that a scheduler's own start-up is left out.
func startRate(b *testing.B, start func(cluster)) float64 {
	const jobs = 500
	c := newCluster(b, 8, 64)
	file := c.stampFile("started")
	c.submit(slices.Repeat([]job{{nodes: 1, cores: 1, walltime: 3600}}, jobs), bash+stamp(file)+"exec sleep 3600\n")
	start(c)
	times := c.stamps(file, jobs)
	rate := (jobs - 1) * 1000 / (slices.Max(times) - slices.Min(times))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, perSecond)
	return rate
}
