package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
	"lanai/sched/torque"
)

// BenchmarkCycle is a cycle in which nothing has changed, on a full cluster with a long queue.
func BenchmarkCycle(b *testing.B) {
	const nodes, running, waiting = 5000, 10_000, 100_000
	dir := b.TempDir()
	sim, err := pbssim.Start(pbssim.Options{Home: filepath.Join(dir, "torque")})
	must(b, err)
	defer sim.Close()
	for i := range nodes {
		must(b, sim.AddNode(pbssim.Node{Name: fmt.Sprint("n", i), Cores: 16, GPUs: 8}))
	}
	config, err := parseConfig(dir, "comments = false")
	must(b, err)
	for i := range running + waiting {
		id, err := sim.Submit(pbssim.Job{User: fmt.Sprint("u", i%500), Resources: fmt.Sprint("nodes=1:ppn=8:gpus=4,walltime=", 9000+i%5000)})
		if must(b, err); i < running {
			must(b, sim.Run(id, fmt.Sprintf("n%d:ppn=8:gpus=4", i%nodes)))
		}
	}
	d, err := Open(b.Context(), Options{Config: config, Connect: torque.Connector(pbsproto.Config{})})
	must(b, err)
	ctx, stop := context.WithCancel(b.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx) }()
	defer func() { stop(); must(b, <-ended, d.Close()) }()
	must(b, d.Refresh(ctx), d.Refresh(ctx))

	var observe, plan, rest time.Duration
	for b.Loop() {
		must(b, d.afterCycle(ctx, func() {}))
		took := d.View().Timings
		observe, plan, rest = observe+took.Observe, plan+took.Plan, rest+took.Act+took.Record
	}
	for unit, sum := range map[string]time.Duration{"observe-ms": observe, "plan-ms": plan, "act+record-ms": rest} {
		b.ReportMetric(sum.Seconds()*1000/float64(b.N), unit)
	}
}
