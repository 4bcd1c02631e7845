package fairshare

import (
	"maps"

	"lanai/sched"
)

// Scorer works out the fairshare terms of priorities under one policy, cycle after cycle.
type Scorer struct {
	rules rules

	// The entitlements of the credentials with recent usage seldom change, so their
	// sums are kept for as long as these three stay the same.
	ledger   *Ledger
	arrivals int
	window   int64
	recent   map[scope]entitlements
}

// NewScorer returns a scorer for a policy.
func NewScorer(p *sched.Policy) *Scorer { return &Scorer{rules: rulesOf(p)} }

// Sharers are the credentials by which one owner's jobs are scored, in the order of
// sched.Kinds. One is nil where the owner has none or the kind has no weight.
type Sharers [5]*Sharer

// Sharer is a credential, with what it is due.
type Sharer struct {
	sched.Credential
	entitlement entitlement
}

// SharersOf returns an owner's sharers. It changes nothing, so any goroutine may call it.
func (s *Scorer) SharersOf(o sched.Owner) (sharers Sharers) {
	for i, kind := range sched.Kinds {
		c := sched.Credential{Kind: kind, Name: o.Name(kind)}
		if c.Name == "" || !s.rules.entersPriority(kind) {
			continue
		}
		switch within := s.rules.Fairshare.UsersWithin; {
		case kind == sched.User && within == sched.Group && o.Group != "":
			c.Kind, c.Within = sched.UserInGroup, o.Group
		case kind == sched.User && within == sched.Account && o.Account != "":
			c.Kind, c.Within = sched.UserInAccount, o.Account
		}
		sharers[i] = &Sharer{c, s.rules.entitlementOf(c)}
	}
	return sharers
}

// Scores is fairshare at one moment. It is never modified.
type Scores struct {
	rules  rules
	ledger *Ledger
	window int64
	scopes map[scope]entitlements
}

// Score shares out a ledger's usage among the credentials that have used something
// lately, and those whose jobs wait. With a nil ledger all scores are zero.
func (s *Scorer) Score(l *Ledger, now sched.Time, waiting []*Sharers) Scores {
	if l == nil {
		return Scores{}
	}
	window := l.number(now)
	if s.ledger != l || s.arrivals != l.arrivals || s.window != window {
		s.ledger, s.arrivals, s.window, s.recent = l, l.arrivals, window, map[scope]entitlements{}
		for _, c := range l.recent(window, s.rules.entersPriority) {
			s.recent[scopeOf(c)] = s.recent[scopeOf(c)].plus(s.rules.entitlementOf(c))
		}
	}
	scores := Scores{s.rules, l, window, s.recent}
	var newcomers map[sched.Credential]bool
	for _, sharers := range waiting {
		for _, who := range sharers {
			if who == nil || l.cost(l.histories[who.Credential], window) > 0 || newcomers[who.Credential] {
				continue
			}
			if newcomers == nil {
				newcomers, scores.scopes = map[sched.Credential]bool{}, maps.Clone(s.recent)
			}
			newcomers[who.Credential] = true
			scores.scopes[scopeOf(who.Credential)] = scores.scopes[scopeOf(who.Credential)].plus(who.entitlement)
		}
	}
	return scores
}

// Of says how far each of the sharers is below its share, by the policy's curve.
func (s *Scores) Of(sharers *Sharers) (values [5]float64) {
	for i, who := range sharers {
		if l := s.ledger; l != nil && who != nil {
			in := scopeOf(who.Credential)
			used, whole := l.cost(l.histories[who.Credential], s.window), l.cost(l.histories[in.whole()], s.window)
			_, _, values[i] = s.rules.score(who.entitlement, s.scopes[in], used, whole)
		}
	}
	return values
}
