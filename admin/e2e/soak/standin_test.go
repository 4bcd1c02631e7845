package soak

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbssim"
)

// standIn is the stand-in server, on a clock that moves only in pass.
type standIn struct {
	t      *testing.T
	server *pbssim.Server
	home   string
	clock  atomic.Int64

	hazardsSeen int
}

func newStandIn(t *testing.T, version string) *standIn {
	c := &standIn{t: t, home: t.TempDir()}
	// The run crosses midnight, when the accounting log moves to a new file.
	c.clock.Store(time.Date(2026, time.January, 14, 23, 0, 0, 0, time.Local).Unix())
	var err error
	c.server, err = pbssim.Start(pbssim.Options{Version: version, Home: c.home, Now: func() time.Time { return time.Unix(c.now(), 0) }})
	must(t, err)
	t.Cleanup(func() { must(t, c.server.Close()) })
	// The lock file's time tells when the server began, so it must be on the same clock.
	began := time.Unix(c.now()-day, 0)
	must(t, os.Chtimes(filepath.Join(c.home, "server_priv", "server.lock"), began, began))
	for _, n := range nodeSpecs {
		must(t, c.server.AddNode(pbssim.Node{Name: n.name, Cores: n.cores, GPUs: n.gpus, Memory: 32 << 30}))
	}
	return c
}

func (c *standIn) config() pbsproto.Config {
	config := c.server.Config()
	config.Home = c.home
	return config
}

func (c *standIn) pace() pace   { return pace{step: 30} }
func (c *standIn) now() seconds { return c.clock.Load() }

func (c *standIn) pass() {
	c.clock.Add(c.pace().step)
	c.server.Advance(0)
}

func (c *standIn) submit(s submission) (string, error) {
	j := pbssim.Job{
		User: s.user, Group: groupOf[s.user], Queue: s.queue, Name: s.name, Account: s.account,
		Resources: strings.Join(s.resources, ","), Array: s.array, RunTime: time.Duration(s.runTime) * time.Second,
	}
	if s.badPrologue {
		j.PrologueExit = 2
	}
	return c.server.Submit(j)
}

func (c *standIn) alter(j *job, change pbsproto.Attr) error { return c.server.Alter(j.id, change) }

func (c *standIn) move(j *job, queue string) error { return c.server.Move(j.id, queue) }

func (c *standIn) command(j *job, name command) error {
	return map[command]func(string) error{
		qdel: c.server.Delete, qhold: c.server.Hold, qrls: c.server.Release, qrerun: c.server.Rerun,
	}[name](j.id)
}

func (c *standIn) faults() []fault {
	return []fault{slowPrologue, failingPrologue, blackHole, offline, deadMOM}
}

func (c *standIn) setFault(node string, f fault) {
	must(c.t, c.server.UpdateNode(node, func(n *pbssim.Node) {
		n.PrologueFails, n.PrologueAborts, n.MOMDead = f == failingPrologue, f == blackHole, f == deadMOM
		n.State, n.PrologueTime = "", 0
		switch f {
		case offline:
			n.State = "offline"
		case slowPrologue:
			n.PrologueTime = time.Duration(prologueSteps*c.pace().step) * time.Second
		}
	}))
}

func (c *standIn) takeSlotRefusals() (ids []string) {
	hazards := c.server.Hazards()
	for _, h := range hazards[c.hazardsSeen:] {
		if h.Kind == pbssim.HazardSlotLimit {
			ids = append(ids, h.Object)
		}
	}
	c.hazardsSeen = len(hazards)
	return ids
}

// harm returns what the scheduler did that would damage a real server.
func (c *standIn) harm() []pbssim.Hazard {
	return slices.DeleteFunc(c.server.Hazards(), func(h pbssim.Hazard) bool {
		switch h.Kind {
		case pbssim.HazardIneligible, pbssim.HazardRunsAgain:
			return true // users' commands cause these by racing with lanai's
		case pbssim.HazardDoubleGPU, pbssim.HazardSlotLimit:
			return true // the checks of allocation, array slots and leaks judge these
		}
		return false
	})
}
