package fairshare

import (
	"math"
	"slices"

	"lanai/sched"
)

// scope is the credentials that share something between them: all of one kind,
// or the users within one group or account.
type scope struct {
	kind   sched.Kind
	within string
}

func scopeOf(c sched.Credential) scope { return scope{c.Kind, c.Within} }

// whole returns the credential whose usage the scope shares out. The zero Credential is the cluster.
func (s scope) whole() sched.Credential {
	switch s.kind {
	case sched.UserInGroup:
		return sched.Credential{Kind: sched.Group, Name: s.within}
	case sched.UserInAccount:
		return sched.Credential{Kind: sched.Account, Name: s.within}
	}
	return sched.Credential{}
}

// entitlement is what a credential is due: a percentage, a share of what the
// percentages leave, or neither.
type entitlement struct {
	target   *sched.Target
	share    float64
	hasShare bool
}

// entitlements is the sum of the entitlements in one scope.
type entitlements struct{ percent, shares float64 }

func (all entitlements) plus(e entitlement) entitlements {
	if e.target != nil && e.target.Kind != sched.TargetCeiling {
		all.percent += e.target.Percent
	}
	all.shares += e.share
	return all
}

// rules is a policy, with the kinds of credential in which the site has set a percentage.
type rules struct {
	*sched.Policy
	targetKinds []sched.Kind
}

func rulesOf(p *sched.Policy) rules {
	r := rules{Policy: p}
	for c, rule := range p.Rules {
		if rule.Target != nil && !slices.Contains(r.targetKinds, c.Kind) {
			r.targetKinds = append(r.targetKinds, c.Kind)
		}
	}
	return r
}

func (r rules) entitlementOf(c sched.Credential) entitlement {
	switch rule := r.RuleFor(c); {
	case rule.Target != nil:
		return entitlement{target: rule.Target}
	case rule.Share != nil:
		return entitlement{share: *rule.Share, hasShare: true}
	case slices.Contains(r.targetKinds, c.Kind), c.Within != "" && slices.Contains(r.targetKinds, sched.User):
		// Where a site works with percentages, those that it leaves out have no target.
		return entitlement{}
	}
	return entitlement{share: 1, hasShare: true}
}

// hasShares reports whether usage is shared out among credentials of a kind.
func (r rules) hasShares(kind sched.Kind) bool {
	return slices.Contains(sched.Kinds, kind) || kind == sched.UserInGroup && r.Fairshare.UsersWithin == sched.Group ||
		kind == sched.UserInAccount && r.Fairshare.UsersWithin == sched.Account
}

// entersPriority reports whether the shares of a kind also have a weight. Users
// within a group or an account have the weight of users.
func (r rules) entersPriority(kind sched.Kind) bool {
	return r.hasShares(kind) && r.Priority.ShareWeights()[max(slices.Index(sched.Kinds, kind), 0)].Weight != 0
}

// score returns a credential's target, its percentage of the scope's usage, and the
// value that enters its jobs' priority.
func (r rules) score(e entitlement, all entitlements, used, whole float64) (target sched.Target, percent, value float64) {
	if e.target != nil {
		target = *e.target
	} else if e.share > 0 {
		target.Percent = max(100-all.percent, 0) * e.share / max(all.shares, e.share)
	}
	if whole <= 0 {
		return target, 0, 0
	}
	percent = 100 * used / whole
	switch curve := r.Fairshare.Curve; {
	case e.target == nil && !e.hasShare:
	case curve == sched.CurveDifference:
		value = target.Percent - percent
	case target.Percent <= 0:
		value = -1
	case curve == sched.CurveRatio:
		value = 1 - percent/target.Percent
	default:
		value = math.Exp2(1-percent/target.Percent) - 1
	}
	if target.Kind == sched.TargetFloor && value < 0 || target.Kind == sched.TargetCeiling && value > 0 {
		value = 0
	}
	return target, percent, value
}
