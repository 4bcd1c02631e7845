package planner_test

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lanai/sched"
	"lanai/sched/planner"
)

// failer is what tests and properties have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// inspector checks what must hold of every plan, by plain sums that share no
// code with the planner.
type inspector struct {
	t      failer
	policy *sched.Policy
}

func newInspector(t failer, policy *sched.Policy) *inspector { return &inspector{t, policy} }

func (in *inspector) inspect(s *sched.Snapshot, plan *planner.Plan) {
	naive := planner.NewNaive(in.policy).Plan(s, plan.Ledger)
	sameJob := cmp.Transformer("id", func(j *sched.Job) string { return j.ID })
	if diff := cmp.Diff(naive, plan, sameJob, cmpopts.IgnoreFields(planner.Plan{}, "cycle", "Reservations", "Ledger", "Next"), cmpopts.EquateEmpty()); diff != "" {
		in.t.Fatalf("at %d the planner differs from the naive one (-naive +got):\n%s", s.Now, diff)
	}
	var active []*sched.Job
	waiting := 0
	for _, j := range s.Jobs {
		if j.State == sched.Waiting {
			waiting++
		} else if active = append(active, j); slices.Contains(plan.Resumes, j) {
			active = changed(active, j, func(j *sched.Job) { j.State = sched.Running })
		}
	}
	if waiting != len(plan.Starts)+len(plan.Waiting) {
		in.t.Fatalf("%d jobs waited, but %d start and %d wait", waiting, len(plan.Starts), len(plan.Waiting))
	}
	for _, w := range plan.Waiting {
		if w.Reason.Cause == "" || w.Reason.Text == "" {
			in.t.Fatalf("job %s waits with no reason", w.Job.ID)
		}
	}
	for _, start := range plan.Starts {
		j := *start.Job
		j.State, j.Started, j.Placement = sched.Running, s.Now, start.Placement
		active = append(active, &j)
	}
	for _, j := range plan.Resumes {
		if fault := in.limitFault(j, active, s); fault != "" {
			in.t.Fatalf("at %d job %s resumes: %s", s.Now, j.ID, fault)
		}
	}
	for _, j := range active[len(active)-len(plan.Starts):] {
		if fault := in.faultOf(j, active, s, plan); fault != "" {
			in.t.Fatalf("at %d job %s starts on %v: %s", s.Now, j.ID, j.Placement, fault)
		}
	}
}

func (in *inspector) faultOf(j *sched.Job, active []*sched.Job, s *sched.Snapshot, plan *planner.Plan) string {
	given := j.Placement.Total()
	if slices.ContainsFunc(j.Request.Parts, func(p sched.Part) bool { return p.Whole.Unit != "" }) {
		given.Cores = min(given.Cores, j.Request.Total().Cores)
	}
	if given.Named = nil; !given.Equal(j.Request.Total()) {
		return "it asked for " + j.Request.String()
	}
	if j.Blocked.Cause != "" || j.NotBefore > s.Now {
		return "it is held"
	}
	hosts := map[string]bool{}
	for _, slot := range j.Placement {
		if hosts[slot.Node] {
			return "a host is listed twice"
		}
		hosts[slot.Node] = true
		n := s.Nodes[slices.IndexFunc(s.Nodes, func(n *sched.Node) bool { return n.Name == slot.Node })]
		if fault := in.nodeFault(j, n, active) + cardFault(j, slot, n) + in.reservationFault(j, n, active, plan); fault != "" {
			return n.Name + " " + fault
		}
	}
	if parts := j.Request.Parts; len(parts) == 1 && !parts[0].Packed && int64(len(hosts)) != parts[0].Tasks {
		return "it has the wrong number of hosts"
	}
	return in.limitFault(j, active, s)
}

func (in *inspector) owner(j *sched.Job) sched.Owner {
	owner, _ := in.policy.OwnerOf(j)
	return owner
}

func (in *inspector) access(j *sched.Job, n *sched.Node) sched.Access {
	access := in.policy.Placement.Access.Stricter(j.Request.Access)
	for _, c := range in.owner(j).Credentials() {
		access = access.Stricter(in.policy.RuleFor(c).Access)
	}
	if access != sched.DistinctUsers || n.Access == sched.Exclusive {
		access = access.Stricter(n.Access)
	}
	return access
}

// heldOn returns what a job holds on a node, and whether it is there at all.
func heldOn(j *sched.Job, n *sched.Node) (sched.Resources, bool) {
	i := slices.IndexFunc(j.Placement, func(slot sched.Slot) bool { return slot.Node == n.Name })
	if i < 0 {
		return sched.Resources{}, false
	}
	held := j.Placement[i].Held
	for _, named := range j.Request.Named {
		if n.Capacity.Count(named.Name) > 0 {
			held.Named = append(slices.Clip(held.Named), named)
		}
	}
	if j.State == sched.Suspended {
		held.Cores = 0
	}
	return held, true
}

// overdrawn reports whether left is below zero in something that taken has.
func overdrawn(left, taken sched.Resources) bool {
	return left.Cores < 0 && taken.Cores > 0 || left.GPUs < 0 && taken.GPUs > 0 || left.Memory < 0 && taken.Memory > 0 ||
		slices.ContainsFunc(taken.Named, func(n sched.Named) bool { return left.Count(n.Name) < 0 })
}

func (in *inspector) nodeFault(j *sched.Job, n *sched.Node, active []*sched.Job) string {
	if n.State != sched.NodeUp || len(n.Cards) == 0 && !n.HasAll(j.Request.Features) {
		return "is not up, or lacks a feature"
	}
	if n.ACL != nil && !n.ACL.Admits(in.owner(j), 0) || n.Until != 0 && j.End() > n.Until {
		return "does not admit it, or leaves before it ends"
	}
	left, tenants := n.Capacity.Plus(n.Unusable, -1), int64(0)
	for _, other := range active {
		held, here := heldOn(other, n)
		if left = left.Plus(held, -1); !here || other.State == sched.Suspended {
			continue
		}
		tenants++
		either := func(a sched.Access) bool { return in.access(j, n) == a || in.access(other, n) == a }
		if other != j && (either(sched.Exclusive) || either(sched.SameUser) && other.User != j.User || either(sched.DistinctUsers) && other.User == j.User) {
			return "is shared with job " + other.ID
		}
	}
	if own, _ := heldOn(j, n); overdrawn(left, own) || n.MaxJobs > 0 && tenants > n.MaxJobs {
		return "is overcommitted: " + left.String()
	}
	return ""
}

// cardFault checks that each GPU on a node with mixed cards has a kind, and one that the job may have.
func cardFault(j *sched.Job, slot sched.Slot, n *sched.Node) string {
	var named int64
	for _, card := range n.Cards {
		count := slot.Held.Count(card.Resource)
		lacks := func(name string) bool { return !n.Has(name) && !slices.Contains(card.Models, name) }
		unsuited := func(p sched.Part) bool {
			return slices.ContainsFunc(slices.Concat(p.Properties, j.Request.Features), lacks)
		}
		if named += count; count > 0 && (card.Memory < j.Request.GPUMemory || len(j.Request.Parts) == 1 && unsuited(j.Request.Parts[0])) {
			return "gives it a " + card.Resource
		}
	}
	if len(n.Cards) > 0 && named != slot.Held.GPUs {
		return "does not say of which kinds its GPUs are"
	}
	return ""
}

func (in *inspector) reservationFault(j *sched.Job, n *sched.Node, active []*sched.Job, plan *planner.Plan) string {
	admits := func(r *sched.Reservation, j *sched.Job) bool { return r.ACL.Admits(in.owner(j), j.Request.Duration()) }
	for _, r := range plan.Reservations {
		i := slices.IndexFunc(r.Windows, sched.Window{Start: j.Started, End: j.End()}.Overlaps)
		if i < 0 || !slices.Contains(r.Nodes, n.Name) || admits(r, j) {
			continue
		}
		left := n.Capacity.Plus(r.Each, -1)
		for _, other := range active {
			if held, _ := heldOn(other, n); !admits(r, other) && other.End() > r.Windows[i].Start {
				left = left.Plus(held, -1)
			}
		}
		if own, _ := heldOn(j, n); r.Each.IsZero() || overdrawn(left, own) {
			return "is reserved by " + r.Name
		}
	}
	return ""
}

// kept returns what a job keeps from others, which is all of a node that it has to itself.
func (in *inspector) kept(j *sched.Job, nodes []*sched.Node) (total sched.Resources) {
	for _, n := range nodes {
		held, here := heldOn(j, n)
		if here && in.access(j, n) == sched.Exclusive {
			held = n.Capacity
		}
		total = total.Plus(held, 1)
	}
	return total
}

func capFault(j *sched.Job, active []*sched.Job, caps sched.Caps) string {
	var all, ofUser, ofGroup int64
	for _, other := range active {
		if other.State == sched.Suspended {
			continue
		}
		if all++; other.User == j.User {
			ofUser++
		}
		if other.Group == j.Group {
			ofGroup++
		}
	}
	for i, bound := range []sched.Bound{caps.MaxRunning, caps.MaxUserRunning, caps.MaxGroupRunning} {
		if running := []int64{all, ofUser, ofGroup}[i]; bound.Set && running > bound.Hard {
			return fmt.Sprintf("%d jobs run under a cap of %d", running, bound.Hard)
		}
	}
	return ""
}

func (in *inspector) limitFault(j *sched.Job, active []*sched.Job, s *sched.Snapshot) string {
	now := s.Now
	for _, c := range in.owner(j).Credentials() {
		if c.Within != "" {
			continue
		}
		var jobs, coreSeconds int64
		nodes := map[string]bool{}
		var held sched.Resources
		for _, other := range active {
			if other.State != sched.Suspended && in.owner(other).Name(c.Kind) == c.Name {
				total := in.kept(other, s.Nodes)
				jobs, held = jobs+1, held.Plus(total, 1)
				for _, slot := range other.Placement {
					nodes[slot.Node] = true
				}
				coreSeconds += total.Cores * int64(max(other.End()-now, 0))
			}
		}
		limits := in.policy.RuleFor(c).Limits
		if c.Kind == sched.User && in.owner(j).QOS != "" && in.policy.RuleFor(sched.Credential{Kind: sched.QOS, Name: in.owner(j).QOS}).UserLimits != (sched.Limits{}) {
			continue
		}
		used := []int64{jobs, held.Cores, held.GPUs * min(in.kept(j, s.Nodes).GPUs, 1), int64(len(nodes)), coreSeconds}
		for i, bound := range []sched.Bound{limits.Jobs, limits.Cores, limits.GPUs, limits.Nodes, limits.CoreSeconds} {
			if bound.Set && used[i] > bound.Hard {
				return fmt.Sprintf("%s has %d, over its limit of %d", c, used[i], bound.Hard)
			}
		}
	}
	for _, licence := range in.policy.Cluster {
		left := licence.Count
		for _, other := range active {
			left -= sched.Resources{Named: other.Request.Named}.Count(licence.Name)
		}
		if left < 0 {
			return licence.Name + " is overcommitted"
		}
	}
	return capFault(j, active, s.Caps)
}
