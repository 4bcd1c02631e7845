package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner"
	"lanai/sched/torque/request"
)

// BenchmarkPlanning gives lanai's planner and Maui's simulator the same nodes and jobs.
func BenchmarkPlanning(b *testing.B) {
	const nodes, jobs = 1000, 4000
	for _, kind := range queueKinds {
		for _, depth := range []struct {
			promises, mauiCycles int
			times                float64
		}{{1, 10, 20}, {100, 5, 20}, {1000, 1, 100}} {
			b.Run(fmt.Sprintf("%s/depth=%d", kind, depth.promises), func(b *testing.B) {
				setting(b, "MAUI_PREFIX")
				queue := kind.jobs(jobs, parallel)
				theirs, running, waiting := newCluster(b, 1, 1).simulateMaui(nodes, queue, depth.promises, depth.mauiCycles)
				// Maui defers a few when its table of 1,024 reservations is full.
				if running == 0 || running+waiting < jobs*99/100 {
					b.Fatalf("of %d jobs, Maui runs %d and has %d waiting", jobs, running, waiting)
				}
				m := newModel(b, nodes, sched.Resources{Cores: 16, Memory: 64 * sched.GB}, queue, depth.promises)
				b.Logf("waiting: %d in lanai, %d in Maui", m.waiting(), waiting)
				report(b, row{what: "steady", unit: "ms", lanai: m.steady(), peer: "Maui", theirs: theirs, times: depth.times})
				report(b, row{what: "cold", unit: "ms", lanai: m.cold(), peer: "Maui", theirs: theirs})
				report(b, row{what: "after an end", unit: "ms", lanai: m.afterEnd(), peer: "Maui", theirs: theirs})
			})
		}
	}
}

// BenchmarkScale plans a GPU cluster that is beyond Maui, and one a tenth of its size.
func BenchmarkScale(b *testing.B) {
	for _, kind := range queueKinds {
		b.Run(string(kind), func(b *testing.B) {
			full := func(nodes, waiting int) *model {
				queue := kind.jobs(2*waiting, training)
				m := newModel(b, nodes, gpuNode, queue[:4*nodes], 100)
				for next := 4 * nodes; m.waiting() < waiting; m.settle() {
					more := waiting - m.waiting()
					m.submit(queue[next : next+more])
					next += more
				}
				return m
			}
			tenth := full(500, 10_000).steady()
			m := full(5000, 100_000)
			whole := m.steady()
			report(b, row{what: "steady", unit: "ms", lanai: whole, bound: 250})
			report(b, row{what: "against a tenth", unit: "times", lanai: whole / tenth, bound: 13})
			report(b, row{what: "cold", unit: "ms", lanai: m.cold()})
			report(b, row{what: "after an end", unit: "ms", lanai: m.afterEnd()})
		})
	}
}

var gpuNode = sched.Resources{Cores: 64, GPUs: 8, Memory: 512 * sched.GB}

// model is a cluster that exists only as the planner's input.
type model struct {
	b         *testing.B
	policy    *sched.Policy
	planner   *planner.Planner
	state     sched.Snapshot
	ledger    *fairshare.Ledger
	submitted int
}

// newModel fills the nodes in order of arrival, as Maui does, so that both have
// the same work left. From then on the policy is lanai's default, but for its depth.
func newModel(b *testing.B, nodes int, capacity sched.Resources, jobs []job, depth int) *model {
	m := &model{b: b, policy: sched.DefaultPolicy()}
	m.policy.Backfill.Depth = depth
	m.state = sched.Snapshot{Now: sched.Time(time.Now().Unix())}
	m.ledger = fairshare.NewLedger(m.policy.Fairshare)
	for i := range nodes {
		m.state.Nodes = append(m.state.Nodes, &sched.Node{Name: fmt.Sprint("n", i), Capacity: capacity})
	}
	m.submit(jobs)
	arrival := sched.DefaultPolicy()
	arrival.Priority.Smallness.Weight, arrival.Backfill.Order = 0, sched.BackfillPriority
	m.planner = planner.New(arrival)
	m.cycle()
	for i := range users {
		m.ledger.Charge(sched.Owner{User: fmt.Sprint("u", i)}, sched.Usage{Cost: float64(1 + i)}, m.state.Now-3600, m.state.Now)
	}
	m.planner, m.state.Promises = planner.New(m.policy), nil
	m.settle()
	return m
}

func (m *model) submit(jobs []job) {
	for _, j := range jobs {
		parsed, err := request.ParseText(j.text(), nil)
		must(m.b, err)
		m.submitted++
		since := m.state.Now - 200_000 + sched.Time(m.submitted)
		m.state.Jobs = append(m.state.Jobs, &sched.Job{
			ID: fmt.Sprint(m.submitted), User: j.user, Group: "staff", Queue: "batch", Submitted: since, Eligible: since, Request: parsed.Request,
		})
	}
}

func (m *model) waiting() (count int) {
	for _, j := range m.state.Jobs {
		if j.State == sched.Waiting {
			count++
		}
	}
	return count
}

// cycle plans, a second later than last time, and carries the plan out. Only the planning is timed.
func (m *model) cycle() (milliseconds float64, starts int) {
	m.state.Now++
	snapshot := m.state
	var plan *planner.Plan
	milliseconds = timed(func() { plan = m.planner.Plan(&snapshot, m.ledger) })
	if len(plan.Waiting)+len(plan.Starts) != m.waiting() || slices.ContainsFunc(plan.Waiting, func(w sched.Wait) bool { return w.Reason.Text == "" }) {
		m.b.Fatal("a job has neither a start nor a reason")
	}
	placements := map[*sched.Job]sched.Placement{}
	for _, start := range plan.Starts {
		placements[start.Job] = start.Placement
	}
	m.state.Jobs, m.state.Promises = slices.Clone(m.state.Jobs), plan.Promises
	for i, j := range m.state.Jobs {
		if placement := placements[j]; placement != nil {
			running := *j
			running.State, running.Started, running.Placement = sched.Running, m.state.Now, placement
			m.state.Jobs[i] = &running
		}
	}
	return milliseconds, len(plan.Starts)
}

func (m *model) settle() {
	for starts := 1; starts > 0; {
		_, starts = m.cycle()
	}
}

// after returns the median time of a cycle that follows a change.
func (m *model) after(count int, change func()) float64 {
	return medianOf(count, func() float64 {
		change()
		milliseconds, _ := m.cycle()
		return milliseconds
	})
}

func (m *model) steady() float64 { return m.after(31, func() {}) }

// cold is a cycle with nothing kept from the last, not even promises.
func (m *model) cold() float64 {
	return m.after(5, func() { m.planner, m.state.Promises = planner.New(m.policy), nil })
}

func (m *model) afterEnd() float64 {
	return m.after(15, func() {
		i := slices.IndexFunc(m.state.Jobs, func(j *sched.Job) bool { return j.State == sched.Running })
		m.state.Jobs = slices.Delete(m.state.Jobs, i, i+1)
	})
}
