package command

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/sched"
	"lanai/sched/daemon"
)

var setqosSpec = &spec{
	name:     "setqos",
	operands: "QOS JOB...",
	summary:  "Give jobs another QOS",
	details: `Users may choose, for a waiting job, any QOS that it could have asked for. Operators may
grant any. DEFAULT returns a job to the QOS that it was submitted with.`,
	examples: []string{"setqos high 4012"},
	ownJobs:  true, minOperands: 2, maxOperands: many,
	complete: thenJobIDs(credentialNames(sched.QOS)),
	define: func(*pflag.FlagSet) action {
		return func(r *request, operands []string) (result, error) { return r.setQOS(operands[0], operands[1:]) }
	},
}

func (r *request) setQOS(name string, operands []string) (result, error) {
	qos := name
	if known := r.qosNames(); !slices.Contains(known, name) {
		if qos = ""; name != "DEFAULT" {
			return nil, notFound("QOS", name, known)
		}
	}
	jobs, err := r.jobsToChange(operands)
	jobs, err = refuse(jobs, err, func(j *sched.Job) string {
		switch {
		case r.Caller.Role >= admin.Operator:
			return ""
		case j.State != sched.Waiting:
			return "only an operator may change the QOS of a job that has started"
		case !r.mayAskFor(j, j.Override.QOS):
			return "an operator gave it QOS " + j.Override.QOS
		case !r.mayAskFor(j, qos):
			return "it has no access to QOS " + qos
		}
		return ""
	})
	granted := r.Caller.Role >= admin.Operator
	jobs = slices.DeleteFunc(jobs, func(j *sched.Job) bool {
		return cmp.Or(j.Override.QOS, j.Override.Chosen) == qos && (!granted || j.Override.Chosen == "")
	})
	return (&jobChanges{lead: "job QOS adjusted", Action: "set to " + name}).apply(jobs, err, r.throttled(func(ids []string) daemon.Results {
		return r.daemon.SetQOS(r.ctx, r.Caller.Name, ids, qos, granted)
	}))
}

// qosNames lists each QOS that has a rule or that a rule names.
func (r *request) qosNames() []string {
	names := credentialNames(sched.QOS)(r.view, nil)
	for _, rule := range r.view.Policy.Rules {
		names = append(append(names, rule.QOS...), rule.DefaultQOS)
	}
	return slices.DeleteFunc(distinct(names), func(name string) bool { return name == "" })
}

func (r *request) mayAskFor(j *sched.Job, qos string) bool {
	asking := *j
	asking.QOS, asking.Override = qos, sched.Override{}
	_, allowed := r.view.Policy.OwnerOf(&asking)
	return allowed
}
