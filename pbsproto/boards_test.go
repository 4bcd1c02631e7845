package pbsproto_test

import (
	"slices"
	"testing"

	"lanai/pbsproto/pbslab"
	"lanai/pbsproto/pbssim"
)

func TestStandInHasBoardsAsTorqueDoes(t *testing.T) {
	s := startSim(t, pbssim.Options{})
	for _, name := range []string{"g-1-0", "g-1-1"} {
		must(t, s.AddNode(pbssim.Node{Name: name, Host: "g-1", Cores: 8, GPUs: 2}))
	}
	checkBoards(&cluster{T: t, Client: newClient(t, s.Config())})
}

func TestTorqueHasBoards(t *testing.T) {
	o := pbslab.Options{Nodes: []string{"g-1 np=16 gpus=4"}, Builds: pbslab.PackagedBuild, Boards: 2}
	pbslab.Each(t, o, func(t *testing.T, l *pbslab.Lab) { checkBoards(&cluster{T: t, Client: l.Client()}) })
}

// checkBoards expects a host g-1 with two boards, each with GPUs.
func checkBoards(c *cluster) {
	for name, want := range map[string][]string{"g-1": {"g-1-0", "g-1-1"}, "g": nil, "g-1-0": nil} {
		if boards, err := c.Boards(c.Context(), name); err != nil || !slices.Equal(boards, want) {
			c.Errorf("the boards of %s are %v, %v; want %v", name, boards, err, want)
		}
	}
	for _, board := range []string{"g-1-0", "g-1-1"} {
		c.nodes = []string{board}
		c.expect(c.start(c.submit("nodes=1:gpus=1"), 1, 1), "exec_gpus", "NODE-gpu/0")
	}
}
