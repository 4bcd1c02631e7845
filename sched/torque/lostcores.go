package torque

import (
	"context"
	"fmt"
	"maps"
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
	threads map[int]bool // those that were given out twice
	// refusals are the times at which the server found no whole cores where there should have
	// been some. Each stands, for a while, for a loss that was not seen.
	refusals []time.Time
}

// lostCoreCounts returns how many cores each node has lost. The caller holds the lock.
func (d *driverState) lostCoreCounts(now time.Time) map[string]int64 {
	counts := make(map[string]int64, len(d.lost))
	for node, lost := range d.lost {
		lost.refusals = slices.DeleteFunc(lost.refusals, func(at time.Time) bool { return now.Sub(at).Abs() > refusalCountsFor })
		counts[node] = int64(len(lost.threads) + len(lost.refusals))
	}
	return counts
}

// loseCores records a loss on a node, and drops the starts there that were planned without knowing of it.
func (d *driverState) loseCores(node string, record func(*lostCores)) {
	d.update(func() {
		if d.lost[node] == nil {
			d.lost[node] = &lostCores{threads: map[int]bool{}}
		}
		record(d.lost[node])
		d.callOff([]string{node})
	})
}

// noteSharedThreads looks for threads of a job that has just started that were taken already.
func (a *attempt) noteSharedThreads(ctx context.Context, j *Job) {
	own := request.Entries(j.pinned.threads)
	for _, name := range a.nodes {
		threads, twice := slices.Concat(own[name]...), map[int]bool{}
		for i := 1; i < len(threads); i++ {
			if threads[i] == threads[i-1] {
				twice[threads[i]] = true
			}
		}
		sharedWith := func(cpuset string) []int {
			return slices.DeleteFunc(slices.Concat(request.Entries(cpuset)[name]...), func(t int) bool { return !slices.Contains(threads, t) })
		}
		_, others := a.driver.shared.nodeNow(a.cluster.Node(name))
		for _, other := range others {
			if other.ID == j.ID || len(sharedWith(other.pinned.threads)) == 0 {
				continue
			}
			// It may have left since, and then has no cpuset.
			if s, err := fetchJob(ctx, a.client, other.ID); err == nil {
				for _, thread := range sharedWith(s.pinned.threads) {
					twice[thread] = true
				}
			}
		}
		if len(twice) > 0 {
			a.driver.shared.loseCores(name, func(lost *lostCores) { maps.Copy(lost.threads, twice) })
		}
	}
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
