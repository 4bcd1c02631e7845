package bench

import (
	"fmt"
	"path/filepath"
	"testing"
)

// BenchmarkImport converts a maui.cfg with so many nodes, and as many users.
func BenchmarkImport(b *testing.B) {
	for _, size := range []int{20, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			config := []byte(mauiBase + "FSPOLICY DEDICATEDPS\nFSWEIGHT 1\nFSUSERWEIGHT 10\n")
			for i := range size {
				config = fmt.Appendf(config, "NODECFG[n%d] MAXJOB=%d PARTITION=p%d\nUSERCFG[u%[1]d] MAXPROC=%[1]d1 FSTARGET=%[2]d\n", i, 1+i%16, i%2)
			}
			path := writeFile(b, filepath.Join(b.TempDir(), "maui.cfg"), config)
			report(b, row{unit: "ms", lanai: medianOf(5, func() float64 { return lanai(b, "import", path) })})
		})
	}
}

// BenchmarkSimulate replays so many GPU jobs, all different, on 64 nodes.
func BenchmarkSimulate(b *testing.B) {
	const apart = 370 // seconds
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			trace := []byte("user,submit,run,walltime,nodes,cores,gpus,memory_mb\n")
			for i, j := range distinct.jobs(size, training) {
				trace = fmt.Appendf(trace, "%s,%d,%d,%d,%d,%d,%d,%d\n",
					j.user, i*apart, j.walltime/4, j.walltime, j.nodes, j.nodes*j.cores, j.nodes*j.gpus, j.nodes*j.memoryMB)
			}
			path := writeFile(b, filepath.Join(b.TempDir(), "trace.csv"), trace)
			report(b, row{unit: "ms", lanai: lanai(b, "simulate", path, "--nodes", "64:ppn=64:gpus=8:mem=512gb")})
		})
	}
}
