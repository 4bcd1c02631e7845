package sched

import (
	"cmp"
	"slices"
)

// TargetKind says in which direction a target acts.
type TargetKind string

// The kinds of target.
const (
	TargetExact   TargetKind = ""
	TargetFloor   TargetKind = "floor"   // raises priority below it, and never lowers it
	TargetCeiling TargetKind = "ceiling" // lowers priority above it, and never raises it
)

// Target is a percentage of all usage. It takes the place of a share.
type Target struct {
	Percent float64    `json:"percent"`
	Kind    TargetKind `json:"kind,omitempty"`
}

// Rule holds the settings of one credential. What is nil or zero is inherited
// from the rule for Everyone of the same kind.
type Rule struct {
	Priority     *int64
	Share        *float64 // against the others of its kind; 1 if unset
	Target       *Target
	Charge       *float64 // multiplies the cost of its jobs
	Limits       Limits
	PerUser      Limits // for a queue: each user within it
	CoresPerNode Bound  // for a queue: what all its jobs together may hold on any one node
	Access       Access

	QOS            []string // which its jobs may ask for
	DefaultQOS     string
	DefaultAccount string   // of jobs that name none; for a user or a group
	Partitions     []string // if any, its jobs run only in these

	// For an account, which Torque lets any job name: who may. If both are nil, all may.
	Users, Groups []string

	Preemptor   *bool
	Preemptible *bool

	// For a QOS: extra weights, and limits that replace those of the job's user.
	WaitWeight, ExpansionWeight float64
	UserLimits                  Limits
}

// RuleFor returns a credential's rule, with what it inherits filled in.
func (p *Policy) RuleFor(c Credential) Rule {
	if c.Within != "" {
		c = Credential{Kind: User, Name: c.Name}
	}
	var own, all Rule
	if r := p.Rules[c]; r != nil {
		own = *r
	}
	if r := p.Rules[Credential{Kind: c.Kind, Name: Everyone}]; r != nil {
		all = *r
	}
	if own.Share == nil && own.Target == nil {
		own.Share, own.Target = all.Share, all.Target
	}
	if own.QOS == nil {
		own.QOS = all.QOS
	}
	if own.Users == nil && own.Groups == nil {
		own.Users, own.Groups = all.Users, all.Groups
	}
	own.DefaultAccount = cmp.Or(own.DefaultAccount, all.DefaultAccount)
	if own.Partitions == nil {
		own.Partitions = all.Partitions
	}
	own.Priority = cmp.Or(own.Priority, all.Priority)
	own.Charge = cmp.Or(own.Charge, all.Charge)
	own.Limits = own.Limits.Or(all.Limits)
	own.CoresPerNode = cmp.Or(own.CoresPerNode, all.CoresPerNode)
	own.PerUser = own.PerUser.Or(all.PerUser)
	own.UserLimits = own.UserLimits.Or(all.UserLimits)
	own.Access = cmp.Or(own.Access, all.Access)
	own.DefaultQOS = cmp.Or(own.DefaultQOS, all.DefaultQOS)
	own.Preemptor = cmp.Or(own.Preemptor, all.Preemptor)
	own.Preemptible = cmp.Or(own.Preemptible, all.Preemptible)
	own.WaitWeight = cmp.Or(own.WaitWeight, all.WaitWeight)
	own.ExpansionWeight = cmp.Or(own.ExpansionWeight, all.ExpansionWeight)
	return own
}

// OwnerOf returns the credentials of a job. If the job asks for a QOS that it may
// not use, allowed is false and the owner has its default QOS.
func (p *Policy) OwnerOf(j *Job) (owner Owner, allowed bool) {
	owner = Owner{User: j.User, Group: j.Group, Account: j.Account, Queue: j.Queue}
	if j.Account == "" && len(p.Rules) > 0 {
		owner.Account = cmp.Or(p.RuleFor(Credential{Kind: User, Name: j.User}).DefaultAccount,
			p.RuleFor(Credential{Kind: Group, Name: j.Group}).DefaultAccount)
	}
	if j.Override.QOS != "" {
		owner.QOS = j.Override.QOS
		return owner, true
	}
	asked := j.AskedQOS()
	allowed = asked == ""
	if len(p.Rules) == 0 {
		return owner, allowed
	}
	for _, kind := range Kinds {
		if name := owner.Name(kind); name != "" && kind != QOS {
			rule := p.RuleFor(Credential{Kind: kind, Name: name})
			owner.QOS = cmp.Or(owner.QOS, rule.DefaultQOS)
			allowed = allowed || asked == rule.DefaultQOS || slices.Contains(rule.QOS, asked)
		}
	}
	if allowed && asked != "" {
		owner.QOS = asked
	}
	return owner, allowed
}

// AccountRefusal says why an owner may not use its account, or returns "". Where
// accounts are closed by default, so is having none.
func (p *Policy) AccountRefusal(o Owner) string {
	rule := p.RuleFor(Credential{Kind: Account, Name: o.Account})
	members := ACL{Users: rule.Users, Groups: rule.Groups}
	switch {
	case rule.Users == nil && rule.Groups == nil, members.Admits(o, 0):
		return ""
	case o.Account == "":
		return "it names no account; give one with qalter -A"
	}
	return "user " + o.User + " may not use account " + o.Account
}

// AccessOf returns with whom an owner's jobs may share nodes, unless a job or a node is stricter.
func (p *Policy) AccessOf(o Owner) Access {
	access := p.Placement.Access
	for _, kind := range Kinds {
		if name := o.Name(kind); name != "" && len(p.Rules) > 0 {
			access = access.Stricter(p.RuleFor(Credential{Kind: kind, Name: name}).Access)
		}
	}
	return access
}

// Preempts reports whether an owner's jobs may displace others, or else be
// displaced. Never both, so that preemption cannot go in circles.
func (p *Policy) Preempts(o Owner) (preemptor, preemptible bool) {
	if p.Preemption.Off() {
		return false, false
	}
	// Each later kind has the say, so a QOS overrules a queue.
	for _, kind := range Kinds {
		if name := o.Name(kind); name != "" {
			rule := p.RuleFor(Credential{Kind: kind, Name: name})
			preemptor, preemptible = *cmp.Or(rule.Preemptor, &preemptor), *cmp.Or(rule.Preemptible, &preemptible)
		}
	}
	return preemptor, preemptible && !preemptor
}
