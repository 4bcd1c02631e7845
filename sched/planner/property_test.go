package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"lanai/sched"
	"lanai/sched/planner"
)

var worlds = flag.Int("worlds", 100, "how many random clusters each property is tried on")

// dice makes the random parts of a world.
type dice struct{ *rand.Rand }

func (d dice) upTo(n int64) int64 { return 1 + d.Int64N(n) }
func (d dice) oneIn(n int) bool   { return d.IntN(n) == 0 }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

var someUsers = []string{"ann", "bob", "cat", "dan"}

func (d dice) bound(most int64) sched.Bound {
	if !d.oneIn(5) {
		return sched.Bound{}
	}
	hard := d.upTo(most)
	return sched.Bound{Set: true, Soft: oneOf(d, hard, hard, d.upTo(hard)), Hard: hard}
}

func (d dice) limits() sched.Limits {
	return sched.Limits{
		Jobs: d.bound(5), Cores: d.bound(24), GPUs: d.bound(6), Nodes: d.bound(4),
		CoreSeconds: d.bound(60 * 3600), WaitingJobs: d.bound(4),
	}
}

func (d dice) acl() sched.ACL {
	return oneOf(d, sched.ACL{}, sched.ACL{Users: []string{oneOf(d, someUsers...)}}, sched.ACL{MaxWalltime: sched.Hour})
}

func (d dice) part() sched.Resources {
	return oneOf(d, sched.Resources{}, sched.Resources{Cores: d.upTo(4)}, sched.Resources{Cores: 1, GPUs: 1})
}

func (d dice) policy() *sched.Policy {
	p, yes := sched.DefaultPolicy(), true
	p.Backfill.Order = oneOf(d, sched.BackfillSmallest, sched.BackfillSmallest, sched.BackfillPriority, sched.BackfillOff)
	p.Backfill.Depth, p.Backfill.Slack = oneOf(d, 1, 1, 2, 100), oneOf(d, 0, sched.Hour, p.Backfill.Slack)
	p.Placement.Strategy = oneOf(d, sched.Pack, sched.Pack, sched.Spread, sched.LeastLoad, sched.FirstFit)
	p.Placement.Access = oneOf(d, sched.Shared, sched.Shared, sched.Shared, sched.Shared, sched.SameUser)
	p.Placement.KeepCores = d.Int64N(3)
	p.Placement.NodeSets, p.Placement.MixNodeSets = oneOf(d, nil, nil, []string{"old", "new"}), d.oneIn(2)
	p.Preemption.Mode = oneOf(d, sched.PreemptOff, sched.PreemptOff, sched.PreemptRequeue, sched.PreemptSuspend, sched.PreemptCancel)
	p.Fairshare.UsersWithin = oneOf(d, "", sched.Group)
	p.Priority.GroupShare.Weight = oneOf[float64](d, 0, 0, sched.StrongShareWeight)
	p.Cluster = []sched.Named{{Name: "licence", Count: d.upTo(3)}}
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "urgent"}] = &sched.Rule{Preemptor: &yes}
	p.Rules[sched.Credential{Kind: sched.QueueKind, Name: "spare"}] = &sched.Rule{Preemptible: &yes}
	if d.oneIn(2) {
		p.Rules[sched.Credential{Kind: sched.User, Name: sched.Everyone}] = &sched.Rule{Limits: d.limits()}
		p.Rules[sched.Credential{Kind: sched.Group, Name: "g0"}] = &sched.Rule{Limits: d.limits()}
	}
	if d.oneIn(4) {
		p.Standing = []*sched.Standing{{
			Name: "daily", Start: sched.Duration(d.upTo(23)) * sched.Hour, End: sched.Duration(d.upTo(23)) * sched.Hour,
			Days: oneOf(d, nil, []time.Weekday{time.Monday}), Count: 1, Each: d.part(), ACL: d.acl(),
		}}
	}
	return p
}

func (d dice) node(i int) *sched.Node {
	n := &sched.Node{
		Name: fmt.Sprint("n", i), Properties: []string{oneOf(d, "old", "new")}, Load: d.Float64(),
		Capacity:  sched.Resources{Cores: oneOf[int64](d, 4, 8, 8), GPUs: oneOf[int64](d, 0, 0, 2, 4), Memory: oneOf(d, 16*sched.GB, 64*sched.GB)},
		Partition: oneOf(d, "", "", "", "", "", "annex"), MaxJobs: oneOf[int64](d, 0, 0, 0, 0, 2),
		Access: oneOf(d, "", "", "", "", "", "", sched.SameUser, sched.Exclusive),
	}
	if n.Capacity.GPUs == 0 && d.oneIn(4) {
		addCards(n, []string{"small16", "large80", oneOf(d, "small16", "large80")})
	} else if d.oneIn(3) {
		n.Capacity.Named = []sched.Named{{Name: "fpga", Count: d.upTo(2)}}
	}
	return n
}

func (d dice) job(id int, w *world) *sched.Job {
	user := d.IntN(len(someUsers))
	j := &sched.Job{
		ID: fmt.Sprint(id), User: someUsers[user], Group: fmt.Sprint("g", user/2), Rerunnable: !d.oneIn(5),
		Queue: oneOf(d, "batch", "batch", "batch", "spare", "urgent"),
	}
	r := &j.Request
	r.Walltime = sched.Duration(d.upTo(24)) * oneOf(d, sched.Minute, sched.Minute, 10*sched.Minute, 10*sched.Minute, 10*sched.Minute, 3*sched.Hour)
	for range oneOf(d, 1, 1, 1, 1, 1, 2, 3) {
		r.Parts = append(r.Parts, sched.Part{
			Tasks: oneOf[int64](d, 1, 1, 1, 2, 3), Packed: d.oneIn(4), Properties: oneOf(d, nil, nil, nil, nil, []string{"new"}),
			Task: sched.Resources{Cores: oneOf[int64](d, 1, 1, 2, 4, 8), GPUs: oneOf[int64](d, 0, 0, 0, 1, 2), Memory: sched.Bytes(d.IntN(3)) * 6 * sched.GB},
		})
	}
	switch d.IntN(20) {
	case 0:
		r.Named = []sched.Named{{Name: "licence", Count: 1}}
	case 1:
		r.Named = []sched.Named{{Name: "fpga", Count: 1}}
	case 2:
		r.Access = sched.Exclusive
	case 3:
		r.Access = sched.SameUser
	case 4:
		r.Parts[0].Host = oneOf(d, w.Nodes...).Name
		r.Parts[0].Tasks = 1
	case 5:
		j.NotBefore = w.Now + sched.Time(d.upTo(7200))
	case 6:
		r.Reservation = "r"
	case 8:
		r.Access = sched.DistinctUsers
	case 9:
		r.AnyReservation = true
	case 10:
		r.Partitions = []string{"annex", oneOf(d, "other", sched.DefaultPartition)}
	case 7:
		r.Parts[0].Task.GPUs, r.Parts[0].Properties = 1, []string{oneOf(d, "small16", "large80")}
	}
	return j
}

func (d dice) reservation(w *world) *sched.Reservation {
	start := w.Now + sched.Time(d.IntN(8*3600))
	return &sched.Reservation{
		Name: "r", Windows: []sched.Window{{Start: start, End: start + sched.Time(d.upTo(8*3600))}},
		Nodes: []string{oneOf(d, w.Nodes...).Name, oneOf(d, w.Nodes...).Name}, Each: d.part(), ACL: d.acl(),
	}
}

// eachWorld runs a property on seeded random clusters, with every plan inspected.
func eachWorld(t *testing.T, property func(t *testing.T, d dice, w *world)) {
	for seed := range *worlds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(uint64(seed), 1))}
			w := newWorld(d.policy(), monday)
			for i := range 1 + d.IntN(7) {
				n := d.node(i)
				if i > 0 && d.oneIn(2) {
					n.Capacity, n.Cards = w.Nodes[i-1].Capacity, w.Nodes[i-1].Cards
				}
				w.Nodes = append(w.Nodes, n)
			}
			if d.oneIn(2) {
				w.Reservations = append(w.Reservations, d.reservation(w))
			}
			if d.oneIn(4) {
				w.Caps = sched.Caps{MaxRunning: sched.Limit(4 + d.upTo(8)), MaxUserRunning: sched.Limit(d.upTo(4)), MaxGroupRunning: sched.Limit(d.upTo(6))}
			}
			if d.oneIn(6) {
				oneOf(d, w.Nodes...).ACL = &sched.ACL{Users: someUsers[1:3]}
			}
			w.inspect = newInspector(t, w.policy).inspect
			property(t, d, w)
		})
	}
}

// arrive submits jobs at random times, calling between after each.
func arrive(d dice, w *world, overruns bool, between func()) {
	for id := range 40 {
		j := d.job(id, w)
		runs := oneOf(d, j.Request.Walltime, sched.Duration(d.upTo(int64(j.Request.Walltime))))
		if overruns && d.oneIn(8) {
			runs += sched.Duration(d.upTo(1800))
		}
		w.submit(j, runs)
		if between(); d.oneIn(2) {
			w.runUntil(w.Now + sched.Time(d.IntN(1800)))
		}
	}
}

// expectDrained lets the queue run dry. Only jobs that could never start may be left.
func expectDrained(t *testing.T, w *world) {
	w.runUntil((60 * sched.Day).After(w.Now))
	for _, j := range w.Jobs {
		alone := w.Snapshot
		alone.Jobs, alone.Promises = []*sched.Job{j}, nil
		if plan := planner.New(w.policy).Plan(&alone, w.ledger); j.State != sched.Waiting || len(plan.Starts)+len(plan.Carried()) > 0 {
			t.Fatalf("job %s is left behind in state %q: %+v", j.ID, j.State, w.plan.Explain(j))
		}
	}
}

func TestPromisesAreKept(t *testing.T) {
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		inspect, due := w.inspect, map[string]sched.Time{}
		w.inspect = func(s *sched.Snapshot, plan *planner.Plan) {
			inspect(s, plan)
			for _, start := range plan.Starts {
				if latest, promised := due[start.Job.ID]; promised && s.Now > latest {
					t.Fatalf("job %s was promised %d and starts at %d", start.Job.ID, latest, s.Now)
				}
				delete(due, start.Job.ID)
			}
			for _, wait := range plan.Waiting {
				latest, promised := due[wait.Job.ID]
				if wait.Reason.Cause == sched.NoAccess {
					// Its reservation is over, and so it would have started by now.
					promised = promised && s.Now >= latest
				}
				if promised && (wait.Promise == 0 || wait.Promise > latest) {
					t.Fatalf("at %d job %s's promise moves from %d to %d: %v", s.Now, wait.Job.ID, latest, wait.Promise, plan.Delays)
				}
				if wait.Promise != 0 {
					due[wait.Job.ID] = wait.Promise
				}
			}
		}
		arrive(d, w, false, func() {
			if d.oneIn(10) {
				w.planner = planner.New(w.policy)
			}
		})
		expectDrained(t, w)
	})
}

func TestFaultsNeverOvercommitOrStrand(t *testing.T) {
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		inspect := w.inspect
		w.inspect = func(s *sched.Snapshot, plan *planner.Plan) {
			inspect(s, plan)
			for _, was := range s.Promises {
				if was.GiveUp != 0 {
					continue
				}
				i := slices.IndexFunc(plan.Waiting, func(wait sched.Wait) bool { return wait.Job.ID == was.Job })
				told := slices.ContainsFunc(plan.Delays, func(delay sched.Delay) bool { return delay.Job == was.Job && delay.Why != "" })
				if i >= 0 && (plan.Waiting[i].Promise == 0 || plan.Waiting[i].Promise > was.Start) && !told {
					t.Fatalf("at %d job %s's promise moves with no cause given", s.Now, was.Job)
				}
			}
		}
		arrive(d, w, true, func() {
			switch name := oneOf(d, w.Nodes...).Name; d.IntN(16) {
			case 0:
				w.changeNode(name, func(n *sched.Node) { n.State = sched.NodeDown })
			case 1:
				w.changeNode(name, func(n *sched.Node) { n.Unusable = sched.Resources{Cores: 1, GPUs: min(n.Capacity.GPUs, 1)} })
			case 2, 3:
				w.changeNode(name, func(n *sched.Node) { n.State, n.Unusable = sched.NodeUp, sched.Resources{} })
			case 4:
				w.Reservations = append(slices.Clip(w.Reservations), d.reservation(w))
			case 5:
				w.changeJob(oneOf(d, w.Jobs...).ID, func(j *sched.Job) { j.Override.Rank = d.upTo(9) })
			}
		})
		for _, n := range w.Nodes {
			w.changeNode(n.Name, func(n *sched.Node) { n.State, n.Unusable = sched.NodeUp, sched.Resources{} })
		}
		expectDrained(t, w)
	})
}

// A large job must start although small ones, which the default priority prefers, never stop coming.
func TestNoJobStarves(t *testing.T) {
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		w.inspect, w.policy.Standing, w.policy.Preemption.Mode = nil, nil, sched.PreemptOff
		for _, rule := range w.policy.Rules {
			// A job over a soft limit, or past the cap on waiting jobs, has no claim to a start.
			l := &rule.Limits
			for _, b := range []*sched.Bound{&l.Jobs, &l.Cores, &l.GPUs, &l.Nodes, &l.CoreSeconds} {
				b.Soft = b.Hard
			}
			l.WaitingJobs = sched.Bound{}
		}
		var first []string
		for id := 0; id < 20 || len(first) > 0; {
			for len(w.Jobs) < 40 {
				j := d.job(id, w)
				if id++; id <= 20 {
					first = append(first, j.ID)
				} else {
					j.Request = sched.Request{Walltime: sched.Duration(d.upTo(12)) * sched.Hour, Parts: []sched.Part{{Tasks: 1, Task: sched.Resources{Cores: d.upTo(2)}}}}
				}
				w.submit(j, j.Request.Walltime)
			}
			w.runUntil((3 * sched.Hour).After(w.Now))
			for _, wait := range w.plan.Waiting {
				if wait.Reason.Cause.Never() {
					w.end(wait.Job)
				}
			}
			first = slices.DeleteFunc(first, func(id string) bool { return w.job(id) == nil })
			if w.Now > (90 * sched.Day).After(monday) {
				t.Fatalf("jobs %v starve: %+v", first, w.plan.Explain(w.job(first[0])))
			}
		}
	})
}

func TestQuestionsAgreeWithThePlanAndLeaveItAlone(t *testing.T) {
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		w.inspect = nil
		arrive(d, w, false, func() {})
		w.cycle()
		explanations := map[string]planner.Explanation{}
		for _, wait := range w.plan.Waiting {
			x := w.plan.Explain(wait.Job)
			if explanations[wait.Job.ID] = x; len(x.Reasons) == 0 || x.Short == "" || x.Never != wait.Reason.Cause.Never() || x.Promise != wait.Promise {
				t.Fatalf("job %s waits for %+v, but is told %+v", wait.Job.ID, wait.Reason, x)
			}
		}
		for _, wait := range w.plan.Waiting {
			if estimate := w.plan.Estimate(wait.Job); estimate.Latest != wait.Promise || wait.Promise != 0 && estimate.Start > wait.Promise || estimate.Start < w.Now {
				t.Fatalf("job %s has the promise %d and the estimate %+v", wait.Job.ID, wait.Promise, estimate)
			}
			w.plan.Estimate(d.job(1000, w))
			w.plan.Gaps(wait.Job)
			_, _ = w.plan.Place(wait.Job, planner.Force{IgnoreLimits: d.oneIn(2), IgnoreReservations: d.oneIn(2)})
		}
		for _, wait := range w.plan.Waiting {
			if again := w.plan.Explain(wait.Job); !reflect.DeepEqual(again, explanations[wait.Job.ID]) {
				t.Fatalf("job %s was told %+v, and later %+v", wait.Job.ID, explanations[wait.Job.ID], again)
			}
		}
	})
}
