package sim

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lanai/conf"
	"lanai/sched"
)

// publicTrace reads one of the public traces, which are not part of the repository.
func publicTrace(t testing.TB, name string, nodes ...string) *Trace {
	t.Helper()
	folder := os.Getenv("LANAI_SHARED")
	if folder == "" {
		t.Skip("set LANAI_SHARED to the folder that holds field/traces to replay the public traces")
	}
	trace, err := Read([]string{filepath.Join(folder, "field", "traces", name)}, mustNodes(t, nodes...))
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func mustNodes(t testing.TB, specs ...string) []*sched.Node {
	t.Helper()
	nodes, err := ParseNodes(specs)
	if err != nil {
		t.Fatal(err)
	}
	return nodes
}

func mustPolicy(t testing.TB, toml string) *sched.Policy {
	t.Helper()
	config, err := conf.Parse([]byte(toml))
	if err != nil {
		t.Fatal(err)
	}
	return config.Policy
}

func easy(t testing.TB) *sched.Policy {
	t.Helper()
	config, err := conf.Load("testdata/easy.toml")
	if err != nil {
		t.Fatal(err)
	}
	return config.Policy
}

func mustReplay(t testing.TB, jobs []*Job, nodes []*sched.Node, policy *sched.Policy) *Result {
	t.Helper()
	result, err := Replay(t.Context(), jobs, nodes, policy, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// newJob makes a job for one node. Its submit time counts from undated.
func newJob(id, user string, submit, run, walltime sched.Duration, size sched.Resources) *Job {
	at := submit.After(undated)
	return &Job{Run: run, Job: sched.Job{
		ID: id, User: user, Queue: defaultQueue, Submitted: at, Eligible: at, Rerunnable: true,
		Request: sched.Request{Walltime: walltime, Parts: []sched.Part{{Tasks: 1, Task: size}}},
	}}
}

// mixedWorkload builds four weeks of a GPU cluster that also takes CPU jobs. The
// recipe was fixed before any policy was run on it; docs/testing.md describes it.
func mixedWorkload(t testing.TB, seed uint64) ([]*Job, []*sched.Node) {
	t.Helper()
	const (
		period   = 28 * sched.Day
		load     = 0.85
		gpuNodes = "32:ppn=48:gpus=8:mem=384gb" // as in the Venus cluster
		cpuNodes = "8:ppn=48:mem=192gb"
	)
	random := rand.New(rand.NewPCG(seed, 0))
	nodes := mustNodes(t, gpuNodes, cpuNodes)
	capacity := Capacity(nodes)

	var jobs []*Job
	var coreSeconds, gpuSeconds float64
	draw := func(from []*Job, enough func() bool) {
		random.Shuffle(len(from), func(a, b int) { from[a], from[b] = from[b], from[a] })
		for ; !enough(); from = from[1:] {
			if len(from) == 0 {
				t.Fatal("the trace has too few jobs for this load")
			}
			j, total := from[0], from[0].Request.Total()
			j.Request.Walltime = sched.Duration(float64(j.Run) * (1 + 9*random.Float64()))
			coreSeconds += float64(total.Cores) * float64(j.Run)
			gpuSeconds += float64(total.GPUs) * float64(j.Run)
			jobs = append(jobs, j)
		}
	}

	var gpuJobs []*Job
	helios := publicTrace(t, "helios-venus-all-gpu-jobs.csv.gz", gpuNodes)
	for _, j := range helios.Jobs {
		since := sched.Duration(j.Submitted-helios.Origin) - 140*sched.Day
		if since < 0 || since >= period || j.Request.Total().GPUs > capacity.GPUs/4 {
			continue
		}
		for i := range j.Request.Parts {
			task := &j.Request.Parts[i].Task
			task.Cores, task.Memory = 4*task.GPUs, sched.Bytes(task.GPUs)*32*sched.GB
		}
		j.Submitted, j.Eligible = since.After(undated), since.After(undated)
		j.User = fmt.Sprint("gpu", random.IntN(40))
		gpuJobs = append(gpuJobs, j)
	}
	draw(gpuJobs, func() bool { return gpuSeconds >= load*float64(capacity.GPUs)*float64(period) })

	var cpuJobs []*Job
	ctc := publicTrace(t, "CTC-SP2-1996-3.1-cln.swf.gz")
	for _, j := range ctc.Jobs {
		if since := sched.Duration(j.Submitted - ctc.Origin); since < 4*period {
			j.Submitted, j.Eligible = (since % period).After(undated), (since % period).After(undated)
			j.Queue, j.Request.Parts[0].Task.Memory = defaultQueue, 2*sched.GB
			cpuJobs = append(cpuJobs, j)
		}
	}
	draw(cpuJobs, func() bool { return coreSeconds >= load*float64(capacity.Cores)*float64(period) })

	slices.SortStableFunc(jobs, byArrival)
	return jobs, nodes
}
