package planner_test

import (
	"reflect"
	"sync"
	"testing"

	"lanai/sched"
	"lanai/sched/planner"
)

// allAnswers is what a plan says when it is asked every kind of question.
type allAnswers struct {
	explanations []planner.Explanation
	estimates    []planner.Estimate
	priorities   []planner.PriorityTerms
	gaps         [][]planner.Gap
	placements   []sched.Placement
	refusals     []error
	used         []sched.Resources
	holdings     []planner.Holding
	chosen       []string
	inTheWay     []*sched.Job
}

func askEverything(plan *planner.Plan, jobs []*sched.Job, r *sched.Reservation) (a allAnswers) {
	for _, j := range jobs {
		a.explanations, a.estimates = append(a.explanations, plan.Explain(j)), append(a.estimates, plan.Estimate(j))
		a.priorities, a.gaps = append(a.priorities, plan.Priority(j)), append(a.gaps, plan.Gaps(j))
		for _, force := range []planner.Force{{}, {IgnoreLimits: true, IgnoreReservations: true}} {
			placement, err := plan.Place(j, force)
			a.placements, a.refusals = append(a.placements, placement), append(a.refusals, err)
		}
	}
	for _, node := range r.Nodes {
		a.used = append(a.used, plan.Used(node))
	}
	a.holdings, a.chosen, a.inTheWay = plan.Holdings(), plan.ChooseNodes(r.Windows[0], r.Each, r.Nodes, 1), plan.InTheWay(r)
	return a
}

// Each plan is asked by several goroutines while the planner goes on to later ones. All must
// get the answers that a plan of a fresh planner gives. Under -race this also finds shared writes.
func TestPlansAnswerManyAtOnceDuringLaterCycles(t *testing.T) {
	eachWorld(t, func(t *testing.T, d dice, w *world) {
		w.inspect = nil
		var askers sync.WaitGroup
		defer askers.Wait()
		arrive(d, w, true, func() {
			if !d.oneIn(8) {
				return
			}
			// The first snapshot has no jobs, so that its plan opens the profile only when it is asked.
			idle, busy, ledger := w.Snapshot, w.Snapshot, w.ledger.Clone()
			idle.Jobs = nil
			jobs, r := []*sched.Job{d.job(1000, w), oneOf(d, w.Jobs...), w.Jobs[len(w.Jobs)-1]}, d.reservation(w)
			for _, s := range []*sched.Snapshot{&idle, &busy} {
				want, plan := askEverything(planner.New(w.policy).Plan(s, ledger), jobs, r), w.planner.Plan(s, ledger)
				for range 3 {
					askers.Go(func() {
						if got := askEverything(plan, jobs, r); !reflect.DeepEqual(got, want) {
							t.Errorf("at %d the plan answers\n%+v\nand a fresh one\n%+v", s.Now, got, want)
						}
					})
				}
			}
		})
	})
}
