package sim

import (
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// meter charges jobs as they run. It adds up the rates of each owner's jobs, so
// that a cycle costs one charge for each owner and not one for each job.
type meter struct {
	policy    *sched.Policy
	node      func(name string) *sched.Node
	ledger    *fairshare.Ledger
	contended sched.Duration // how long, so far, some job has been waiting

	byOwner  map[sched.Owner]*account
	accounts []*account // in order of first use
	active   []*account // those with jobs that hold something
}

// account is what one owner's jobs use.
type account struct {
	owner sched.Owner
	jobs  int
	rate  sched.Usage

	settled          sched.Time
	settledContended sched.Duration
	used             sched.Usage
	contendedCost    float64
}

// tab is one job's part of an account's rate.
type tab struct {
	account *account
	rate    sched.Usage
}

func newMeter(policy *sched.Policy, nodes []*sched.Node) *meter {
	byName := make(map[string]*sched.Node, len(nodes))
	for _, n := range nodes {
		byName[n.Name] = n
	}
	return &meter{
		policy: policy, node: func(name string) *sched.Node { return byName[name] },
		ledger: fairshare.NewLedger(policy.Fairshare), byOwner: map[sched.Owner]*account{},
	}
}

func (m *meter) open(j *sched.Job, now sched.Time) tab {
	owner, _ := m.policy.OwnerOf(j)
	a := m.byOwner[owner]
	if a == nil {
		a = &account{owner: owner}
		m.byOwner[owner] = a
		m.accounts = append(m.accounts, a)
	}
	m.settle(a, now)
	if a.jobs++; a.jobs == 1 {
		m.active = append(m.active, a)
	}
	rate := fairshare.Rate(m.policy, j, m.node)
	a.rate = a.rate.Plus(rate)
	return tab{a, rate}
}

func (m *meter) close(t tab, now sched.Time) {
	a := t.account
	m.settle(a, now)
	a.rate = a.rate.Plus(t.rate.Times(-1))
	if a.jobs--; a.jobs == 0 {
		a.rate = sched.Usage{} // drops what rounding left
		i := slices.Index(m.active, a)
		m.active = slices.Delete(m.active, i, i+1)
	}
}

func (m *meter) settleAll(now sched.Time) {
	for _, a := range m.active {
		m.settle(a, now)
	}
}

func (m *meter) settle(a *account, now sched.Time) {
	if a.jobs > 0 && a.settled < now {
		m.ledger.Charge(a.owner, a.rate, a.settled, now)
		a.used = a.used.Plus(a.rate.Times(float64(now - a.settled)))
		a.contendedCost += a.rate.Cost * float64(m.contended-a.settledContended)
	}
	a.settled, a.settledContended = now, m.contended
}
