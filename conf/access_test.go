package conf

import (
	"testing"

	"lanai/sched"
)

func TestNodeKeepsWhatTorqueRestricts(t *testing.T) {
	c := mustParse(t, `
[node."n*"]
node_access = "exclusive"
[node.n1]
node_access = "shared"
[node.n2]
node_access = "user"`)
	for _, test := range []struct {
		name       string
		read, want sched.Access
	}{
		{"n1", "", sched.Shared},
		{"n1", sched.Exclusive, sched.Exclusive},
		{"n2", sched.Exclusive, sched.Exclusive},
		{"n2", sched.Shared, sched.SameUser},
		{"n3", sched.SameUser, sched.Exclusive},
		{"other", sched.Exclusive, sched.Exclusive},
	} {
		acl := &sched.ACL{}
		n := sched.Node{Name: test.name, Access: test.read, ACL: acl, Until: 99}
		if c.ApplyNode(&n); n.Access != test.want || n.ACL != acl || n.Until != 99 {
			t.Errorf("%s read as %q became %+v, want access %q", test.name, test.read, n, test.want)
		}
	}
}
