package report

import (
	"slices"
	"strings"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// Share is a credential's recent usage, beside its fairshare target.
type Share struct {
	sched.Credential
	Target  sched.Target  `json:"target"`
	Percent float64       `json:"percent"` // of the decayed cost
	Value   float64       `json:"priority_term"`
	Used    sched.Usage   `json:"used"` // in all windows, undecayed
	Windows []sched.Usage `json:"windows"`

	DecayedCost float64 `json:"-"` // what Percent is worked out from
}

// Shares lists each credential that has usage or a job and that the reader may
// see. It also returns the whole cluster's usage in each window, newest first.
func (r *Reader) Shares() (shares []Share, totals []sched.Usage) {
	whole := r.view.Unrestricted()
	ledger := whole.Plan.Ledger
	if ledger == nil {
		ledger = fairshare.NewLedger(r.view.Policy.Fairshare)
	}
	owners, credentials := r.owners.OfAll(whole.Snapshot.Jobs)
	visible := r.view.Credentials()
	shares = []Share{}
	for _, s := range ledger.Shares(r.view.Policy, r.now, credentials) {
		if visible(s.Credential) {
			shares = append(shares, Share{s.Credential, s.Target, s.Percent, s.Value, SumUsage(s.Windows), s.Windows, s.Used.Cost})
		}
	}

	// Where users share within groups or accounts, their targets are there. A user has
	// a target in the whole cluster only if a job of hers has no such group or account.
	sharesCluster := map[string]bool{}
	within := r.view.Policy.Fairshare.UsersWithin
	nested := within == sched.Group || within == sched.Account
	if nested {
		for _, owner := range owners {
			sharesCluster[owner.User] = sharesCluster[owner.User] || owner.Name(within) == ""
		}
	}
	for i := range shares {
		s := &shares[i]
		if nested && s.Kind == sched.User && !sharesCluster[s.Name] {
			s.Target, s.Value = sched.Target{}, 0
		} else if !r.hasTarget(s.Credential) {
			s.Target = sched.Target{}
		}
	}
	return shares, ledger.Totals(r.now)
}

// hasTarget reports whether a credential's target means anything: either a rule
// sets it, or it is the default of equal shares and it counts towards priority.
func (r *Reader) hasTarget(c sched.Credential) bool {
	p, rule := &r.view.Policy.Priority, r.view.Policy.RuleFor(c)
	weights := []sched.Weight{p.UserShare, p.GroupShare, p.AccountShare, p.QueueShare, p.QOSShare}
	weight := weights[max(slices.Index(sched.Kinds, c.Kind), 0)]
	return rule.Target != nil || rule.Share != nil || p.Fairshare.Weight*weight.Weight != 0
}

// SumUsage adds up windows, without decay.
func SumUsage(windows []sched.Usage) (sum sched.Usage) {
	for _, u := range windows {
		sum = sum.Plus(u)
	}
	return sum
}

// Verdict compares the credential's usage with its target.
func (s *Share) Verdict() ShareVerdict {
	const margin = 0.005 // what two decimals cannot show
	switch {
	case s.Target.Percent == 0:
		return NoTarget
	case s.Percent > s.Target.Percent+margin && s.Target.Kind != sched.TargetFloor:
		return OverTarget
	case s.Percent < s.Target.Percent-margin && s.Target.Kind != sched.TargetCeiling:
		return UnderTarget
	}
	return OnTarget
}

// A ShareVerdict says whether a credential has had more than its target.
type ShareVerdict string

// The verdicts. Usage above a floor, or below a ceiling, is on target.
const (
	NoTarget    ShareVerdict = "-"
	OverTarget  ShareVerdict = "over"
	UnderTarget ShareVerdict = "under"
	OnTarget    ShareVerdict = "ok"
)

// Label names a credential. A user who shares within a group or an account is written as chem/alice.
func Label(c sched.Credential) string { return strings.TrimPrefix(c.Within+"/"+c.Name, "/") }
