package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"lanai/pbsproto"
)

// job is a request that every scheduler here can be given. Sizes are for each node.
type job struct {
	user                         string
	nodes, cores, gpus, memoryMB int64
	walltime                     int64
}

func (j job) resources() pbsproto.Attrs {
	nodes := fmt.Sprintf("%d:ppn=%d", j.nodes, j.cores)
	if j.gpus > 0 {
		nodes += fmt.Sprint(":gpus=", j.gpus)
	}
	attrs := pbsproto.Attrs{pbsproto.SetResource("nodes", nodes), pbsproto.SetResource("walltime", fmt.Sprint(j.walltime))}
	if j.memoryMB > 0 {
		attrs = append(attrs, pbsproto.SetResource("mem", fmt.Sprint(j.nodes*j.memoryMB, "mb")))
	}
	return attrs
}

// text is the request as qsub -l takes it.
func (j job) text() string {
	var parts []string
	for _, a := range j.resources() {
		parts = append(parts, a.Resource+"="+a.Value)
	}
	return strings.Join(parts, ",")
}

// A shape draws the size of one job.
type shape func(*rand.Rand) job

// oneNode jobs fit a node of 8 cores.
func oneNode(r *rand.Rand) job {
	return job{nodes: 1, cores: 1 + r.Int64N(8), memoryMB: 100 + r.Int64N(4000)}
}

// parallel jobs take 1 to 1,024 cores, on nodes of 16.
func parallel(r *rand.Rand) job {
	cores := int64(1) << r.IntN(11)
	return job{nodes: max(cores/16, 1), cores: min(cores, 16)}
}

// training jobs take up to 16 nodes of 64 cores, 8 GPUs and 512 GB.
func training(r *rand.Rand) job {
	j := job{nodes: 1, gpus: []int64{0, 1, 1, 1, 2, 4, 8, 8}[r.IntN(8)]}
	j.cores, j.memoryMB = 1+r.Int64N(8*max(j.gpus, 1)), 1+r.Int64N(60_000*max(j.gpus, 1))
	if j.gpus == 8 {
		j.nodes <<= r.IntN(5)
	}
	return j
}

// queueKind says how alike the jobs of a queue are.
type queueKind string

const (
	distinct   queueKind = "distinct"   // no two ask for the same
	repetitive queueKind = "repetitive" // each is one of 20 requests
)

var queueKinds = []queueKind{distinct, repetitive}

const users = 100

// jobs returns the same jobs every time. A longer list begins with the shorter.
func (kind queueKind) jobs(count int, draw shape) []job {
	const requests = 20
	r := rand.New(rand.NewPCG(1, 2))
	jobs, taken := make([]job, 0, count), map[job]bool{}
	for len(jobs) < count {
		j := draw(r)
		j.walltime = 600 + r.Int64N(86_400)
		if kind == repetitive && len(jobs) >= requests {
			j = jobs[r.IntN(requests)]
		} else if taken[j] {
			continue
		}
		taken[j], j.user = true, fmt.Sprint("u", r.IntN(users))
		jobs = append(jobs, j)
	}
	return jobs
}
