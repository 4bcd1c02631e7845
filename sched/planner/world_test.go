package planner_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"lanai/sched"
	"lanai/sched/fairshare"
	"lanai/sched/planner"
)

// world is a cluster that obeys plans, and that tests may break.
type world struct {
	sched.Snapshot
	policy  *sched.Policy
	ledger  *fairshare.Ledger
	planner *planner.Planner
	plan    *planner.Plan
	runs    map[string]sched.Duration // how long each job really takes
	over    map[string]*sched.Job
	delays  []sched.Delay
	evicted []sched.Preemption
	// inspect sees each plan before it is carried out.
	inspect func(*sched.Snapshot, *planner.Plan)
}

func newWorld(policy *sched.Policy, now sched.Time) *world {
	return &world{
		Snapshot: sched.Snapshot{Now: now}, ledger: fairshare.NewLedger(policy.Fairshare),
		policy: policy, planner: planner.New(policy),
		runs: map[string]sched.Duration{}, over: map[string]*sched.Job{},
	}
}

func (w *world) job(id string) *sched.Job {
	if i := slices.IndexFunc(w.Jobs, func(j *sched.Job) bool { return j.ID == id }); i >= 0 {
		return w.Jobs[i]
	}
	return nil
}

func (w *world) node(name string) *sched.Node {
	return w.Nodes[slices.IndexFunc(w.Nodes, func(n *sched.Node) bool { return n.Name == name })]
}

func (w *world) submit(j *sched.Job, runs sched.Duration) {
	j.Submitted, j.Eligible = w.Now, w.Now
	w.Jobs, w.runs[j.ID] = append(slices.Clip(w.Jobs), j), runs
}

// changed returns a copy of list in which item is replaced by an altered copy.
func changed[T sched.Job | sched.Node](list []*T, item *T, change func(*T)) []*T {
	altered := *item
	change(&altered)
	list = slices.Clone(list)
	list[slices.Index(list, item)] = &altered
	return list
}

func (w *world) changeJob(id string, change func(*sched.Job)) {
	w.Jobs = changed(w.Jobs, w.job(id), change)
}

func (w *world) changeNode(name string, change func(*sched.Node)) {
	w.Nodes = changed(w.Nodes, w.node(name), change)
}

func (w *world) end(j *sched.Job) {
	w.over[j.ID] = j
	w.Jobs = slices.DeleteFunc(slices.Clone(w.Jobs), func(other *sched.Job) bool { return other == j })
}

// cycle plans and acts until nothing more is preempted.
func (w *world) cycle() {
	snapshot := w.Snapshot
	w.plan = w.planner.Plan(&snapshot, w.ledger)
	if w.inspect != nil {
		w.inspect(&snapshot, w.plan)
	}
	w.Promises, w.delays = w.plan.Carried(), append(w.delays, w.plan.Delays...)
	for _, s := range w.plan.Starts {
		w.changeJob(s.Job.ID, func(j *sched.Job) { j.State, j.Started, j.Placement = sched.Running, w.Now, s.Placement })
	}
	for _, resumed := range w.plan.Resumes {
		w.changeJob(resumed.ID, func(j *sched.Job) { j.State, j.Resume = sched.Running, false })
	}
	for _, p := range w.plan.Preemptions {
		w.evicted = append(w.evicted, p)
		switch p.Mode {
		case sched.PreemptCancel:
			w.end(w.job(p.Victim.ID))
		case sched.PreemptSuspend:
			w.changeJob(p.Victim.ID, func(j *sched.Job) { j.State, j.Resume = sched.Suspended, true })
		default:
			w.changeJob(p.Victim.ID, func(j *sched.Job) { j.State, j.Placement, j.Paused, j.LastStarted = sched.Waiting, nil, 0, j.Started })
		}
	}
	if len(w.plan.Preemptions) > 0 {
		w.cycle()
	}
}

func (w *world) realEnd(j *sched.Job) sched.Time { return (w.runs[j.ID] + j.Paused).After(j.Started) }

// runUntil moves the clock, with a cycle now, at each event on the way, and at the end.
func (w *world) runUntil(until sched.Time) {
	for w.cycle(); w.Now < until; w.cycle() {
		next := min(until, w.plan.Next)
		for _, j := range w.Jobs {
			if j.State == sched.Running {
				next = min(next, w.realEnd(j))
			}
		}
		for _, j := range w.Jobs {
			if j.State != sched.Waiting {
				owner, _ := w.policy.OwnerOf(j)
				w.ledger.Charge(owner, fairshare.Rate(w.policy, j, w.node), w.Now, next)
			}
			if j.State == sched.Suspended {
				w.changeJob(j.ID, func(j *sched.Job) { j.Paused += sched.Duration(next - w.Now) })
			} else if j.State == sched.Running && w.realEnd(j) <= next {
				w.end(j)
			}
		}
		w.Now = next
	}
}

// String lists the jobs, for the message of a failed test.
func (w *world) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "backfill %+v, placement %+v, preemption %s\n", w.policy.Backfill, w.policy.Placement, w.policy.Preemption.Mode)
	for _, n := range w.Nodes {
		fmt.Fprintf(&text, "%s: %s %v %s %s\n", n.Name, n.Capacity, n.Properties, n.Partition, n.Access)
	}
	for _, j := range w.Jobs {
		fmt.Fprintf(&text, "%s %s %s %s [%s for %s] age %s: %s %v", j.ID, j.User, j.Group, j.Queue, &j.Request, j.Request.Walltime, j.Age(w.Now), j.State, j.Placement)
		if i := slices.IndexFunc(w.plan.Waiting, func(wait sched.Wait) bool { return wait.Job == j }); i >= 0 {
			fmt.Fprintf(&text, " place %d, %s", i, w.plan.Waiting[i].Reason.Text)
		}
		for _, p := range w.Promises {
			if p.Job == j.ID {
				fmt.Fprintf(&text, "; promised in %s on %v", sched.Duration(p.Start-w.Now), p.Placement)
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// addCards gives a node one GPU of each model that is listed, as mixed cards. A model's number is its memory in GB.
func addCards(n *sched.Node, models []string) {
	for _, model := range models {
		card := sched.Card{Resource: model + " GPU", Models: []string{model}}
		if n.Capacity.Count(card.Resource) == 0 {
			gigabytes, _ := strconv.Atoi(strings.TrimLeftFunc(model, unicode.IsLetter))
			card.Memory = sched.Bytes(gigabytes) * sched.GB
			n.Cards = append(n.Cards, card)
		}
		n.Capacity = n.Capacity.Plus(sched.Resources{GPUs: 1, Named: []sched.Named{{Name: card.Resource, Count: 1}}}, 1)
	}
}
