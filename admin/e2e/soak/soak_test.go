package soak

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/pbslab"
)

var (
	firstSeed = flag.Uint64("soak.seed", 1, "the seed of the first round; each further round takes the next")
	duration  = flag.Duration("soak.for", 0, "go on for so long: with new rounds on the stand-in, and with one on each real Torque")
	steps     = flag.Int("soak.steps", 300, "the steps of a round on the stand-in")
	without   = flag.String("soak.without", "", "leave out these habits of users, faults of nodes, or restart; joined by commas")
	journals  = flag.String("soak.journals", "", "write all that happens in each round to a file in this folder")
)

var (
	versions        = []string{"6.1.3", "4.2.10", "2.5.13"}
	preemptionModes = []string{"requeue", "suspend", "cancel"}
)

func TestStandIn(t *testing.T) {
	end := time.Now().Add(*duration)
	for seed := *firstSeed; seed < *firstSeed+3 || time.Now().Before(end); seed++ {
		// Any nine seeds in a row give each version each mode.
		version, mode := versions[seed%3], preemptionModes[(seed+(seed+2)/3)%3]
		t.Run(fmt.Sprintf("seed=%d,%s,%s", seed, version, mode), func(t *testing.T) {
			c := newStandIn(t, version)
			newRound(t, c, seed, mode).run(func(step int) bool { return step <= *steps })
			for _, harm := range c.harm() {
				t.Error(harm)
			}
		})
	}
}

func TestRealTorque(t *testing.T) {
	for i, prefix := range pbslab.Prefixes(t) {
		mode := preemptionModes[(*firstSeed+uint64(i))%3]
		t.Run(filepath.Base(prefix)+","+mode, func(t *testing.T) {
			r := newRound(t, newRealTorque(t, prefix), *firstSeed, mode)
			end := time.Now().Add(max(*duration, time.Minute))
			r.run(func(int) bool { return time.Now().Before(end) })
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reporter takes a finding about a job, a node or a user.
type reporter func(subject, format string, args ...any)

// round is one cluster, from empty to the last step.
type round struct {
	t       *testing.T
	cluster cluster
	client  *pbsproto.Client
	journal *journal
	rng     *rand.Rand
	without []string

	users *users
	flaky *flakyNodes
	lanai *scheduler

	history  *history
	charges  *charges
	checks   map[string]func(*history, reporter)
	reported map[string]bool

	restartAt        int
	promised, delays int
}

func newRound(t *testing.T, c cluster, seed uint64, preemption string) *round {
	r := &round{
		t: t, cluster: c, client: pbsproto.New(c.config()), journal: &journal{out: io.Discard, now: c.now},
		rng: rand.New(rand.NewPCG(seed, 0)), without: strings.Split(*without, ","), charges: newCharges(), reported: map[string]bool{},
	}
	t.Cleanup(func() { _ = r.client.Close() })
	if *journals != "" {
		file, err := os.Create(filepath.Join(*journals, filepath.Base(t.Name())))
		must(t, err)
		t.Cleanup(func() { must(t, file.Close()) })
		r.journal.out = file
	}
	nodes, _, err := readNodes(t.Context(), r.client)
	must(t, err)
	s := newSite(c.pace(), nodes, preemption, c.now())
	must(t, s.configureTorque(t.Context(), r.client))

	r.users = &users{cluster: c, site: s, rng: rand.New(rand.NewPCG(seed, 1)), journal: r.journal, without: r.without, firstSeen: map[string]int{}}
	r.flaky = &flakyNodes{
		cluster: c, site: s, rng: rand.New(rand.NewPCG(seed, 2)), journal: r.journal, without: r.without,
		faults: map[string]fault{}, stepsLeft: map[string]int{},
	}
	r.lanai, r.history = newScheduler(t, c, s, r.journal), newHistory(s)
	r.checks = map[string]func(*history, reporter){
		"allocation": checkAllocation, "limits": checkLimits, "charges": r.charges.check,
		"promises": newPromises().check, "idle room": new(idleRoom).check,
		"leaks": new(leaks).check, "array slots": newSlotRefusals().check,
	}
	return r
}

func (r *round) run(goOn func(step int) bool) {
	const mostFindings = 20
	step := 1
	for ; goOn(step) && len(r.reported) < mostFindings; step++ {
		r.journal.begin(step)
		r.restartLanai(step)
		r.observe(step)
		r.flaky.act()
		r.users.act(r.history.jobs)
		r.observe(step)
		r.cluster.pass()
	}
	ran := len(slices.DeleteFunc(slices.Clone(r.history.order), func(j *record) bool { return len(j.runs) == 0 }))
	r.t.Logf("%d steps, %d jobs, %d of them ran, %d final charges checked, %d promises seen, %d delays",
		step-1, len(r.history.order), ran, len(r.charges.closed), r.promised, r.delays)
	if ran == 0 {
		r.t.Error("no job ran")
	}
}

// restartLanai stops lanai now and then, for up to ten steps.
func (r *round) restartLanai(step int) {
	const meanStepsBetween = 80
	if r.lanai.running() && r.rng.IntN(meanStepsBetween) == 0 && !slices.Contains(r.without, "restart") {
		r.journal.note("lanai is stopped")
		r.lanai.stop()
		r.restartAt = step + r.rng.IntN(11)
		r.observe(step)
	}
	if !r.lanai.running() && step >= r.restartAt {
		r.lanai.start()
	}
}

// observe lets lanai work, looks at the cluster, and runs the checks.
func (r *round) observe(step int) {
	o := observation{faults: maps.Clone(r.flaky.faults)}
	if r.lanai.running() {
		if r.history.blur == 0 {
			r.lanai.settle()
		} else {
			r.lanai.cycle()
		}
		o.claims = r.lanai.claims(r.charges.finished(r.history))
		r.promised, r.delays = r.promised+len(o.claims.promises), r.delays+len(o.claims.delays)
	}
	var err error
	o.jobs, err = readJobs(r.t.Context(), r.client)
	must(r.t, err)
	o.nodes, o.coresKeptFor, err = readNodes(r.t.Context(), r.client)
	must(r.t, err)
	o.now, o.refusedSlot = r.cluster.now(), r.cluster.takeSlotRefusals()
	r.history.add(o)
	r.journal.noteChanges(r.history)

	for name, check := range r.checks {
		check(r.history, func(subject, format string, args ...any) {
			if key := name + ": " + subject; !r.reported[key] {
				r.reported[key] = true
				finding := key + " " + fmt.Sprintf(format, args...)
				r.journal.note("FINDING %s", finding)
				r.t.Errorf("step %d, %s", step, finding)
			}
		})
	}
}
