package sched

import (
	"maps"
	"math"
	"slices"
)

// scope is the credentials that share something between them: all of one kind,
// or the users within one group or account.
type scope struct {
	kind   Kind
	within string
}

func (c Credential) scope() scope { return scope{c.Kind, c.Within} }

// whole returns the credential whose usage the scope shares out.
func (s scope) whole() Credential {
	switch s.kind {
	case UserInGroup:
		return Credential{Kind: Group, Name: s.within}
	case UserInAccount:
		return Credential{Kind: Account, Name: s.within}
	}
	return Credential{}
}

// sharingAs returns the credential under which c shares: a user may do so within a group.
func (p *FairsharePolicy) sharingAs(c Credential, o Owner) Credential {
	switch {
	case c.Kind != User:
	case p.UsersWithin == Group && o.Group != "":
		return Credential{UserInGroup, c.Name, o.Group}
	case p.UsersWithin == Account && o.Account != "":
		return Credential{UserInAccount, c.Name, o.Account}
	}
	return c
}

// claim is what a credential is due: a percentage, a share of what the
// percentages leave, or neither.
type claim struct {
	target   *Target
	share    float64
	hasShare bool
}

// targetKinds lists the kinds of credential in which the site has set a percentage.
func (p *Policy) targetKinds() (kinds []Kind) {
	for c, r := range p.Rules {
		if r.Target != nil && !slices.Contains(kinds, c.Kind) {
			kinds = append(kinds, c.Kind)
		}
	}
	return kinds
}

func (p *Policy) claimOf(c Credential, targetKinds []Kind) claim {
	rule := p.RuleFor(c)
	switch {
	case rule.Target != nil:
		return claim{target: rule.Target}
	case rule.Share != nil:
		return claim{share: *rule.Share, hasShare: true}
	}
	// Where a site works with percentages, those that it leaves out have no target.
	if slices.Contains(targetKinds, c.Kind) || c.Within != "" && slices.Contains(targetKinds, User) {
		return claim{}
	}
	return claim{share: 1, hasShare: true}
}

// claims is the sum of the claims in a scope.
type claims struct{ percent, shares float64 }

func (all claims) plus(c claim) claims {
	if c.target != nil && c.target.Kind != TargetCeiling {
		all.percent += c.target.Percent
	}
	all.shares += c.share
	return all
}

// term returns a credential's target, and the value for which its part of the usage counts.
func (p *FairsharePolicy) term(c claim, all claims, used, whole float64) (target Target, percent, value float64) {
	if c.target != nil {
		target = *c.target
	} else if c.share > 0 {
		target.Percent = max(100-all.percent, 0) * c.share / max(all.shares, c.share)
	}
	if whole <= 0 {
		return target, 0, 0
	}
	percent = 100 * used / whole
	switch {
	case c.target == nil && !c.hasShare:
	case p.Curve == CurveDifference:
		value = target.Percent - percent
	case target.Percent <= 0:
		value = -1
	case p.Curve == CurveRatio:
		value = 1 - percent/target.Percent
	default:
		value = math.Exp2(1-percent/target.Percent) - 1
	}
	if target.Kind == TargetFloor && value < 0 || target.Kind == TargetCeiling && value > 0 {
		value = 0
	}
	return target, percent, value
}

// shares reports whether credentials of a kind have a standing under the policy.
func (p *Policy) shares(kind Kind) bool {
	return slices.Contains(Kinds, kind) || kind == UserInGroup && p.Fairshare.UsersWithin == Group ||
		kind == UserInAccount && p.Fairshare.UsersWithin == Account
}

// weighs reports whether that standing enters priorities.
func (p *Policy) weighs(kind Kind) bool {
	return p.shares(kind) && p.Priority.shareWeights()[max(slices.Index(Kinds, kind), 0)].Weight != 0
}

// recent returns the credentials of the wanted kinds that have used something lately, in order.
func (l *Ledger) recent(number int64, wanted func(Kind) bool) []Credential {
	var list []Credential
	for c, a := range l.accounts {
		if wanted(c.Kind) && l.cost(a, number) > 0 {
			list = append(list, c)
		}
	}
	slices.SortFunc(list, Credential.Compare)
	return list
}

// Share is where one credential stands.
type Share struct {
	Credential Credential `json:"credential"`
	Target     Target     `json:"target"`
	Percent    float64    `json:"percent"` // of the decayed usage in its scope
	Value      float64    `json:"value"`   // what enters its jobs' priority
	Used       Usage      `json:"used"`    // decayed
	Windows    []Usage    `json:"windows"` // newest first, not decayed
}

// Shares returns the standing of each credential that has used something lately
// or is listed in also, in order. Shares are split among just these, so to see
// what a plan saw, list the credentials of its waiting jobs.
func (l *Ledger) Shares(p *Policy, now Time, also []Credential) []Share {
	number := l.number(now)
	credentials := slices.Concat(l.recent(number, p.shares), also)
	slices.SortFunc(credentials, Credential.Compare)
	credentials = slices.Compact(credentials)
	scopes, targetKinds := map[scope]claims{}, p.targetKinds()
	for _, c := range credentials {
		scopes[c.scope()] = scopes[c.scope()].plus(p.claimOf(c, targetKinds))
	}
	var shares []Share
	for _, c := range credentials {
		if !p.shares(c.Kind) {
			continue
		}
		s := Share{Credential: c, Windows: l.byWindow(l.accounts[c], now)}
		for i, u := range s.Windows {
			s.Used = s.Used.Plus(u.Times(l.weights[i]))
		}
		whole := l.cost(l.accounts[c.scope().whole()], number)
		s.Target, s.Percent, s.Value = p.Fairshare.term(p.claimOf(c, targetKinds), scopes[c.scope()], s.Used.Cost, whole)
		shares = append(shares, s)
	}
	return shares
}

// CredentialsOf lists, in no order, the groups and accounts in which a user has
// usage, and her own credential within each.
func (l *Ledger) CredentialsOf(user string) (list []Credential) {
	for c := range l.accounts {
		if c.Name == user && (c.Kind == UserInGroup || c.Kind == UserInAccount) {
			list = append(list, c, c.scope().whole())
		}
	}
	return list
}

// sharer is a credential whose standing enters priorities.
type sharer struct {
	Credential
	claim
	id int
}

func (c *catalog) sharerOf(credential Credential) *sharer {
	if c.sharers[credential] == nil {
		c.sharers[credential] = &sharer{credential, c.policy.claimOf(credential, c.targetKinds), len(c.sharers)}
	}
	return c.sharers[credential]
}

// scopeCache holds the claims of the credentials with recent usage, which seldom change.
type scopeCache struct {
	ledger   *Ledger
	arrivals int
	number   int64
	claims   map[scope]claims
}

func (s *scopeCache) of(catalog *catalog, l *Ledger, number int64) map[scope]claims {
	if s.ledger != l || s.arrivals != l.arrivals || s.number != number {
		*s = scopeCache{l, l.arrivals, number, map[scope]claims{}}
		for _, c := range l.recent(number, catalog.policy.weighs) {
			s.claims[c.scope()] = s.claims[c.scope()].plus(catalog.sharerOf(c).claim)
		}
	}
	return s.claims
}

// shareState is fairshare in one cycle.
type shareState struct {
	claims  map[scope]claims
	counted []bool  // by sharer
	points  []known // by owner
}

type known struct {
	value float64
	set   bool
}

// countSharers adds the claims of waiting credentials that have used nothing yet.
func (c *cycle) countSharers() {
	s, ledger := &c.shares, c.snapshot.Usage
	clear(s.counted)
	clear(s.points)
	if ledger == nil {
		return
	}
	number, shared := ledger.number(c.now), true
	s.claims = c.planner.scopes.of(c.catalog, ledger, number)
	for i := range c.entries {
		for _, who := range &c.entries[i].sameOwner.sharers {
			if who == nil {
				continue
			}
			if s.counted = grown(s.counted, who.id); s.counted[who.id] {
				continue
			}
			if s.counted[who.id] = true; ledger.cost(ledger.accounts[who.Credential], number) > 0 {
				continue
			}
			if shared {
				s.claims, shared = maps.Clone(s.claims), false
			}
			s.claims[who.scope()] = s.claims[who.scope()].plus(who.claim)
		}
	}
}

func (c *cycle) shareValues(o *owner) (values [5]float64) {
	ledger := c.snapshot.Usage
	if ledger == nil {
		return values
	}
	number := ledger.number(c.now)
	for i, who := range &o.sharers {
		if who == nil {
			continue
		}
		whole := ledger.cost(ledger.accounts[who.scope().whole()], number)
		_, _, values[i] = c.policy.Fairshare.term(who.claim, c.shares.claims[who.scope()], ledger.cost(ledger.accounts[who.Credential], number), whole)
	}
	return values
}

func (c *cycle) fairshareOf(o *owner) float64 {
	c.shares.points = grown(c.shares.points, o.id)
	points := &c.shares.points[o.id]
	if !points.set {
		*points = known{c.sharePoints(o), true}
	}
	return points.value
}

// sharePoints is fairshareOf for an owner that may be in no snapshot.
func (c *cycle) sharePoints(o *owner) float64 {
	values := c.shareValues(o)
	return weigh(c.policy.Priority.Fairshare, c.policy.Priority.shareWeights(), values[:])
}
