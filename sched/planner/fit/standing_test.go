package fit

import (
	"slices"
	"testing"
	"time"

	"lanai/sched"
)

func TestAStandingReservationOfAHostTakesItsBoards(t *testing.T) {
	nodes := []*sched.Node{{Name: "g1-0", Host: "g1"}, {Name: "g1-1", Host: "g1"}, {Name: "g2-0", Host: "g2"}, {Name: "n1"}}
	if got := layOut(&sched.Standing{Hosts: []string{"g1"}}, nodes, 1e9, time.UTC).Nodes; !slices.Equal(got, []string{"g1-0", "g1-1"}) {
		t.Errorf("it has the nodes %v", got)
	}
}
