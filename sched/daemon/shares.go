package daemon

import (
	"slices"

	"lanai/sched"
	"lanai/sched/fairshare"
)

// Shares returns the standing of each credential that has usage or a job, and the
// whole cluster's usage by window. The commands, top and the metrics all read it.
func (v *View) Shares(now sched.Time) (shares []fairshare.Share, totals []sched.Usage) {
	whole := v.unrestricted()
	ledger := whole.Plan.Ledger
	if ledger == nil {
		ledger = fairshare.NewLedger(v.Policy.Fairshare)
	}
	known, visible := v.credentialsOf(whole.Snapshot.Jobs), v.Credentials()
	shares = only(ledger.Shares(v.Policy, now, known), func(s fairshare.Share) bool { return visible(s.Credential) })

	// Where users share within accounts, one whose job has no account shares the whole cluster.
	sharesCluster := map[string]bool{}
	within := v.Policy.Fairshare.UsersWithin
	nested := within == sched.Group || within == sched.Account
	if nested {
		for owner := range v.ownersOf(whole.Snapshot.Jobs) {
			sharesCluster[owner.User] = sharesCluster[owner.User] || owner.Name(within) == ""
		}
	}
	for i := range shares {
		s := &shares[i]
		if nested && s.Credential.Kind == sched.User && !sharesCluster[s.Credential.Name] {
			s.Target, s.Value = sched.Target{}, 0
		} else if !v.hasTarget(s.Credential) {
			s.Target = sched.Target{}
		}
	}
	return shares, ledger.Totals(now)
}

// Activity is how many jobs have started, and what they were given.
type Activity struct{ Jobs, Cores, GPUs int64 }

// Plus returns the sum of a and o.
func (a Activity) Plus(o Activity) Activity {
	return Activity{a.Jobs + o.Jobs, a.Cores + o.Cores, a.GPUs + o.GPUs}
}

// Activity sums the started jobs for each credential of one kind that the reader
// may see, and for the cluster. The name "" is of the jobs that have no such credential.
func (v *View) Activity(kind sched.Kind) (byName map[string]Activity, total Activity) {
	byName, visible := map[string]Activity{}, v.Credentials()
	for _, j := range v.unrestricted().Snapshot.Jobs {
		if j.State == sched.Waiting {
			continue
		}
		owner, _ := v.Policy.OwnerOf(j)
		name, held := owner.Name(kind), j.Placement.Total()
		one := Activity{1, held.Cores, held.GPUs}
		if total = total.Plus(one); name == "" || visible(sched.Credential{Kind: kind, Name: name}) {
			byName[name] = byName[name].Plus(one)
		}
	}
	return byName, total
}

// hasTarget is false where equal shares are only a default that no priority depends on.
func (v *View) hasTarget(c sched.Credential) bool {
	p, rule := &v.Policy.Priority, v.Policy.RuleFor(c)
	weights := []sched.Weight{p.UserShare, p.GroupShare, p.AccountShare, p.QueueShare, p.QOSShare}
	weight := weights[max(slices.Index(sched.Kinds, c.Kind), 0)]
	return rule.Target != nil || rule.Share != nil || p.Fairshare.Weight*weight.Weight != 0
}

func (v *View) ownersOf(jobs []*sched.Job) map[sched.Owner]bool {
	// A long queue has few owners, so the policy is asked once for each.
	type asked struct {
		sched.Owner
		granted string
	}
	owners, seen := map[sched.Owner]bool{}, map[asked]bool{}
	for _, j := range jobs {
		key := asked{sched.Owner{User: j.User, Group: j.Group, Account: j.Account, Queue: j.Queue, QOS: j.AskedQOS()}, j.Override.QOS}
		if !seen[key] {
			owner, _ := v.Policy.OwnerOf(j)
			owners[owner], seen[key] = true, true
		}
	}
	return owners
}

// credentialsOf lists the credentials of jobs in no order, and some more than once.
func (v *View) credentialsOf(jobs []*sched.Job) (list []sched.Credential) {
	for owner := range v.ownersOf(jobs) {
		list = append(list, owner.Credentials()...)
	}
	return list
}
