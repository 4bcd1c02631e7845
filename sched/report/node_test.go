package report

import (
	"testing"

	"lanai/sched"
)

func TestAUsedDiskIsNoTrouble(t *testing.T) {
	n := &Node{Node: &sched.Node{Unusable: sched.Resources{Disk: sched.GB}}}
	if got := n.Trouble(); got != "" {
		t.Errorf("the node %s", got)
	}
}
