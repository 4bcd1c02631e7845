package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lanai/pbsproto"
)

var (
	userNames = []string{"alice", "bob", "carol", "dave"}
	groupOf   = map[string]string{"alice": "chem", "bob": "chem", "carol": "phys", "dave": "phys"}
)

const (
	preemptor   = "urgent"
	preemptible = "scavenger"
)

// chargeOf is the price of each QOS, and of none.
var chargeOf = map[string]float64{"": 1, "dear": 3, "cheap": 0.5, preemptor: 2, preemptible: 0.25}

// site is the policy. It is written out for lanai and Torque in this file, and
// the checker reads it as it stands here.
type site struct {
	pace
	nodes      []node
	preemption string

	maxMemory int64 // for each user
	// The last node is kept for the group phys during these windows, every day.
	reserved   []window
	slotLimits map[string]int64 // by array, as the users submit them
}

type window struct{ start, end seconds }

const day = 24 * 60 * 60

// The limits. Those whose names begin with torque are set in the server.
const (
	userSoftCores, userCores = 12, 16
	userGPUs                 = 4
	chemJobs                 = 8
	shortCores               = 10
	shortUserJobs            = 2

	torqueJobs      = 16
	torqueUserJobs  = 6
	torqueShortJobs = 4
)

// keepSteps is how long the server shows a completed job. It outlasts any stop of lanai.
const keepSteps = 30

func newSite(p pace, nodes []node, preemption string, now seconds) *site {
	s := &site{pace: p, nodes: nodes, preemption: preemption, maxMemory: nodes[0].memory * 3 / 2, slotLimits: map[string]int64{}}
	for _, first := range []seconds{120, 420} {
		start := (now + first*p.step) / 60 * 60
		s.reserved = append(s.reserved, window{start, start + 60*p.step})
	}
	return s
}

func (s *site) node(name string) node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n node) bool { return n.name == name })]
}

// shutsOut reports whether a reservation keeps a user off a node at some time in w.
func (s *site) shutsOut(user, node string, w window) bool {
	if groupOf[user] == "phys" || node != s.nodes[len(s.nodes)-1].name {
		return false
	}
	return slices.ContainsFunc(s.reserved, func(r window) bool {
		daysOn := max(w.start-r.end+day, 0) / day * day // to the first one that ends after w starts
		return r.start+daysOn < w.end
	})
}

// settings returns the policy as lanai reads it. Idle GPUs keep nothing from other
// jobs, so that all free room is room that a job may have.
func (s *site) settings() string {
	var b strings.Builder
	fmt.Fprintf(&b, `
[backfill]
depth = 2
slack = "%ds"
[placement]
keep_cores = 0
keep_memory = "0mb"
[preemption]
mode = %q
min_run_time = "%ds"
[user."*"]
qos = ["dear", "cheap", %q, %q]
max_cores = { soft = %d, hard = %d }
max_gpus = %d
max_memory = "%dmb"
[group.chem]
max_jobs = %d
[queue.short]
max_cores = %d
per_user.max_jobs = %d
`, 10*s.step, s.preemption, 3*s.step, preemptor, preemptible,
		userSoftCores, userCores, userGPUs, s.maxMemory, chemJobs, shortCores, shortUserJobs)
	for qos, key := range map[string]string{"dear": "priority = 10000", "cheap": "", preemptor: "preemptor = true", preemptible: "preemptible = true"} {
		fmt.Fprintf(&b, "[qos.%s]\ncharge = %v\n%s\n", qos, chargeOf[qos], key)
	}
	for i, r := range s.reserved {
		fmt.Fprintf(&b, "[reservation.phys%d]\nstart = %q\nduration = \"%ds\"\nhosts = %q\ngroups = [\"phys\"]\n",
			i, time.Unix(r.start, 0).UTC().Format("15:04"), r.end-r.start, s.nodes[len(s.nodes)-1].name)
	}
	return b.String()
}

func (s *site) configureTorque(ctx context.Context, c *pbsproto.Client) error {
	set := func(name string, n int64) pbsproto.Attr { return pbsproto.Set(name, fmt.Sprint(n)) }
	return errors.Join(
		c.Manage(ctx, pbsproto.CommandSet, pbsproto.KindServer, "", set("keep_completed", keepSteps*s.step),
			set("max_running", torqueJobs), set("max_user_run", torqueUserJobs), pbsproto.Set("moab_array_compatible", "True")),
		c.Manage(ctx, pbsproto.CommandCreate, pbsproto.KindQueue, "short", pbsproto.Set("queue_type", "Execution"),
			pbsproto.Set("enabled", "True"), pbsproto.Set("started", "True"), set("max_running", torqueShortJobs)),
	)
}
