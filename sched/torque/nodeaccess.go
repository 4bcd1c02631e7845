package torque

import (
	"strings"
	"time"

	"lanai/sched"
)

// readACL reads a node's acl, such as "user==alice:bob,group==chem". Torque stores
// any text there. What cannot be read admits nobody, since the list is meant to keep jobs off.
func readACL(text string) (acl *sched.ACL, ok bool) {
	if text == "" {
		return nil, true
	}
	acl = &sched.ACL{}
	var list *[]string
	for _, item := range splitList(strings.Trim(text, `"`)) {
		if kind, names, isRule := strings.Cut(item, "="); isRule {
			switch item = strings.TrimPrefix(names, "="); strings.ToLower(kind) {
			case "user":
				list = &acl.Users
			case "group":
				list = &acl.Groups
			case "acct", "account":
				list = &acl.Accounts
			case "class", "queue":
				list = &acl.Queues
			case "qos":
				list = &acl.QOS
			default:
				return nil, false
			}
		} else if list == nil {
			list = &acl.Users
		}
		*list = append(*list, strings.FieldsFunc(item, func(c rune) bool { return c == ':' })...)
	}
	return acl, true
}

// readTTL reads the time at which a node leaves the cluster. It is 0 if the node stays.
func readTTL(text string) (until sched.Time, ok bool) {
	if text == "" || text == "0" {
		return 0, true
	}
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", ""} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return max(1, sched.Time(t.Unix())), true
		}
	}
	return 0, false
}
