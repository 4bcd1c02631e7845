package command

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
	"lanai/sched/units"
)

const jobPatterns = jobForms + "\nALL or a regular expression stands for each such job that the caller may change."

var setholdSpec = &spec{
	name:     "sethold",
	operands: "JOB...",
	summary:  "Keep jobs from starting",
	details: `With no flag it sets every kind of hold that the caller may; users may set only their own kind.
These holds are lanai's, as they were Maui's: qhold and qrls do not see them.
` + jobPatterns,
	examples: []string{"sethold -u 4012", "sethold -b '4013[]'"},
	ownJobs:  true, minOperands: 1, maxOperands: many,
	complete: jobIDs,
	define: func(flags *pflag.FlagSet) action {
		kinds := holdFlags(flags)
		return func(r *request, operands []string) (result, error) { return r.hold(kinds(), operands) }
	},
}

var holdKinds = []store.HoldKind{store.UserHold, store.SystemHold, store.BatchHold}

// holdFlags declares the flags that choose kinds of hold. None are chosen for "all".
func holdFlags(flags *pflag.FlagSet) func() []store.HoldKind {
	chosen := map[store.HoldKind]*bool{}
	for _, kind := range holdKinds {
		chosen[kind] = flags.BoolP(string(kind), string(kind[:1]), false, "the "+string(kind)+" hold")
	}
	all := flags.BoolP("all", "a", false, "every kind that the caller may")
	return func() []store.HoldKind {
		return slices.DeleteFunc(slices.Clone(holdKinds), func(kind store.HoldKind) bool { return *all || !*chosen[kind] })
	}
}

// allowedHolds checks the kinds that were chosen, or chooses all that the caller may.
func (r *request) allowedHolds(kinds []store.HoldKind) ([]store.HoldKind, error) {
	switch {
	case len(kinds) == 0 && r.Caller.Role >= admin.Operator:
		return holdKinds, nil
	case len(kinds) == 0 || slices.Equal(kinds, holdKinds[:1]):
		return holdKinds[:1], nil
	}
	return kinds, r.need(admin.Operator, "a system or batch hold")
}

func holdNames(kinds []store.HoldKind) string {
	return strings.Join(mapped(kinds, func(kind store.HoldKind) string { return string(kind) }), ", ") + " " + units.Plural(len(kinds), "hold")
}

func isWaiting(j *sched.Job) bool { return j.State == sched.Waiting }

func (r *request) hold(kinds []store.HoldKind, operands []string) (result, error) {
	kinds, err := r.allowedHolds(kinds)
	if err != nil {
		return nil, err
	}
	jobs, err := r.jobsMatching(operands, isWaiting)
	// Holding a held array again would write an audit entry for each element.
	jobs = slices.DeleteFunc(jobs, func(j *sched.Job) bool {
		held := store.Control{Holds: r.view.JobDetail(j).Holds}
		return !slices.ContainsFunc(kinds, func(kind store.HoldKind) bool { return !held.Has(kind) })
	})
	changes := &jobChanges{lead: "job holds adjusted", Action: holdNames(kinds) + " set"}
	if running := slices.DeleteFunc(slices.Clone(jobs), isWaiting); len(running) > 0 {
		changes.Notes = []string{"Already started, and so held only if requeued: " + some(mapped(running, shortID))}
	}
	return changes.apply(jobs, err, r.throttled(func(ids []string) daemon.Results { return r.daemon.Hold(r.ctx, r.Caller.Name, ids, kinds...) }))
}
