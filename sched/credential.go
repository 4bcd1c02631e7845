package sched

import "cmp"

// Kind is a kind of credential.
type Kind string

// The kinds. The last three are one user within something else.
const (
	User          Kind = "user"
	Group         Kind = "group"
	Account       Kind = "account"
	QueueKind     Kind = "queue"
	QOS           Kind = "qos"
	UserInGroup   Kind = "user in group"
	UserInAccount Kind = "user in account"
	UserInQueue   Kind = "user in queue"
)

// Kinds lists the kinds that have rules of their own.
var Kinds = []Kind{User, Group, Account, QueueKind, QOS}

// Everyone is the name of the rule that each credential of its kind falls back on.
const Everyone = "*"

// Credential is something that jobs belong to, are limited by and are charged to.
type Credential struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Within string `json:"within,omitempty"` // the group, account or queue, for a user in one
}

// String reads as "user alice" or "user alice in queue batch".
func (c Credential) String() string {
	if c.Within != "" {
		return "user " + c.Name + string(c.Kind[len(User):]) + " " + c.Within
	}
	return string(c.Kind) + " " + c.Name
}

// Compare orders credentials by kind, then by what they are within, then by name.
func (c Credential) Compare(o Credential) int {
	return cmp.Or(cmp.Compare(c.Kind, o.Kind), cmp.Compare(c.Within, o.Within), cmp.Compare(c.Name, o.Name))
}

// Owner is the set of credentials that one job runs under.
type Owner struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue"`
	QOS     string `json:"qos,omitempty"`
}

// Name returns the owner's credential of one of the five Kinds, or "" if it has none.
func (o Owner) Name(kind Kind) string {
	switch kind {
	case User:
		return o.User
	case Group:
		return o.Group
	case Account:
		return o.Account
	case QueueKind:
		return o.Queue
	}
	return o.QOS
}

// Credentials lists everything that the owner's jobs are charged to.
func (o Owner) Credentials() []Credential {
	list := make([]Credential, 0, len(Kinds)+2)
	for _, kind := range Kinds {
		if name := o.Name(kind); name != "" {
			list = append(list, Credential{Kind: kind, Name: name})
		}
	}
	if o.Group != "" {
		list = append(list, Credential{UserInGroup, o.User, o.Group})
	}
	if o.Account != "" {
		list = append(list, Credential{UserInAccount, o.User, o.Account})
	}
	return list
}
