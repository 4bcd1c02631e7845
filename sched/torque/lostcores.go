package torque

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lanai/sched"
	"lanai/sched/torque/request"
	"lanai/sched/units"
)

// When a server with cgroups looks for a run of free threads for a task of -L or ncpus=, it
// can give the task one that is taken. From then until it restarts, it never again finds
// that thread's core wholly free, and none of its counts shows that. So lanai looks for
// a thread that two tasks have, and plans with one whole core fewer.

// lostCores is what is known of one node's cores that the server has lost in this way.
type lostCores struct {
	cores map[int]bool // those of which a thread was given out twice
	// refusals are the times at which the server found no whole cores where there should have
	// been some. Each stands, for a while, for a loss that was not seen.
	refusals []time.Time
}

// lostCoreCounts returns how many cores each node has lost. The caller holds the lock.
func (d *driverState) lostCoreCounts(now time.Time) map[string]int64 {
	counts := make(map[string]int64, len(d.lost))
	for node, lost := range d.lost {
		lost.refusals = slices.DeleteFunc(lost.refusals, func(at time.Time) bool { return now.Sub(at).Abs() > refusalCountsFor })
		counts[node] = int64(len(lost.cores) + len(lost.refusals))
	}
	return counts
}

// loseCores records a loss on a node, and drops the starts there that were planned without knowing of it.
func (d *driverState) loseCores(node string, record func(*lostCores)) {
	d.update(func() {
		if d.lost[node] == nil {
			d.lost[node] = &lostCores{cores: map[int]bool{}}
		}
		record(d.lost[node])
		d.callOff([]string{node})
	})
}

// noteSharedThreads looks for threads of a job that has just started that were taken already.
func (a *attempt) noteSharedThreads(ctx context.Context, j *Job) {
	if !j.takesRows {
		return
	}
	own := request.Entries(j.pinned.threads)
	for _, name := range a.nodes {
		if unit := a.shares[name].Unit; unit != "" && unit != sched.UnitThread {
			continue
		}
		n, others := a.driver.shared.nodeNow(a.cluster.Node(name))
		threads := slices.Concat(own[name]...)
		others = slices.DeleteFunc(others, func(other *Job) bool { return other.ID == j.ID })
		if len(sharedThreads(n, threads, others)) == 0 {
			continue
		}
		// A job that has left since has no cpuset.
		for i, other := range others {
			if s, err := fetchJob(ctx, a.client, other.ID); err == nil {
				others[i] = other.clone()
				others[i].pinned = s.pinned
			}
		}
		if shared := sharedThreads(n, threads, others); len(shared) > 0 {
			a.driver.shared.loseCores(name, func(lost *lostCores) {
				for _, thread := range shared {
					lost.cores[coreOf(n, thread)] = true
				}
			})
		}
	}
}

// coreOf names a thread's core by its first thread, where threads are numbered as Linux usually does.
func coreOf(n *Node, thread int) int { return thread % int(max(n.Topology.Cores, 1)) }

// sharedThreads returns those of a job's threads, which are sorted, that another task has or may
// have. A cpuset leaves out the idle threads of whole cores, and those that place=thread keeps.
func sharedThreads(n *Node, threads []int, others []*Job) (shared []int) {
	var listed []int // by jobs that have no whole cores
	wholeCores, keptThreads := false, false
	for _, other := range others {
		cpuset := slices.Concat(request.Entries(other.pinned.threads)[n.Name]...)
		has := func(unit sched.Unit) bool {
			return len(cpuset) > 0 && slices.ContainsFunc(other.Request.Parts, func(p sched.Part) bool { return p.Whole.Unit == unit })
		}
		shared = append(shared, slices.DeleteFunc(slices.Clone(cpuset), func(t int) bool { return !slices.Contains(threads, t) })...)
		if keptThreads = keptThreads || has(sched.UnitThread); has(sched.UnitCore) {
			wholeCores = true
		} else {
			listed = append(listed, cpuset...)
		}
	}
	for i, thread := range threads {
		// A core's later thread is given out only if its first is taken. If no cpuset shows by whom, the core is someone's whole.
		first := coreOf(n, thread)
		unexplained := !slices.Contains(threads, first) && !slices.Contains(listed, first)
		if i > 0 && thread == threads[i-1] || unexplained && (wholeCores || keptThreads) || i == 0 && keptThreads && len(threads) > 1 {
			shared = append(shared, thread)
		}
	}
	return shared
}

// suspectLostCores notes a refusal to place a job on each node where it wanted whole cores.
func (a *attempt) suspectLostCores() {
	for name, share := range a.shares {
		if share.Unit == sched.UnitCore {
			a.driver.shared.loseCores(name, func(lost *lostCores) { lost.refusals = append(lost.refusals, a.driver.now()) })
		}
	}
}

func describeLostCores(count int64) string {
	return fmt.Sprintf("Torque has lost count of %s, which no job can have whole until pbs_server restarts", units.Count(count, "core"))
}
