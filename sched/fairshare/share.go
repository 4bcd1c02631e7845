package fairshare

import (
	"slices"

	"lanai/sched"
)

// Share compares what one credential has used with what it is due.
type Share struct {
	Credential sched.Credential `json:"credential"`
	Target     sched.Target     `json:"target"`
	Percent    float64          `json:"percent"` // of the decayed usage in its scope
	Value      float64          `json:"value"`   // what enters its jobs' priority
	Used       sched.Usage      `json:"used"`    // decayed
	Windows    []sched.Usage    `json:"windows"` // newest first, not decayed
}

// Shares returns the share of each credential that has used something lately or is
// listed in also, in order. Usage is shared out among just these, so to see what a
// plan saw, list the credentials of its waiting jobs.
func (l *Ledger) Shares(p *sched.Policy, now sched.Time, also []sched.Credential) (shares []Share) {
	r, number := rulesOf(p), l.number(now)
	credentials := slices.Concat(l.recent(number, r.hasShares), also)
	slices.SortFunc(credentials, sched.Credential.Compare)
	credentials = slices.DeleteFunc(slices.Compact(credentials), func(c sched.Credential) bool { return !r.hasShares(c.Kind) })
	scopes := map[scope]entitlements{}
	for _, c := range credentials {
		scopes[scopeOf(c)] = scopes[scopeOf(c)].plus(r.entitlementOf(c))
	}
	for _, c := range credentials {
		s := Share{Credential: c, Windows: l.byWindow(l.histories[c], now)}
		for i, u := range s.Windows {
			s.Used = s.Used.Plus(u.Times(l.weights[i]))
		}
		whole := l.cost(l.histories[scopeOf(c).whole()], number)
		s.Target, s.Percent, s.Value = r.score(r.entitlementOf(c), scopes[scopeOf(c)], s.Used.Cost, whole)
		shares = append(shares, s)
	}
	return shares
}

// CredentialsOf lists, in no order, the groups and accounts in which a user has
// usage, and her own credential within each.
func (l *Ledger) CredentialsOf(user string) (list []sched.Credential) {
	for c := range l.histories {
		if c.Name == user && (c.Kind == sched.UserInGroup || c.Kind == sched.UserInAccount) {
			list = append(list, c, scopeOf(c).whole())
		}
	}
	return list
}

// recent returns the credentials of the wanted kinds that have used something lately, in order.
func (l *Ledger) recent(number int64, wanted func(sched.Kind) bool) (list []sched.Credential) {
	for c, h := range l.histories {
		if wanted(c.Kind) && l.cost(h, number) > 0 {
			list = append(list, c)
		}
	}
	slices.SortFunc(list, sched.Credential.Compare)
	return list
}
