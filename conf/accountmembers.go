package conf

import (
	"fmt"
	"slices"

	"lanai/sched"
)

// Torque lets any job name any account. So whatever an account is given can be
// taken, or used up, by every user, unless the account says who its members are.

func (c *Config) isOpen(account string) bool {
	rule := c.Policy.RuleFor(sched.Credential{Kind: sched.Account, Name: account})
	return rule.Users == nil && rule.Groups == nil
}

func errOpen(account string) error {
	key := Key(string(sched.Account), account)
	return fmt.Errorf(`any job may name any account in Torque; say who may use this one in %[1]s.users or %[1]s.groups, or keep it open to all with %[1]s.users = ["*"]`, key)
}

// CheckAccess refuses a reservation's access list if it names an account that has no members.
func (c *Config) CheckAccess(acl sched.ACL) error {
	for _, account := range acl.Accounts {
		if account != sched.Everyone && c.isOpen(account) {
			return errOpen(account)
		}
	}
	return nil
}

// checkAccounts refuses anything worth having that is given to an account with no members.
func (c *Config) checkAccounts() (faults Faults) {
	c.eachRule(func(kind sched.Kind, e *entry, _ *sched.Rule) {
		if kind != sched.Account || !c.isOpen(e.name) || len(faults) >= maxFaults {
			return
		}
		if i := slices.IndexFunc(e.items, worthHaving); i >= 0 {
			faults.add(e.items[i], errOpen(e.name))
		}
	})
	for _, s := range c.Policy.Standing {
		if len(faults) < maxFaults {
			faults.add(c.written.find("reservation", s.Name, "accounts"), c.CheckAccess(s.ACL))
		}
	}
	return faults
}

// worthHaving reports whether a user from outside an account could gain by this setting
// of it, or use it up. Only those that restrict each job on its own are harmless.
func worthHaving(setting *entry) bool {
	switch setting.name {
	case "node_access", "partitions":
		return false
	case "preemptible":
		return setting.text != "true"
	}
	return true
}
