package demo

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"lanai/pbsproto/pbssim"
	"lanai/sched"
	"lanai/sched/store"
)

// A habit is a kind of job that a user keeps in the system. Each one that ends
// is replaced, so the cluster stays busy and the queue stays short.
type habit struct {
	user, name, queue string
	resources         string
	walltime          time.Duration
	keep              int // for each rack
	from              int // the step of the warm-up at which it begins

	idlesGPUs bool
	held      bool
	brief     bool // it ends within a minute or so, to keep the screen moving
}

const hour, minute = time.Hour, time.Minute

var habits = []*habit{
	{user: "dave", name: "jupyter", queue: "gpu", resources: "nodes=1:ppn=4:gpus=2:a100,mem=32gb", walltime: 24 * hour, keep: 1, idlesGPUs: true},
	{user: "alice", name: "finetune", queue: "gpu", resources: "nodes=1:ppn=16:gpus=4:h100,mem=256gb", walltime: 8 * hour, keep: 3},
	{user: "bob", name: "gromacs", queue: "gpu", resources: "nodes=1:ppn=6:gpus=1:l40s,mem=24gb", walltime: 3 * hour, keep: 7},
	{user: "carol", name: "alphafold", queue: "gpu", resources: "nodes=1:ppn=8:gpus=1:a100,mem=80gb", walltime: 4 * hour, keep: 7},
	{user: "erin", name: "wrf", queue: "batch", resources: "nodes=2:ppn=32", walltime: 6 * hour, keep: 1},
	{user: "frank", name: "orca", queue: "batch", resources: "nodes=1:ppn=12,mem=48gb", walltime: 3 * hour, keep: 8},
	{user: "carol", name: "assembly", queue: "bigmem", resources: "nodes=1:ppn=24,mem=900gb", walltime: 12 * hour, keep: 2},
	{user: "grace", name: "pretrain", queue: "gpu", resources: "nodes=1:ppn=48:gpus=8:h100,mem=800gb", walltime: 12 * hour, keep: 1, from: 3},
	{user: "erin", name: "climate", queue: "batch", resources: "nodes=4:ppn=32", walltime: 10 * hour, keep: 1, from: 4},
	{user: "frank", name: "summary", queue: "batch", resources: "nodes=1:ppn=1", walltime: 20 * minute, keep: 1, from: 4, held: true},
	{user: "dave", name: "typo", queue: "gpu", resources: "nodes=1:ppn=8:gpus=6:a100", walltime: 2 * hour, keep: 1, from: 5},
	{user: "dave", name: "unit-test", queue: "debug", resources: "nodes=1:ppn=2:gpus=1:l40s", walltime: 2 * minute, keep: 1, from: warmUpSteps, brief: true},
	{user: "bob", name: "analyse", queue: "debug", resources: "nodes=1:ppn=4", walltime: 2 * minute, keep: 4, from: warmUpSteps, brief: true},
}

// A user has a group, and has held so many cores and GPUs of each rack in the last weeks.
type user struct {
	name, group string
	cores, gpus float64
}

var users = []user{
	{"alice", "ml", 34, 8}, {"bob", "chem", 36, 5}, {"carol", "bio", 60, 3}, {"dave", "ml", 4, 2},
	{"erin", "climate", 50, 0}, {"frank", "chem", 70, 0}, {"grace", "ml", 6, 0.5},
}

// submit replaces the jobs that have left.
func (c *Cluster) submit() error {
	present, counts := map[string]bool{}, map[*habit]int{}
	for _, id := range c.server.JobIDs("QHWRSE") {
		present[id] = true
		counts[c.jobs[id]]++
	}
	maps.DeleteFunc(c.jobs, func(id string, _ *habit) bool { return !present[id] })
	for _, h := range habits {
		if c.steps < h.from {
			continue
		}
		nodes := c.nodes
		if h.brief {
			nodes = min(nodes, QuickNodes) // in a large cluster, replacing them would take a whole core
		}
		for range h.keep*nodes/DefaultNodes - counts[h] {
			id, err := c.server.Submit(c.jobOf(h))
			if err != nil {
				return fmt.Errorf("submit %s: %w", h.name, err)
			}
			c.jobs[id] = h
		}
	}
	return nil
}

func (c *Cluster) jobOf(h *habit) pbssim.Job {
	job := pbssim.Job{
		User: h.user, Name: h.name, Queue: h.queue, Hold: h.held,
		Resources: fmt.Sprintf("%s,walltime=%02d:%02d:00", h.resources, h.walltime/hour, h.walltime%hour/minute),
		RunTime:   time.Duration(float64(h.walltime) * (0.3 + 0.65*c.random.Float64())),
	}
	if h.brief {
		job.RunTime = 5*time.Second + time.Duration(c.random.Int64N(int64(minute/2)))
	}
	for _, u := range users {
		if u.name == h.user {
			job.Group = u.group
		}
	}
	return job
}

// seedHistory stores two weeks of usage, so that fairshare has something to show.
func (c *Cluster) seedHistory() error {
	const days, coresPerGPU = 14, 8
	now := sched.Time(c.Now().Unix())
	var figures []store.Figure
	for day := range sched.Time(days) {
		start := (now/sched.Time(sched.Day) - day) * sched.Time(sched.Day)
		window := sched.Window{Start: start, End: min(sched.Day.After(start), now)}
		used := map[sched.Credential]sched.Usage{}
		for _, u := range users {
			rate := sched.Usage{Cost: u.cores + coresPerGPU*u.gpus, CoreSeconds: u.cores, GPUSeconds: u.gpus}
			usage := rate.Times(float64(window.End-window.Start) * (0.7 + 0.6*c.random.Float64()) * float64(c.nodes) / DefaultNodes)
			owner := sched.Owner{User: u.name, Group: u.group, Queue: "batch"}
			if u.gpus > 0 {
				owner.Queue = "gpu"
			}
			for _, credential := range append(owner.Credentials(), sched.Credential{}) {
				used[credential] = used[credential].Plus(usage)
			}
		}
		for credential, usage := range used {
			figures = append(figures, store.Figure{Credential: credential, Window: window, Usage: usage})
		}
	}
	s, err := store.Open(c.config.StateDir)
	if err != nil {
		return err
	}
	return errors.Join(s.Import("demo", now, figures, []*sched.Reservation{c.course()}), s.Close())
}

// course keeps the last GPU node for tomorrow afternoon's students.
func (c *Cluster) course() *sched.Reservation {
	year, month, day := time.Now().Date()
	start := sched.Time(time.Date(year, month, day+1, 13, 0, 0, 0, time.Local).Unix())
	return &sched.Reservation{
		Name: "course.0", Creator: "demo", Windows: []sched.Window{{Start: start, End: (4 * sched.Hour).After(start)}},
		Nodes: []string{c.gpuNodes[len(c.gpuNodes)-1].name}, Each: sched.Resources{Cores: 16, GPUs: 4},
		ACL: sched.ACL{Groups: []string{"students"}},
	}
}
