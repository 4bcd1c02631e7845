package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/tools/cover"

	"lanai/sched"
	"lanai/sched/planner"
)

var growthSize = flag.Int("growth.size", 0, "run TestGrowthWorkload at this size")

// workloads each ask for work in proportion to n.
var workloads = []struct {
	name string
	n    int
	run  func(d dice, n int)
}{
	{"users-at-a-limit", 500, func(d dice, n int) { usersAtALimit(d, n, false) }},
	{"users-with-rules-of-their-own", 500, func(d dice, n int) { usersAtALimit(d, n, true) }},
	{"like-parts", 100, func(d dice, n int) { manyParts(d, 2*n, n, func(int) int64 { return 32 }) }},
	{"unlike-parts", 8, func(d dice, n int) { manyParts(d, 200, n, func(i int) int64 { return int64(32 - i) }) }},
	{"parts-on-the-same-nodes", 50, partsOnTheSameNodes},
	{"users-kept-apart", 500, usersKeptApart},
	{"sizes-that-do-not-compare", 500, sizesThatDoNotCompare},
	{"jobs-past-a-waiting-limit", 500, jobsPastAWaitingLimit},
	{"preemptors", 300, func(d dice, n int) { hopelessPreemptors(d, n, 1) }},
	{"preemptors-of-two-parts", 300, func(d dice, n int) { hopelessPreemptors(d, n, 2) }},
	{"reservations-of-nodes", 100, func(d dice, n int) { manyReservations(d, n, sched.Resources{}, "nobody") }},
	{"reservations-of-cores", 100, func(d dice, n int) { manyReservations(d, n, sched.Resources{Cores: 1}, "nobody") }},
	{"reservations-in-use", 100, func(d dice, n int) { manyReservations(d, n, sched.Resources{Cores: 1}, "ann") }},
}

func fullCluster(nodes int) *sched.Snapshot {
	s := &sched.Snapshot{Now: monday}
	for i := range nodes {
		s.Nodes = append(s.Nodes, &sched.Node{Name: fmt.Sprint("n", i), Capacity: sched.Resources{Cores: 32, Memory: 64 * sched.GB}})
	}
	return s
}

// add submits a job, which is running if it is given a node.
func (d dice) add(s *sched.Snapshot, user, queue string, on *sched.Node, parts ...sched.Part) {
	j := &sched.Job{
		ID: fmt.Sprint(len(s.Jobs)), User: user, Group: "staff", Queue: queue, Rerunnable: true, Submitted: monday, Eligible: monday - sched.Time(d.IntN(3*86400)),
		Request: sched.Request{Walltime: 2*sched.Hour + sched.Duration(d.IntN(86400)), Parts: parts},
	}
	if on != nil {
		j.State, j.Started, j.Placement = sched.Running, monday-3600, sched.Placement{{Node: on.Name, Held: parts[0].Task}}
	}
	s.Jobs = append(s.Jobs, j)
}

func task(cores int64) sched.Part { return sched.Part{Tasks: 1, Task: sched.Resources{Cores: cores}} }

func planTwice(p *sched.Policy, s *sched.Snapshot) {
	twice := planner.New(p)
	s.Promises = twice.Plan(s, nil).Carried()
	twice.Plan(s, nil)
}

func usersAtALimit(d dice, users int, ownRules bool) {
	p := sched.DefaultPolicy()
	p.Rules[sched.Credential{Kind: sched.User, Name: sched.Everyone}] = &sched.Rule{Limits: sched.Limits{Jobs: sched.Limit(1)}}
	s := fullCluster(users / 16)
	s.Caps.MaxRunning = sched.Limit(int64(2 * users))
	for i := range users {
		user := fmt.Sprint("u", i)
		if ownRules {
			p.Rules[sched.Credential{Kind: sched.User, Name: user}] = &sched.Rule{Priority: new(int64(i % 7))}
		}
		d.add(s, user, "batch", s.Nodes[i%len(s.Nodes)], task(1))
		d.add(s, user, "batch", nil, task(1))
		d.add(s, user, "batch", nil, task(1))
	}
	planTwice(p, s)
}

func manyParts(d dice, nodes, parts int, cores func(part int) int64) {
	p := sched.DefaultPolicy()
	s := fullCluster(nodes)
	for _, n := range s.Nodes {
		d.add(s, "bob", "batch", n, task(32))
	}
	var request []sched.Part
	for i := range parts {
		request = append(request, task(cores(i)))
	}
	d.add(s, "ann", "batch", nil, request...)
	planTwice(p, s)
}

// partsOnTheSameNodes asks for two kinds of node, where every node is of both kinds.
func partsOnTheSameNodes(d dice, tasks int) {
	p := sched.DefaultPolicy()
	s := fullCluster(3 * tasks)
	for _, n := range s.Nodes {
		n.Properties = []string{"a", "b"}
		d.add(s, "bob", "batch", n, task(32))
	}
	whole := sched.Resources{Cores: 32}
	d.add(s, "ann", "batch", nil, sched.Part{Tasks: int64(tasks), Task: whole, Properties: []string{"a"}}, sched.Part{Tasks: int64(tasks), Task: whole, Properties: []string{"b"}})
	planTwice(p, s)
}

func usersKeptApart(d dice, users int) {
	p := sched.DefaultPolicy()
	p.Placement.Access = sched.SameUser
	s := fullCluster(10)
	for _, n := range s.Nodes {
		d.add(s, "bob", "batch", n, task(1))
	}
	for i := range users {
		d.add(s, fmt.Sprint("u", i), "batch", nil, task(1))
	}
	planTwice(p, s)
}

// sizesThatDoNotCompare has jobs that each want more memory than the last, for less time, so none rules out another.
func sizesThatDoNotCompare(d dice, jobs int) {
	s := fullCluster(10)
	most := task(1)
	most.Task.Memory = 63 * sched.GB
	for _, n := range s.Nodes {
		d.add(s, "bob", "batch", n, most)
	}
	for i := range jobs {
		part := task(1)
		part.Task.Memory = 2*sched.GB + sched.Bytes(i)*sched.MB
		d.add(s, "ann", "batch", nil, part)
		s.Jobs[len(s.Jobs)-1].Request.Walltime = sched.Day - sched.Duration(i)
	}
	planTwice(sched.DefaultPolicy(), s)
}

// jobsPastAWaitingLimit has a user with none of her jobs in line, as another's has filled their group's limit.
func jobsPastAWaitingLimit(d dice, jobs int) {
	p, s := sched.DefaultPolicy(), fullCluster(jobs/10)
	one := sched.Limits{WaitingJobs: sched.Limit(1)}
	p.Rules[sched.Credential{Kind: sched.Group, Name: "staff"}] = &sched.Rule{Limits: one}
	p.Rules[sched.Credential{Kind: sched.User, Name: "ann"}] = &sched.Rule{Limits: one, Priority: new(int64(-100_000))}
	s.Reservations = []*sched.Reservation{{Name: "r", Nodes: []string{"n0"}, Windows: []sched.Window{{Start: monday, End: monday + 60}}}}
	for _, n := range s.Nodes {
		d.add(s, "bob", "batch", n, task(32))
	}
	d.add(s, "bob", "batch", nil, task(1))
	for range jobs {
		d.add(s, "ann", "batch", nil, task(1))
	}
	planTwice(p, s)
}

// hopelessPreemptors each want more of a node than its victims hold. The victims grow with them.
func hopelessPreemptors(d dice, preemptors, parts int) {
	p := sched.DefaultPolicy()
	p.Preemption.Mode = sched.PreemptRequeue
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "urgent"}] = &sched.Rule{Preemptor: new(true)}
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "spare"}] = &sched.Rule{Preemptible: new(true)}
	s := fullCluster(20)
	for _, n := range s.Nodes {
		n.Capacity.Cores = int64(1 + preemptors/30)
		d.add(s, "bob", "batch", n, task(1))
		for range n.Capacity.Cores - 1 {
			d.add(s, "bob", "spare", n, task(1))
		}
	}
	for range preemptors {
		whole := task(s.Nodes[0].Capacity.Cores)
		whole.Task.Memory = sched.Bytes(d.upTo(60_000)) * sched.MB
		d.add(s, "ann", "urgent", nil, []sched.Part{whole, task(1)}[:parts]...)
	}
	planTwice(p, s)
}

func manyReservations(d dice, count int, each sched.Resources, user string) {
	p := sched.DefaultPolicy()
	s := fullCluster(4)
	for i := range count {
		start := sched.Duration(d.IntN(1440)) * sched.Minute
		p.Standing = append(p.Standing, &sched.Standing{
			Name: fmt.Sprint("r", i), Start: start, End: start + sched.Minute, Count: 2, Each: each, ACL: sched.ACL{Users: []string{user}},
		})
	}
	for _, n := range s.Nodes {
		d.add(s, "ann", "batch", n, task(16))
		d.add(s, "bob", "batch", nil, task(32))
		d.add(s, "cat", "batch", nil, task(4))
	}
	planTwice(p, s)
}

// TestGrowthWorkload is run by TestWorkGrowsInProportion, in a program that counts statements.
func TestGrowthWorkload(t *testing.T) {
	for _, w := range workloads {
		if *growthSize > 0 {
			t.Run(w.name, func(*testing.T) { w.run(dice{rand.New(rand.NewPCG(1, 1))}, *growthSize) })
		}
	}
}

// Work is the number of lanai's statements that run, as Go's coverage counters give it.
// That is the same on every machine, and counts loops that nobody thought to count.
func TestWorkGrowsInProportion(t *testing.T) {
	dir := t.TempDir()
	program, profile := filepath.Join(dir, "counting.test"), filepath.Join(dir, "counts")
	run := func(t *testing.T, name string, args ...string) {
		t.Helper()
		if output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, output)
		}
	}
	run(t, "go", "test", "-c", "-o", program, "-covermode=count", "-coverpkg=lanai/sched/...", ".")
	statements := func(t *testing.T, workload string, size int) (sum int) {
		run(t, program, "-test.run=^TestGrowthWorkload$/^"+workload+"$", "-growth.size="+strconv.Itoa(size), "-test.coverprofile="+profile)
		files, err := cover.ParseProfiles(profile)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			for _, block := range file.Blocks {
				sum += block.NumStmt * block.Count
			}
		}
		return sum
	}
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			small, large := statements(t, w.name, w.n), statements(t, w.name, 4*w.n)
			t.Logf("%d statements, then %d: %.1f times", small, large, float64(large)/float64(small))
			if small < 10*w.n || large > 6*small {
				t.Error("four times the work must cost at most six times as much")
			}
		})
	}
}

// Anyone may ask about any request, so the planner must keep nothing of it.
func TestQuestionsLeaveNothingBehind(t *testing.T) {
	p := sched.DefaultPolicy()
	plan := planner.New(p).Plan(fullCluster(100), nil)
	inUse := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := inUse()
	for i := range 50 {
		j := &sched.Job{ID: "asked", User: fmt.Sprint("u", i), Queue: "batch"}
		for part := range sched.MaxParts - i {
			j.Request.Parts = append(j.Request.Parts, task(int64(1+part%2)))
		}
		if estimate := plan.Estimate(j); estimate.Reason.Cause != sched.Impossible {
			t.Fatalf("a request for thousands of 100 nodes gets %+v", estimate)
		}
	}
	if after := inUse(); after > before+1<<20 {
		t.Errorf("50 questions left %d kB behind", (after-before)>>10)
	}
	runtime.KeepAlive(plan)
}
