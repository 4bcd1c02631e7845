package fairshare_test

import (
	"slices"
	"testing"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// policy has three windows of 100 seconds that each count half. A score is the percentage that is due less that used.
func policy() *sched.Policy {
	p := sched.DefaultPolicy()
	p.Fairshare = sched.FairsharePolicy{Window: 100, Windows: 3, Decay: 0.5, Curve: sched.CurveDifference}
	return p
}

func charge(l *fairshare.Ledger, user string, cores float64, from, to sched.Time) {
	l.Charge(sched.Owner{User: user}, sched.Usage{Cost: cores}, from, to)
}

func expectTotals(t *testing.T, l *fairshare.Ledger, now sched.Time, want ...float64) {
	t.Helper()
	var got []float64
	for _, u := range l.Totals(now) {
		got = append(got, u.Cost)
	}
	if !slices.Equal(got, want) {
		t.Errorf("at %d the windows hold %v, want %v", now, got, want)
	}
}

func TestChargesAreSplitAmongWindowsThatAge(t *testing.T) {
	p := policy()
	l := fairshare.NewLedger(p.Fairshare)
	charge(l, "ann", 2, 1050, 1210)
	expectTotals(t, l, 1210, 20, 200, 100)
	if shares := l.Shares(p, 1210, nil); len(shares) != 1 || shares[0].Used.Cost != 20+200/2+100/4 {
		t.Errorf("the shares are %+v", shares)
	}
	expectTotals(t, l, 1300, 0, 20, 200)
	expectTotals(t, l, 1500, 0, 0, 0)
	expectTotals(t, l, 500, 20, 200, 100) // the clock was set back

	before := l.Clone()
	charge(l, "ann", 1, 0, 1110) // a late charge, most of it too old to count
	expectTotals(t, l, 1210, 20, 210, 200)
	expectTotals(t, before, 1210, 20, 200, 100)
}

func TestAChargeOfAnyLengthFillsOnlyTheWindowsThatCount(t *testing.T) {
	const end = 1e18
	l := fairshare.NewLedger(policy().Fairshare)
	charge(l, "ann", 1, -end, end)
	expectTotals(t, l, end-1, 100, 100, 100)
}

func TestSharesAreSplitAmongThoseWhoWaitOrHaveRunLately(t *testing.T) {
	p := policy()
	l, scorer := fairshare.NewLedger(p.Fairshare), fairshare.NewScorer(p)
	expect := func(now sched.Time, user string, want float64) {
		t.Helper()
		sharers := scorer.SharersOf(sched.Owner{User: user})
		scores := scorer.Score(l, now, []*fairshare.Sharers{&sharers, &sharers})
		if got := scores.Of(&sharers)[0]; got != want {
			t.Errorf("at %d %s scores %v, want %v", now, user, got, want)
		}
		shares := l.Shares(p, now, []sched.Credential{sharers[0].Credential})
		if i := slices.IndexFunc(shares, func(s fairshare.Share) bool { return s.Credential.Name == user }); shares[i].Value != want {
			t.Errorf("at %d %s is shown %v, want %v", now, user, shares[i].Value, want)
		}
	}
	expect(1000, "ann", 0)
	charge(l, "ann", 6, 1000, 1010)
	expect(1010, "bob", 50-0)
	expect(1010, "ann", 0) // Bob no longer waits, so all is hers
	charge(l, "bob", 1, 1100, 1110)
	expect(1110, "ann", 50-75)
	charge(l, "cat", 2, 1110, 1120)
	expect(1120, "dan", 25-0)
	expect(1300, "ann", 100.0/3-0)
	expect(1400, "ann", 0)
}
